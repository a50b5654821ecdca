"""Setting or removing one part of a value, in a copy of whatever holds it."""

import copy
import typing
from collections import abc, deque
from collections.abc import Callable, Sequence
from typing import Any

import typing_extensions
from langchain_core.messages import BaseMessage
from langgraph.types import Send
from pydantic import BaseModel, ValidationError

from ...protocol.refusal import suggest
from ..graph import inert
from .coercion import ABSENT, Mismatch, alternatives, fields_of, reasons

Change = Callable[[Any, Any], Any]
"""From the old part and its annotation to the new part. Either part may be ABSENT."""


def assign(value: Any, annotation: Any, path: Sequence[Any], change: Change) -> Any:
    if not path:
        return change(value, annotation)
    step, rest = path[0], path[1:]

    def inner(old: Any, inner_annotation: Any) -> Any:
        return assign(old, inner_annotation, rest, change)

    if isinstance(value, inert.Opaque):
        return _in_opaque(value, path, change)
    if isinstance(value, Send) and step == "arg":
        sent = copy.copy(value)
        sent.arg = inner(value.arg, Any)
        return sent
    if isinstance(value, dict):
        return _in_dict(value, annotation, step, inner, is_last=not rest)
    if (fields := fields_of(type(value))) is not None:
        return _in_object(value, fields, step, inner)
    if isinstance(value, (list, tuple, deque)) and isinstance(step, int):
        return _in_list(value, annotation, step, inner)
    held = "nothing" if value is ABSENT else "null" if value is None else type(value).__name__
    raise Mismatch(f"does not exist: {step!r} is looked for in {held}. Set the whole value.")


def _declared(annotation: Any, base: Any) -> Any:
    """Return the one alternative of an annotation that is a `base`, or Any."""
    containers = [(each, typing.get_origin(each) or each) for each in alternatives(annotation)]
    found = [each for each, kind in containers if isinstance(kind, type) and issubclass(kind, base)]
    return found[0] if len(found) == 1 else Any


def _in_dict(value: Any, annotation: Any, step: Any, inner: Change, is_last: bool) -> Any:
    key = step if step in value else next((k for k in value if str(k) == str(step)), step)
    declared = _declared(annotation, abc.Mapping)
    if typing_extensions.is_typeddict(declared):
        fields = fields_of(declared) or {}
        if key not in fields and key not in value:
            raise Mismatch(f"is no field of {declared.__name__}. {suggest(key, fields)}")
        item_type = fields.get(key, Any)
    else:
        item_type = (typing.get_args(declared) or [Any])[-1]
    if key not in value and not is_last:
        raise Mismatch(f"does not exist: there is no {key!r}. {suggest(key, value)}")
    changed = copy.copy(value)
    changed[key] = inner(value.get(key, ABSENT), item_type)
    if changed[key] is ABSENT:
        del changed[key]
    return changed


def _in_list(value: Any, annotation: Any, index: int, inner: Change) -> Any:
    items = list(value)
    if not -len(items) <= index <= len(items):
        raise Mismatch(f"does not exist: the list has {len(items)} items.")
    args = typing.get_args(_declared(annotation, abc.Sequence))
    item_type = args[0] if len(args) == 1 else Any
    index += len(items) if index < 0 else 0
    new = inner(items[index] if index < len(items) else ABSENT, item_type)
    items[index : index + 1] = [] if new is ABSENT else [new]
    return type(value)(items)


def _in_object(value: Any, fields: dict[str, Any], name: Any, inner: Change) -> Any:
    kind = type(value).__name__
    if name not in fields and name not in (getattr(value, "model_extra", None) or {}):
        raise Mismatch(f"is no field of {kind}. {suggest(name, fields)}")
    new = inner(getattr(value, name, ABSENT), fields.get(name, Any))
    if new is ABSENT:
        raise Mismatch(f"is a field of {kind}, so it cannot be removed. Set it, perhaps to null.")
    if isinstance(value, tuple):
        return value._replace(**{name: new})  # type: ignore[attr-defined]
    if not isinstance(value, BaseModel):
        changed = copy.copy(value)
        object.__setattr__(changed, name, new)
        return changed
    changed = value.model_copy(update={name: new})
    # A message's validators would bring back its calls from their copies.
    checked = changed.model_copy() if isinstance(value, BaseMessage) else changed
    try:
        checked.__pydantic_validator__.validate_assignment(checked, name, new)
    except ValidationError as error:
        if not error.errors()[0]["type"].startswith("frozen"):
            raise Mismatch(f"makes the {kind} invalid: {reasons(error)}.") from None
    return changed


def _in_opaque(value: inert.Opaque, path: Sequence[Any], change: Change) -> Any:
    name, payload = value.body[1:3] if value.code in inert.NAMES_A_CLASS else ("array", None)
    if name == "Send" and path[0] == "arg":
        return value.holding(assign(payload, Any, [1, *path[1:]], change))
    if not isinstance(payload, dict) or path[0] not in payload:
        known = payload if isinstance(payload, dict) else ()
        raise Mismatch(f"is no field of {name}. {suggest(path[0], known)}")
    return value.holding(assign(payload, Any, path, change))
