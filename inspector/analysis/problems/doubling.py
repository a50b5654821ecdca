"""`duplicated-items`: a task returned the whole list to a reducer that appends."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from inspector.analysis.problems.model import Problem, problem_at
from inspector.analysis.sweep import Rows
from inspector.history import Checkpoint, History, Record, Task, is_internal
from inspector.history.wording import counted, located
from inspector.storage import WriteRow
from inspector.values import Cell, Value, opened, same

# The brackets or length prefixes of a list, by which sizes can differ.
_SLACK = 16
# How far back to look for the same node writing the same list.
_RECENT_STEPS = 50


@dataclass
class _Doubled:
    first_at: Checkpoint
    node: str
    channel: str
    by_subgraph: bool
    before: int
    after: int
    times: int = 1


class Doubling:
    def __init__(self, history: History) -> None:
        self._history = history
        self._found: dict[tuple[str, str], _Doubled] = {}
        self._acquitted: set[tuple[str, str, str]] = set()
        self._makers: tuple[Checkpoint | None, dict[str, Task]] = None, {}

    def visit(self, rows: Rows, latest: Rows | None) -> None:
        """`latest` is what was visited before, and most often the parent."""
        history = self._history
        checkpoint, record, _ = rows
        if not (parent := history.parent(checkpoint)):
            return
        if latest and latest.checkpoint is parent:
            _, previous, writes = latest
        else:
            previous, writes = history.record(parent), history.write_rows(parent)
        for row, before, written in doubling_writes(previous, writes, record):
            self._judge(checkpoint, parent, row.task, row.channel, before, written)

    def _judge(
        self,
        checkpoint: Checkpoint,
        parent: Checkpoint,
        task_id: str,
        channel: str,
        before: list[Value],
        written: list[Value],
    ) -> None:
        """The lists fit, but a node that adds "tick" to ["tick"] has made no mistake."""
        history = self._history
        if self._makers[0] != checkpoint:  # A fan-out is judged task by task.
            self._makers = checkpoint, {t.id: t for t in history.makers(checkpoint) if t.due}
        if (task := self._makers[1].get(task_id)) is None:
            return
        key = located(checkpoint, task.name), channel
        if key in self._found:
            self._found[key].times += 1
            return
        if (checkpoint.id, *key) in self._acquitted:
            return
        inherited = self._handed_to_subgraph(parent, task, channel, before)
        if inherited or (
            self._is_no_coincidence(parent, task, channel, before, written)
            and not self._wrote_it_before(parent, task.name, channel, written)
        ):
            after = len(history.value_at(checkpoint, (channel,)))
            self._found[key] = _Doubled(
                checkpoint, task.name, channel, inherited, len(before), after
            )
        else:
            self._acquitted.add((checkpoint.id, *key))

    def _handed_to_subgraph(
        self, parent: Checkpoint, task: Task, channel: str, before: list[Value]
    ) -> bool:
        history = self._history
        calls = (
            c for c in history.calls(parent) if c.node == task.name and c.task in ("", task.id)
        )
        starts = (checkpoint for call in calls for checkpoint in call.checkpoints[:2])
        return any(same(history.value_at(start, (channel,)), before) for start in starts)

    def _is_no_coincidence(
        self,
        parent: Checkpoint,
        task: Task,
        channel: str,
        before: list[Value],
        written: list[Value],
    ) -> bool:
        first = opened(before[0])
        if any(not same(first, item) for item in before[1:]):
            return True
        if isinstance(first, dict) and first.get("id") is not None:
            return True
        extra = written[len(before) :]
        if any(not same(first, item) for item in extra) and not isinstance(first, int | float):
            return True
        # `return state` writes back every other channel too.
        others = self._history.cells(parent)
        del others[channel]
        rewritten = {write.channel: write.cell for write in task.writes}
        return (
            bool(others)
            and others.keys() <= rewritten.keys()
            and any(same(cell.value, rewritten[name].value) for name, cell in others.items())
        )

    def _wrote_it_before(
        self, parent: Checkpoint, node: str, channel: str, written: list[Value]
    ) -> bool:
        """Then that is simply what the node returns, and the list was made of nothing else."""
        history = self._history
        at: Checkpoint | None = parent
        for _ in range(_RECENT_STEPS):
            if at is None:
                break
            writes = (w for task in history.makers(at) if task.name == node for w in task.writes)
            if any(w.channel == channel and same(w.cell.value, written) for w in writes):
                return True
            at = history.parent(at)
        return False

    def problems(self) -> Iterator[Problem]:
        for (place, channel), found in self._found.items():
            again = f" That happened {found.times:,} times." if found.times > 1 else ""
            mend = (
                "A subgraph returns its whole state. Give it an output schema without"
                f" {channel}, or call it from a node that returns only the new items."
                if found.by_subgraph
                else "Return only the new items, or use a reducer that merges by id."
            )
            yield problem_at(
                self._history,
                found.first_at,
                "duplicated-items",
                "warning",
                f"{place} returned all of {channel} to a reducer that appends, so"
                f" {counted(found.before, 'item')} came twice in a list of {found.after:,}.{again}",
                mend,
                nodes=[found.node],
                channels=[channel],
            )


def doubling_writes(
    parent: Record, writes: Iterable[WriteRow], child: Record
) -> Iterator[tuple[WriteRow, list[Value], list[Value]]]:
    """Each write that repeats a list and was appended to it, with that list and its own."""
    for row in writes:
        channel = row.channel
        if channel not in parent.held or channel not in child.held or is_internal(channel):
            continue
        # Sizes and bytes rule out nearly every write, with nothing decoded.
        before = parent.cell(channel)
        if len(row.value) + _SLACK < before.size or not _begins_alike(before, row):
            continue
        if (after := child.cell(channel)).size + _SLACK < 2 * before.size:
            continue
        written = Cell(row.type, row.value).value
        if _starts_with(written, before.value) and _appended(before.value, written, after.value):
            yield row, before.value, written


def _begins_alike(before: Cell, row: WriteRow) -> bool:
    """False only where the bytes show that the write does not hold the list's items."""
    if row.type != "msgpack" or not (payload := before.payload) or payload[0] != "msgpack":
        return True
    return bytes(payload[1])[_SLACK:] in row.value


def _starts_with(whole: Value, start: Value) -> bool:
    if not (isinstance(whole, list) and isinstance(start, list) and 0 < len(start) <= len(whole)):
        return False
    return all(map(same, start, whole))


def _appended(before: list[Value], written: list[Value], after: Value) -> bool:
    return _starts_with(after, before) and len(after) >= len(before) + len(written)
