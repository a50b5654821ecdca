"""Whether a task that ran alone meets the user's expectation."""

from collections.abc import Set
from typing import NamedTuple

from inspector.analysis.expressions.expression import STATE, Expression, ExpressionError
from inspector.replay.calls.steering import NO_REPLY
from inspector.replay.tasks.verifying import Verdict
from inspector.values.messages import messages_in

REQUEST = "__request__"
"""In an expectation: all the text that the task sent, or would send, to its models."""
ASKS_AGAIN = "The request has changed, so the model is asked."


class Judgement(NamedTuple):
    is_met: bool
    doubt: str | None = None
    """Why it could not be judged. It then counts as not met."""


def is_about_the_request(expect: Expression) -> bool:
    """Return whether an expectation reads nothing but the request, and so needs no reply."""
    return set(expect.names) == {REQUEST}


def asked_as_captured(verdict: Verdict) -> bool:
    """Return whether a model gave each recorded reply to today's request, but for its date."""
    return not verdict.unanswered and all(
        made.answered_by and made.answered_by.request and not made.is_borrowed_beyond_time
        for made in verdict.made
    )


def judge(expect: Expression, verdict: Verdict, *, any_day: bool = False) -> Judgement:
    """Evaluate an expectation over a task's writes and its request.

    With `any_day`, as for a written test, a prompt may tell another date or time than it did.
    """
    if is_about_the_request(expect):
        if verdict.failure and verdict.failure.type != NO_REPLY:
            return Judgement(is_met=False)
    elif verdict.result not in ("same", "different"):
        return Judgement(is_met=False)
    elif verdict.unasked and not verdict.options.recorded_replies:
        return Judgement(is_met=False, doubt=verdict.reason)
    elif doubt := _untested_reply(expect.names, verdict, any_day=any_day):
        return Judgement(is_met=False, doubt=doubt)
    values = dict(verdict.written)
    if REQUEST in expect.names:
        if (request := verdict.request_text) is None:
            return Judgement(is_met=False, doubt="The task sends nothing to a model.")
        values[REQUEST] = request
    try:
        return Judgement(bool(expect.over(values)))
    except ExpressionError as error:
        return Judgement(is_met=False, doubt=str(error))


def _untested_reply(names: Set[str], verdict: Verdict, *, any_day: bool) -> str | None:
    """Say why the writes that are read hang on a reply which no model gave to today's prompt."""
    if any(made.is_borrowed_beyond_time if any_day else made.is_borrowed for made in verdict.made):
        return "The recorded reply was given to another prompt, and no model has seen today's."
    # What the code makes of a reply by hand may be tested, but not that reply itself.
    by_hand = [made.reply for made in verdict.made if "reply" in made.changed and made.reply]
    for channel, value in verdict.written.items() if by_hand else ():
        is_reply = any(value == reply.text for reply in by_hand)
        is_reply = is_reply or any(message.role == "ai" for message in messages_in(value))
        if is_reply and (channel in names or STATE in names):
            return "The reply is your own, and no model has seen the prompt."
    return None
