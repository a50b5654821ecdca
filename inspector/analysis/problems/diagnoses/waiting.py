"""`waiting`: each open question, at the depth where it was asked."""

from collections.abc import Iterator

from inspector.analysis.problems.diagnosis import Diagnosis, unfinished_head
from inspector.analysis.problems.ends import End, causes
from inspector.analysis.problems.model import Problem
from inspector.analysis.problems.subject import Subject
from inspector.history import Checkpoint, Interrupt
from inspector.history.status import waiting_tasks
from inspector.history.times import parse_time
from inspector.history.wording import located
from inspector.values import preview


def _open_questions(end: End) -> Iterator[tuple[Checkpoint, str, Interrupt]]:
    waiting = waiting_tasks(end.tasks)
    failed = {task.id for task in causes(end)} if waiting else ()
    asked_by_nodes = [asked for task in waiting if task.due for asked in task.interrupts]
    for task in waiting:
        inner = [found for call in end.inner.get(task.id, ()) for found in _open_questions(call)]
        yield from inner
        if not inner and task.id not in failed:
            for asked in task.interrupts:
                # A `@task`'s question is stored again by the entrypoint that called it.
                if task.due or asked not in asked_by_nodes:
                    yield end.checkpoint, task.name, asked


def _questions(subject: Subject, _: list[Checkpoint]) -> Iterator[Problem]:
    for checkpoint, node, asked in _open_questions(subject.ends[0]):
        time = parse_time(subject.history.record(checkpoint).time)
        since = f" since {time:%Y-%m-%d %H:%M} UTC" if time else ""
        place = located(checkpoint, node)
        yield subject.problem(
            checkpoint,
            "waiting",
            "info",
            f"{place} has waited for an answer{since}: {preview(asked.value, 160)}",
            "Answer the interrupt to run on.",
            nodes=[node],
            cause=f"{place} waits for an answer.",
        )


DIAGNOSIS = Diagnosis(("waiting",), "ends", unfinished_head, _questions)
