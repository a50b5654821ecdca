"""A JSON value as the type that the state's schema, or else the value it replaces, calls for."""

import dataclasses
import datetime
import decimal
import enum
import json
import types
import typing
import uuid
from collections import abc, deque
from pathlib import PurePath
from typing import Any

import typing_extensions
from langchain_core import messages
from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError

from ...protocol.refusal import suggest
from ..graph import inert
from ..graph.classes import stored_classes

ABSENT: Any = object()
TYPE_KEY = "$type"

_WRAPPERS = ("Annotated", "Required", "NotRequired", "ReadOnly", "Final")
_COLLECTIONS = (list, set, frozenset, deque)
_WRITTEN_AS_TEXT = (
    *(datetime.date, datetime.time, datetime.timedelta),
    *(decimal.Decimal, uuid.UUID, enum.Enum, PurePath),
)
_MESSAGES: dict[str, Any] = {
    "human": messages.HumanMessage,
    "ai": messages.AIMessage,
    "system": messages.SystemMessage,
    "tool": messages.ToolMessage,
}


class Mismatch(Exception):
    """A value does not fit. The text completes a sentence that begins with its path."""


def bare(annotation: Any) -> Any:
    """Return the annotation without what wraps it."""
    while True:
        origin = typing.get_origin(annotation)
        if (getattr(origin, "_name", None) or getattr(origin, "__name__", "")) in _WRAPPERS:
            annotation = typing.get_args(annotation)[0]
        elif type(annotation).__name__ == "TypeAliasType":
            annotation = annotation.__value__
        else:
            return annotation


def alternatives(annotation: Any) -> tuple[Any, ...]:
    annotation = bare(annotation)
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        return tuple(each for arg in typing.get_args(annotation) for each in alternatives(arg))
    return (annotation,)


def fields_of(kind: Any) -> dict[str, Any] | None:
    """Return the annotated fields of a TypedDict, dataclass, named tuple or a pydantic model."""
    if _is(kind, BaseModel):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    if typing_extensions.is_typeddict(kind) or (
        isinstance(kind, type) and (dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"))
    ):
        names = getattr(kind, "_fields", None) or getattr(kind, "__dataclass_fields__", None)
        try:
            hints = typing.get_type_hints(kind, include_extras=True)
        except (NameError, TypeError):  # A name that only the type checker imports.
            hints = {}
        return {name: hints.get(name, Any) for name in names or kind.__annotations__}
    return None


def reasons(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return f"{type(error).__name__}: {error}"
    found = [(".".join(map(str, each["loc"])), each["msg"]) for each in error.errors()[:4]]
    return "; ".join(f"{where}: {text}" if where else text for where, text in found)


def coerce(value: Any, annotation: Any, old: Any = ABSENT) -> Any:
    options = alternatives(annotation)
    if all(_is(option, messages.BaseMessage) for option in options):
        return _message(value, old)
    if len(options) == 1:
        return _as(value, options[0], annotation, old)
    named = value.get(TYPE_KEY) if isinstance(value, dict) else None
    likely = (named, type(value).__name__)
    mismatches = []
    for option in sorted(options, key=lambda each: getattr(each, "__name__", "") not in likely):
        try:
            return coerce(value, option, old)
        except Mismatch as mismatch:
            if option is not type(None):
                mismatches.append(mismatch)
    raise mismatches[0]


def _is(kind: Any, base: Any) -> bool:
    return isinstance(kind, type) and not typing.get_args(kind) and issubclass(kind, base)


def _as(value: Any, kind: Any, annotation: Any, old: Any) -> Any:
    if kind in (Any, object) or isinstance(kind, (str, typing.TypeVar, typing.ForwardRef)):
        return _like(value, old)
    if (fields := fields_of(kind)) is not None and "root" not in fields:
        return _record(value, kind, fields, old)
    container, args = typing.get_origin(kind) or kind, typing.get_args(kind)
    if _is(container, abc.Mapping):
        _expect(value, dict, "an object")
        key_type, item_type = args if len(args) == 2 else (Any, Any)
        return {
            (key := _key(name, key_type, old)): _inside(name, item, item_type, _part(old, key))
            for name, item in value.items()
        }
    if container in (*_COLLECTIONS, abc.Sequence, abc.MutableSequence, abc.Iterable, abc.Set):
        _expect(value, list, "a list")
        item_type = args[0] if args else Any
        items = [_inside(i, item, item_type, _part(old, i)) for i, item in enumerate(value)]
        return container(items) if container in _COLLECTIONS else items
    try:
        return TypeAdapter(annotation).validate_json(json.dumps(value), strict=True)
    except ValidationError as error:
        hint = " Write it in double quotes to make it text." if kind is str else ""
        raise Mismatch(f"cannot be {_shown(value)}: {reasons(error)}.{hint}") from None
    except PydanticUserError:  # A class that pydantic knows nothing about.
        return _like(value, old)


def _like(value: Any, old: Any) -> Any:
    """Give a value the old one's class, where it fits and there is no annotation to go by."""
    if isinstance(old, inert.Opaque):
        return _like_opaque(value, old)
    if isinstance(value, dict):
        named = value.get(TYPE_KEY)
        if isinstance(old, messages.BaseMessage) or hasattr(messages, str(named)):
            return _message(value, old)
        kind = type(old) if named in (None, type(old).__name__) else stored_classes.get(named)
        if kind is None:
            raise Mismatch(f"names the class {named!r}, which is not in the state or its schema.")
        return coerce(value, dict if fields_of(kind) is None else kind, old)
    if isinstance(value, list):
        return coerce(value, type(old) if type(old) in _COLLECTIONS else list, old)
    if isinstance(old, messages.BaseMessage):
        return _message(value, old)
    if isinstance(old, _WRITTEN_AS_TEXT) and value is not None:
        try:
            return coerce(value, type(old))
        except Mismatch:
            return value
    return value


def _like_opaque(value: Any, old: inert.Opaque) -> Any:
    payload = old.body[2] if old.code in inert.NAMES_A_CLASS else None
    if isinstance(value, dict) and isinstance(payload, dict):
        given = {name: item for name, item in value.items() if name != TYPE_KEY}
        return old.holding(_like(given, payload))
    same_form = payload is not None and type(value) is type(payload)
    return old.holding(value) if same_form and old.code != inert.ARGUMENTS else value


def _record(value: Any, kind: Any, fields: dict[str, Any], old: Any) -> Any:
    _expect(value, dict, f"an object with the fields of {kind.__name__}")
    subclass = stored_classes.get(value.get(TYPE_KEY))
    if subclass and subclass is not kind and _is(kind, BaseModel) and issubclass(subclass, kind):
        return coerce(value, subclass, old)
    given = {name: item for name, item in value.items() if name != TYPE_KEY}
    if getattr(kind, "model_config", {}).get("extra") != "allow":
        aliases = {field.alias for field in getattr(kind, "model_fields", {}).values()}
        for name in given.keys() - fields.keys() - aliases:
            raise Mismatch(f"has no field {name!r}. {suggest(name, fields)}")
    typed = {
        name: _inside(name, item, fields.get(name, Any), _part(old, name))
        for name, item in given.items()
    }
    try:
        return kind(**typed)
    except Exception as error:
        raise Mismatch(f"is no valid {kind.__name__}: {reasons(error)}.") from None


def _message(value: Any, old: Any) -> Any:
    if isinstance(value, dict):
        fields = {name: item for name, item in value.items() if name != TYPE_KEY}
        kind = getattr(messages, str(value.get(TYPE_KEY)), None)
        kind = kind or _MESSAGES.get(str(value.get("type")))
        if kind is None and "role" not in value and isinstance(old, messages.BaseMessage):
            kind = type(old)
    else:
        fields, kind = value, None
    try:
        if kind is None and not isinstance(value, (dict, list)):
            raise ValueError('write {"role": …, "content": …}, or set its .content')
        message = kind(**fields) if kind else messages.convert_to_messages([fields])[0]
    except Exception as error:
        raise Mismatch(f"is no message: {reasons(error).splitlines()[0]}.") from None
    if isinstance(value, dict) and value.get("tool_calls") == [] and message.type == "ai":
        vars(message)["tool_calls"] = []  # It has just taken them from `additional_kwargs`.
    return message


def _key(name: str, key_type: Any, old: Any) -> Any:
    known = next((key for key in old if str(key) == name), name) if isinstance(old, dict) else name
    if key_type in (Any, str):
        return known
    try:
        return TypeAdapter(key_type).validate_python(name)
    except ValidationError as error:
        raise Mismatch(f"cannot have the key {name!r}: {reasons(error)}.") from None


def _part(old: Any, key: Any) -> Any:
    if isinstance(old, dict):
        return old.get(key, ABSENT)
    if isinstance(old, list) and isinstance(key, int):
        return old[min(key, len(old) - 1)] if old else ABSENT
    return getattr(old, key, ABSENT) if fields_of(type(old)) and isinstance(key, str) else ABSENT


def _inside(key: Any, value: Any, annotation: Any, old: Any) -> Any:
    try:
        return coerce_unless_unenforced(value, annotation, old)
    except Mismatch as mismatch:
        raise Mismatch(f"→ {key} {mismatch}") from None


def coerce_unless_unenforced(value: Any, annotation: Any, old: Any) -> Any:
    """Give a value the annotated type, or raise `Mismatch`.

    Python enforces no annotation, but what breaks one is let through in just two cases.

    It is the old value, carried along in a larger one; or a fraction where the graph itself keeps a
    fraction under `int`.
    """
    try:
        return coerce(value, annotation, old)
    except Mismatch:
        if type(value) is type(old) and (
            value == old or (isinstance(old, float) and alternatives(annotation) == (int,))
        ):
            return value
        raise


def _expect(value: Any, kind: type, wording: str) -> None:
    if not isinstance(value, kind):
        raise Mismatch(f"must be {wording}, and not {_shown(value)}.")


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else f"{text[:59]}…"
