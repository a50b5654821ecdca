"""The Diff tab: what this step changed, or what differs from the marked one."""

from collections.abc import Iterable, Iterator
from itertools import islice

from inspector.analysis.diff.checkpoints import Diff, diff_checkpoints, diff_step
from inspector.analysis.diff.values import Change
from inspector.debugger.position import Position
from inspector.history.wording import (
    STATUS_MARKS,
    STATUS_ROLES,
    counted,
    names,
    status_detail,
    step_number,
)
from inspector.tui.lines import Row
from inspector.tui.panes.pane import Pane, View, hint, paragraph
from inspector.tui.spans import Span, wrap
from inspector.views import change

_FIRST_ROWS = 400
_MORE = "more"
_WAYS_ON = {
    "error": "p steps back, r runs it again",
    "interrupted": "a answers",
}


class DiffPane(Pane):
    label = "Diff"
    _most_rows = _FIRST_ROWS
    _whole = False
    chooses_on_click = False

    def build(self, view: View, width: int) -> list[Row]:
        position, diff = view.position, diff_of(view)
        rows = [*_ending(position, width), *paragraph(_heading(view, diff), width)]
        if diff.problem:
            return rows + paragraph([(f"Checkpoint {diff.problem}.", "bad")], width)
        changes = change_rows(diff.changes, width, whole=self._whole)
        rows += islice(changes, self._most_rows)
        if next(changes, None):
            text = f"… {counted(len(diff.changes), 'change')} in all (Enter shows more)"
            rows.append(Row([(text, "dim")], item=_MORE))
        if diff.rebuilt:
            rows += hint(f"Rebuilt from writes: {names(diff.rebuilt)}", width)
        if diff.changes and diff.unchanged:
            rows += hint(f"{counted(len(diff.unchanged), 'channel')} unchanged", width)
        elif not diff.changes:
            is_input = position.history.record(position.checkpoint).source == "input"
            rows += hint(
                "The input is applied by the next step." if is_input else "No changes.", width
            )
        return rows

    def show(self, built: list[Row]) -> None:
        was = self.selected
        stays = was and (was.item == _MORE or any(row.key == was.key for row in built if row.key))
        first_change = next((at for at, row in enumerate(built) if row.path), 0)
        self.set_rows(built, None if stays else first_change)

    def chosen(self, row: Row) -> None:
        if row.item == _MORE:
            self._most_rows *= 8
        else:
            self._whole = not self._whole
            self.host.say(f"Long values are {'whole' if self._whole else 'shortened'}.")
        self.host.rebuild()


def diff_of(view: View) -> Diff:
    if base := view.base:
        history, checkpoint = view.position
        return diff_checkpoints(*base, checkpoint, history, internal=view.internal)
    return diff_step(*view.position, internal=view.internal)


def _heading(view: View, diff: Diff) -> list[Span]:
    history, checkpoint = view.position
    step = history.step(checkpoint)
    if base := view.base:
        thread = "" if base.thread == history.thread else f"{base.thread} "
        marked = base.history.record(base.checkpoint).step
        return [
            (f"◆ {thread}step {step_number(marked)} → {step_number(step.number)}", "bold"),
            ("  m unmarks", "dim"),
        ]
    before = f"{step_number(history.record(diff.old).step)} → " if diff.old else ""
    spans: list[Span] = [(f"step {before}{step_number(step.number)}", "bold")]
    spans += [(", by ", "dim"), (names(step.ran), "node")] if step.ran else []
    return spans + ([("   next ", "dim"), (names(step.next), "node")] if step.next else [])


def _ending(position: Position, width: int) -> list[Row]:
    """Why the run stops here, if it does."""
    history, checkpoint = position
    if history.children(checkpoint) or (status := history.status(checkpoint)).name in (
        "done",
        "pending",
    ):
        return []
    role, detail = STATUS_ROLES[status.name], status_detail(status, 4 * width)
    spans = [(detail, role), (f"  ({_WAYS_ON[status.name]})", "dim")]
    first = [(f"{STATUS_MARKS[status.name]} ", role)]
    return [*paragraph(spans, width, "  ", first, value=status.error or detail), Row(())]


def change_rows(
    changes: Iterable[Change], width: int, *, whole: bool = False, position: Position | None = None
) -> Iterator[Row]:
    for row in change.change_rows(changes, full=whole):
        indent = "  " * row.depth
        spans = [(change.bracketed(span), span[1]) for span in (*row.spans, ("  ", ""), *row.right)]
        for at, text in enumerate(
            wrap(spans, width, [(indent + "    ", "")], [(indent, ""), *row.lead])
        ):
            yield Row(text, (), None if at else row.key, row.path, row.value, position=position)
