"""Each question beside its answer: one that waits, was passed over, or was caught."""

from collections.abc import Iterator

from inspector.analysis.problems.ends import causes
from inspector.analysis.problems.exchanges import CAUGHT, LET_THROUGH
from inspector.analysis.problems.model import Finding, Problem, listed
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep
from inspector.history import NULL_TASK, Checkpoint, History, turn_at
from inspector.history.channels import INTERRUPT
from inspector.history.status import waiting_tasks
from inspector.history.times import parse_time
from inspector.history.turns import TurnQuestion, questions_at
from inspector.history.wording import located
from inspector.values import preview
from inspector.values.generated import no_ids
from inspector.values.sameness import alike


def _with_questions(ends: Page) -> list[StoredStep]:
    asking = (end for end in ends if any(write.channel == INTERRUPT for write in end.writes))
    return [*asking, *(end for end in ends if end.record.source == "update")]


def _open_questions(subject: Subject, end: Checkpoint) -> Iterator[Problem]:
    history = subject.history
    failed = {(e.checkpoint, task.name) for e in subject.ends(end) for task in causes(e)}
    for each in questions_at(history, end):
        at, node, asked, _, is_open = each[:5]
        if not is_open or (at, node) in failed:
            continue
        place, question = located(at, node), preview(asked.value, 160)
        if end == history.head:
            time = parse_time(history.record(at).time)
            since = f" since {time:%Y-%m-%d %H:%M} UTC" if time else ""
            said = f"{place} has waited for an answer{since}: {question}"
            mend, cause = _how_to_answer(history, each), f"{place} waits for an answer."
            yield subject.report(at, Finding("waiting", "info", said, mend, "", cause), [node])
        elif not history.goes_on(end) and (after := history.children(end)):
            said = f"{place} asked a question, and a new input came in place of its answer"
            again = any(other.node == node for other in turn_at(history, after[-1]).questions)
            mend = "A new input starts the graph from the top. To answer, send Command(resume=…)."
            detail = f"{', so it asked again' if again else ''}: {question}"
            found = Finding("passed-over", "warning" if again else "info", said, mend, detail)
            yield subject.report(at, found, [node])


def _how_to_answer(history: History, question: TurnQuestion) -> str:
    mend = "Answer the interrupt to run on."
    if len(history.status().interrupts) > 1:
        mend += " Several wait, so give each answer under its interrupt's id."
    if any(task.id == NULL_TASK and task.routed for task in history.tasks(history.head)):
        mend += " A goto from the client starts its node beside a question, and does not end that."
    if question.answers:
        return f"{mend} It asks this after the answer {preview(question.answers[-1], 60)}."
    for old in reversed(turn_at(history, history.head).questions):
        if old.answers and alike(old.asked.value, question.asked.value, no_ids):
            return f"{mend} It asked the same before, and got {preview(old.answers[-1], 120)}."
    return mend


def _caught_by_caller(subject: Subject, end: Checkpoint) -> Iterator[Problem]:
    history = subject.history
    call, start = history.call_of(end), history.caller(end)
    caller = call and history.calling_task(call)
    # A question that gets through is stored again by the caller.
    if start and caller and caller.finished and not caller.has(INTERRUPT):
        for task in waiting_tasks(history.tasks(end)):
            whose = f"the interrupt of {located(end, task.name)}"
            said = f"{located(start, caller.name)} {CAUGHT.replace('an interrupt', whose)}"
            detail = f": {preview(task.interrupts[0].value, 120)}"
            found = Finding("swallowed-error", "warning", said, LET_THROUGH, detail)
            yield subject.report(end, found, [caller.name, task.name])


def _dropped_by_update(subject: Subject, end: Checkpoint) -> Iterator[Problem]:
    history, start = subject.history, subject.history.parent(end)
    if start and history.record(end).source == "update" and history.status(end).name == "done":
        # An update that stands for a node is stored as that node's task, or answers for it.
        asked = [task.name for task in history.tasks(start) if task.due and not task.wrote]
        if asked and not history.edits(end):
            said = f"An update ended the run, so {listed(asked)} did not run"
            mend = "After update_state the graph follows the edges of as_node. Unless the end is"
            mend += " meant, name the node before, or send Command(resume=…, update=…)."
            yield subject.report(end, Finding("passed-over", "info", said, mend), asked)


def _questions(subject: Subject, ends: list[Checkpoint]) -> Iterator[Problem]:
    for end in ends:
        is_root = end.ns == subject.history.head.ns
        rules = (_open_questions, _dropped_by_update)
        for rule in rules if is_root else (_caught_by_caller,):
            yield from rule(subject, end)


KINDS = "passed-over", "swallowed-error", "waiting"
DIAGNOSIS = Diagnosis(KINDS, "ends", _with_questions, _questions)
