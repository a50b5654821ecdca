"""The help and the command palette, both made from the table of actions."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input, OptionList
from textual.widgets.option_list import Option

from inspector.tui.dialogs import Dialog, TextDialog
from inspector.tui.host import Perform
from inspector.tui.typesetting import as_text
from inspector.views.rows import Span

_INTRO = (
    "Looking runs none of your code. Edits and runs go to a copy: a fork.\n"
    "Tab moves between panes, arrows within one, and Enter opens a row.\n"
)
_LEGEND = (
    "✓ done   ‖ waits for an answer   ✗ failed   … not finished\n"
    "⚠ ▲ problem   ◇ fork   ✎ edited   ● breakpoint, or changed value\n"
)


class ListedAction(NamedTuple):
    """An action, as it stands now."""

    name: str
    group: str
    title: str
    keys: Sequence[str]
    unavailable: str | None


def help_dialog(listed: Sequence[ListedAction]) -> TextDialog:
    return TextDialog("Help", list(_help(listed)))


def _help(listed: Sequence[ListedAction]) -> Iterator[Span]:
    yield from [(_INTRO, ""), (_LEGEND, "dim")]
    for group, actions in groupby((a for a in listed if a.keys), key=lambda action: action.group):
        yield f"\n{group}\n", "bold"
        for action in actions:
            yield from [("  ", ""), *_action_line(action._replace(unavailable=None)), ("\n", "")]
    yield "\nPress : for the rarer actions, such as costs, bookmarks, tests and saving.", ""


class Palette(Dialog):
    """Every action, narrowed by the words that are typed."""

    BINDINGS = [Binding("up", "move(-1)", show=False), Binding("down", "move(1)", show=False)]

    def __init__(self, listed: Sequence[ListedAction]) -> None:
        super().__init__("Actions")
        self._listed = listed
        self._list = OptionList(compact=True)
        self._list.can_focus = False

    def body(self) -> ComposeResult:
        self._narrow("")
        yield Input(placeholder="Type a word, such as cost or save", compact=True)
        yield self._list

    def _narrow(self, typed: str) -> None:
        words, dark = typed.lower().split(), self.app.current_theme.dark
        found = {
            action.name: action
            for action in self._listed
            if all(word in f"{action.group} {action.title}".lower() for word in words)
        }
        names = sorted(found, key=lambda name: _rank(found[name].title, typed))
        self._list.set_options(Option(as_text(_action_line(found[n]), dark), n) for n in names)
        self._list.highlighted = 0 if found else None

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow(event.value)

    def on_input_submitted(self) -> None:
        self._list.action_select()

    def action_move(self, rows: int) -> None:
        self._list.highlighted = (self._list.highlighted or 0) + rows

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.close()
        self._host.request(Perform(str(event.option_id)))


def _rank(title: str, typed: str) -> tuple[bool, bool]:
    """Put first the titles in which a word begins with what is typed: `test` before `latest`."""
    title, typed = title.lower(), typed.lower().strip()
    return f" {typed}" not in f" {title}", typed not in title


def _action_line(action: ListedAction) -> list[Span]:
    keys, reason = f"{'  '.join(action.keys):14}", action.unavailable
    why = f"  ({reason.partition('. ')[0].rstrip('.')})" if reason else ""
    return [(keys, "accent"), (action.title, "dim" if reason else ""), (why, "dim")]
