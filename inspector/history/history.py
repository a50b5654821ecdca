"""One thread: its tree, and what each checkpoint holds, read when it is asked for."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from inspector.history.cache import SizedCache
from inspector.history.channels import START
from inspector.history.old_edges import edges_elsewhere
from inspector.history.outcomes import is_unapplied, mark_failures, may_have_handed_off
from inspector.history.reader import Reader
from inspector.history.rebuilding import Rebuilder
from inspector.history.record import Record, read_metadata, version_number
from inspector.history.status import Status, status_of
from inspector.history.tasks import CALL, Task, run_error, tasks_at
from inspector.history.tree import Call, Checkpoint, graph_path
from inspector.history.wiring import (
    Wiring,
    due_tasks,
    is_self_describing,
    nodes_that_ran,
)
from inspector.storage import Database
from inspector.values import MISSING, Cell, Obj, Path, Unreadable, Value, lookup

# Enough ends of branches to know a graph's edges, without reading a whole fan-out.
_WIRING_WITNESSES = 50
_SETTLED_CHECKPOINTS = 16
_CALLERS = 8
_FEW_STEPS = 4


class Step(NamedTuple):
    """What the timeline says of a checkpoint."""

    number: int | None
    source: str | None
    time: str | None
    ran: list[str]
    next: list[str]
    changed: list[str]
    problem: str | None


class History(Reader):
    """A snapshot of a thread: make a new one to see later writes. Threads may share it."""

    def __init__(
        self, db: Database, thread: str, newest: int | None = None, *, inherit: bool = True
    ) -> None:
        super().__init__(db, thread, newest, inherit=inherit)
        self._rebuilder = Rebuilder()
        self._settled: SizedCache[dict[str, Cell]] = SizedCache(_SETTLED_CHECKPOINTS)
        self._callers: SizedCache[dict[str, Task]] = SizedCache(_CALLERS)
        self._tasks: SizedCache[list[Task]] = SizedCache(0)
        self._sends: SizedCache[list[Obj]] = SizedCache(0)
        self._wirings: dict[tuple[str, ...], Wiring] = {}
        self._turn_numbers: dict[str, int] = {}

    def step(self, checkpoint: Checkpoint) -> Step:
        record = self.record(checkpoint)
        parent = self.parent(checkpoint)
        before = self.record(parent) if parent else None
        if self._is_comparable(checkpoint, record, before):
            deltas = self.deltas(checkpoint)
            if parent and before and not before.held.keys() >= record.held.keys():
                deltas = [*deltas, *self.deltas(parent)]
            ran, changed = nodes_that_ran(record, before), _changed(record, before, deltas)
        else:
            ran, changed = _told_by_writes(self.makers(checkpoint))
        return Step(
            record.step,
            record.source,
            record.time or None,
            ran,
            self._next(checkpoint, record),
            changed,
            record.problem or (None if parent else self.parent_problem(checkpoint)),
        )

    def ran(self, checkpoint: Checkpoint) -> list[str]:
        """Return the nodes that made a checkpoint, as far as is known."""
        record, parent = self.record(checkpoint), self.parent(checkpoint)
        before = self.record(parent) if parent else None
        if self._is_comparable(checkpoint, record, before):
            return nodes_that_ran(record, before)
        return _told_by_writes(self.makers(checkpoint))[0]

    def _is_comparable(self, checkpoint: Checkpoint, record: Record, before: Record | None) -> bool:
        return record.readable and (before.readable if before else self._starts_run(checkpoint))

    def _starts_run(self, first: Checkpoint) -> bool:
        """Whether nothing was stored before it. If not, all that ever ran seems to have run now.

        Exit durability stores a whole turn as one checkpoint. Pruning may clear a parent's id.
        """
        record = self.record(first)
        if first.parent or record.source != "loop":
            return not first.parent
        is_later_turn = version_number(record.seen.get(START, {}).get(START)) > 1
        # Exit durability would not have stored every write of the next step.
        has_next_step = any(
            self.record(child).follows(record)
            and all(t.finished and not t.interrupts and t.error is None for t in self.tasks(first))
            for child in self.children(first)
        )
        return not (is_later_turn or has_next_step)

    def _next(self, checkpoint: Checkpoint, record: Record) -> list[str]:
        if is_self_describing(record):
            return [due.name for due in due_tasks(record, None)]
        return [task.name for task in self.tasks(checkpoint) if task.due and not task.due.spent]

    def tasks(self, checkpoint: Checkpoint) -> list[Task]:
        """Return the tasks that start from a checkpoint. Their writes explain its child."""
        if (tasks := self._tasks.get(checkpoint.id)) is None:
            tasks = self._stored_tasks(checkpoint)
            if checkpoint.ns != self.head.ns and not self.children(checkpoint):
                self._mark_handoff(checkpoint, tasks)
            self._tasks.put(checkpoint.id, tasks, 1)
        return tasks.copy()

    def _stored_tasks(self, checkpoint: Checkpoint) -> list[Task]:
        callers = [(call.node, call.task) for call in self.calls(checkpoint)]
        wiring, record = self.wiring(checkpoint.ns), self.record(checkpoint)
        tasks = tasks_at(record, wiring, self.write_rows(checkpoint), callers)
        has_child = bool(self.children(checkpoint))
        mark_failures(self.db, checkpoint.key, record, tasks, has_child=has_child)
        return tasks

    def _mark_handoff(self, end: Checkpoint, tasks: Sequence[Task]) -> None:
        """Mark the tasks that handed off to the parent graph.

        A task that returns `Command.PARENT` stores nothing: its caller stores what it gave.
        """
        silent = [task for task in tasks if task.due and may_have_handed_off(task)]
        if not silent or any(task.failed and task not in silent for task in tasks):
            return
        call = self.call_of(end)
        if not call or call.checkpoints[-1] != end or not (caller := self.calling_task(call)):
            return
        if caller.finished:
            for task in silent:
                task.handed_off, task.failed = True, False
                task.writes = caller.writes if len(silent) == 1 else []

    def calling_task(self, call: Call) -> Task | None:
        """Return the task, one level up, that ran a subgraph."""
        start = self.by_id.get(call.caller or "")
        if start is None or len(graph_path(start.ns)) >= len(graph_path(call.ns)):
            return None
        if (tasks := self._callers.get(start.id)) is None:
            tasks = {key: task for task in self.tasks(start) for key in (task.name, task.id)}
            self._callers.put(start.id, tasks, 1)
        return tasks.get(call.task or call.node)

    def sends(self, checkpoint: Checkpoint) -> list[Obj]:
        """Return the Sends that start tasks here, decoded once for all the tasks of a fan-out."""
        if (sends := self._sends.get(checkpoint.id)) is None:
            self._sends.put(checkpoint.id, sends := self.record(checkpoint).sends(), 1)
        return sends

    def makers(self, checkpoint: Checkpoint) -> list[Task]:
        """Return the tasks whose writes made a checkpoint. An input or an update has none."""
        parent = self.parent(checkpoint)
        if parent is None or self.record(checkpoint).source != "loop":
            return []
        return [task for task in self.tasks(parent) if task.wrote]

    def unapplied(self, checkpoint: Checkpoint) -> bool:
        """Whether its tasks all finished and no checkpoint came of them: a reducer raised."""
        return self._is_unapplied(checkpoint, self.tasks(checkpoint))

    def _is_unapplied(self, checkpoint: Checkpoint, tasks: Sequence[Task]) -> bool:
        if not any(task.wrote for task in tasks) or self.goes_on(checkpoint):
            return any(task.due and task.due.spent for task in tasks)
        record, abandoned = self.record(checkpoint), bool(self.children(checkpoint))
        return is_unapplied(self.db, checkpoint.key, record, tasks, abandoned=abandoned)

    def turn_number(self, checkpoint: Checkpoint) -> int:
        """Return which turn of its branch a checkpoint is in, from 1. See `turns`."""
        root = self.stack(checkpoint)[0] if checkpoint.ns else checkpoint
        if root.id not in self._turn_numbers:
            self._number_turns(root)
        return max(self._turn_numbers[root.id], 1)

    def _number_turns(self, tip: Checkpoint) -> None:
        """Count the inputs down to `tip`. Updates before the first input count as turn 0."""
        line, numbers = [tip], self._turn_numbers
        while (parent := self.parent(line[-1])) and parent.id not in numbers:
            line.append(parent)
        # Metadata is small, and shows of most steps that they simply follow their parent.
        rows = self.db.metadata([c.key for c in line]) if len(line) > _FEW_STEPS else ()
        known = {key[2]: meta for key, data in rows if (meta := read_metadata(data))}
        for at in reversed(line):
            parent = self.parent(at)
            own, above = known.get(at.id), known.get(at.parent or "")
            if own and above and type(above.step) is int and own.step == above.step + 1:
                begins = own.source == "input"
            else:
                begins = self.record(at).takes_input(parent and self.record(parent))
            was_pruned = not parent and self.record(at).source == "loop"
            numbers[at.id] = (numbers[parent.id] if parent else 0) + (begins or was_pruned)

    def begins_turn(self, checkpoint: Checkpoint) -> bool:
        """Whether it is the first checkpoint of a turn of the root graph."""
        parent = self.parent(checkpoint)
        return checkpoint.ns == self.head.ns and (
            not parent or self.turn_number(parent) != self.turn_number(checkpoint)
        )

    def goes_on(self, checkpoint: Checkpoint) -> bool:
        """Whether its run went on from it: it has a child that is no new input."""
        children = self.children(checkpoint)
        record = self.record(checkpoint)
        is_seed = record.source == "update" and not record.nodes() and not checkpoint.ns
        return any(is_seed or not self.record(child).takes_input(record) for child in children)

    def status(self, checkpoint: Checkpoint | None = None) -> Status:
        """Return how the run stands at the end of a turn or a branch, by default the head."""
        end = checkpoint or self.head
        tasks, noted = self.tasks(end), run_error(self.write_rows(end))
        unapplied = self._is_unapplied(end, tasks)
        status = status_of(self.record(end), tasks, unapplied=unapplied, noted=noted)
        # Only at the head does a pause matter. Elsewhere the thread has gone on.
        return status if end == self.head else status._replace(may_be_paused_after=None)

    def wiring(self, ns: str) -> Wiring:
        path = graph_path(ns)
        if path not in self._wirings:
            ends = self._ends_by_graph[path][-_WIRING_WITNESSES:]
            head = self.record(self.head)
            looks_done = not path and head.v < 3 and not self.write_rows(self.head)
            elsewhere = edges_elsewhere(self.db, head) if looks_done else ()
            self._wirings[path] = Wiring(map(self.record, self.walk(ends)), elsewhere)
        return self._wirings[path]

    @cached_property
    def _ends_by_graph(self) -> dict[tuple[str, ...], list[Checkpoint]]:
        parents = {checkpoint.parent for checkpoint in self.checkpoints}
        ends: dict[tuple[str, ...], list[Checkpoint]] = {}
        for checkpoint in self.checkpoints:
            found = ends.setdefault(graph_path(checkpoint.ns), [])
            if checkpoint.id not in parents:
                found.append(checkpoint)
        return ends

    def channels(self, checkpoint: Checkpoint, *, internal: bool = False) -> list[str]:
        record = self.record(checkpoint)
        names = (*record.held, *self.deltas(checkpoint))
        return [name for name in names if internal or not record.hides(name)]

    def deltas(self, checkpoint: Checkpoint) -> list[str]:
        """Return the DeltaChannels that have a value which is not stored at this checkpoint."""
        return self._rebuilder.deltas(self, checkpoint)

    def lost(self, checkpoint: Checkpoint, deltas: Iterable[str] | None = None) -> dict[str, str]:
        """Return why each DeltaChannel's value cannot be had, even with the graph: its past is
        gone.

        Whoever has the graph can name its `deltas`, which a pruned thread may no longer tell.
        """
        record = self.record(checkpoint)
        names = self.deltas(checkpoint) if deltas is None else deltas
        values = {
            name: self._rebuilder.cell(self, checkpoint, name).value
            for name in names
            if name in record.versions and name not in record.held
        }
        return {name: value.reason for name, value in values.items() if type(value) is Unreadable}

    def cell(self, checkpoint: Checkpoint, channel: str) -> Cell | None:
        """Return a channel's value, undecoded if it is stored, and rebuilt if it is not."""
        record = self.record(checkpoint)
        if channel in record.held:
            cell = record.cell(channel)
            return self._rebuilder.cell(self, checkpoint, channel) if cell.is_snapshot() else cell
        if channel not in self.deltas(checkpoint):
            return None
        settled = self._settled.get(checkpoint.id) or {}
        return settled.get(channel) or self._rebuilder.cell(self, checkpoint, channel)

    def cells(self, checkpoint: Checkpoint, *, internal: bool = False) -> dict[str, Cell]:
        names = self.channels(checkpoint, internal=internal)
        return {name: cell for name in names if (cell := self.cell(checkpoint, name))}

    def values(self, checkpoint: Checkpoint, *, internal: bool = False) -> dict[str, Value]:
        return {name: c.value for name, c in self.cells(checkpoint, internal=internal).items()}

    def value_at(self, checkpoint: Checkpoint, path: Path) -> Value:
        """Return what is at a path, or MISSING. Only that channel is decoded."""
        cell = self.cell(checkpoint, path[0])
        return lookup(cell.value, path[1:]) if cell else MISSING

    def rebuilt(self, checkpoint: Checkpoint) -> list[str]:
        """Return the channels whose value is put together from writes, by the usual reducers."""
        settled = self._settled.get(checkpoint.id) or {}
        return [name for name in self.deltas(checkpoint) if name not in settled]

    def settle(self, checkpoint: Checkpoint, exact: Mapping[str, Value]) -> None:
        """Replace a checkpoint's rebuilt values by those that the graph's own reducers give."""
        names = (name for name in self.deltas(checkpoint) if name in exact)
        self._settled.put(checkpoint.id, {name: Cell.of(exact[name]) for name in names}, 1)


def _told_by_writes(makers: Sequence[Task]) -> tuple[list[str], list[str]]:
    """Return the nodes that ran and the channels that they wrote, which are stored in the clear."""
    written = {write.channel: None for t in makers for write in t.writes if not write.internal}
    return sorted(task.name for task in makers if task.name != CALL), list(written)


def _changed(record: Record, parent: Record | None, deltas: Sequence[str]) -> list[str]:
    if parent is None:
        return [name for name in (*record.held, *deltas) if not record.hides(name)]
    changed = []
    for name in {**record.held, **parent.held, **dict.fromkeys(deltas)}:
        written = record.versions.get(name) != parent.versions.get(name)
        kept = name in record.held and name in parent.held
        if (not written and (kept or name in deltas)) or record.hides(name) or parent.hides(name):
            continue
        if not (kept and record.holds_same(name, parent)):
            changed.append(name)
    return changed
