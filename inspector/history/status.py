"""How a run stands at its newest checkpoint."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from inspector.history.old_edges import may_be_paused_after
from inspector.history.record import Record
from inspector.history.tasks import NULL_TASK, UNEXPLAINED, Interrupt, Task
from inspector.history.wiring import tells_next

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
    unapplied: bool = False
    """Every task finished, and LangGraph could not apply their writes. It stores no error then."""
    cancelled: bool = False
    """Its error says only that its caller stopped the run, which is no node's fault."""
    may_be_paused_after: str | None = None
    """Before LangGraph 0.4, a run that is paused after this node has the rows of a finished one."""

    @property
    def label(self) -> str:
        """Its name, with a question mark where that is in doubt."""
        return f"{self.name}?" if self.may_be_paused_after else self.name


DONE = Status("done")


def status_of(
    record: Record, tasks: Sequence[Task], *, unapplied: bool = False, noted: str | None = None
) -> Status:
    """Return how a run stands, given the tasks that start from its last checkpoint.

    `noted` is the error that a server has for the run, which counts where no task has one.
    """
    if unapplied:
        found = _unapplied([task for task in tasks if task.wrote and task.id != NULL_TASK])
        return found if noted in (None, UNEXPLAINED) else found._replace(error=noted)
    if any(task.handed_off for task in tasks):
        return DONE
    waiting, failed = waiting_tasks(tasks), failed_tasks(tasks)
    due = [t.name for t in tasks if t.due and not t.finished] or [t.name for t in tasks if t.due]
    error = failed[0].error if failed else noted
    if waiting:
        return Status("interrupted", due, waiting[0].name, error, _distinct_questions(waiting))
    if failed:
        return Status("error", due, failed[0].name, error, cancelled=failed[0].cancelled)
    if noted is not None:
        return Status("error", due, due[0] if len(set(due)) == 1 else None, noted)
    if due or not tells_next(record):  # What cannot be read may start a node.
        return Status("pending", due)
    last = may_be_paused_after(record)
    return Status("done", may_be_paused_after=last) if last else DONE


def _unapplied(tasks: Sequence[Task]) -> Status:
    writers = defaultdict(list)
    for task in tasks:
        for channel in {write.channel: None for write in task.writes if not write.internal}:
            writers[channel].append(task.name)
    shared = [channel for channel, nodes in writers.items() if len(nodes) > 1]
    channels = shared or list(writers)
    cause = "they conflict, or a reducer raised" if shared else "a reducer raised"
    if not any(task.due and task.due.spent for task in tasks):
        cause += ", or the run was cut off"
    error = f"writes to {', '.join(channels) or 'the state'} were never applied: {cause}"
    due = [task.name for task in tasks if task.due]
    return Status("error", due, writers[channels[0]][0] if channels else due[0], error, (), True)


def failed_tasks(tasks: Sequence[Task]) -> list[Task]:
    """Return the tasks whose error ended the run, causes first. One that was handled did not."""
    excused = {NULL_TASK, *(task.id for task in waiting_tasks(tasks))}
    failed = [task for task in tasks if task.failed and not task.handled and task.id not in excused]
    return sorted(failed, key=lambda task: task.cancelled)


def waiting_tasks(tasks: Sequence[Task]) -> list[Task]:
    """Return the tasks with an open question. One that failed after its answer has none."""
    answered_all = any(task.id == NULL_TASK and task.answers for task in tasks)

    def failed_since(task: Task) -> bool:
        if task.failed_last is None or task.cancelled:
            return task.failed and (answered_all or bool(task.answers))
        return task.failed_last

    return [
        task
        for task in tasks
        if not (task.wrote or task.handed_off) and task.interrupts and not failed_since(task)
    ]


def _distinct_questions(waiting: Sequence[Task]) -> list[Interrupt]:
    """Return each open question once. A `@task`'s is stored again by the task that called it."""
    questions = [question for task in waiting if task.due for question in task.interrupts]
    for task in waiting:
        if not task.due:
            questions += [question for question in task.interrupts if question not in questions]
    return questions
