"""The changes between two checkpoints, each with who made it."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from inspector.analysis.diff.authors import IN_PLACE, StepAuthors
from inspector.analysis.diff.edits import before_edits, edited_paths
from inspector.analysis.diff.ledger import Ledger
from inspector.analysis.diff.values import Change, change_document, diff_essences, diff_values
from inspector.analysis.rereading import Rereader, channel_at, grown_by
from inspector.history import Checkpoint, History
from inspector.history.deltas import Grown
from inspector.history.forks import USER
from inspector.values import MISSING, Cell, Path, Value


class Diff(NamedTuple):
    old: Checkpoint | None
    """None before a run's first checkpoint."""
    new: Checkpoint
    changes: tuple[Change, ...]
    unchanged: tuple[str, ...]
    """Channels."""
    rebuilt: tuple[str, ...]
    """The changed channels whose values are put together from writes."""
    problem: str | None
    """Why one of the checkpoints cannot be read. Then nothing is known to have changed."""


def diff_step(history: History, checkpoint: Checkpoint, *, internal: bool = False) -> Diff:
    """Return the changes from a checkpoint's parent to it."""
    return diff_checkpoints(history, history.parent(checkpoint), checkpoint, internal=internal)


def diff_checkpoints(
    history: History,
    old: Checkpoint | None,
    new: Checkpoint,
    new_history: History | None = None,
    *,
    internal: bool = False,
    essential: bool = False,
) -> Diff:
    """Return the changes between two checkpoints.

    `old` is of `history`, and so is `new` unless `new_history` is given. A change is credited to
    those who changed that place on the way to `new`, since the last checkpoint that both descend
    from; if nobody did, to those who did on the way to `old`. With `essential`, what a run
    generates, such as ids and usage, is no change.
    """
    new_history = new_history or history
    for record in filter(None, [old and history.record(old), new_history.record(new)]):
        if not record.readable:
            return Diff(old, new, (), (), (), f"{record.id} cannot be read: {record.problem}")
    shown = [
        *new_history.channels(new, internal=internal),
        *(history.channels(old, internal=internal) if old else ()),
        # An edit of the input or of a Send is in an internal channel, and is no noise.
        *(path[0] for path in edited_paths(new_history, new)),
    ]
    before = {name: channel_at(history, old, name) for name in dict.fromkeys(shown)}
    after = {name: channel_at(new_history, new, name) for name in before}
    found = {name: _diff(name, before[name], after[name]) for name in before}
    for name, changes in found.items():
        if essential and changes:
            found[name] = diff_essences(name, _value_of(before[name]), _value_of(after[name]))
    changed = {name: changes for name, changes in found.items() if changes}
    is_one_step = history is new_history and old == history.parent(new)
    if is_one_step and not essential and not history.edits(new):
        step = StepAuthors(history, new)
        credited = [
            credit.change
            for name, changes in changed.items()
            for credit in step.credit(changes, _value_of(after[name]))
        ]
    else:
        ledgers = _ledgers(history, old, new_history, new, changed)
        whole = [change for changes in changed.values() for change in changes]
        credited = [part for change in whole for part in _by_author(change, *ledgers)]
    rebuilt = {*new_history.rebuilt(new), *(history.rebuilt(old) if old else ())}
    return Diff(
        old,
        new,
        tuple(credited),
        tuple(name for name in found if name not in changed),
        tuple(name for name in changed if name in rebuilt),
        None,
    )


def changed_in_place(history: History, checkpoint: Checkpoint) -> list[Path]:
    """Return the paths at which a checkpoint differs from its parent by no stored write.

    A node changed the object that it was given: one that made the checkpoint, or, as LangGraph
    saves in the background, one that started from it.
    """
    return [c.path for c in diff_step(history, checkpoint).changes if IN_PLACE in c.by]


def diff_document(diff: Diff) -> dict[str, Any]:
    return {
        "from": diff.old.id if diff.old else None,
        "to": diff.new.id,
        "changes": [change_document(change) for change in diff.changes],
        "rebuilt": diff.rebuilt,
        "problem": diff.problem,
    }


def _value_of(cell: Cell | None) -> Value:
    return cell.value if cell else MISSING


def _diff(channel: str, old: Cell | None, new: Cell | None) -> list[Change]:
    if old and new and old.same(new):
        return []
    return diff_values(_value_of(old), _value_of(new), (channel,))


def _by_author(change: Change, forward: Ledger, backward: Ledger) -> list[Change]:
    """Return the change with its authors. A collection that several filled is told item by item."""

    def credited(change: Change) -> Change:
        by = forward.authors(change) or backward.authors(change.reversed())
        by = by or forward.suspects(change) or backward.suspects(change.reversed())
        return change._replace(by=by)

    whole = credited(change)
    if change.kind == "added" and len(whole.by) > 1 and type(change.new) in (list, dict):
        parts = list(map(credited, diff_values(type(change.new)(), change.new, change.path)))
        if len({part.by for part in parts}) > 1:
            return parts
    return [whole]


def _ledgers(
    old_history: History,
    old: Checkpoint | None,
    new_history: History,
    new: Checkpoint,
    changed: Collection[str],
) -> tuple[Ledger, Ledger]:
    """Return the ledgers of the ways to `new` and to `old`, from where the two part."""
    forward, backward = Ledger(), Ledger()
    if not changed:
        return forward, backward
    olds, news = old_history.branch(old) if old else [], new_history.branch(new)
    shared = shared_steps(old_history, olds, new_history, news)
    # A fork's edited checkpoint has its origin's id: there the two differ by the edits alone.
    twins = shared < min(len(olds), len(news)) and olds[shared].id == news[shared].id
    for ledger, history, line in ((forward, new_history, news), (backward, old_history, olds)):
        for changes in _credited_steps(history, line[shared:], changed, from_edits=twins):
            ledger.record(changes)
    return forward, backward


def shared_steps(
    first: History, ones: Sequence[Checkpoint], second: History, others: Sequence[Checkpoint]
) -> int:
    """Return how many checkpoints at the start of two branches are the same ones, edited alike."""
    for count, (one, other) in enumerate(zip(ones, others, strict=False)):
        if one.id != other.id:
            return count
        is_one_row = one.owner == other.owner and first.db is second.db
        if not is_one_row and first.edits(one) != second.edits(other):
            return count
    return min(len(ones), len(others))


def _credited_steps(
    history: History,
    line: Sequence[Checkpoint],
    channels: Collection[str],
    *,
    from_edits: bool = False,
) -> Iterator[list[Change]]:
    """Yield each step's changes to `channels`, and after them any edits of the user's."""
    start = history.parent(line[0]) if line else None
    readers = {name: Rereader() for name in channels}
    before = {name: channel_at(history, start, name) for name in channels}
    values: dict[str, Value] = {}

    def advance(name: str, cell: Cell | None) -> list[Change]:
        old, before[name] = before[name], cell
        if old is cell or (old and cell and old.same(cell)):
            return []
        earlier = values[name] if name in values else readers[name].value(old)
        values[name] = readers[name].value(cell)
        return diff_values(earlier, values[name], (name,))

    for checkpoint in history.walk(line, writes=True):
        if not history.record(checkpoint).readable:
            continue
        unedited, authors = before_edits(history, checkpoint), StepAuthors(history, checkpoint)
        for name in channels:
            value: Value
            cell = channel_at(history, checkpoint, name)
            changes = None if name in unedited else grown_by(before[name], cell, name)
            if changes is not None and isinstance(cell, Grown):
                before[name], value = cell, cell.by_position
                values.pop(name, None)
            else:
                changes = advance(name, _cell_of(unedited[name]) if name in unedited else cell)
                value = values.get(name)
            if changes and not (from_edits and checkpoint is line[0]):
                yield [change for change, _ in authors.credit(changes, value)]
            if name in unedited:
                yield [change._replace(by=(USER,)) for change in advance(name, cell)]


def _cell_of(value: Value) -> Cell | None:
    return None if value is MISSING else Cell.of(value)
