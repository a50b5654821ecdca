"""`error`, as a note: a step that was never applied, and that a new turn has left behind."""

from collections.abc import Iterator

from inspector.analysis.problems.diagnosis import Diagnosis
from inspector.analysis.problems.model import Problem, listed
from inspector.analysis.problems.stored import Page, Stored
from inspector.analysis.problems.subject import Subject
from inspector.history import Checkpoint
from inspector.history.channels import START


def _inputs_after_writes(page: Page) -> list[Stored]:
    return [step for step in page if step.made_by and step.record.source == "input"]


def _abandoned_steps(subject: Subject, inputs: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    if history.unapplied(history.head):
        return  # It has happened again, and that is told in full.
    told = set()
    for at in filter(None, map(history.parent, inputs)):
        tasks = [task for task in history.tasks(at) if task.due]
        applied = any(history.record(child).source == "loop" for child in history.children(at))
        if at.ns or applied or not all(task.finished for task in tasks):
            continue
        nodes = sorted({task.name for task in tasks})
        channels = sorted({w.channel for task in tasks for w in task.writes if not w.internal})
        who = listed(["the input" if node == START else node for node in nodes])
        said = f"Earlier, {who} wrote {listed(channels)}, and the step never completed."
        if channels and said not in told:
            told.add(said)
            yield subject.problem(
                at,
                "error",
                "info",
                said,
                "The writes conflicted, a reducer raised, or the run was cut off. The thread has"
                " gone on without that step. To try it again, resume from there.",
                nodes=nodes,
                channels=channels,
            )


DIAGNOSIS = Diagnosis(("error",), "steps", _inputs_after_writes, _abandoned_steps)
