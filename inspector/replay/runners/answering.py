"""Matching the user's answers to recorded questions."""

import json
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from inspector.errors import Refusal, Remedy
from inspector.history import Checkpoint, History, Interrupt, Task
from inspector.history.status import waiting_tasks
from inspector.history.tree import task_namespace
from inspector.protocol.questions import Answering, Mismatched
from inspector.protocol.requests import Answers
from inspector.replay.job import RunOptions, Start
from inspector.values import MISSING, Value, preview, to_json
from inspector.values.questions import calls_to_approve

_DECISIONS = ("approve", "edit", "reject", "respond")


class MatchedAnswers(NamedTuple):
    tip: Checkpoint
    """To answer anew, the checkpoint where the question was asked, perhaps inside a subgraph."""
    answers: Answers | None


def match_answers(start: Start, options: RunOptions) -> MatchedAnswers:
    history = start.history
    tip = start.at or history.head
    if options.answer is MISSING and not options.answers:
        return MatchedAnswers(tip, None)
    tasks = history.tasks(tip)
    waiting = waiting_tasks(tasks)
    # At the head, only an open question; or one whose answer made its node fail.
    candidates = tasks if start.at else waiting or [task for task in tasks if not task.finished]
    questions = {asked.id: asked for task in candidates for asked in task.interrupts}
    answers = _by_id(history, list(questions.values()), options, anew=start.at is not None)
    answers = {id: spelled_out(questions[id], answer) for id, answer in answers.items()}

    askers, places, answered_before = {}, set(), []
    for interrupt_id in answers:
        place = _asked_at(history, tip, interrupt_id)
        places.add(place)
        for task in _askers(history, place, interrupt_id):
            askers[task.id] = task_namespace(place.ns, task.name, task.id)
            if task.id not in {each.id for each in waiting_tasks(history.tasks(place))}:
                answered_before.append(interrupt_id)
    if start.at and len(places) > 1:
        raise Refusal(
            "Those questions were asked inside different subgraphs.",
            "Answer one anew, and then the others on the fork.",
        )
    return MatchedAnswers(
        places.pop() if start.at else tip, Answers(answers, askers, answered_before)
    )


def _by_id(
    history: History, questions: list[Interrupt], options: RunOptions, *, anew: bool
) -> dict[str, Any]:
    if not questions:
        raise Refusal(
            "No question was asked at that checkpoint."
            if anew
            else f"Thread {history.thread!r} is not waiting for an answer.",
            "Leave out the answer to run on, or start from an earlier question's checkpoint.",
            Remedy("at"),
        )
    ids = [asked.id for asked in questions if asked.id]
    if not ids:
        raise Refusal(
            "The question was recorded before LangGraph 0.6, and has no id to answer it by.",
            "Resume without an answer, and answer when the fork asks again.",
        )
    listed = "\n".join(f"  {asked.id}  {preview(asked.value, 60)}" for asked in questions)
    if options.answer is not MISSING:
        if (len(ids) > 1 and not _decides_all(questions, options.answer)) or options.answers:
            raise Refusal(
                f"It is not clear which question the answer is for:\n{listed}",
                "Answer each by its id.",
                Remedy("answer-to", "ID VALUE"),
            )
        return dict.fromkeys(ids, options.answer)
    answers = {}
    for given, answer in options.answers.items():
        matches = [id for id in ids if given and id.startswith(given)]
        if len(matches) != 1 or matches[0] in answers:
            raise Refusal(
                f"{given!r} does not name one question that can be answered here:\n{listed}",
                "Give each of those ids at most once.",
            )
        answers[matches[0]] = answer
    return answers


def _decides_all(questions: list[Interrupt], answer: Any) -> bool:
    """Whether the answer is one word that decides tool calls which each ask by themselves."""
    approvals = (as_approval(asked.value) for asked in questions)
    return answer in ("approve", "reject") and all(a and a.per_call for a in approvals)


def _askers(history: History, checkpoint: Checkpoint, interrupt_id: str) -> list[Task]:
    tasks = history.tasks(checkpoint)
    return [task for task in tasks if any(asked.id == interrupt_id for asked in task.interrupts)]


def _asked_at(history: History, checkpoint: Checkpoint, interrupt_id: str) -> Checkpoint:
    """Return the checkpoint, at any depth, whose task asked a question.

    A question is stored again at each level above the one that asked it.
    """
    for call in history.calls(checkpoint):
        for inner in reversed(call.checkpoints):
            if _askers(history, inner, interrupt_id):
                return _asked_at(history, inner, interrupt_id)
    return checkpoint


def mismatches(asked: Answering, *, is_edited: bool) -> Iterator[Mismatched]:
    """Yield each way in which an answer could go to a question that it was not given for.

    LangGraph matches answers to a task's questions by their order alone, and stores only the last
    question. A question may differ each time, as when a model words it or the state is edited. So
    while the code is older than the question, the same place means the same question. A newer file
    proves nothing by itself, since a checkout or a copy makes one too.
    """
    node, answers, place = asked.node, asked.answers, asked.place
    # Tools that run side by side ask in any order.
    is_shared = asked.runs_several_tools and not is_edited
    for number, is_stored in product(range(min(place + 1, answers)), (True, False)):
        if is_stored and number == place:
            continue
        if not is_stored and (number < place or is_edited):
            doubt = (
                f"The code may have changed since {node} asked, so its answers are used in their"
                " order. If you have changed its questions, resume at its step with no answer."
            )
            if number == 0:
                yield Mismatched(number, is_stored, on_new_code=True, words=doubt, is_doubt=True)
            continue
        if is_stored and is_shared and place < answers:
            yield Mismatched(number, is_stored, on_new_code=False, words=None)
            continue
        words = (
            f"{node} no longer asks what it asked when it was answered, so its answers are"
            " dropped. Resume it to be asked from its first question."
            if number
            else f"{node} does not ask the question that the answer was given for. So no answer is"
            " used, and it asks anew."
        )
        yield Mismatched(number, is_stored, not is_shared, words)


class Approval(NamedTuple):
    """A question of LangChain's human-in-the-loop middleware: a decision on each tool call."""

    calls: list[dict[str, Any]]
    """Each with `name` and `args`."""
    allowed: list[str]
    """The decisions that every one of the calls allows."""
    per_call: bool = False
    """Whether each call asks by itself, and so takes a bare decision."""
    edit_key: str = "edited_action"

    def decide(self, kind: str, detail: Any = None) -> dict[str, Any]:
        """Return the answer that makes one decision for every call.

        `detail` is each call's new arguments for `edit`, and otherwise a message.
        """
        if kind == "edit":
            named = zip(self.calls, detail, strict=True)
            parts = [{self.edit_key: {"name": c["name"], "args": args}} for c, args in named]
        else:
            parts = [{"message": detail} if detail else {} for _ in self.calls]
        decisions = [{"type": kind, **part} for part in parts]
        return decisions[0] if self.per_call else {"decisions": decisions}


def as_approval(question: Value, schema: Value = None) -> Approval | None:
    """Return a question as an `Approval`, or None if it is of another kind.

    `schema` is that of the answer, where a single call's question keeps what it allows.
    """
    if not (calls := calls_to_approve(question)):
        return None
    value = to_json(question)
    if value.get("type") == "tool_approval":
        return Approval(calls, _allowed_by(to_json(schema)), per_call=True)
    in_javascript = "actionRequests" in value
    reviews = value.get("reviewConfigs" if in_javascript else "review_configs") or ()
    key = "allowedDecisions" if in_javascript else "allowed_decisions"
    limits = [review[key] for review in reviews if isinstance(review, dict) and key in review]
    allowed = [kind for kind in _DECISIONS if all(kind in limit for limit in limits)]
    return Approval(calls, allowed, edit_key="editedAction" if in_javascript else "edited_action")


def _allowed_by(schema: Any) -> list[str]:
    """Return the decisions that an answer's schema allows.

    The schema is that of the one decision, or of a choice among several by their `type`.
    """
    if not isinstance(schema, dict):
        return list(_DECISIONS)
    kinds = schema.get("discriminator", {}).get("mapping") or [
        schema.get("properties", {}).get("type", {}).get("const")
    ]
    return [kind for kind in _DECISIONS if kind in kinds] or list(_DECISIONS)


def spelled_out(question: Interrupt, answer: Any) -> Any:
    """Return `approve` or `reject` as the middleware wants it, and any other answer as it is."""
    approval = as_approval(question.value, question.schema)
    if approval is None or isinstance(answer, dict):
        return answer
    words = [kind for kind in approval.allowed if kind in ("approve", "reject")]
    if answer in words:
        return approval.decide(answer)
    kind = next((k for k in approval.allowed if k not in words), "reject")
    example = approval.decide(kind, [{}] * len(approval.calls) if kind == "edit" else "…")
    raise Refusal(
        f"This question wants a decision on each tool call: {', '.join(approval.allowed)}.",
        f"Answer {''.join(f'{word}, ' for word in words)}or JSON such as"
        f" {json.dumps(example, ensure_ascii=False)}.",
    )
