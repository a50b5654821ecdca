"""`context-overflow`: a model refused a conversation for its length, and what made it long."""

import re
from collections import Counter
from collections.abc import Iterator

from inspector.analysis.problems.conversations import Conversation
from inspector.analysis.problems.ends import TaskFailure
from inspector.analysis.problems.model import Finding, Problem
from inspector.analysis.problems.subject import Subject
from inspector.history.wording import counted
from inspector.values.messages import Message
from inspector.values.tools import tool_uses

_OVERFLOW = re.compile(
    r"context.?(?:overflow|window.?exceeded|length.?exceeded)|maximum (?:context|prompt) length"
    r"|(?:prompt|input) (?:is )?too long|exceeds? the (?:\w+ ){0,2}context|exceed context limit"
    r"|input tokens? (?:count .{0,20})?exceeds?|too many (?:total text bytes|input tokens)"
    r"|too large for model with",
    re.IGNORECASE,
)
_MOST = 0.4


def _length(message: Message) -> int:
    content = message.fields.get("content")
    text = len(content) if isinstance(content, str) else len(str(content))
    return text + sum(len(str(call.args)) for call in message.tool_calls)


def _author(message: Message, tools: dict[str | None, str]) -> str:
    if message.role == "tool":
        return f"the tool {tools[message.answers]}"
    return {"human": "the user", "ai": "the model"}.get(message.role, f"the {message.role} role")


def _room(failure: TaskFailure, conversation: Conversation) -> tuple[str, str, str]:
    """Return the cause, its figures and the mend."""
    channel, messages = conversation.channel, conversation.messages
    tools = {use.call.id: use.tool for use in tool_uses(messages)}
    lengths = list(map(_length, messages))
    total = sum(lengths) or 1
    by_author: Counter[str] = Counter()
    for message, length in zip(messages, lengths, strict=True):
        by_author[_author(message, tools)] += length
    largest = lengths.index(max(lengths))
    overflowed = f"{failure.place} overflowed the model's context."
    whole = f"of {total:,} characters in {counted(len(messages), 'message')}"
    if lengths[largest] >= _MOST * total:
        author = _author(messages[largest], tools)
        return (
            f"{overflowed} One message from {author} takes most of {channel}",
            f"{channel}[{largest}] is {lengths[largest] / total:.0%} {whole}",
            f"Cut or page what comes from {author}, or keep it in a file and pass its name. To run"
            f" on, shorten {channel}[{largest}] first: the same call would fail again.",
        )
    author, length = by_author.most_common(1)[0]
    return (
        f"{overflowed} The largest share of {channel} comes from {author}",
        f"{length / total:.0%} {whole}",
        "Trim or summarise the conversation before the model sees it, as trim_messages and"
        " SummarizationMiddleware do. Prompts and tools' schemas take room too.",
    )


def overflow_of(subject: Subject, failure: TaskFailure) -> Iterator[Problem]:
    if not _OVERFLOW.search(failure.error):
        return
    if conversations := subject.conversations(failure.checkpoint):
        longest = max(conversations, key=lambda c: sum(map(_length, c.messages)))
        channel, (cause, figures, mend) = longest.channel, _room(failure, longest)
    elif cells := subject.history.cells(failure.checkpoint):
        channel = max(cells, key=lambda name: len(str(cells[name].value)))
        cause = f"{failure.place} overflowed the model's context. The largest value is {channel}"
        figures = f"{len(str(cells[channel].value)):,} characters"
        mend = "Cut it, or split it over several calls, before it goes into the prompt."
    else:
        return
    found = Finding("context-overflow", "error", cause, mend, f": {figures}.")
    yield subject.report(failure.checkpoint, found, [failure.task.name], channel, fades=True)
