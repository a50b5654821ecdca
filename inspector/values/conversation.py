"""A list of messages as a person reads it: who said what, the answer, and what a summary hid."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from inspector.protocol.channels import END, PREVIOUS
from inspector.values.cell import same
from inspector.values.content import field, text_field
from inspector.values.decode import opened
from inspector.values.messages import (
    Message,
    as_message,
    is_same_message,
    message_object,
    text_as_message,
)
from inspector.values.model import Value
from inspector.values.paths import Path
from inspector.values.text import call_line, preview

_LONGEST_CALL = 2000
_ARTIFACT = 200
# The user speaks first, after a prompt and perhaps some examples.
_OPENING_ITEMS = 20


class Passage(NamedTuple):
    """One thing that a message holds. Its text may have lines, and is not yet printable."""

    kind: Literal["text", "reasoning", "call", "result", "failure", "note"]
    text: str


class ChatSummary(NamedTuple):
    message: Message
    position: int
    """Of the first message that the model still gets as it is, after the summary."""
    replaced: int | None
    """How many messages before that it stands for. None if it took their place in the list."""

    @property
    def note(self) -> str:
        if self.replaced is None:
            return "a summary replaced the earlier messages"
        past = "message" if self.replaced == 1 else f"{self.replaced:,} messages"
        return f"the model gets a summary in place of the first {past}"


def is_conversation(value: Value) -> bool:
    return isinstance(value, list) and bool(
        value and (as_message(value[0]) or as_message(value[-1]))
    )


def message_at(items: list[Value], position: int) -> Message:
    """Return an item as a message. What is no message reads as one of the role `other`."""
    item = items[position]
    message = as_message(item) or as_message(message_object(item) or text_as_message(item))
    return message or Message("other", {"content": preview(item, 999)})


def passages(message: Message, longest_call: int = _LONGEST_CALL) -> list[Passage]:
    """Return all that a message holds, in the order of reading. Never empty."""
    if message.role == "remove":
        return [Passage("note", f"removes {message.id}")]
    found = [Passage("reasoning", thought)] if (thought := message.reasoning) else []
    if (text := message.text) and message.role == "tool":
        found.append(Passage("failure", f"✗ {text}") if message.failed else Passage("result", text))
    elif text:
        found.append(Passage("text", text))
    for call in message.tool_calls + message.invalid_calls:
        kind: Literal["call", "failure"] = "failure" if call.error else "call"
        found.append(Passage(kind, f"→ {call_line(call, longest_call)}"))
    if (artifact := message.artifact) is not None:
        found.append(Passage("note", f"artifact: {preview(artifact, _ARTIFACT)}"))
    if ending := message.ending:
        reason = message.finish_reason if ending != "refused" else None
        found.append(Passage("failure", f"[{ending}: {reason}]" if reason else f"[{ending}]"))
    return found or [Passage("failure", "✗") if message.failed else Passage("note", "(empty)")]


def answer_in(values: Mapping[str, Value]) -> Message | None:
    """Return the reply that ends the state's conversation, unless that waits for a tool."""
    last = next((as_message(items[-1]) for items in conversations_in(values).values()), None)
    return last if last and last.role == "ai" and last.text and not last.tool_calls else None


def summary_in(values: Mapping[str, Value], channel: str) -> ChatSummary | None:
    """Return where a summary stands for the start of the conversation in `channel`, for the model.

    LangChain's middleware puts it in the list. Deep Agents and LangMem keep the list whole, and the
    summary beside it.
    """
    items = values[channel]
    if channel == "messages":
        event = values.get("_summarization_event")
        message, cutoff = as_message(field(event, "summary_message")), field(event, "cutoff_index")
        if message and type(cutoff) is int and 0 < cutoff <= len(items):
            return ChatSummary(message, cutoff, cutoff)
        if running := _running_summary(items, field(values.get("context"), "running_summary")):
            return running
    for position, item in enumerate(items[:2]):  # A system message may come first.
        if (message := as_message(item)) and message.is_summary:
            return ChatSummary(message, position + 1, None)
    return None


def _running_summary(items: list[Value], running: Value) -> ChatSummary | None:
    text, last = text_field(running, "summary"), text_field(running, "last_summarized_message_id")
    if not (text and last):
        return None
    ends = (at + 1 for at, item in enumerate(items) if field(opened(item), "id") == last)
    end = next(ends, None)
    return None if end is None else ChatSummary(Message("system", {"content": text}), end, end)


def conversations_in(values: Mapping[str, Value]) -> dict[Path, list[Value]]:
    """Return a state's lists of messages by their paths, the main conversation first.

    An entrypoint has no channels of its own, so those in what it saved or returned count too.
    """
    found: dict[Path, list[Value]] = {}
    for name, value in values.items():
        if is_conversation(value):
            found[name,] = value
        elif name in (PREVIOUS, END) and isinstance(value, dict):
            inner = ((key, opened(item)) for key, item in value.items())
            found.update({(name, key): item for key, item in inner if is_conversation(item)})
    order = sorted(found, key=lambda path: (path[0] == END, path[-1] != "messages"))
    return {path: found[path] for path in order}


def added_messages(before: list[Value], after: list[Value]) -> list[Message]:
    """Return the messages that follow the last one which a conversation held before."""
    if not before or (len(after) >= len(before) and same(after[len(before) - 1], before[-1])):
        return [message_at(after, at) for at in range(len(before), len(after))]
    held = [message_at(before, at) for at in reversed(range(len(before)))]
    added = []
    for at in reversed(range(len(after))):  # The list was trimmed, cleared or summarised.
        message = message_at(after, at)
        if any(is_same_message(message, old) for old in held):
            break
        added.append(message)
    return added[::-1]


def user_words(given: Value, *, newest: bool = False) -> str:
    """Return the first words of a user in an input or a state, or the newest. Empty if none."""
    given = opened(given)
    is_state = isinstance(given, dict) and ("messages" in given or not as_message(given))
    if is_state and (said := _said_in(given.get("messages"), newest, shorthand=True)):
        return said
    for value in given.values() if is_state else [given]:
        if said := _said_in(value, newest, shorthand=False):
            return said
    return ""


def _said_in(value: Value, newest: bool, *, shorthand: bool) -> str:
    """Return a user's words in a list of messages. With `shorthand`, bare text counts too."""
    value = opened(value)
    is_list = isinstance(value, list) and not (len(value) == 2 and message_object(value))
    items = value if is_list else [value]
    for item in items[: -_OPENING_ITEMS - 1 : -1] if newest else items[:_OPENING_ITEMS]:
        if shorthand and isinstance(item, str):
            return item
        message = as_message(message_object(item) if type(item) is list else item)
        if message and message.role == "human" and (text := message.text.strip()):
            return text
    return ""
