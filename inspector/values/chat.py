"""Finding the chat in a state or an input: its conversations, and what is new in them."""

from collections.abc import Mapping

from inspector.protocol.channels import END, PREVIOUS
from inspector.values.compare import same
from inspector.values.conversation import is_conversation, message_at
from inspector.values.decode import opened
from inspector.values.messages import Message, as_message, is_same_message, message_object
from inspector.values.model import Value
from inspector.values.paths import Path

# The user speaks first, after a prompt and perhaps some examples.
_OPENING_ITEMS = 20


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
    """With `shorthand`, bare text is a user's message, as it is to LangChain."""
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
