"""What a written test asserts of a task, and whether that would have caught the recorded run."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from inspector.analysis.calls import calls_from
from inspector.analysis.expressions.expression import Expression, ExpressionError
from inspector.errors import Refusal, Remedy
from inspector.history.channels import ERROR
from inspector.replay.calls.made import DATE_OR_TIME
from inspector.replay.tasks.choices import PROSE, choices_in
from inspector.replay.tasks.expecting import REQUEST, is_about_the_request, judge
from inspector.replay.tasks.recorded import RecordedTask
from inspector.replay.tasks.verifying import GOTO, Verdict
from inspector.values.secrets import masked

ModelUse = Literal["recorded_replies", "ask_if_changed", "to_request"]
"""How a test gets past a model. Each is an argument of `Thread.replay`."""

_MOST_NEW_SENTENCES = 3
_MOST_LOST_SENTENCES = 2
_LONGEST_SENTENCE = 120
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n|\\n")
# A date, a time or an id would fail the test on another day.
_FLEETING = re.compile(rf"{DATE_OR_TIME.pattern}|\d{{9}}|[0-9a-f]{{12}}")


class Assertion(NamedTuple):
    kind: Literal["writes", "choices", "meets", "sent", "not sent"]
    value: Any
    held_then: bool | None
    """Whether the recorded run meets it. None where its request was not captured."""


class StepTest(NamedTuple):
    verdict: Verdict
    models: ModelUse
    assertions: list[Assertion]
    is_mended: bool
    """Whether today's code is known, or said by the user, to differ from the recorded."""

    @property
    def is_vacuous(self) -> bool:
        """Whether all that it asserts is that a model replied in prose."""
        chosen = [each.value for each in self.assertions if each.kind == "choices"]
        return len(chosen) == len(self.assertions) and all(
            name == GOTO or value in ([], PROSE) for each in chosen for name, value in each.items()
        )


def plan_test(
    verdict: Verdict,
    expect: Expression | None,
    replay: Callable[[RecordedTask], Verdict],
    *,
    accept: bool,
) -> StepTest:
    """Choose the assertions for a task. `replay` runs it again with its recorded replies."""
    accept = accept or ERROR in verdict.recorded
    then = _captured_text(verdict.task)
    expected = [_expectation(expect, verdict, then)] if expect else []
    changed = list(_request_assertions(then, verdict.request_text))
    if expect and is_about_the_request(expect):
        is_mended = bool(changed) or then is None
        return StepTest(verdict, "to_request", expected, is_mended)
    _check_that_it_ran(verdict)
    if _asked_a_model(verdict) and accept and not (expect or changed):
        # With the reply held still, a difference is the code's and not the model's.
        held = replay(verdict.task)
        if held.result == "different" and not any(
            made.is_borrowed_beyond_time for made in held.made
        ):
            verdict = held
    asks, differs = _asked_a_model(verdict), verdict.result == "different"
    if asks:
        today, recorded = choices_in(verdict.writes), choices_in(verdict.recorded)
        written = Assertion("choices", today, today == recorded)
    else:
        written = Assertion("writes", verdict.writes, verdict.has_the_same_json)
    if not (written.held_then or accept or expect):
        raise Refusal(
            f"{verdict.task.task.name} does not do what was recorded, so its test would fail.",
            "If today's code is right, have the test expect that.",
            Remedy("accept"),
        )
    if asks and changed and written.held_then and not expect:
        return StepTest(verdict, "to_request", changed, is_mended=True)
    assertions = [*expected, *([written] if accept or written.held_then else []), *changed]
    is_mended = bool(changed) or (differs and (not asks or (accept and then is None)))
    return StepTest(
        verdict, "ask_if_changed" if asks else "recorded_replies", assertions, is_mended
    )


def check_that_they_can_fail(tests: Sequence[StepTest]) -> str | None:
    """Refuse tests that would pass with the bug back in. Return a warning if that is not known."""
    held = [each.held_then for test in tests for each in test.assertions]
    if False in held:
        return None
    if None in held:
        return (
            "The recorded request was not captured, so the test could not be tried against it."
            " Undo your mend once, and see the test fail."
        )
    is_unknown = any(_captured_text(t.verdict.task) is None for t in tests if t.verdict.changes)
    if any(test.is_mended for test in tests) or (is_unknown and all(t.is_vacuous for t in tests)):
        raise Refusal(
            "The test would also pass on the recorded behaviour, so it was not written.",
            "Say what must hold of the reply, or of the request.",
            Remedy("expect", f"'\"some words\" in {REQUEST}'"),
        )
    return None


def _check_that_it_ran(verdict: Verdict) -> None:
    if verdict.result not in ("same", "different"):
        how = "fails" if verdict.failure else "is stopped before it acts"
        raise Refusal(
            f"{verdict.task.task.name} {how} on today's code, so there are no writes to expect.",
            "Write the test once it runs to its end.",
        )


def _asked_a_model(verdict: Verdict) -> bool:
    return bool(verdict.made) and not verdict.options.recorded_replies


def _expectation(expect: Expression, verdict: Verdict, then: str | None) -> Assertion:
    if not (judged := judge(expect, verdict)).is_met:
        raise Refusal(
            f"{verdict.task.task.name} does not meet the expectation, so its test would fail.",
            judged.doubt or "Mend it first, or choose the step with --at.",
        )
    if REQUEST in expect.names and then is None:
        return Assertion("meets", expect.source, None)
    try:
        held = bool(expect.over({**verdict.recorded, REQUEST: then}))
    except ExpressionError:
        held = False
    return Assertion("meets", expect.source, held)


def _captured_text(task: RecordedTask) -> str | None:
    """Return all that a task's models were sent then, or None unless all of that was captured."""
    tasks = {each.task.id: each for each in (task, *task.inner())}
    starts = dict.fromkeys(each.checkpoint for each in tasks.values())
    calls = [call for at in starts for call in calls_from(task.history, at) if call.task in tasks]
    requests = [call.request for call in calls if call.is_chat]
    known = [request.text for request in requests if request]
    return "\n".join(known) if known and len(known) == len(requests) else None


def _request_assertions(then: str | None, today: str | None) -> Iterator[Assertion]:
    if then is not None and today is not None:
        for sentence in _sentences_only_in(today, then)[:_MOST_NEW_SENTENCES]:
            yield Assertion("sent", sentence, held_then=False)
        for sentence in _sentences_only_in(then, today)[:_MOST_LOST_SENTENCES]:
            yield Assertion("not sent", sentence, held_then=False)


def _sentences_only_in(text: str, other: str) -> list[str]:
    shared = set(_SENTENCE_END.split(other))
    own = (each for each in dict.fromkeys(_SENTENCE_END.split(text)) if each not in shared)
    lasting = (each.strip() for each in own if not _FLEETING.search(each) and masked(each) == each)
    return list(filter(None, (_telling_part(sentence, other) for sentence in lasting)))


def _telling_part(sentence: str, other: str) -> str | None:
    """Return a short stretch of a sentence that the other text lacks."""
    starts = range(0, len(sentence), _LONGEST_SENTENCE // 2)
    parts = (sentence[start : start + _LONGEST_SENTENCE] for start in starts)
    return next((part for part in parts if part not in other), None)
