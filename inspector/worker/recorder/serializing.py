"""Values as a saver would store them, even where a part cannot be stored."""

from dataclasses import dataclass
from typing import Any

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Send
from pydantic_core import to_jsonable_python

from ...protocol.channels import UNRECORDED
from ...protocol.rows import Blob, Json

_MOST_DEPTH = 12
_serializer = JsonPlusSerializer()


@dataclass
class Unrecorded:
    type: str


Unrecorded.__module__ = UNRECORDED[0]


def dump(value: Any) -> Blob:
    """It never pickles, and never iterates what may be used up by that."""
    try:
        return Blob(*_serializer.dumps_typed(value))
    except Exception:
        return Blob(*_serializer.dumps_typed(_storable(value, ())))


def _storable(value: Any, around: tuple[int, ...]) -> Any:
    if id(value) in around or len(around) > _MOST_DEPTH:
        return Unrecorded(type(value).__name__)
    try:
        _serializer.dumps_typed(value)
    except Exception:
        inside = (*around, id(value))
        if isinstance(value, dict) and all(isinstance(key, (str, int)) for key in value):
            return {key: _storable(item, inside) for key, item in value.items()}
        if isinstance(value, Send):
            return Send(value.node, _storable(value.arg, inside))
        if type(value) in (list, tuple):
            return [_storable(item, inside) for item in value]
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return type(value)(*(_storable(item, inside) for item in value))
        return Unrecorded(type(value).__name__)
    return value


def plain_fields(value: Any) -> Json:
    """Those fields of a context or a config that JSON can hold. A client or a lock is left out."""
    names = getattr(value, "__dataclass_fields__", None) or getattr(
        type(value), "model_fields", None
    )
    fields = {name: getattr(value, name) for name in names} if names else value
    kept = {}
    for name, item in fields.items() if isinstance(fields, dict) else ():
        # Through the serializer first, which refuses an iterator where pydantic would drain it.
        try:
            _serializer.dumps_typed(item)
            if not hasattr(item, "get_secret_value"):
                kept[str(name)] = to_jsonable_python(item)
        except Exception:
            continue
    return kept
