"""The Console tab: expressions over the state at the cursor, and pdb while it is in use."""

from collections.abc import Callable

from textual.binding import Binding
from textual.widget import Widget
from textual.widgets import Input

from inspector.debugger.state import State
from inspector.tui.host import ConsoleLine
from inspector.tui.panes.output import LogPane
from inspector.tui.panes.pane import paragraph
from inspector.values import Value, preview

_LONGEST_RESULT = 4000
_PROMPT = "an expression, such as len(messages); Esc leaves"
_EMPTY = "Type an expression over the state at the cursor. It cannot change anything."
_EMPTY_INSIDE = "Type Python, to run in the node's frame. A past line can only be read."


class ConsolePane(LogPane):
    label = "Console"
    empty = _EMPTY
    can_focus = False

    def __init__(self) -> None:
        super().__init__("console")
        self._line = _Line(lambda text: self.host.request(ConsoleLine(text)))

    @property
    def parts(self) -> list[Widget]:
        return [self, self._line]

    def take_focus(self) -> None:
        self.screen.set_focus(self._line, scroll_visible=False)

    def follow(self, state: State) -> None:
        super().follow(state)
        if (empty := _EMPTY_INSIDE if state.inside else _EMPTY) != self.empty:
            self.empty = empty
            if self.is_mounted:
                self.draw()
        prompt = "a pdb command: n, s, c, l, p NAME, q" if state.is_debugging else _PROMPT
        self._line.placeholder = "Python, in the node's frame" if state.inside else prompt

    def draw(self, *, to_the_end: bool = True) -> None:
        super().draw(to_the_end=to_the_end)

    def add_value(self, value: Value) -> None:
        shown = [(preview(value, _LONGEST_RESULT), "")]
        self.append(paragraph(shown, self.transcript.width, "  ", value=value))


class _Line(Input):
    BINDINGS = [Binding("up", "recall(-1)", show=False), Binding("down", "recall(1)", show=False)]

    def __init__(self, submitted: Callable[[str], None]) -> None:
        super().__init__(placeholder=_PROMPT, id="console-line", compact=True)
        self._submitted = submitted
        self._typed: list[str] = []
        self._at = 0

    def on_input_submitted(self) -> None:
        text, self.value = self.value, ""
        self._typed += [text] if text.strip() else []
        self._at = len(self._typed)
        self._submitted(text)

    def action_recall(self, step: int) -> None:
        self._at = max(0, min(self._at + step, len(self._typed)))
        self.value = (*self._typed, "")[self._at]
        self.cursor_position = len(self.value)
