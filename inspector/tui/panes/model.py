"""The Model tab: what a step's model was sent, what that takes of its context, and its reply."""

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from inspector.debugger.position import Position
from inspector.tui.host import Perform
from inspector.tui.panes.pane import Pane, Snapshot
from inspector.views.cause_marks import with_marks
from inspector.views.rows import BLANK, Row, note

if TYPE_CHECKING:
    from inspector.analysis.calls import ModelCall
    from inspector.views.call import PartKind

_MOST_CALLS = 20
_REBUILD = "rebuild"


class SelectedPart(NamedTuple):
    """What a row of this tab stands for."""

    start: Position
    """Where the tasks that make the calls start from."""
    call: "ModelCall | None"
    kind: "PartKind"


class ModelPane(Pane):
    label = "Model"
    chooses_on_click = False

    def build(self, view: Snapshot, width: int) -> list[Row]:
        from inspector.debugger.calls import calls_in_focus

        start, calls = calls_in_focus(view.position, view.rebuilt)
        lines = self.typesetter.lines(_rows(start, calls), width)
        # A cause's mark leads to a step, and has an item of its own.
        return [
            line
            if line.position
            else line._replace(item=SelectedPart(start, *(line.item or (None, "call"))))
            for line in lines
        ]

    def show(self, built: list[Row]) -> None:
        was = self.selected
        stays = was and was.key is not None and any(row.key == was.key for row in built)
        leads = (at for at, row in enumerate(built) if _is_lead(row))
        self.set_rows(built, None if stays else next(leads, 0))

    def chosen(self, row: Row) -> None:
        if row.value == _REBUILD and row.key is None:
            self.host.request(Perform("rebuild"))
        elif row.fold or row.position:
            super().chosen(row)


def _is_lead(row: Row) -> bool:
    """Return whether it is the row that the user most likely wants to act on."""
    return isinstance(row.item, SelectedPart) and (
        row.item.kind == "system" or row.value == _REBUILD
    )


def _rows(start: Position, calls: Sequence["ModelCall"]) -> Iterator[Row]:
    for number, call in enumerate(calls[:_MOST_CALLS]):
        yield from [BLANK] * bool(number)
        for row in _call_rows(start, call):
            yield row if row.key is None else row._replace(key=(number, row.key))
    if len(calls) > _MOST_CALLS:
        yield note(f"`inspector calls` lists all {len(calls):,}.")
    if not calls:
        yield note("No model call is on record for this step.")
        yield note("Press Enter to look for one in your code.", "", value=_REBUILD)
    yield from _planned(start)


def _call_rows(start: Position, call: "ModelCall") -> Iterator[Row]:
    from inspector.views.call import CallPart, call_heading, reply_rows, request_rows

    yield call_heading(call, start.history)
    yield from (note(warning, "warn", lead=[("! ", "warn")]) for warning in call.warnings)
    if call.request:
        yield from with_marks(request_rows(call, history=start.history), start.history)
    else:
        text = "Only the reply was stored. Press Enter to rebuild the request from your code."
        yield note(text, "", value=_REBUILD, item=CallPart(call, "call"))
    yield BLANK
    yield from reply_rows(call)
    if call.reply is None and not call.error:
        yield note("There is no reply yet. Press e to write one.", item=CallPart(call, "reply"))


def _planned(start: Position) -> Iterator[Row]:
    """Yield the replies that the user wrote for a fork which has not run yet."""
    from inspector.analysis.calls import noted_changes
    from inspector.debugger.calls import is_due

    noted = noted_changes(*start) if is_due(start) else ()
    changes = [each.changes for each in noted if each.at == start.checkpoint.id]
    for reply in next((each.replies for each in reversed(changes) if each.replies), ()):
        text = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
        yield note(text, "", lead=[("✎ your reply  ", "keyword")])
    if changes:
        yield BLANK
        yield note(
            "This fork has not run yet. Press r to run it, or X to try this step many times."
        )
