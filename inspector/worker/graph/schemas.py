"""JSON schemas of a graph's input and context, from which the screen makes templates."""

import warnings
from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter

from ...protocol.rows import Json
from ..edit.coercion import bare, fields_of


def input_schema(graph: Any) -> Json | None:
    kind = getattr(getattr(graph, "builder", None), "input_schema", None)
    return _attempt(graph.get_input_jsonschema) or _field_by_field(kind)


def context_schema(graph: Any) -> Json | None:
    return _attempt(graph.get_context_jsonschema) or _field_by_field(graph.context_schema)


def _field_by_field(kind: Any, depth: int = 0) -> Json | None:
    """Pydantic has no schema for arbitrary classes, nor before Python 3.12 for `TypedDict`."""
    fields = fields_of(kind) if isinstance(kind, type) and depth < 4 else None
    if fields is None:
        return None
    properties = {name: _of_field(bare(field), depth) for name, field in fields.items()}
    return {"type": "object", "properties": properties}


def _of_field(kind: Any, depth: int) -> Json:
    schema = _attempt(lambda: TypeAdapter(kind).json_schema()) or _field_by_field(kind, depth + 1)
    return schema or ({"type": "array"} if getattr(kind, "__origin__", None) is list else {})


def _attempt(make: Callable[[], Json | None]) -> Json | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return make()
    except Exception:
        return None
