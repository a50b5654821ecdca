"""Replies that no model wrote: with these words, a prebuilt agent gives up and raises nothing."""

import re
from collections.abc import Iterator
from itertools import islice

from inspector.analysis.problems.conversations import this_turn
from inspector.analysis.problems.diagnosis import Diagnosis
from inspector.analysis.problems.model import Problem
from inspector.analysis.problems.repetition import repeated_call
from inspector.analysis.problems.stored import Mention, Page, Stored
from inspector.analysis.problems.subject import Subject
from inspector.analysis.problems.suspects import MOST_TRACED, settled_source, suspects
from inspector.history import Checkpoint
from inspector.values import call_line, one_line
from inspector.values.messages import Message

_OUT_OF_STEPS = "Sorry, need more steps to process this request."
_MODEL_FAILED = "Model call failed after "
_STOCK = re.compile(
    rf"{_OUT_OF_STEPS}$|{_MODEL_FAILED}\d+ attempt|Model call limits exceeded: "
    r"|(?:Tool|'.+' tool) call limit reached: "
)
_SIGNS = Mention(_OUT_OF_STEPS.encode()), Mention(b" call ", b"(?:limit|failed after)")


def _with_stock_replies(page: Page) -> list[Stored]:
    return [end for end in page if end.may_hold(_SIGNS)]


def _is_stock(message: Message) -> bool:
    return message.role == "ai" and _STOCK.match(message.text) is not None


def _gave_up(subject: Subject, ends: list[Checkpoint]) -> Iterator[Problem]:
    told = set()
    for suspect in islice(suspects(subject, ends, _is_stock), MOST_TRACED):
        if not (source := settled_source(subject, suspect)):
            continue
        text, place = suspect.message.text, source.place(suspect.channel)
        limit = "recursion_limit" if text == _OUT_OF_STEPS else "limit in the middleware"
        kind, mend = "step-limit", f"If the task needs more steps, raise the {limit}."
        said = f"The agent ran out of steps, and the reply {place} is a stock one"
        detail = f": {one_line(text, 200)}"
        if text.startswith(_MODEL_FAILED):
            kind, said = "swallowed-error", f"The model failed, and the reply {place} is its error"
            mend = "Mend the cause. To stop the run at it, give the middleware on_failure='error'."
        elif (again := repeated_call(this_turn(suspect.conversation[: suspect.position]))) and (
            again.in_vain
        ):
            detail += f" It had called {call_line(again.call, 120)} {again.times:,} times."
            mend = (
                "Make the tool's result say what to try instead."
                f" A higher {limit} would only repeat it."
            )
        if said not in told:
            told.add(said)
            yield subject.problem(
                source.checkpoint,
                kind,
                "warning" if subject.in_latest_turn(source.checkpoint) else "info",
                said + detail,
                mend,
                nodes=source.nodes,
                channels=[suspect.channel],
                cause=f"{said}: {one_line(text, 200)}",
            )


DIAGNOSIS = Diagnosis(("step-limit", "swallowed-error"), "ends", _with_stock_replies, _gave_up)
