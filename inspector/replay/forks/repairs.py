"""Finding and repairing what LangGraph stored wrongly: failed steps, and joins saved too late."""

from collections.abc import Iterable, Iterator

from msgspec import msgpack

from inspector.history import Checkpoint, History
from inspector.history.channels import ERROR, INTERRUPT, JOIN, RESUME
from inspector.history.outcomes import applied_early
from inspector.history.task_ids import is_javascript
from inspector.history.wiring import is_deferred
from inspector.protocol.requests import Unapplied
from inspector.protocol.rows import Place
from inspector.replay.forks.packing import with_value
from inspector.storage.writing import FullRow, WriteKey, write_key
from inspector.values import opened, parse_path


def failed_attempts(
    history: History, live: Iterable[Checkpoint], *, errors_too: bool
) -> Iterator[WriteKey]:
    """Yield the rows to remove so that failed tasks run again. Their answers stay.

    LangGraph never runs a task that has writes, even if its router raised after them. An error
    alone stops nothing, so it is only removed where the thread is ours to tidy.
    """
    for checkpoint in _under_way(history, live):
        for task in history.tasks(checkpoint):
            if task.handled:
                continue
            for row in task.rows:
                if task.failed and task.wrote:
                    if row.channel not in (INTERRUPT, RESUME):
                        yield write_key(row)
                elif errors_too and row.channel == ERROR:
                    yield write_key(row)


def unapplied_steps(
    history: History, live: Iterable[Checkpoint], redone: Checkpoint | None
) -> Iterator[Unapplied]:
    """Yield the steps whose writes LangGraph could not apply.

    Of the `redone` checkpoint, whose tasks all run again, only a half applied step matters.
    """
    for checkpoint in _under_way(history, live):
        record = history.record(checkpoint)
        if not history.write_rows(checkpoint) or not history.unapplied(checkpoint):
            continue
        tasks = [task for task in history.tasks(checkpoint) if task.due]
        spent = [task.due for task in tasks if task.due and task.due.spent]
        edited = {parse_path(edit.path)[0] for edit in history.edits(checkpoint)}
        early = [name for name in applied_early(record, tasks) if name not in edited]
        parent = history.parent(checkpoint)
        skips_steps = not (parent and record.follows(history.record(parent)))
        # Sends leave no trigger to tell by. Applying their writes notes their node all the same.
        sends_applied = skips_steps and all(record.seen.get(task.name) == {} for task in tasks)
        step = Unapplied(
            at=Place(checkpoint.ns, checkpoint.id),
            nodes={task.id: task.name for task in tasks},
            half_applied=bool(spent or early or sends_applied),
            spent=sorted({name for due in spent for name in due.triggers}),
            early=early,
            sent=any(task.due and task.due.send is not None for task in tasks),
            redo_all=checkpoint == redone,
        )
        if step.half_applied or not step.redo_all:
            yield step


def _under_way(history: History, live: Iterable[Checkpoint]) -> Iterator[Checkpoint]:
    """Yield the checkpoints, but for those of subgraphs whose callers have finished."""
    ends = list(live)
    frames = {checkpoint.id for checkpoint in ends}
    for checkpoint in ends:
        call = history.call_of(checkpoint)
        caller = history.calling_task(call) if call and call.caller in frames else None
        if not (caller and caller.finished):
            yield checkpoint


def repair_joins(history: History, checkpoint: Checkpoint, row: FullRow) -> FullRow:
    record = history.record(checkpoint)
    for channel in record.held:
        if not channel.startswith(JOIN) or row.type.startswith("pickle"):
            continue
        stored = _arrived(history, checkpoint, channel)
        true = [node for node in stored if _has_arrived(history, checkpoint, channel, node)]
        if true != stored:
            a_set = msgpack.Ext(0, msgpack.encode(["builtins", "set", true]))
            names = true if is_javascript(record) else a_set
            deferred = is_deferred(record.cell(channel).value)
            row = with_value(row, channel, [names, False] if deferred else names)
    return row


def _arrived(history: History, checkpoint: Checkpoint, channel: str) -> list[str]:
    record = history.record(checkpoint)
    value = record.cell(channel).value if channel in record.held else []
    names = opened(value[0]) if is_deferred(value) else value
    return list(names) if isinstance(names, list) else []


def _has_arrived(history: History, checkpoint: Checkpoint, channel: str, node: str) -> bool:
    """Whether the node ran since the join was last used up. In doubt, the stored value stands."""
    sources, _, target = channel.removeprefix(JOIN).rpartition(":")
    while parent := history.parent(checkpoint):
        step = history.step(checkpoint)
        if step.source != "loop" or not history.record(checkpoint).follows(history.record(parent)):
            return True
        if node in step.ran:
            return True
        earlier = _arrived(history, parent, channel)
        if node not in earlier or (target in step.ran and len("+".join(earlier)) == len(sources)):
            return False
        checkpoint = parent
    return True
