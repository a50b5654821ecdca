"""`swallowed-error`: an interrupt that an except clause took for an error, so nobody was asked."""

import re
from collections.abc import Iterator
from itertools import islice

from inspector.analysis.problems.conversations import as_messages, first_where, source_of, tool_of
from inspector.analysis.problems.diagnosis import Diagnosis
from inspector.analysis.problems.model import Problem, listed
from inspector.analysis.problems.stored import Mention, Page, Stored
from inspector.analysis.problems.subject import Subject
from inspector.analysis.problems.suspects import MOST_TRACED, suspects
from inspector.history import Checkpoint, History
from inspector.history.channels import START
from inspector.history.wording import located
from inspector.values import one_line
from inspector.values.messages import Message

_SIGNS = (Mention(b"Interrupt", rb"(?:\(value=|: )"),)
# The exception as Python's str or repr gives it, or JavaScript's, after a few words at most.
_CAUGHT = re.compile(r"[^`{]{0,160}?(?:\(Interrupt\(value=|GraphInterrupt: \[)")
MEND = (
    "interrupt() works by raising. Call it outside the try, or let it through first with"
    " `except GraphBubbleUp: raise`, from langgraph.errors."
)


def is_caught_interrupt(text: object) -> bool:
    return isinstance(text, str) and _CAUGHT.match(text) is not None


def _with_interrupts_as_text(page: Page) -> list[Stored]:
    return [end for end in page if end.may_hold(_SIGNS)]


def _is_suspect(message: Message) -> bool:
    return message.role != "human" and is_caught_interrupt(message.text)


def _text_in(history: History, at: Checkpoint, channel: str) -> str | None:
    value = history.value_at(at, (channel,))
    items = list(value.values()) if type(value) is dict else value
    texts = items if type(items) is list else [items]
    return next((str(text) for text in texts if is_caught_interrupt(text)), None)


def _catches(
    subject: Subject, ends: list[Checkpoint]
) -> Iterator[tuple[Checkpoint, str, list[str], str, str]]:
    """Where, who, the nodes, the channel and the text."""
    history = subject.history
    for suspect in islice(suspects(subject, ends, _is_suspect), MOST_TRACED):
        message = suspect.message
        source = source_of(history, suspect.end, suspect.channel, message)
        who = located(source.checkpoint, source.node or "a node")
        if message.role == "tool":
            who = f"The tool {tool_of(message, suspect.conversation)}"
        if not source.given:
            yield source.checkpoint, who, source.nodes, suspect.channel, message.text
    seen = set()
    for end in ends:  # A subgraph ends before its caller, so the innermost is found first.
        for channel in history.channels(end):
            text = _text_in(history, end, channel)
            if text and text not in seen and not as_messages(history.value_at(end, (channel,))):
                at = first_where(history, end, lambda c: _text_in(history, c, channel) == text)  # noqa: B023
                if nodes := [node for node in history.step(at).ran if node != START]:
                    seen.add(text)
                    yield at, listed([located(at, node) for node in nodes]), nodes, channel, text


def _caught_interrupts(subject: Subject, ends: list[Checkpoint]) -> Iterator[Problem]:
    told = set()
    for at, who, nodes, channel, text in _catches(subject, ends):
        if who not in told:
            told.add(who)
            said = f"{who} caught an interrupt as if it were an error, so nobody was asked"
            yield subject.problem(
                at,
                "swallowed-error",
                "warning",
                f"{said}: {one_line(text, 120)}",
                MEND,
                nodes=nodes,
                channels=[channel],
                cause=f"{said}.",
            )


DIAGNOSIS = Diagnosis(("swallowed-error",), "ends", _with_interrupts_as_text, _caught_interrupts)
