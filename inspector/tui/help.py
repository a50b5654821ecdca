"""The help and the command palette, both made from the table of actions."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, cast

from rich.text import Text
from textual.command import CommandPalette, DiscoveryHit, Hit, Hits, Provider

from inspector.tui.actions import ACTIONS, Action
from inspector.tui.dialogs import Reading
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
    yield " runs nothing. Edits and runs go to a fork; the original stays.\n", ""
    yield "Tab moves between panes, arrows within one, and Enter opens a row.\n", ""
    yield _LEGEND, "dim"
    for group, actions in groupby(ACTIONS.values(), key=lambda action: action.group):
        yield f"\n{group}\n", "bold"
        for action in actions:
            yield (
                f"  {'  '.join(action.key_names) or 'palette':14}",
                "accent" if action.keys else "dim",
            )
            yield action.title, ""
            reason = action.unavailable(app)
            yield f"  ({reason.partition('. ')[0].rstrip('.')})\n" if reason else "\n", "dim"


def palette() -> CommandPalette:
    return CommandPalette([_Actions], placeholder="Type an action")


class _Actions(Provider):
    async def discover(self) -> Hits:
        for name, action in ACTIONS.items():
            yield DiscoveryHit(*self._entry(name, action))

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for name, action in ACTIONS.items():
            if score := matcher.match(action.title):
                yield Hit(score, *self._entry(name, action))

    def _entry(self, name: str, action: Action) -> tuple[Text, partial[None], str, str | None]:
        app = cast("Inspector", self.app)
        reason = action.unavailable(app)
        spans = [(f"{action.group}: ", "dim"), (action.title, "dim" if reason else "")]
        spans.append((f"  {'  '.join(action.key_names)}", "accent"))
        shown = as_text(spans, app.current_theme.dark)
        return shown, partial(app.perform, name), action.title, reason
