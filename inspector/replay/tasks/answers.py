"""A recorded task's answers, and whether today's code takes them for the questions of then.

LangGraph hands out answers by their order alone, and stores only a task's last question.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from inspector.history import NULL_TASK
from inspector.history.channels import RESUME
from inspector.history.turns import TurnQuestion, questions_at
from inspector.protocol.requests import Questioned, RecordedAnswers
from inspector.protocol.rows import WriteRow
from inspector.replay.tasks.recorded import RecordedTask
from inspector.values import Cell, Value
from inspector.values.generated import no_ids
from inspector.values.sameness import alike


class Asker(NamedTuple):
    """A recorded task that asked."""

    answers: RecordedAnswers
    question: TurnQuestion | None
    """None where its last question came from a subgraph."""


class OtherQuestion(NamedTuple):
    then: Value
    now: Value
    is_moved: bool
    """Whether the recorded question is still asked, in another place."""


def askers_in(task: RecordedTask) -> Iterator[Asker]:
    history = task.history
    askers = [each for each in (task, *task.inner()) if each.task.interrupts]
    root = history.stack(task.checkpoint)[0]
    questions = list(questions_at(history, root)) if askers else []
    calls = {call.task.id: call for each in askers for call in each.functions()}
    for call in (call for call in calls.values() if call.task.interrupts and call.task.answers):
        yield _asking_call(call)
    for each in askers:
        place = each.checkpoint, each.task.interrupts[0]
        question = next((q for q in questions if (q.checkpoint, q.asked) == place), None)
        # The last of several answers is kept only where the app gave it without an id, and then
        # only until the step's next question is answered.
        is_last = each.task.finished and questions[-1:] == [question]
        bare = _answers_of(NULL_TASK, history.write_rows(root)) if is_last else []
        given = next(iter(_answers_of(each.task.id, each.task.rows)), None)
        step = (each.step or 0) + 1
        yield Asker(RecordedAnswers(each.path, step, each.send_index, given, bare), question)


def _asking_call(call: RecordedTask) -> Asker:
    task = call.task
    given = _answers_of(task.id, task.rows)[0]
    answers = RecordedAnswers(call.path, 0, None, given, [], task.id)
    asked, is_open = task.interrupts[0], not task.finished
    return Asker(
        answers, TurnQuestion(call.checkpoint, task.name, asked, task.answers, is_open, None)
    )


def _answers_of(task: str, rows: Sequence[WriteRow]) -> list[WriteRow]:
    return [row for row in rows if (row.task, row.channel) == (task, RESUME)]


def other_question(asker: Asker, today: Questioned) -> OtherQuestion | None:
    """Return the question that took an answer which was not given for it, if one did."""
    asked = [Cell(*blob).value for blob in today.questions]
    if not (asker.question and (answered := min(len(asked), today.answers))):
        return None
    stored = asker.question.asked.value
    found = [place for place, each in enumerate(asked) if alike(each, stored, no_ids)]
    places = _possible_places(asker.question, today)
    for place in places:
        has_stopped_before = answered <= place and answered < len(asked)
        if has_stopped_before or (place in found and answered <= place + 1):
            return None
    others = (each for each in asked[places[0] :] if not alike(each, stored, no_ids))
    return OtherQuestion(stored, next(others, asked[0]), is_moved=bool(found))


def _possible_places(question: TurnQuestion, today: Questioned) -> Sequence[int]:
    """Return how many questions the task may have asked before the one that is stored."""
    count = len(question.answers)
    if question.is_open:
        return [count]
    if question.number or (question.number == 0 and today.numbered and count <= 1):
        return [question.number]
    return [max(count - 1, 0), count]
