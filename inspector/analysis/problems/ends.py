"""Where a run stopped: its last checkpoints, and its failures at the depth where they began."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from inspector.analysis.stored import Page, StoredStep
from inspector.history import Call, Checkpoint, History, Record, Task, is_internal
from inspector.history.channels import END, INTERRUPT
from inspector.history.status import failed_tasks, waiting_tasks
from inspector.history.tasks import CALL, run_error
from inspector.history.wording import counted, located, shortened
from inspector.values import MAX_DEPTH

LONGEST_ERROR = 300


class End(NamedTuple):
    """The last checkpoint of a run, or of a subgraph call that has not returned."""

    checkpoint: Checkpoint
    tasks: list[Task]
    inner: dict[str, list["End"]]
    """By the id of each unfinished task, the ends of its subgraph calls, oldest first."""
    raised: str | None = None
    """The error that a subgraph's caller stored, or that a server noted of the run."""


class TaskFailure(NamedTuple):
    checkpoint: Checkpoint
    task: Task
    error: str

    @property
    def place(self) -> str:
        return located(self.checkpoint, self.task.name)


def unfinished(ends: Page) -> list[StoredStep]:
    """Return the ends of the turns that may have stopped with work left."""
    roots = (end for end in ends if end.head or not end.record.ns)
    return [e for e in roots if e.writes or e.record.v < 4 or any(map(is_internal, e.record.held))]


def open_ends(history: History, checkpoint: Checkpoint) -> Iterator[End]:
    """Yield a checkpoint's own end first, and then those of the subgraphs under it."""
    ends = [end_at(history, checkpoint, run_error(history.write_rows(checkpoint)))]
    for end in ends:  # Grows as it goes.
        yield end
        ends.extend(inner for calls in end.inner.values() for inner in calls)


def end_at(history: History, at: Checkpoint, raised: str | None = None, depth: int = 0) -> End:
    tasks = history.tasks(at)
    inner: dict[str, list[End]] = {}
    if tasks and depth < MAX_DEPTH // 4:
        for call in history.calls(at):
            if (task := history.calling_task(call)) and not (task.wrote or task.finished):
                end = end_at(history, call.checkpoints[-1], task.error, depth + 1)
                inner.setdefault(task.id, []).append(end)
    return End(at, tasks, inner, raised)


def calls_of(history: History, start: Checkpoint, task: Task) -> list[Call]:
    """Return the subgraph runs of one task."""
    return [c for c in history.calls(start) if c.node == task.name and c.task in ("", task.id)]


def runs_straight_on(record: Record, parent: Record) -> bool:
    """Whether one run made both. A run that resumes notes what it saw under `__interrupt__`."""
    resumed = record.seen.get(INTERRUPT) != parent.seen.get(INTERRUPT)
    return record.source == "loop" and record.follows(parent) and not resumed


def causes(end: End) -> list[Task]:
    """Return the tasks whose failure ended the run here."""
    if not any(task.failed for task in end.tasks):
        return []
    if any(write.channel == END for task in end.tasks for write in task.writes):
        return []  # The entrypoint has returned.
    # Only a subgraph's own rows may show that its question was answered before it failed.
    answered = [t for t in waiting_tasks(end.tasks) if t.failed and _inner_failures(end, t)]
    failed = failed_tasks(end.tasks) + answered
    failed = [task for task in failed if not task.cancelled] or failed
    # A `@task`'s error is either caught by its caller or stored again by it.
    named = {task.error for task in failed if task.due}
    return [t for t in failed if t.due or t.handles or (t.name != CALL and t.error not in named)]


def _inner_failures(end: End, task: Task) -> list[TaskFailure]:
    """Return the failures that came up to `task`: any with its error, or else its last call's."""
    calls = [list(failures(inner)) for inner in end.inner.get(task.id, ())]
    same = [failure for found in calls for failure in found if failure.error == task.error]
    return calls[-1] if calls and (len(calls) == 1 or not same) else same


def failures(end: End) -> Iterator[TaskFailure]:
    for task in causes(end):
        inner = _inner_failures(end, task)
        yield from inner
        # A node that caught its subgraph's error and raised another has failed in its own way.
        if not any(failure.error == task.error for failure in inner):
            yield TaskFailure(end.checkpoint, task, str(task.error))


def one_of_each(found: Iterable[TaskFailure]) -> Iterator[tuple[TaskFailure, str]]:
    """Yield one of each group of tasks that failed in the same way, and its words."""
    groups: dict[tuple[str, str], list[TaskFailure]] = {}
    for failure in found:
        groups.setdefault((failure.place, failure.error), []).append(failure)
    for group in groups.values():
        yield group[0], told(group[0], len(group))


def told(failure: TaskFailure, tasks: int = 1) -> str:
    if failure.task.cancelled:
        return f"The run was cancelled while {failure.place} ran."
    times = f" in {counted(tasks, 'task')}" if tasks > 1 else ""
    when = " after it had written" if failure.task.wrote else ""
    return f"{failure.place} failed{times}{when}: {shortened(failure.error, LONGEST_ERROR)}"
