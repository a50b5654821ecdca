"""Checking edited state as a whole, as the next node will when it reads a model or a dataclass."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from ...protocol.channels import ROOT, START
from ...protocol.refusal import Refusal
from ...protocol.rows import Json
from .coercion import reasons

_Fault = tuple[tuple[Any, ...], str]
"""Where, and what. A fault of the whole state has no place."""


def check_state(graph: Any, held: Json, edited: Json, paths: Sequence[tuple[Any, ...]]) -> None:
    """A fault that was there before may stay, if it is not where an edit was made."""
    schema: Any = getattr(getattr(graph, "builder", None), "state_schema", None)
    if not isinstance(schema, type) or issubclass(schema, dict):
        return
    fields = graph.builder.schemas[schema]
    if ROOT in fields:
        return
    before = _faults(schema, fields, held)
    places = [path[1:] if path[0] == START else path for path in paths]
    faults = [
        f"{'.'.join(map(str, where))}: {text}" if where else text
        for where, text in _faults(schema, fields, edited)
        if (where, text) not in before or any(_overlaps(where, place) for place in places)
    ]
    if faults:
        raise Refusal(
            f"The edit makes the {schema.__name__} state invalid: {'; '.join(faults[:4])}."
        )


def _faults(schema: Any, fields: Json, values: Json) -> list[_Fault]:
    given = values.get(START)
    values = {**values, **given} if isinstance(given, dict) else values
    try:
        schema(**{name: value for name, value in values.items() if name in fields})
    except ValidationError as error:
        return [(tuple(each["loc"]), each["msg"]) for each in error.errors()]
    except TypeError as error:  # A dataclass lacks fields that no node has written yet.
        lacking = tuple(name for name in fields if name not in values and repr(name) in str(error))
        return [((name,), "Field required") for name in lacking] or [((), reasons(error))]
    except Exception as error:
        return [((), reasons(error))]
    return []


def _overlaps(where: tuple[Any, ...], path: tuple[Any, ...]) -> bool:
    """An index from the end is not compared, since a fault counts from the start."""
    steps = zip(where, path, strict=False)
    return all(a == b or (isinstance(b, int) and b < 0) for a, b in steps)
