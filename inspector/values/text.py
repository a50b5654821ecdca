"""Values as one line of text that is safe to print."""

import re
import unicodedata
from collections.abc import Callable, Iterator

from inspector.values.decode import opened
from inspector.values.messages import REMOVE_ALL, Message, ToolCall, as_message
from inspector.values.model import Items, Obj, Text, Value
from inspector.values.objects import SELF_EVIDENT
from inspector.values.paths import key_text
from inspector.values.secrets import masked

_DISTINCT_BYTES = 12
# Control codes, line and direction overrides, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# A secret is masked before it is cut, so that not even its start is shown.
_PAST_THE_CUT = 256


def printable(text: str, *, lines: bool = False) -> str:
    """Return `text` with secrets masked, and each character that a terminal would obey escaped."""
    text = masked(text)
    if text.isprintable():
        return text
    if lines:
        return "\n".join(printable(line.expandtabs(4)) for line in re.split("\r?\n", text))
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def preview(value: Value, width: int = 80, *, raw: bool = False) -> str:
    """Return a value in at most `width` characters. Its cost does not grow with the value.

    A `raw` one keeps its line breaks, and is not yet printable.
    """
    return _cut(_pieces(value, width), width, raw)


def call_line(call: ToolCall, width: int = 80) -> str:
    """Return a call as `look_up(order=4812)`, cut as `preview` cuts."""
    return _cut(_call(call, width), width)


def message_line(message: Message, width: int = 80) -> str:
    """Return a message without its role: `→ look_up(order=4812)` if it calls, else what it says.

    A failed result starts with ✗, and a reply that went wrong with how: `[cut off] It is`.
    """
    return _cut(_gist(message, width), width)


def one_line(text: str, width: int = 80) -> str:
    """Return prose with its runs of white space as single spaces, cut as `preview` cuts."""
    enough = width // 2 + 2
    line = printable(" ".join(text.split(maxsplit=enough)[:enough])[: width + _PAST_THE_CUT])
    return line if len(line) <= width else line[: width - 1] + "…"


def _cut(pieces: Iterator[str], width: int, raw: bool = False) -> str:
    text = ""
    escaped: Callable[[str], str] = masked if raw else printable
    try:
        for piece in pieces:
            text += escaped(piece[: width + _PAST_THE_CUT])
            if len(text) > width:
                return text[: width - 1] + "…"
    except RecursionError:  # The width bounds the depth, unless it is in the hundreds.
        return text[: width - 1] + "…"
    return text


def _pieces(value: Value, width: int) -> Iterator[str]:
    value = opened(value)
    if isinstance(value, Text):
        text = value[: width + 1]
        yield text if value.type in SELF_EVIDENT else f'{value.type}("{text}")'
    elif isinstance(value, str):
        yield f'"{value[: width + _PAST_THE_CUT]}"'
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
        return
    calls = message.tool_calls + message.invalid_calls
    yield " ✗" if message.failed else ""
    if (text := message.text) or not calls:
        yield f' "{text[: width + _PAST_THE_CUT]}"'
    for call in calls:
        yield " "
        yield from _call(call, width)
    if (ending := message.ending) and not text.startswith("[refusal]"):
        yield f" [{ending}]"


def _gist(message: Message, width: int) -> Iterator[str]:
    text = message.text
    if message.failed:
        yield "✗ "
    elif (ending := message.ending) and not text.startswith("[refusal]"):
        yield f"[{ending}] "
    if message.role == "remove":
        yield "removes all messages" if message.id == REMOVE_ALL else f"removes {message.id}"
    elif calls := message.tool_calls + message.invalid_calls:
        for position, call in enumerate(calls):
            yield ", " if position else "→ "
            yield from _call(call, width)
    elif text and not text.isspace():
        yield one_line(text, width + 1)
    else:
        thought = message.reasoning
        yield one_line(f"[reasoning] {thought}", width + 1) if thought else "(empty)"


def _call(call: ToolCall, width: int) -> Iterator[str]:
    args = opened(call.args)
    if call.error is not None:
        yield f"{call.name} [did not parse]: {args if isinstance(args, str) else preview(args)}"
        return
    yield f"{call.name}("
    if isinstance(args, dict):
        yield from _fields(args, "=", width)
    elif args is not None:
        yield from _pieces(args, width)
    yield ")"


def is_distinct(text: str) -> bool:
    """Whether a text is too long to turn up elsewhere by chance."""
    return len(text.encode(errors="replace")) >= _DISTINCT_BYTES


def fold(text: str) -> str:
    """Return a text without the differences of case, and of composed and decomposed letters."""
    if text.isascii():
        return text.lower()
    # A Turkish İ folds to an i with a second dot.
    return unicodedata.normalize("NFC", text.casefold().replace("i\u0307", "i"))
