"""Finding the messages that an edit has made, so that the copies of their calls follow it."""

from collections.abc import Iterator
from typing import Any

from langchain_core.messages import BaseMessage

from ...protocol.call_copies import OnlyACopy, align
from ...protocol.rows import Json
from ..graph import inert
from .coercion import Mismatch


def messages_in(value: Any) -> Iterator[Json]:
    """Yield the fields of each message that may hold calls, however deep it lies."""
    if isinstance(value, inert.Opaque):
        yield from messages_in(value.body)
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from messages_in(item)
    elif isinstance(value, BaseMessage) or hasattr(value, "model_fields_set"):
        yield from messages_in(vars(value))
    elif isinstance(value, dict):
        if "content" in value and isinstance(value.get("tool_calls"), list):
            yield value
        else:
            yield from messages_in(list(value.values()))


def align_copies(old: Any, new: Any) -> None:
    """Make the copies in each message of `new` that an edit has made agree with its calls."""
    earlier, edited = list(messages_in(old)), list(messages_in(new))
    untouched = set(map(id, earlier))
    by_id = {message.get("id"): message for message in earlier if message.get("id")}
    for index, message in enumerate(edited):
        if id(message) not in untouched:
            in_its_place = earlier[index] if index < len(earlier) else {}
            try:
                align(by_id.get(message.get("id"), in_its_place), message)
            except OnlyACopy as mistake:
                raise Mismatch(str(mistake)) from None
