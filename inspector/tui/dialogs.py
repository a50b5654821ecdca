"""The small dialogs: a question, a choice, a form and a text to read."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar, cast

from rich.table import Table
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widget import Widget
from textual.widgets import Button, Input, OptionList, Static

from inspector.errors import Refusal
from inspector.tui.canvas import Veil
from inspector.tui.host import Host
from inspector.tui.lanes import Lane
from inspector.tui.typesetting import as_text
from inspector.values.secrets import masked
from inspector.views.rows import Span, Spans

T = TypeVar("T")

_PENDING = object()


class Dialog(Veil):
    """A box above the screen. If accepting it raises a `Refusal`, it stays open and says why."""

    BINDINGS = [Binding("escape,ctrl+c", "cancel", show=False)]
    ALLOW_SELECT = True
    keys = "Enter accepts  Esc cancels"

    def __init__(self, heading: str, intro: Spans = ()) -> None:
        super().__init__()
        self._heading = heading
        self._intro = intro
        self._finished = self._working = self._cancelled = False
        self._stop: Callable[[], object] | None = None

    @property
    def _host(self) -> Host:
        return cast(Host, self.app)

    def text(self, spans: Spans, id: str | None = None) -> Static:
        return Static(as_text(spans, self.app.current_theme.dark), id=id)

    def introduction(self) -> ComposeResult:
        if self._intro:
            yield self.text(self._intro)

    def body(self) -> ComposeResult:
        yield from ()

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog") as box:
            box.border_title = as_text([(self._heading, "bold")], self.app.current_theme.dark)
            box.border_subtitle = self.keys
            if intro := list(self.introduction()):
                yield VerticalScroll(*intro, id="intro", can_focus=False)
            yield from self.body()
            yield Static(id="refusal")

    def attempt(self, accept: Callable[..., object], *args: Any) -> None:
        try:
            if not self._working and accept(*args) is not _PENDING:
                self.close()
        except Refusal as refusal:
            self.refuse(refusal)
        except Exception as error:
            self.close()
            self.app.call_later(self._host.report, error)

    def work(
        self,
        work: Callable[[], T],
        done: Callable[[T], object],
        stop: Callable[[], object] | None = None,
    ) -> object:
        """Keep the dialog until `work`, off the UI thread, succeeds. `accept` returns this call.

        Work that stores something has a `stop`, which makes it raise a `Refusal` instead. If that
        comes too late, `done` still says what was stored.
        """
        host, later = self._host, self.app.call_later

        def ended(result: T) -> None:
            self.close()
            done(result)

        def failed(error: Exception) -> None:
            self._working = False
            if not isinstance(error, Refusal):
                self.close()
                later(host.report, error)
            elif self._cancelled:
                host.say("Cancelled. Nothing was stored.")
            else:
                self.refuse(error)

        self._working, self._stop = True, stop
        self._say([("Working…  Esc cancels", "dim")])
        host.jobs.start(Lane.DIALOG, work, ended, failed, overtake=False)
        return _PENDING

    def action_cancel(self) -> None:
        self._cancelled = True
        if self._working and self._stop:
            self._stop()
        elif self._working:
            self._host.jobs.cancel(Lane.DIALOG)
        self.dismiss()

    def close(self) -> None:
        # What was accepted may have opened the next dialog above this one.
        if self.is_attached and self.app.screen is self:
            self.dismiss()
        else:
            self._finished = True

    def on_screen_resume(self) -> None:
        if self._finished:
            self.dismiss()

    def refuse(self, refusal: Refusal) -> None:
        self._say([(str(refusal), "bad")])

    def _say(self, spans: Spans) -> None:
        line = self.query_one("#refusal", Static)
        line.update(as_text(spans, self.app.current_theme.dark))
        line.display = True


def buttons(accept: str, *others: Widget) -> Horizontal:
    return Horizontal(
        Button(accept, id="accept", variant="primary", compact=True),
        *others,
        Button("Cancel", id="cancel", compact=True, action="screen.cancel"),
        id="buttons",
    )


class Field(NamedTuple):
    name: str
    label: str = ""
    value: str = ""
    placeholder: str = ""


class Form(Dialog):
    """One or more lines to fill in. With no field, it asks for a yes."""

    def __init__(
        self,
        heading: str,
        fields: Sequence[Field],
        accept: Callable[[Mapping[str, str]], object],
        intro: Spans = (),
        verb: str = "OK",
        outlook: Callable[[Mapping[str, str]], str] | None = None,
        facts: Mapping[str, str] | None = None,
    ) -> None:
        """Make a form. `outlook` says what it would bring about, as it is filled in.

        `facts` are listed above the intro, each beside its name.
        """
        self._outlook, self._facts = outlook, facts
        super().__init__(heading, intro)
        self._fields, self._accept, self._verb = fields, accept, verb

    def introduction(self) -> ComposeResult:
        if self._facts:
            table, dark = Table.grid(padding=(0, 2)), self.app.current_theme.dark
            table.add_column(no_wrap=True)
            table.add_column(overflow="fold")
            for name, fact in self._facts.items():
                table.add_row(as_text([(name, "dim")], dark), as_text([(fact, "")], dark))
            yield Static(table, id="facts")
        yield from super().introduction()

    def body(self) -> ComposeResult:
        self.set_class(bool(self._facts), "factual")
        self.set_class(3 * len(self._fields) + 6 > self.app.size.height, "dense")
        for field in self._fields:
            if field.label:
                yield self.text([(field.label, "dim")])
            yield Input(field.value, field.placeholder, id=field.name, compact=True)
        if self._outlook:
            yield Static(id="outlook")
        yield buttons(self._verb)

    @on(Input.Submitted)
    @on(Button.Pressed, "#accept")
    def submit(self) -> None:
        self.attempt(self._accept, self._filled_in())

    def _filled_in(self) -> dict[str, str]:
        return {line.id or "": line.value.strip() for line in self.query(Input)}

    def on_input_changed(self) -> None:
        if not self._outlook:
            return
        try:
            said = self._outlook(self._filled_in()), "warn"
        except Refusal as refusal:
            said = str(refusal), "bad"
        self.query_one("#outlook", Static).update(as_text([said], self.app.current_theme.dark))
        self.query_one("#refusal").display = False


def prompt(heading: str, intro: str, accept: Callable[[str], object], value: str = "") -> Form:
    fields = [Field("text", value=value)]
    return Form(heading, fields, lambda form: accept(form["text"]), [(intro, "dim")])


class Choice(Dialog):
    def __init__(
        self,
        heading: str,
        options: Sequence[Spans],
        accept: Callable[[int], object],
        intro: Spans = (),
        preferred: int = 0,
    ) -> None:
        super().__init__(heading, intro)
        self._options, self._accept, self._preferred = options, accept, preferred

    def body(self) -> ComposeResult:
        dark = self.app.current_theme.dark
        options = OptionList(*(as_text(spans, dark) for spans in self._options), compact=True)
        options.highlighted = self._preferred
        yield options

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.attempt(self._accept, event.option_index)


class StepChoice(Choice):
    """A choice of where to step. Pressing the step key again takes the highlighted way."""

    BINDINGS = [Binding("n,s,o,f10,f11", "take", show=False)]

    def action_take(self) -> None:
        self.query_one(OptionList).action_select()


class TextDialog(Dialog):
    """A text that may be long: the help, or a refusal."""

    BINDINGS = [Binding("enter,q,question_mark", "dismiss", show=False), Binding("y", "copy")]
    keys = "y copies  Esc closes"

    def __init__(self, heading: str, spans: Sequence[Span]) -> None:
        super().__init__(heading)
        self._spans = spans

    def body(self) -> ComposeResult:
        yield VerticalScroll(self.text(self._spans), id="reading")
        yield Horizontal(Button("Close", compact=True, action="screen.dismiss"), id="buttons")

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(masked("".join(text for text, _ in self._spans)))
