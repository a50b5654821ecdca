"""The help and the command palette, both made from the table of actions."""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input, OptionList
from textual.widgets.option_list import Option

from inspector.tui.actions import ACTIONS, Action
from inspector.tui.dialogs import Dialog, Reading
from inspector.tui.spans import Span, as_text

if TYPE_CHECKING:
    from inspector.tui.app import Inspector

_LEGEND = (
    "✓ done   ‖ waiting   ✗ failed   … not finished   ▸ subgraph\n"
    "▲ problem   ◇ fork   ✎ edited fork   ● breakpoint, or changed value\n"
)


def help_dialog(app: "Inspector") -> Reading:
    return Reading("Help", list(_help(app)))


def _help(app: "Inspector") -> Iterator[Span]:
    yield "RECORDED", "bold accent"
    yield " runs nothing. Edits and runs go to a fork.\n", ""
    yield "Tab moves between panes, arrows within one, and Enter opens a row.\n", ""
    yield "An action with no key is in the palette, under the colon.\n", ""
    yield _LEGEND, "dim"
    for group, actions in groupby(ACTIONS.values(), key=lambda action: action.group):
        yield f"\n{group}\n", "bold"
        for action in actions:
            yield from [("  ", ""), *_action_line(action, action.unavailable(app)), ("\n", "")]


class Palette(Dialog):
    """Every action, narrowed by the words that are typed."""

    BINDINGS = [Binding("up", "move(-1)", show=False), Binding("down", "move(1)", show=False)]

    def __init__(self, app: "Inspector") -> None:
        super().__init__("Actions")
        self._perform = app.perform
        self._reasons = {name: action.unavailable(app) for name, action in ACTIONS.items()}
        self._list = OptionList(compact=True)
        self._list.can_focus = False

    def body(self) -> ComposeResult:
        self._narrow("")
        yield Input(placeholder="Type a few letters", compact=True)
        yield self._list

    def _narrow(self, typed: str) -> None:
        words, dark = typed.lower().split(), self.app.current_theme.dark
        found = {
            name: action
            for name, action in ACTIONS.items()
            if all(word in f"{action.group} {action.title}".lower() for word in words)
        }
        self._list.clear_options()
        for name in sorted(found, key=lambda name: typed.lower() not in found[name].title.lower()):
            spans = _action_line(found[name], self._reasons[name])
            self._list.add_option(Option(as_text(spans, dark), name))
        self._list.highlighted = 0 if found else None

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow(event.value)

    def on_input_submitted(self) -> None:
        self._list.action_select()

    def action_move(self, rows: int) -> None:
        self._list.highlighted = (self._list.highlighted or 0) + rows

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.close()
        self._perform(str(event.option_id))


def _action_line(action: Action, reason: str | None) -> list[Span]:
    keys = f"{'  '.join(action.key_names):14}"
    why = f"  ({reason.partition('. ')[0].rstrip('.')})" if reason else ""
    return [(keys, "accent"), (action.title, "dim" if reason else ""), (why, "dim")]
