"""`swallowed-error`: a subgraph's interrupt that its caller caught, so nobody was asked."""

from collections.abc import Iterator

from inspector.analysis.problems.diagnoses.caught_interrupts import MEND
from inspector.analysis.problems.diagnosis import Diagnosis
from inspector.analysis.problems.model import Problem
from inspector.analysis.problems.stored import Page, Stored
from inspector.analysis.problems.subject import Subject
from inspector.history import Checkpoint
from inspector.history.channels import INTERRUPT
from inspector.history.status import waiting_tasks
from inspector.history.wording import located
from inspector.values import preview


def _subgraphs_that_asked(page: Page) -> list[Stored]:
    return [end for end in page if not end.head and any(w.channel == INTERRUPT for w in end.writes)]


def _lost_questions(subject: Subject, ends: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    told = set()
    for end in ends:
        call, start = history.call_of(end), history.caller(end)
        caller = call and history.calling_task(call)
        # A question that gets through is stored again by the caller.
        if not start or not caller or not caller.finished or caller.has(INTERRUPT):
            continue
        for task in waiting_tasks(history.tasks(end)):
            said = (
                f"{located(start, caller.name)} caught the interrupt of {located(end, task.name)}"
                " as if it were an error, so nobody was asked"
            )
            if said not in told:
                told.add(said)
                yield subject.problem(
                    end,
                    "swallowed-error",
                    "warning",
                    f"{said}: {preview(task.interrupts[0].value, 120)}",
                    MEND,
                    nodes=[caller.name, task.name],
                    cause=f"{said}.",
                )


DIAGNOSIS = Diagnosis(("swallowed-error",), "ends", _subgraphs_that_asked, _lost_questions)
