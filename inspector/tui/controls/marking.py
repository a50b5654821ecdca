"""Setting breakpoints, watches and bookmarks."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, TypeVar

from inspector.debugger.saved import Bookmark, Breakpoint
from inspector.debugger.source import SourceLine, source_of
from inspector.errors import Refusal
from inspector.tui.controls.control import Control
from inspector.tui.dialogs import prompt
from inspector.values import format_path

if TYPE_CHECKING:
    from inspector.protocol.tracing import LineBreak

T = TypeVar("T", covariant=True)

_BREAK_ON = (
    "Type where to stop:\n"
    "  order.total > 100     when this becomes true\n"
    "  order.total           when this value changes\n"
    "  pay, checkout/pay     before this node runs\n"
    "  errors, interrupts    where a node fails, or asks a question"
)


class _Parser(Protocol[T]):
    def __call__(self, text: str, *, check: bool) -> T: ...


class Marking(Control):
    def toggle_breakpoint(self) -> None:
        row = self.screen.selection
        if place := self._line():
            (self._toggle_line if self.state.can("lines") else self._toggle_function)(place)
        elif row.path:
            self._toggle(Breakpoint("change", format_path(row.path)))
        elif row.node:
            self._toggle(Breakpoint("node", row.node, self.state.here.path))
        elif isinstance(row.item, Breakpoint):
            self.session.marks.toggle_enabled(row.item)
        else:
            self.ask_for_breakpoint()

    def _line(self) -> SourceLine | None:
        item = self.screen.selection.item
        return (
            item
            if isinstance(item, SourceLine) and self.panes.focused is self.panes.source
            else None
        )

    def _line_break(self, place: SourceLine, condition: str = "") -> "LineBreak":
        from inspector.debugger.functions import line_break

        try:
            return line_break(source_of(place.file, self.state.inside), place, condition)
        except OSError as error:
            raise Refusal(f"{place.file} cannot be read ({error.strerror}).") from None

    def _toggle_line(self, place: SourceLine) -> None:
        """Set or remove a line's breakpoint, even one that an edit left where nothing runs."""
        by_line = {point[:2]: point for point in self.state.line_breaks}
        if old := by_line.get(place) or by_line.get(self._line_break(place)[:2]):
            self.session.marks.remove(old)
        else:
            self._add_line(self._line_break(place))

    def _toggle_function(self, place: SourceLine) -> None:
        """Toggle a breakpoint on the node or tool that holds a line where no run can stop."""
        from inspector.debugger.functions import breakpoints_at

        graph = self.state.graph
        if not (points := breakpoints_at(graph, *place) if graph else []):
            raise Refusal("This line is in no node or tool of the thread's graph.")
        for point in points:
            self._toggle(point)

    def _add_line(self, point: "LineBreak") -> None:
        self.session.marks.add_line_break(point)
        if not self.state.inside:
            self.screen.say(
                f"Breakpoint set on line {point.line}. Press s to enter the node, then c."
            )

    def toggle_errors(self) -> None:
        self._toggle(Breakpoint("error"))

    def toggle_interrupts(self) -> None:
        self._toggle(Breakpoint("interrupt"))

    def _toggle(self, point: Breakpoint) -> None:
        if point in self.state.saved.breakpoints:
            self.screen.say(f"Breakpoint removed: {point}")
            self.session.marks.remove(point)
        else:
            self._add(point)

    def _add(self, point: Breakpoint) -> None:
        self.screen.say(
            f"Breakpoint set: {point}. Press c to continue to it, or C to go backwards."
        )
        self.session.marks.add_breakpoint(point)

    def ask_for_breakpoint(self) -> None:
        if not (self.state.can("lines") and (place := self._line())):
            self._ask("Break on", _BREAK_ON, "", self.session.marks.parse_breakpoint, self._add)
            return

        def accept(text: str) -> None:
            self._add_line(self._line_break(place, text))

        heading = f"Break on line {self._line_break(place).line}"
        self.screen.ask(prompt(heading, "Stop there when this Python expression is true.", accept))

    def watch(self, existing: str | None = None) -> None:
        """Watch what is selected, or else what the user types; or change an existing watch."""
        marks = self.session.marks
        if not existing and (path := self.screen.selection.path):
            text = format_path(path)
            marks.add_watch(f"state{text}" if text.startswith("[") else text)
        else:
            intro = "Type an expression over the state, such as len(messages) or order.total."
            value = existing or ""
            self._ask("Watch", intro, value, marks.parse_watch, lambda s: marks.add_watch(s, value))

    def _ask(
        self, heading: str, intro: str, value: str, parse: _Parser[T], accept: Callable[[T], None]
    ) -> None:
        """Ask for an expression. An unknown name is refused only once: a run may yet write it."""
        from inspector.analysis.expressions.expression import UnknownName

        doubted = set[str]()

        def read(text: str) -> T:
            parsed = parse(text, check=False)
            try:
                return parsed if text in doubted else parse(text, check=True)
            except UnknownName as error:
                doubted.add(text)
                raise Refusal(str(error), "Press Enter again to keep it anyway.") from None

        dialog = prompt(heading, intro, lambda text: dialog.work(lambda: read(text), accept), value)
        self.screen.ask(dialog)

    def bookmark(self) -> None:
        place = self.state.here.place
        old = next((b.note for b in self.state.saved.bookmarks if b.place == place), "")

        def accept(note: str) -> None:
            self.session.marks.add_bookmark(Bookmark(*place, note or "bookmark"))

        self.screen.ask(prompt("Bookmark", "Type a note on this step.", accept, old))

    def remove(self) -> None:
        self.session.marks.remove(self.screen.selection.item)
