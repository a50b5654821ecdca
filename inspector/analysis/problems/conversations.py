"""The conversations in a checkpoint, and where each of their messages came from."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from inspector.history import Checkpoint, History
from inspector.history.channels import START
from inspector.history.wording import located
from inspector.values import Path, Value, format_path
from inspector.values.conversation import conversations_in, message_at
from inspector.values.messages import Message, as_message, is_same_message, messages_in


class Conversation(NamedTuple):
    path: Path
    messages: list[Message]

    @property
    def channel(self) -> str:
        return format_path(self.path)


class Authorship(NamedTuple):
    """Where a message first stood, and the node that wrote it if that is known."""

    checkpoint: Checkpoint
    node: str | None
    given: bool
    """Whether it came with the input, or with an update."""

    @property
    def nodes(self) -> list[str]:
        return [self.node] if self.node else []

    def place(self, channel: str) -> str:
        """Return `from team › model`, or failing that `in messages`."""
        if self.node:
            return f"from {located(self.checkpoint, self.node)}"
        return f"in {located(self.checkpoint, channel)}"


def message_lists(values: Mapping[str, Value]) -> dict[Path, list[Value]]:
    """Return a state's conversations, and after them each channel that holds one message."""
    alone = {(name,): [value] for name, value in values.items() if as_message(value)}
    return {**conversations_in(values), **alone}


def as_messages(items: Value) -> list[Message]:
    """Return none unless every item is a message: with one unreadable, nothing can be said."""
    messages = [message_at(items, at) for at in range(len(items))] if type(items) is list else []
    return [] if any(message.role == "other" for message in messages) else messages


def conversations_at(history: History, checkpoint: Checkpoint) -> Iterator[Conversation]:
    for path, items in message_lists(history.values(checkpoint)).items():
        if messages := as_messages(items):
            yield Conversation(path, messages)


def first_where(line: list[Checkpoint], holds: Callable[[Checkpoint], bool]) -> Checkpoint:
    """Return the checkpoint since which something has been so, which it is at the last."""
    return line[bisect_left(line, True, hi=len(line) - 1, key=holds)]


def author_of(history: History, line: list[Checkpoint], path: Path, message: Message) -> Authorship:
    """Trace a message that a run added to its state, down into the subgraph that made it."""

    def is_among(value: Value) -> bool:
        items = reversed(value) if isinstance(value, list) else [value]
        return any(is_same_message(message, other) for item in items for other in messages_in(item))

    def is_held(checkpoint: Checkpoint) -> bool:
        return is_among(history.value_at(checkpoint, path))

    start = first_where(line, is_held)
    parent = history.parent(start)
    for call in history.calls(parent) if parent else ():
        inside = call.checkpoints
        inner = is_held(inside[-1]) and author_of(history, inside, path, message)
        if inner and not inner.given:
            return inner
    makers = [t for t in history.makers(start) if any(w.channel == path[0] for w in t.writes)]
    writers = [t for t in makers if any(is_among(w.cell.value) for w in t.writes)]
    names = {task.name for task in writers or makers}
    if not names and history.record(start).source == "loop":
        names = set(history.ran(start))
        if len(names) > 1:  # One checkpoint for a whole run.
            names.discard(START)
    given = names == {START} or history.record(start).source != "loop"
    return Authorship(start, names.pop() if len(names) == 1 and not given else None, given)


def this_turn(messages: list[Message]) -> list[Message]:
    """Return what follows the last thing that the user said."""
    asked = (at for at in reversed(range(len(messages))) if messages[at].role == "human")
    return messages[next(asked, -1) + 1 :]
