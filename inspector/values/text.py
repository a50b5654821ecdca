"""Values as one line of text that is safe to print."""

import re
from collections.abc import Iterator

from inspector.values.decode import opened
from inspector.values.messages import Message, as_message
from inspector.values.model import Items, Obj, Text, Value
from inspector.values.paths import key_text

# Control codes, line and direction overrides, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, *, lines: bool = False) -> str:
    """`text` with each character that a terminal would obey written as its escape."""
    if text.isprintable():
        return text
    if lines:
        return "\n".join(printable(line.expandtabs(4)) for line in re.split("\r?\n", text))
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def preview(value: Value, width: int = 80) -> str:
    """At most `width` characters, ending in … if cut. Its cost does not grow with the value."""
    text = ""
    try:
        for piece in _pieces(value, width):
            text += printable(piece)
            if len(text) > width:
                return text[: width - 1] + "…"
    except RecursionError:  # The width bounds the depth, unless it is in the hundreds.
        return text[: width - 1] + "…"
    return text


def _pieces(value: Value, width: int) -> Iterator[str]:
    value = opened(value)
    if isinstance(value, Text):
        yield value[: width + 1]
    elif isinstance(value, str):
        yield f'"{value[:width]}"'
    elif isinstance(value, bytes):
        yield repr(value[:width])
    elif isinstance(value, Obj) and (message := as_message(value)):
        yield from _message(message, width)
    elif isinstance(value, Obj):
        yield f"{value.type}("
        yield from _fields(value, "=", width)
        yield ")"
    elif isinstance(value, dict):
        yield "{"
        yield from _fields(value, ": ", width)
        yield "}"
    elif isinstance(value, list):
        yield f"{value.type}[" if isinstance(value, Items) else "["
        for position, item in enumerate(value):
            yield ", " if position else ""
            yield from _pieces(item, width)
        yield "]"
    else:
        yield key_text(value)


def _fields(fields: dict[Value, Value], between: str, width: int) -> Iterator[str]:
    for position, (key, item) in enumerate(fields.items()):
        yield f"{', ' if position else ''}{key_text(key)[:width]}{between}"
        yield from _pieces(item, width)


def _message(message: Message, width: int) -> Iterator[str]:
    yield message.role
    if message.role == "remove":
        yield f" {message.id}"
    elif (text := message.text) or not message.tool_calls:
        yield f' "{text[:width]}"'
    for call in message.tool_calls:
        yield f" {call.name}("
        args = opened(call.args)
        yield from _fields(args, "=", width) if isinstance(args, dict) else _pieces(args, width)
        yield ")"
