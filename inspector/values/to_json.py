"""Values as strict JSON data."""

import math
from binascii import b2a_base64
from typing import Any

from inspector.values.decode import opened
from inspector.values.model import MAX_DEPTH, MISSING, TOO_DEEP, Obj, Unreadable, Value
from inspector.values.paths import key_text


def to_json(value: Value, depth: int = 0) -> Any:
    """Return a value as plain dicts, lists and scalars. An object is its fields and `$type`."""
    if value is None or type(value) in (str, int, bool):
        return value
    value = opened(value) if depth <= MAX_DEPTH else TOO_DEEP
    if isinstance(value, dict):
        fields = {
            key if type(key) is str else _free_key(key, value): to_json(item, depth + 1)
            for key, item in value.items()
        }
        return {"$type": value.type, **fields} if isinstance(value, Obj) else fields
    if isinstance(value, list):
        return [to_json(item, depth + 1) for item in value]
    if isinstance(value, float):
        if math.isfinite(value):
            return value
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, bytes):
        return {"$type": "bytes", "base64": b2a_base64(value, newline=False).decode()}
    if isinstance(value, Unreadable):
        return {f"${value.word}": value.reason}
    if value is None or value is MISSING:
        return None
    return value if isinstance(value, int) else str(value)


def _free_key(key: Any, beside: dict[Any, Any]) -> str:
    text = key_text(key)
    return f"{text} ({type(key).__name__})" if text != key and text in beside else text
