"""The dialog in which a value is written: an edit, an answer or an input."""

from collections.abc import Callable, Mapping, Sequence

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Button, Input, TextArea

from inspector.errors import Refusal
from inspector.tui.dialogs import Dialog, Field, buttons
from inspector.tui.editor import edit_text
from inspector.values import printable
from inspector.values.secrets import masked_for_editing
from inspector.views.rows import Spans

_ONE_LINE = 70
_LONGEST_INLINE = 200_000


class ValueDialog(Dialog):
    """An editor for one value. `accept` gets its text, or None to remove it, and the fields."""

    BINDINGS = [
        Binding("ctrl+s", "submit", show=False, priority=True),
        Binding("ctrl+o", "editor", show=False, priority=True),
    ]

    def __init__(
        self,
        heading: str,
        intro: Spans,
        text: str,
        accept: Callable[[str | None, Mapping[str, str]], object],
        *,
        verb: str,
        is_json: bool = True,
        fields: Sequence[Field] = (),
        removable: bool = False,
    ) -> None:
        super().__init__(heading, intro)
        text, self._with_secrets = masked_for_editing(text)
        self._text, self._accept, self._verb = text, accept, verb
        self._is_json, self._fields, self._removable = is_json, fields, removable
        self._editor: Input | TextArea | None = None
        if len(text) <= _ONE_LINE and printable(text) == text:
            self._editor = Input(text, compact=True)
        elif len(text) <= _LONGEST_INLINE and _shows_as_it_is(text):
            self._editor = TextArea(text, language="json" if is_json else None, compact=True)
        self.set_class(isinstance(self._editor, TextArea), "editing")
        submit = "Enter" if isinstance(self._editor, Input) else "ctrl+s"
        self.keys = f"{submit} accepts  ctrl+o opens your editor  Esc cancels"

    def body(self) -> ComposeResult:
        if isinstance(self._editor, TextArea):
            self._editor.theme = "css" if self.app.current_theme.dark else "github_light"
        too_much = "This value is too long, or holds control codes. Press ctrl+o to edit it.\n"
        yield self._editor or self.text([(too_much, "warn")])
        for field in self._fields:
            yield self.text([(field.label, "dim")])
            yield Input(field.value, field.placeholder, id=field.name, compact=True)
        others = [Button("Open in editor", compact=True, action="screen.editor")]
        others += [Button("Remove the value", id="remove", compact=True)] if self._removable else []
        yield buttons(self._verb, *others)

    def _written(self) -> str:
        if self._editor is None:
            return self._text
        return self._editor.value if isinstance(self._editor, Input) else self._editor.text

    def _hand_in(self, text: str | None) -> None:
        others = {i.id: i.value.strip() for i in self.query(Input) if i.id}
        self.attempt(self._accept, text and self._with_secrets(text), others)

    @on(Input.Submitted)
    @on(Button.Pressed, "#accept")
    def action_submit(self) -> None:
        self._hand_in(self._written())

    @on(Button.Pressed, "#remove")
    def _remove_value(self) -> None:
        self._hand_in(None)

    def action_editor(self) -> None:
        try:
            self._text = edit_text(self.app, self._written(), ".json" if self._is_json else ".txt")
        except Refusal as refusal:
            self.refuse(refusal)
            return
        if isinstance(self._editor, Input) and self._text.isprintable():
            self._editor.value = self._text
        elif isinstance(self._editor, TextArea) and _shows_as_it_is(self._text):
            self._editor.text = self._text
        elif self._editor:
            self._editor.remove()
            self._editor = None
            note = self.text(
                [(f"{len(self._text):,} characters from the editor. ctrl+s accepts.\n", "")]
            )
            self.query_one("#dialog").mount(note, before="#buttons")


def _shows_as_it_is(text: str) -> bool:
    return printable(text, lines=True) == text.expandtabs(4)
