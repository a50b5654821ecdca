"""`duplicated-items`: a task returned the whole list to a reducer that appends."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from inspector.analysis.problems.conversations import as_messages
from inspector.analysis.problems.diagnosis import Diagnosis
from inspector.analysis.problems.ends import calls_of
from inspector.analysis.problems.model import Problem, how_often
from inspector.analysis.problems.stored import Page, Stored
from inspector.analysis.problems.subject import Subject
from inspector.history import Checkpoint, History, Record, Task, is_internal
from inspector.history.channels import START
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
    mend: str
    before: int
    after: int
    times: int = 1


class _Doubling:
    def __init__(self, history: History) -> None:
        self._history = history
        self.found: dict[tuple[str, str], _Doubled] = {}
        self._acquitted: set[tuple[str, str, str]] = set()
        self._makers: tuple[Checkpoint | None, dict[str, Task]] = None, {}

    def visit(self, checkpoint: Checkpoint) -> None:
        history = self._history
        if parent := history.parent(checkpoint):
            rows = history.record(parent), history.write_rows(parent), history.record(checkpoint)
            for row, before, written in _doubling_writes(*rows):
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
        if task.name == START and as_messages(written):
            return  # A conversation that is sent again has a diagnosis of its own.
        key = located(checkpoint, "the input" if task.name == START else task.name), channel
        if key in self.found:
            self.found[key].times += 1
            return
        if (checkpoint.id, *key) in self._acquitted:
            return
        inherited = self._handed_to_subgraph(parent, task, channel, before)
        if inherited or (
            self._is_no_coincidence(parent, task, channel, before, written)
            and not self._wrote_it_before(parent, task.name, channel, written)
        ):
            after = len(history.value_at(checkpoint, (channel,)))
            mend = self._mend(parent, task, channel, inherited, len(written) > len(before))
            self.found[key] = _Doubled(checkpoint, task.name, channel, mend, len(before), after)
        else:
            self._acquitted.add((checkpoint.id, *key))

    def _mend(
        self, parent: Checkpoint, task: Task, channel: str, inherited: bool, adds: bool
    ) -> str:
        history = self._history
        ends = (call.checkpoints[-1] for call in calls_of(history, parent, task))
        if sender := next(
            (t.name for end in ends for t in history.tasks(end) if t.handed_off), None
        ):
            return (
                f"The update of the Command that {sender} sends to the parent goes through the"
                " parent's reducer. Put only the new items in it, or merge the items by id."
            )
        if not inherited:
            verb = "Send" if task.name == START else "Return"
            return f"{verb} only the new items, or use a reducer that merges by id."
        schema = "input_schema" if adds else "output_schema"
        return (
            f"A subgraph returns its whole state. Give it an {schema} without {channel}, or call"
            " it from a node that returns only the new items."
        )

    def _handed_to_subgraph(
        self, parent: Checkpoint, task: Task, channel: str, before: list[Value]
    ) -> bool:
        history = self._history
        starts = (c for call in calls_of(history, parent, task) for c in call.checkpoints[:2])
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


def _lists_that_doubled(page: Page) -> list[Stored]:
    return [
        step
        for step in page
        if step.before and _doubling_writes(step.before, step.made_by, step.record)
    ]


def _duplicated_items(subject: Subject, leads: list[Checkpoint]) -> Iterator[Problem]:
    doubling = _Doubling(subject.history)
    for checkpoint in subject.history.walk(leads, writes=True):
        doubling.visit(checkpoint)
    for (place, channel), found in doubling.found.items():
        said = f"{place} returned all of {channel} to a reducer that appends"
        yield subject.problem(
            found.first_at,
            "duplicated-items",
            "warning",
            f"{said}, so {counted(found.before, 'item')} came twice in a list of"
            f" {found.after:,}.{how_often(found.times)}",
            found.mend,
            nodes=[found.node],
            channels=[channel],
            cause=f"{said}.",
        )


def _doubling_writes(
    parent: Record, writes: Iterable[WriteRow], child: Record
) -> list[tuple[WriteRow, list[Value], list[Value]]]:
    """Each write that repeats a list and was appended to it, with that list and its own."""
    found = []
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
            found.append((row, before.value, written))
    return found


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


DIAGNOSIS = Diagnosis(("duplicated-items",), "steps", _lists_that_doubled, _duplicated_items)
