"""The conversations in a checkpoint, and where each of their messages came from."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import NamedTuple

from inspector.history import Checkpoint, History
from inspector.history.channels import START
from inspector.history.wording import located
from inspector.values import Value
from inspector.values.messages import (
    Message,
    as_message,
    is_same_message,
    message_object,
    messages_in,
    text_as_message,
)


class Conversation(NamedTuple):
    channel: str
    messages: list[Message]


class Source(NamedTuple):
    """Where a message first stood, and the node that wrote it if that is known."""

    checkpoint: Checkpoint
    node: str | None
    given: bool
    """Whether it came with the input, or with an update."""

    @property
    def nodes(self) -> list[str]:
        return [self.node] if self.node else []

    def place(self, channel: str) -> str:
        """`from team › model`, or failing that `in messages`."""
        if self.node:
            return f"from {located(self.checkpoint, self.node)}"
        return f"in {located(self.checkpoint, channel)}"


def conversations_at(history: History, checkpoint: Checkpoint) -> Iterator[Conversation]:
    for channel, cell in history.cells(checkpoint).items():
        if messages := as_messages(cell.value):
            yield Conversation(channel, messages)


def as_messages(value: Value) -> list[Message]:
    """Empty unless every item is one: with an item unreadable, nothing can be said."""
    items = value if isinstance(value, list) else [value]
    messages = []
    for item in items:
        if type(item) is str and as_message(items[-1]):
            item = text_as_message(item)
        if (message := as_message(item) or as_message(message_object(item))) is None:
            return []
        messages.append(message)
    return messages


def first_where(
    history: History, end: Checkpoint, holds: Callable[[Checkpoint], bool]
) -> Checkpoint:
    """Of the ancestors of `end`, the one since which something has been so."""
    line = history.branch(end)
    return line[bisect_left(line, True, hi=len(line) - 1, key=holds)]


def source_of(history: History, end: Checkpoint, channel: str, message: Message) -> Source:
    """It is followed down into the subgraph that made it."""

    def is_among(value: Value) -> bool:
        return any(is_same_message(message, other) for other in messages_in(value))

    def is_held(checkpoint: Checkpoint) -> bool:
        return is_among(history.value_at(checkpoint, (channel,)))

    start = first_where(history, end, is_held)
    parent = history.parent(start)
    for call in history.calls(parent) if parent else ():
        if is_held(last := call.checkpoints[-1]):
            return source_of(history, last, channel, message)
    makers = [t for t in history.makers(start) if any(w.channel == channel for w in t.writes)]
    writers = [t for t in makers if any(is_among(w.cell.value) for w in t.writes)]
    names = {task.name for task in writers or makers}
    if not names and history.record(start).source == "loop":
        names = set(history.step(start).ran)
        if len(names) > 1:  # One checkpoint for a whole run.
            names.discard(START)
    given = names == {START} or history.record(start).source != "loop"
    return Source(start, names.pop() if len(names) == 1 and not given else None, given)


def tool_of(result: Message, messages: list[Message]) -> str:
    """A result need not carry its tool's name, but the call that it answers does."""
    calls = (call for message in messages for call in message.tool_calls)
    return result.name or next((c.name for c in calls if c.id == result.answers), "a tool")


def this_turn(messages: list[Message]) -> list[Message]:
    """What follows the last thing that the user said."""
    asked = (at for at in reversed(range(len(messages))) if messages[at].role == "human")
    return messages[next(asked, -1) + 1 :]
