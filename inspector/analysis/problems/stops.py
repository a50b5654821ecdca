"""`error` and `waiting`: the tasks at which a run stopped, each at the depth where it began."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from inspector.analysis.problems.model import Problem, problem_at
from inspector.history import NULL_TASK, Checkpoint, History, Interrupt, Task
from inspector.history.channels import END
from inspector.history.status import waiting_tasks
from inspector.history.tasks import CALL
from inspector.history.wording import counted, located, parse_time, shortened
from inspector.values import MAX_DEPTH, preview

# What a task records when it is stopped because a sibling failed.
_CANCELLED = ("CancelledError(", "AbortError:", "Error: Abort")
_LONGEST_ERROR = 300


class End(NamedTuple):
    """The last checkpoint of a run, or of a subgraph call that has not returned."""

    checkpoint: Checkpoint
    tasks: list[Task]
    inner: dict[str, list["End"]]
    """By the id of each unfinished task, the ends of its subgraph calls, oldest first."""


class _Failure(NamedTuple):
    checkpoint: Checkpoint
    node: str
    error: str


def open_ends(history: History, checkpoint: Checkpoint) -> Iterator[End]:
    """A checkpoint's own end first, and then those of the subgraphs under it."""
    ends = [_end_at(history, checkpoint)]
    for end in ends:  # Grows as it goes.
        yield end
        ends.extend(inner for calls in end.inner.values() for inner in calls)


def _end_at(history: History, checkpoint: Checkpoint, depth: int = 0) -> End:
    tasks = history.tasks(checkpoint)
    inner: dict[str, list[End]] = {}
    if tasks and depth < MAX_DEPTH // 4:
        unfinished = {task.id for task in tasks if not task.finished}
        by_name = {task.name: task.id for task in tasks}
        for call in history.calls(checkpoint):
            if (id := call.task or by_name.get(call.node, "")) in unfinished:
                inner.setdefault(id, []).append(_end_at(history, call.checkpoints[-1], depth + 1))
    return End(checkpoint, tasks, inner)


def _failed_tasks(end: End, *, moved_on: bool) -> list[Task]:
    waiting = {task.id for task in waiting_tasks(end.tasks)}
    failed = [
        task
        for task in end.tasks
        if not task.finished
        and task.id != NULL_TASK
        and task.error is not None
        and not (moved_on and task.handled)
        # Only a subgraph's own rows may show that its question was answered before it failed.
        and (task.id not in waiting or _inner_failures(end, task))
    ]
    causes = [task for task in failed if not str(task.error).startswith(_CANCELLED)] or failed
    # A `@task`'s error is either caught by its caller or stored again by it.
    if any(write.channel == END for task in end.tasks for write in task.writes):
        return []  # The entrypoint has returned.
    named = {task.error for task in causes if task.due}
    return [t for t in causes if t.due or (t.name != CALL and t.error not in named)]


def _inner_failures(end: End, task: Task) -> list[_Failure]:
    """Those that came up to `task`: any with its error, or else those of its last call."""
    calls = [list(_failures(inner)) for inner in end.inner.get(task.id, ())]
    same = [failure for found in calls for failure in found if failure.error == task.error]
    return calls[-1] if calls and (len(calls) == 1 or not same) else same


def _failures(end: End, *, moved_on: bool = False) -> Iterator[_Failure]:
    for task in _failed_tasks(end, moved_on=moved_on):
        inner = _inner_failures(end, task)
        yield from inner
        # A node that caught its subgraph's error and raised another has failed in its own way.
        if not any(failure.error == task.error for failure in inner):
            yield _Failure(end.checkpoint, task.name, str(task.error))


def _alike(found: Iterable[_Failure]) -> Iterator[tuple[_Failure, str]]:
    """One of each group that failed in the same way, as a fan-out's tasks do, and its words."""
    groups: dict[tuple[str, str], list[_Failure]] = {}
    for failure in found:
        place = located(failure.checkpoint, failure.node)
        groups.setdefault((place, failure.error), []).append(failure)
    for (place, error), group in groups.items():
        times = f" in {counted(len(group), 'task')}" if len(group) > 1 else ""
        yield group[0], f"{place} failed{times}: {shortened(error, _LONGEST_ERROR)}"


def failures(history: History, head: End) -> Iterator[Problem]:
    mend = "Mend the node or the value that it read, then resume: finished tasks are not repeated."
    for failure, words in _alike(_failures(head)):
        yield problem_at(
            history, failure.checkpoint, "error", "error", words, mend, nodes=[failure.node]
        )


def past_failures(history: History, with_errors: Iterable[Checkpoint]) -> Iterator[Problem]:
    """Failures that were never retried, and that a new turn or another branch has left behind."""
    head = history.head
    ends = (_end_at(history, c) for c in with_errors if c.ns == head.ns and c != head)
    for failure, words in _alike(f for end in ends for f in _failures(end, moved_on=True)):
        yield problem_at(
            history,
            failure.checkpoint,
            "error",
            "info",
            f"Earlier, {words}",
            "The thread has gone on without that step. To try it again, resume from there.",
            nodes=[failure.node],
        )


def _open_questions(end: End) -> Iterator[tuple[Checkpoint, str, Interrupt]]:
    failed = {task.id for task in _failed_tasks(end, moved_on=False)}
    waiting = waiting_tasks(end.tasks)
    asked_by_nodes = [asked for task in waiting if task.due for asked in task.interrupts]
    for task in waiting:
        inner = [found for call in end.inner.get(task.id, ()) for found in _open_questions(call)]
        yield from inner
        if not inner and task.id not in failed:
            for asked in task.interrupts:
                # A `@task`'s question is stored again by the entrypoint that called it.
                if task.due or asked not in asked_by_nodes:
                    yield end.checkpoint, task.name, asked


def questions(history: History, head: End) -> Iterator[Problem]:
    for checkpoint, node, asked in _open_questions(head):
        time = parse_time(history.record(checkpoint).time)
        since = f" since {time:%Y-%m-%d %H:%M} UTC" if time else ""
        yield problem_at(
            history,
            checkpoint,
            "waiting",
            "info",
            f"{located(checkpoint, node)} has waited for an answer{since}:"
            f" {preview(asked.value, 160)}",
            "Answer the interrupt to run on.",
            nodes=[node],
        )
