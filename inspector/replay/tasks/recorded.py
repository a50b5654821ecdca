"""The tasks of a recording that can be run again."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from inspector.errors import Refusal, suggest
from inspector.history import Checkpoint, Filter, History, Task, graph_path, list_threads
from inspector.history.channels import START
from inspector.history.task_ids import call_ids
from inspector.history.tasks import CALL
from inspector.replay.forks.selection import made_call, whole_past
from inspector.storage import Database
from inspector.values import Value, opened

_MOST_THREADS_WITHOUT = 500


class RecordedTask(NamedTuple):
    history: History
    checkpoint: Checkpoint
    """The one that it started from."""
    task: Task

    @property
    def path(self) -> tuple[str, ...]:
        return (*graph_path(self.checkpoint.ns), self.task.name)

    @property
    def step(self) -> int | None:
        return self.history.record(self.checkpoint).step

    @property
    def send_index(self) -> int | None:
        return self.task.due.send if self.task.due else None

    def is_named(self, names: Sequence[str]) -> bool:
        return self.task.name in names or "/".join(self.path) in names

    def input(self, channels: Sequence[str] | None = None) -> Value:
        return task_input(self.history, self.checkpoint, self.send_index, channels)

    def caller(self) -> "RecordedTask | None":
        """Return the task, one level up, that ran its subgraph."""
        call, start = self.history.call_of(self.checkpoint), self.history.caller(self.checkpoint)
        task = self.history.calling_task(call) if call else None
        return RecordedTask(self.history, start, task) if start and task else None

    def functions(self) -> list["RecordedTask"]:
        """Return the `@task` calls of its step. Nothing that is stored need say whose they are."""
        tasks = self.history.tasks(self.checkpoint)
        return [self._replace(task=task) for task in tasks if task.name == CALL]

    def is_of(self, path: Sequence[str]) -> bool:
        """Return whether it is a task of that node, or a call of that `@task` function."""
        if self.task.name != CALL:
            return self.path == tuple(path)
        record, tasks = self.history.record(self.checkpoint), self.history.tasks(self.checkpoint)
        ids = (call_ids(record, path[-1], t.due, t.id, len(tasks)) for t in tasks if t.due)
        return any(self.task.id in each for each in ids)

    def inner(self) -> Iterator["RecordedTask"]:
        """Yield the tasks of the subgraphs that it ran, at any depth."""
        for call in self.history.calls(self.checkpoint):
            if made_call(self.task, call):
                for checkpoint in call.checkpoints:
                    for task in tasks_from(self.history, checkpoint):
                        yield task
                        yield from task.inner()


def task_input(
    history: History, checkpoint: Checkpoint, send_index: int | None, channels: Sequence[str] | None
) -> Value:
    """Return what was sent to a task, or else the state: all of it, or those channels."""
    if send_index is not None:
        return opened(history.record(checkpoint).sends()[send_index]["arg"])
    names = history.channels(checkpoint) if channels is None else channels
    cells = {name: history.cell(checkpoint, name) for name in sorted(names)}
    return {name: cell.value for name, cell in cells.items() if cell}


def tasks_from(history: History, checkpoint: Checkpoint) -> list[RecordedTask]:
    """Return the tasks from a checkpoint that left a result, an error or a question."""
    tasks = history.tasks(checkpoint)
    ran = [task for task in tasks if task.due and _left_trace(task)]
    return [RecordedTask(history, checkpoint, task) for task in ran]


def _left_trace(task: Task) -> bool:
    """Whether a task stored something that a new run can be compared with.

    A task that a sibling's failure cancelled has no result to compare with.
    """
    is_cut_off = task.cancelled and not task.finished
    return bool(task.rows or task.handed_off) and task.name != START and not is_cut_off


def all_tasks(history: History) -> Iterator[RecordedTask]:
    """Yield the tasks on the head's branch, subgraphs included, oldest first."""
    for checkpoint in history.walk(
        [*whole_past(history, [history.head]), history.head], writes=True
    ):
        for task in tasks_from(history, checkpoint):
            yield task
            if checkpoint == history.head:
                yield from task.inner()


def recorded_tasks(
    history: History, nodes: Sequence[str] = (), at: Checkpoint | None = None
) -> list[RecordedTask]:
    """Return the tasks of these nodes, or of all; with `at`, of the step that starts there."""
    if at:
        tasks = [each for task in tasks_from(history, at) for each in (task, *task.inner())]
    else:
        tasks = list(all_tasks(history))
    for node in nodes:
        if not any(task.is_named([node]) for task in tasks):
            raise _not_recorded(history, node, at)
    if not tasks:
        raise Refusal(
            "No task is recorded from that checkpoint." if at else "No task is recorded.",
            "A step's tasks start from the checkpoint before the one that they make.",
        )
    return [task for task in tasks if not nodes or task.is_named(nodes)]


def tasks_of_threads(
    db: Database, nodes: Sequence[str], count: int, status: str | None, wanted: Filter
) -> list[RecordedTask]:
    """Return the tasks of the newest threads that fit and have any. Forks are left out."""
    found: list[list[RecordedTask]] = []
    known: dict[str, None] = {}
    threads = (each for each in list_threads(db, status=status, wanted=wanted) if not each.origin)
    for seen, thread in enumerate(threads):
        tasks = list(all_tasks(History(db, thread.id)))
        known |= dict.fromkeys(task.task.name for task in tasks)
        if named := [task for task in tasks if not nodes or task.is_named(nodes)]:
            found.append(named)
        if len(found) == count or (not found and seen >= _MOST_THREADS_WITHOUT):
            break
    tasks = [task for each in found for task in each]
    if not known:
        raise Refusal("No recorded thread fits.", "Loosen the filters.")
    for node in nodes:
        if not any(task.is_named([node]) for task in tasks):
            cause = f"None of the newest threads that fit has a task of a node {node!r}."
            raise Refusal(cause, suggest(node, known))
    return tasks


def _not_recorded(history: History, node: str, at: Checkpoint | None) -> Refusal:
    tasks = list(all_tasks(history))
    if at and (visits := [task for task in tasks if task.is_named([node])]):
        places = ", ".join(f"{task.checkpoint.short} (step {task.step})" for task in visits[:8])
        return Refusal(f"{node} does not start from that checkpoint.", f"It starts from {places}.")
    return Refusal(
        f"Thread {history.thread!r} has no recorded task of a node {node!r}.",
        suggest(node, dict.fromkeys(task.task.name for task in tasks)),
    )
