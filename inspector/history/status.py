"""How a run stands at its newest checkpoint."""

from collections.abc import Sequence
from typing import NamedTuple

from inspector.history.tasks import NULL_TASK, Interrupt, Task

STATUSES = ("done", "interrupted", "error", "pending")


class Status(NamedTuple):
    name: str
    """One of `STATUSES`."""
    next: Sequence[str] = ()
    """The nodes that running on would start."""
    node: str | None = None
    """The node that waits or failed."""
    error: str | None = None
    interrupts: Sequence[Interrupt] = ()
    """The questions that are still open."""


DONE = Status("done")


def status_of(tasks: Sequence[Task], *, readable: bool = True) -> Status:
    """A checkpoint that is not `readable` may have next nodes, so it is never called done."""
    unfinished = [task for task in tasks if not task.finished and task.id != NULL_TASK]
    waiting = waiting_tasks(tasks)
    failed = [task for task in unfinished if task.error is not None and task not in waiting]
    # With every task finished and no child, the step's writes were never applied.
    due = [task.name for task in unfinished if task.due] or [t.name for t in tasks if t.due]
    error = failed[0].error if failed else None
    if waiting:
        return Status("interrupted", due, waiting[0].name, error, _distinct_questions(waiting))
    if failed:
        return Status("error", due, failed[0].name, error)
    return Status("pending", due) if due or not readable else DONE


def waiting_tasks(tasks: Sequence[Task]) -> list[Task]:
    """Those with an open question. One that failed after its answer has none."""
    answered_all = any(task.id == NULL_TASK and task.answers for task in tasks)
    return [
        task
        for task in tasks
        if not task.finished
        and task.interrupts
        and not (task.error is not None and (answered_all or task.answers))
    ]


def _distinct_questions(waiting: Sequence[Task]) -> list[Interrupt]:
    """A `@task`'s question is stored again by the task that called it."""
    questions = [question for task in waiting if task.due for question in task.interrupts]
    for task in waiting:
        if not task.due:
            questions += [question for question in task.interrupts if question not in questions]
    return questions
