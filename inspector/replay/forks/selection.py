"""Which rows LangGraph needs in order to run on from a checkpoint.

Task ids, subgraph namespaces and interrupt ids derive from checkpoint ids, and never from the
thread's. So rows copied under another thread id behave just as the originals would.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from inspector.errors import Refusal, Remedy
from inspector.history import NULL_TASK, Call, Checkpoint, History, Task
from inspector.history.channels import ERROR, INTERRUPT, RESUME
from inspector.history.secrets import withheld_channels
from inspector.history.task_ids import is_javascript
from inspector.protocol.losses import FROM_JSON
from inspector.protocol.requests import Rows, Unapplied
from inspector.replay.forks.packing import full_row, joined
from inspector.replay.forks.repairs import failed_attempts, repair_joins, unapplied_steps
from inspector.storage import WriteRow
from inspector.storage.database import PAGE_ROWS
from inspector.storage.writing import FullRow, WriteKey, write_key

OLDEST_FORMAT = 4


@dataclass
class Selection:
    live: dict[str, Checkpoint] = field(default_factory=dict)
    """Where each graph that is under way stands, by namespace."""
    checkpoints: dict[str, FullRow] = field(default_factory=dict)
    writes: dict[WriteKey, WriteRow] = field(default_factory=dict)
    forgotten: list[WriteKey] = field(default_factory=list)
    """Rows of failed attempts, which are no longer among `writes`."""
    unapplied: list[Unapplied] = field(default_factory=list)
    unknown: dict[str, str] = field(default_factory=dict)
    """The channels whose value cannot be put together, each with the reason."""

    @property
    def encrypted(self) -> bool:
        tags = [row.type for row in self.checkpoints.values()]
        tags += [blob.type for row in self.checkpoints.values() for blob in row.blobs or ()]
        tags += [write.type for write in self.writes.values()]
        return any("+" in tag for tag in tags)

    def forget_failures(self, history: History, *, errors_too: bool) -> None:
        self.forgotten = list(failed_attempts(history, self.live.values(), errors_too=errors_too))
        for key in self.forgotten:
            self.writes.pop(key, None)

    def for_child(self, thread: str, replaced: Collection[str] = ()) -> Rows:
        """Return the rows to send to the child.

        `replaced` are the channels that an edit sets whole.
        """
        for channel in sorted(self.unknown.keys() - set(replaced)):
            raise Refusal(
                f"The value of {channel} is not known here: {self.unknown[channel]}."
                " LangGraph would run on with only a part of it.",
                "Set the whole channel.",
                Remedy("set", f"{channel}=…"),
            )
        checkpoints = [joined(row) for row in self.checkpoints.values()]
        return Rows(thread, self.encrypted, checkpoints, [*self.writes.values()], self.unapplied)


def select(
    history: History, tip: Checkpoint, *, keep_results: bool, asking: Collection[str] = ()
) -> Selection:
    """Choose the rows that a run from `tip` needs.

    Without `keep_results`, the tip's tasks run again; those in `asking` keep their question.
    """
    stack = history.stack(tip)
    check_runnable(history, stack)
    chosen = Selection({frame.ns: frame for frame in stack})
    undone: set[str] = set()
    for frame, inner in pairwise(stack):
        own = history.call_of(inner)
        assert own
        undone |= {task.id for task in history.tasks(frame) if made_call(task, own)}
        # A call that began before this one ended ran beside it, and owes nothing to its result.
        ended = next(
            c.id for c in own.checkpoints if c == own.checkpoints[-1] or not history.children(c)
        )
        for call in history.calls(frame):
            same_task = (call.node, call.task) == (own.node, own.task)
            if not (same_task and call.checkpoints[0].id > ended):
                _add_call(history, call, chosen.live)
    for call in history.calls(tip) if keep_results else ():
        _add_call(history, call, chosen.live)

    redone = None if keep_results else tip
    chosen.unapplied = list(unapplied_steps(history, chosen.live.values(), redone))
    # Only with its writes can a half applied step be taken back, or be known for one.
    keep_results = keep_results or any(step.redo_all for step in chosen.unapplied)

    def is_kept(write: WriteRow) -> bool:
        if write.task == NULL_TASK:
            return write.channel != RESUME  # An answer without an id would be used again.
        if write.checkpoint == tip.id and not keep_results:
            return write.task in asking and write.channel in (INTERRUPT, RESUME)
        return write.task not in undone

    ends = [*chosen.live.values(), *_remembered(history, chosen.live)]
    past = [ancestor for end in ends for ancestor in _back_to_snapshots(history, end)]
    chosen.checkpoints = {row.id: row for row in read_rows(history, [*ends, *past])}
    writes = [*read_writes(history, past), *filter(is_kept, read_writes(history, ends))]
    chosen.writes = {write_key(write): write for write in writes}
    for end in ends:
        if end.id not in chosen.checkpoints:
            raise Refusal(f"Checkpoint {end.id} has been deleted.", "Open the thread again.")
        chosen.checkpoints[end.id] = repair_joins(history, end, chosen.checkpoints[end.id])
        chosen.unknown |= withheld_channels(history.record(end), writes if end == tip else ())
        chosen.unknown |= history.lost(end)
    return chosen


def made_call(task: Task, call: Call) -> bool:
    return task.id in call.ns if call.task else task.name == call.node


def _add_call(history: History, call: Call, live: dict[str, Checkpoint]) -> None:
    if call.ns not in live:
        live[call.ns] = call.checkpoints[-1]
        for inner in history.calls(call.checkpoints[-1]):
            _add_call(history, inner, live)


def _remembered(history: History, live: dict[str, Checkpoint]) -> list[Checkpoint]:
    """Return the state so far of each subgraph that keeps it between calls."""
    shared = {call.ns for call in history.all_calls if not call.task} - live.keys()
    past = whole_past(history, live.values()) if shared else []
    return list({c.ns: c for c in past if c.ns in shared}.values())


def whole_past(history: History, ends: Iterable[Checkpoint]) -> list[Checkpoint]:
    """Return the ancestors of checkpoints and the subgraph runs of those, oldest first."""
    found: dict[str, Checkpoint] = {}
    waiting = list(ends)
    while waiting:
        child = waiting.pop()
        if (parent := history.parent(child)) and parent.id not in found:
            calls = history.calls(parent)
            runs = ([c for c in call.checkpoints if c.id < child.id] for call in calls)
            new = [c for c in (parent, *(run[-1] for run in runs if run)) if c.id not in found]
            found.update({checkpoint.id: checkpoint for checkpoint in new})
            waiting += new
    return sorted(found.values())


def _back_to_snapshots(history: History, end: Checkpoint) -> Iterator[Checkpoint]:
    """Yield the ancestors whose writes a DeltaChannel's value is made of."""
    unsettled = set(history.deltas(end))
    at: Checkpoint | None = end
    while unsettled and at and (at := history.parent(at)):
        yield at
        record = history.record(at)
        unsettled = {c for c in unsettled if c not in record.held and c in record.versions}


def read_rows(history: History, line: Iterable[Checkpoint]) -> Iterator[FullRow]:
    for row in history.db.checkpoints([checkpoint.key for checkpoint in line]):
        yield full_row(history.db, row, history.by_id[row.id].parent)


def read_writes(history: History, line: Iterable[Checkpoint]) -> Iterator[WriteRow]:
    """Yield the writes of checkpoints. Beside an error, their order tells of a retry."""
    keys = {checkpoint.id: checkpoint.key for checkpoint in line}
    ordered, size = list(keys.values()), PAGE_ROWS // 10
    for start in range(0, len(ordered), size):
        page = history.db.writes(ordered[start : start + size])
        for id, group in groupby(page, key=lambda row: row.checkpoint):
            rows = list(group)
            if any(row.channel == ERROR for row in rows):
                order = history.db.write_order(keys[id])
                rows.sort(key=lambda row: order.get((row.task, row.idx), 0))
            yield from rows


def check_runnable(history: History, stack: list[Checkpoint]) -> None:
    for checkpoint in stack:
        record = history.record(checkpoint)
        if record.problem:
            cause = f"Checkpoint {checkpoint.id} cannot be run from: {record.problem}."
            if "encrypted" in record.problem:
                raise Refusal(cause)
            raise Refusal(cause, "Choose another.", Remedy("at"))
        if not record.versions:
            raise Refusal(
                f"Checkpoint {checkpoint.id} is from before the run had its input.",
                "Choose a later one.",
                Remedy("at"),
            )
        marker = record.meta.inspector
        if is_javascript(record) and isinstance(marker, dict) and marker.get(FROM_JSON):
            raise Refusal(
                "The JavaScript server's answers lack too much of a checkpoint to run on from it.",
                "Work in the folder that has its .langgraph_api, once the run has ended and the"
                " server has saved it. Or run it on the server.",
                Remedy("write"),
            )
        if record.v < OLDEST_FORMAT:
            old = "LangGraph.js 0.3" if is_javascript(record) else "LangGraph 0.4"
            raise Refusal(
                f"Thread {history.thread!r} was recorded by {old} or older.",
                "It can be read and exported. To fork or run it, record it with 1.0 or newer.",
            )
    if stack[0].ns:
        raise Refusal(
            f"The root checkpoint that ran {stack[0].ns} is not in the database.",
            "Choose a checkpoint of the root graph.",
            Remedy("at"),
        )
