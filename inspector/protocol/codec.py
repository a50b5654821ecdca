"""Turning messages into JSON and back, as their classes' type hints say.

A class is an object of its fields. It also has its name in `type` wherever the hint allows several
classes. Bytes stay outside the JSON, which has their start and end. A user's data is never looked
into, so no key of theirs can be taken for one of ours.

To add a message, write a `NamedTuple` or a dataclass in this package. Nothing has to be registered.
"""

import dataclasses
import types
import typing
from collections import abc
from enum import Enum
from functools import cache, cached_property
from importlib import import_module
from typing import Any, Literal, get_args, get_origin

from .rows import Json, Returned

TAG = "type"
_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_COLLECTIONS = {list: list, abc.Sequence: list, tuple: tuple, set: set, frozenset: frozenset}


class Codec:
    """How the values of one type hint are written, read and described. This one changes nothing."""

    python: Any = object
    """The class or classes of its values, by which a union chooses a member to write."""
    json: Any = object
    """What `json.loads` gives for them, by which a union chooses a member to read."""

    def write(self, value: Any, blobs: bytearray) -> Any:
        return value

    def read(self, data: Any, blobs: memoryview) -> Any:
        return data

    def schema(self) -> Json:
        return {}


class _Scalar(Codec):
    def __init__(self, kind: type, choices: abc.Sequence[Any] = ()) -> None:
        self.python = self.json = (int, float) if kind is float else kind
        self._schema = {"enum": list(choices)} if choices else {"type": _SCALARS[kind]}

    def schema(self) -> Json:
        return self._schema


class _Bytes(Codec):
    python, json = (bytes, bytearray, memoryview), list

    def write(self, value: Any, blobs: bytearray) -> Any:
        start = len(blobs)
        blobs += value
        return start, len(blobs)

    def read(self, data: Any, blobs: memoryview) -> Any:
        start, end = data
        if not 0 <= start <= end <= len(blobs):
            raise ValueError(f"bytes {start} to {end} lie outside the message")
        return bytes(blobs[start:end])

    def schema(self) -> Json:
        return {"$ref": "#/$defs/bytes"}


class _Member(Codec):
    """A member of an enum, which goes by its name."""

    json = str

    def __init__(self, kind: type[Enum]) -> None:
        self.python = kind

    def write(self, value: Any, blobs: bytearray) -> Any:
        return value.name

    def read(self, data: Any, blobs: memoryview) -> Any:
        return self.python[data]

    def schema(self) -> Json:
        return {"enum": [member.name for member in self.python]}


class _Collection(Codec):
    python, json = (list, tuple, set, frozenset), list

    def __init__(self, make: type, item: Codec) -> None:
        self._make, self._item = make, item

    def write(self, value: Any, blobs: bytearray) -> Any:
        return [self._item.write(item, blobs) for item in value]

    def read(self, data: Any, blobs: memoryview) -> Any:
        return self._make([self._item.read(item, blobs) for item in data])

    def schema(self) -> Json:
        return {"type": "array", "items": self._item.schema()}


class _Tuple(Codec):
    python, json = (list, tuple), list

    def __init__(self, items: abc.Sequence[Codec]) -> None:
        self._items = items

    def write(self, value: Any, blobs: bytearray) -> Any:
        return [codec.write(item, blobs) for codec, item in zip(self._items, value, strict=True)]

    def read(self, data: Any, blobs: memoryview) -> Any:
        return tuple(codec.read(item, blobs) for codec, item in zip(self._items, data, strict=True))

    def schema(self) -> Json:
        return {"type": "array", "prefixItems": [item.schema() for item in self._items]}


class _Mapping(Codec):
    python, json = abc.Mapping, dict

    def __init__(self, item: Codec) -> None:
        self._item = item

    def write(self, value: Any, blobs: bytearray) -> Any:
        return {key: self._item.write(item, blobs) for key, item in value.items()}

    def read(self, data: Any, blobs: memoryview) -> Any:
        return {key: self._item.read(item, blobs) for key, item in data.items()}

    def schema(self) -> Json:
        return {"type": "object", "additionalProperties": self._item.schema()}


class RecordCodec(Codec):
    """A class of this package. A field that is left out takes its default."""

    json = dict

    def __init__(self, kind: type) -> None:
        self.python = kind

    @cached_property
    def fields(self) -> dict[str, Codec]:
        """Looked up on first use, since a class may hold others of its own kind."""
        kind = self.python
        hints = typing.get_type_hints(kind, include_extras=True)
        names = getattr(kind, "_fields", ())
        if dataclasses.is_dataclass(kind):
            names = [field.name for field in dataclasses.fields(kind)]
        return {name: codec_for(hints[name]) for name in names}

    def write(self, value: Any, blobs: bytearray) -> Json:
        data: Json = {}
        for name, codec in self.fields.items():
            codec = result_codec(data["to"]) if codec is _RETURNED else codec
            data[name] = codec.write(getattr(value, name), blobs)
        return data

    def read(self, data: Any, blobs: memoryview) -> Any:
        values = {}
        for name, codec in self.fields.items():
            if name in data:
                codec = result_codec(data["to"]) if codec is _RETURNED else codec
                values[name] = codec.read(data[name], blobs)
        return self.python(**values)

    def schema(self) -> Json:
        return {"$ref": f"#/$defs/{self.python.__name__}"}


class Tagged(Codec):
    """One of several classes, with its name."""

    json = dict

    def __init__(self, *kinds: type) -> None:
        self.python = kinds

    @cached_property
    def records(self) -> dict[str, RecordCodec]:
        allowed = (kind for kind in classes().values() if issubclass(kind, self.python))
        return {kind.__name__: record_for(kind) for kind in allowed if not _is_base(kind)}

    def write(self, value: Any, blobs: bytearray) -> Json:
        kind: type = type(value)
        data = record_for(kind).write(value, blobs)
        if TAG in data:
            raise TypeError(f"{kind.__name__} goes by its name, so no field may be {TAG!r}")
        return {TAG: kind.__name__, **data}

    def read(self, data: Any, blobs: memoryview) -> Any:
        if (record := self.records.get(data[TAG])) is None:
            raise ValueError(f"{data[TAG]!r} is no message that can stand here")
        return record.read(data, blobs)

    def schema(self) -> Json:
        named = self.records.items()
        return {"oneOf": [r.schema() | {"properties": {TAG: {"const": n}}} for n, r in named]}


class _Union(Codec):
    def __init__(self, members: abc.Sequence[Codec]) -> None:
        records = [member for member in members if isinstance(member, RecordCodec | Tagged)]
        if len(records) > 1:
            others = [member for member in members if member not in records]
            members = [Tagged(*(record.python for record in records)), *others]
        for kind in (list, dict):
            if sum(member.json is kind for member in members) > 1:
                raise TypeError(f"a union has two members that would both be a JSON {kind}")
        # A NamedTuple is also a tuple, and anything is an Any.
        self._members = sorted(members, key=lambda m: (m.json is object, m.json is not dict))

    def write(self, value: Any, blobs: bytearray) -> Any:
        for member in self._members:
            if isinstance(value, member.python):
                return member.write(value, blobs)
        return value

    def read(self, data: Any, blobs: memoryview) -> Any:
        for member in self._members:
            if isinstance(data, member.json):
                return member.read(data, blobs)
        return data

    def schema(self) -> Json:
        return {"anyOf": [member.schema() for member in self._members]}


_RETURNED = Codec()
ANY_MESSAGE = Tagged(object)


def codec_for(hint: Any) -> Codec:
    """Return the codec of a type hint, or raise TypeError for one that cannot cross the wire."""
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if hint is Returned:
        return _RETURNED
    if hint is Any:
        return Codec()
    if hint is None or origin in _SCALARS:
        return _Scalar(hint or type(None))
    if origin is bytes:
        return _Bytes()
    if origin is Literal:
        return _Scalar(type(arguments[0]), arguments)
    if origin in (typing.Union, types.UnionType):
        return _Union([codec_for(argument) for argument in arguments])
    if origin is tuple and arguments[-1] is not ...:
        return _Tuple([codec_for(argument) for argument in arguments])
    if origin in _COLLECTIONS:
        return _Collection(_COLLECTIONS[origin], codec_for(arguments[0]))
    if origin in (dict, abc.Mapping) and arguments[0] is str:
        return _Mapping(codec_for(arguments[1]))
    if isinstance(origin, type) and issubclass(origin, Enum):
        return _Member(origin)
    if _is_record(origin):
        return Tagged(origin) if _is_base(origin) else record_for(origin)
    raise TypeError(f"{hint} cannot cross the wire")


@cache
def record_for(kind: type) -> RecordCodec:
    if not _is_record(kind):
        raise TypeError(f"{kind.__name__} is no class of the protocol")
    return RecordCodec(kind)


@cache
def result_codec(name: str) -> Codec:
    """Return the codec of what a request or a question of that name is answered with."""
    return codec_for(get_args(classes()[name].__orig_bases__[0])[0])  # type: ignore[attr-defined]


@cache
def classes() -> dict[str, type]:
    """Return every class of this package that can cross the wire, by its name."""
    import pkgutil

    found: dict[str, type] = {}
    for entry in pkgutil.iter_modules(import_module(_PACKAGE).__path__):
        for kind in filter(_is_record, vars(import_module(f"{_PACKAGE}.{entry.name}")).values()):
            if found.setdefault(kind.__name__, kind) is not kind:
                raise TypeError(f"the protocol has two classes named {kind.__name__}")
    return dict(sorted(found.items()))


# The two sides import this package under different names.
_PACKAGE = __name__.rpartition(".")[0]


def _is_record(kind: Any) -> bool:
    if not isinstance(kind, type) or not kind.__module__.startswith(f"{_PACKAGE}."):
        return False
    bases: Any = getattr(kind, "__mro__", ())
    return hasattr(kind, "_fields") or dataclasses.is_dataclass(kind) or typing.Generic in bases


def _is_base(kind: type) -> bool:
    """Whether it is `Request` or `Question`, which stand for any of their subclasses."""
    return bool(getattr(kind, "__parameters__", ()))
