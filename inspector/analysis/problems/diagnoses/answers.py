"""Each answer beside its effect: one that no question had asked for, or that came second."""

from collections.abc import Iterator

from inspector.analysis.problems.model import Finding, Problem
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep
from inspector.history import NULL_TASK, Checkpoint
from inspector.history.channels import INTERRUPT, RESUME
from inspector.values import preview, same


def _with_answers(page: Page) -> list[StoredStep]:
    """Return the steps whose answer from the client no task has stored as its own."""
    found = []
    for step in page:
        if (rows := step.writes) and rows[0].channel == RESUME and rows[0].task == NULL_TASK:
            taken = (row.value for row in rows[1:] if row.channel == RESUME)
            if not step.record.ns and not any(rows[0].value in value for value in taken):
                found.append(step)
    return found


def _unheard(subject: Subject, leads: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    for at in history.walk(leads, writes=True):
        given, *tasks = sorted(history.tasks(at), key=lambda task: task.id != NULL_TASK)
        after = [c for c in history.children(at) if history.record(c).source == "loop"]
        askers = [task for task in tasks if task.has(INTERRUPT) or task.has(RESUME)]
        said = "An answer came when no node had asked a question"
        detail = "".join(f": {preview(answer, 80)}" for answer in given.answers[-1:])
        if askers and after[1:] and same(history.values(after[-2]), history.values(after[-1])):
            said = f"A second answer to the question of {askers[0].name} changed nothing"
            mend = "A task keeps its first answer. To try another, go back to the step before it."
            yield subject.report(at, Finding("no-effect", "warning", said, mend, detail), ())
        elif not askers and not any(task.due for task in tasks):
            mend = "Send Command(resume=…) only while the thread has an interrupt, and with the"
            mend += " thread_id of that run. Otherwise send an input."
            found = Finding("no-effect", "warning", f"{said}, so nothing ran", mend, detail)
            yield subject.report(at, found, (), fades=True)
        elif not askers and after:
            mend = "A breakpoint asks nothing, and update_state with as_node ends a question. Call"
            mend += " interrupt() in the node, or send the value as Command(update=…)."
            said += ", so the run went on without it"
            yield subject.report(at, Finding("no-effect", "info", said, mend, detail), ())


DIAGNOSIS = Diagnosis(("no-effect",), "steps", _with_answers, _unheard)
