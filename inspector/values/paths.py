"""Paths into values, such as `order.items[0].qty`, `messages[-1]` and `scores["a b"]`."""

import json
import re
from collections.abc import Iterable
from typing import Any

from inspector.errors import Refusal
from inspector.values.decode import opened
from inspector.values.model import MISSING, Value

Path = tuple[Any, ...]
"""Keys and list positions, from the channel's name down."""

_PART = re.compile(
    r"""\[\s*(?:(?P<index>-?[0-9]{1,18})|(?P<double>"(?:[^"\\]|\\.)*")|'(?P<single>[^']*)')\s*\]
    |(?:^|(?<=.)\.)(?P<name>[^.\[\]]+)""",
    re.VERBOSE,
)


def parse_path(text: str) -> Path:
    text = text.strip()
    parts: list[str | int] = []
    position = 0
    while position < len(text) or not parts:
        match = _PART.match(text, position)
        try:
            if match is None:
                raise ValueError
            if match["index"]:
                parts.append(int(match["index"]))
            elif match["double"]:
                parts.append(json.loads(match["double"]))
            else:
                parts.append(match["name"] or match["single"])
        except ValueError:
            raise Refusal(
                f"{text!r} is not a path: it goes wrong at character {position + 1}.",
                'Write it like order.items[0].qty, messages[-1].content or scores["a b"].',
            ) from None
        position = match.end()
    return tuple(parts)


def format_path(path: Path) -> str:
    text = ""
    for part in path:
        if type(part) is int:
            text += f"[{part}]"
        elif isinstance(part, str) and part.isidentifier():
            text += f".{part}" if text else part
        else:
            text += f"[{json.dumps(key_text(part), ensure_ascii=False)}]"
    return text


def key_text(key: Any) -> str:
    """Return a map's key as JSON and paths write it."""
    if isinstance(key, str):
        return str(key)
    return json.dumps(key) if key is None or isinstance(key, bool) else str(key)


def lookup(value: Value, path: Path) -> Value:
    """Return what is at `path` inside `value`, opened; or MISSING."""
    for part in path:
        value = opened(value)
        if isinstance(value, list) and type(part) is int and -len(value) <= part < len(value):
            value = value[part]
        elif not isinstance(value, dict):
            return MISSING
        elif part in value:
            value = value[part]
        else:
            text = key_text(part)
            value = next((item for key, item in value.items() if key_text(key) == text), MISSING)
    return opened(value)


def children(value: Value) -> Iterable[tuple[Any, Value]]:
    """Return the keys or positions inside an opened value, with what is at each, perhaps still
    packed.
    """
    if isinstance(value, dict):
        return value.items()
    return enumerate(value) if isinstance(value, list) else ()
