"""Values as LangGraph's serializer stores them, made without running any of the program's code.

That serializer calls `model_dump`, properties and `__getattr__`. This one reads only what an object
stores. What it cannot take so is marked as unrecorded, and so is a value past `_MOST_BYTES`.
"""

import dataclasses
import datetime as dt
import ipaddress
import marshal
import re
import sys
from collections import deque
from collections.abc import Callable
from decimal import Decimal
from enum import Enum
from functools import partial
from operator import length_hint
from pathlib import PurePath
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import ormsgpack
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Send
from ormsgpack import Ext
from pydantic_core import to_jsonable_python

from ...protocol.channels import UNRECORDED
from ...protocol.rows import Blob
from ..internals.loops import SNAPSHOT_CLASS, is_savers_pointer
from . import inert
from .inert import ABSENT, mro_of, name_of, stored, without_keys

_MOST_BYTES = 128 << 20
# What an item and a container count for, so that the limit bounds time as well as size.
_ITEM, _CONTAINER = 16, 256
_MOST_DEPTH = 100
_SPREAD = 20
_LONG_LIST = 16
_MOST_CLASSES = 2000
_MOST_RECENT_BYTES = 8 << 20

# LangGraph's extension codes.
_ONE_ARGUMENT, _ARGUMENTS, _FIELDS, _PYDANTIC_1, _PYDANTIC_2, _SNAPSHOT = 0, 1, 2, 4, 5, 7
_OPTIONS = ormsgpack.OPT_NON_STR_KEYS | getattr(ormsgpack, "OPT_REPLACE_SURROGATES", 0)
_INTEGERS = range(-(1 << 63), 1 << 64)
_SCALARS = frozenset(map(id, (bool, float, type(None))))
_LEAVES = (
    *(dt.date, dt.time, dt.timedelta, dt.timezone, ZoneInfo, UUID, Decimal, PurePath, re.Pattern),
    *(ipaddress.IPv4Address, ipaddress.IPv6Address, ipaddress.IPv4Network, ipaddress.IPv6Network),
)
_SECRET_BASES = ("_SecretBase", "_SecretField", "SecretStr", "SecretBytes")
_serializer = JsonPlusSerializer()


class _Shape(NamedTuple):
    """How the instances of a class are read."""

    cls: type
    """Held, so that no other class gets its id."""
    kind: str
    read: Callable[[Any], Any]
    """Gives an instance's content: its fields, its items, or the plain value that it is."""
    module: str
    name: str


_shapes: dict[int, _Shape] = {}


def _shape_of(cls: type) -> _Shape:
    if (shape := _shapes.get(id(cls))) is None:
        if len(_shapes) > _MOST_CLASSES:  # Each mock has a class of its own.
            _shapes.clear()
        shape = _shapes[id(cls)] = _Shape(cls, *_reading(cls), inert.module_of(cls), name_of(cls))
    return shape


def _reading(cls: type) -> tuple[str, Callable[[Any], Any]]:
    bases = {id(base) for base in mro_of(cls)}
    names = {(inert.module_of(base), name_of(base)) for base in mro_of(cls)}
    if ("pydantic.main", "BaseModel") in names:
        return "root" if ("pydantic.root_model", "RootModel") in names else "model", _model(cls)
    if ("pydantic.v1.main", "BaseModel") in names:
        return "model 1", _fields(list(inert.class_attribute(cls, "__fields__")))
    if any(module.startswith("pydantic") and name in _SECRET_BASES for module, name in names):
        return "secret", lambda value: stored(value, "_secret_value")
    if id(Enum) in bases:
        return "enum", lambda value: stored(value, "_value_")
    if id(Send) in bases:
        return "send", _fields(["node", "arg", "timeout"])
    if id(BaseException) in bases:
        return "plain", lambda error: without_keys(inert.error_text(error, repr))
    if id(tuple) in bases and type(fields := inert.class_attribute(cls, "_fields")) is tuple:
        kind = "snapshot" if SNAPSHOT_CLASS in names else "named tuple"
        if not any(map(is_savers_pointer, names)):
            return kind, lambda value: dict(zip(fields, tuple.__iter__(value), strict=False))
        return "unknown", _nothing
    base: Any
    for base in (list, tuple, set, frozenset, deque):
        if id(base) in bases:
            kind = "list" if base in (list, tuple) else "collection"
            return kind, partial(_items, base)
    if id(dict) in bases:
        return "dict", lambda value: value
    for base, plain in _PLAIN:
        if id(base) in bases:
            return "plain", plain
    if type(declared := inert.class_attribute(cls, "__dataclass_fields__")) is dict:
        real = dataclasses._FIELD  # type: ignore[attr-defined]
        return "dataclass", _fields([f.name for f in declared.values() if f._field_type is real])
    if ("langgraph.store.base", "Item") in names:
        return "dataclass", _fields(inert.class_attribute(cls, "__slots__"))
    is_leaf = bases & set(map(id, _LEAVES)) or ("numpy", "ndarray") in names
    return ("leaf", _leaf) if is_leaf and not inert.is_users_class(cls) else ("unknown", _nothing)


_PLAIN: tuple[tuple[type, Callable[[Any], Any]], ...] = (
    (str, str.__str__),
    (int, int.__index__),
    (float, float.__float__),
    (bytes, lambda value: bytes.__getitem__(value, slice(None))),
    (bytearray, lambda value: bytes(bytearray.copy(value))),
)


def _items(base: Any, value: Any) -> list[Any]:
    return list(base.__iter__(value))


def _nothing(_: Any) -> Any:
    return ABSENT


def _leaf(value: Any) -> Any:
    """Return a value that needs no taking apart, or else `ABSENT`.

    A library's own class may be left to LangGraph, unless it holds one of the program's.
    """
    if inert.is_a(value, dt.datetime) or inert.is_a(value, dt.time):
        return ABSENT if inert.is_users_class(type(value.tzinfo)) else value
    numpy: Any = sys.modules.get("numpy")
    return ABSENT if numpy and inert.is_a(value, numpy.ndarray) and value.dtype.hasobject else value


def _fields(names: Any) -> Callable[[Any], dict[str, Any]]:
    return lambda value: {name: stored(value, name) for name in names}


def _model(cls: type) -> Callable[[Any], dict[str, Any]]:
    """Read a pydantic model's fields and extras. A computed field is made again on loading."""
    declared = inert.class_attribute(cls, "__pydantic_fields__")
    declared = inert.class_attribute(cls, "model_fields") if declared is ABSENT else declared
    names = frozenset(name for name, field in declared.items() if not field.exclude)
    own_values = inert.own_values_reader(cls)
    slot = inert.class_attribute(cls, "__pydantic_extra__")
    extras = slot.__get__ if inert.module_of(type(slot)) == "builtins" and slot else _no_extras

    def read(model: Any) -> dict[str, Any]:
        fields = own_values(model)
        if not names.issuperset(fields):
            fields = {name: item for name, item in list(fields.items()) if name in names}
        try:
            extra = extras(model)
        except AttributeError:
            return fields
        return {**fields, **extra} if type(extra) is dict and extra else fields

    return read


def _no_extras(_: Any) -> None:
    return None


class _TooLarge(Exception):
    pass


class _Recent:
    """The extensions that models were made into lately: each step has the messages of the last.

    A model is known by its marshalled fields. That is quick, takes only built-in types, calls
    nothing, and notices a change that was made in place.
    """

    def __init__(self) -> None:
        self.made: dict[tuple[str, str, bytes], Ext] = {}
        self._bytes = 0

    def keep(self, key: tuple[str, str, bytes], made: Ext) -> None:
        self._bytes += len(key[2])
        if self._bytes > _MOST_RECENT_BYTES:
            self.made, self._bytes = {}, 0
        else:
            self.made[key] = made


_recent = _Recent()


class _Walk:
    """Makes one value into built-in containers and msgpack extensions."""

    def __init__(self) -> None:
        self._room = _MOST_BYTES
        self._around: set[int] = set()
        self._objects = 0

    def take(self, value: Any, in_model: bool = False) -> Any:
        """Return a copy of a value that can be stored.

        `in_model` is for a pydantic model's fields, where an inner model is a plain map.
        """
        cls = type(value)
        if cls is str or cls is bytes:
            self._spend(len(value))
            return value
        if id(cls) in _SCALARS or (cls is int and value in _INTEGERS):
            return value
        around, place = self._around, id(value)
        if cls is int or value is ABSENT or place in around or len(around) > _MOST_DEPTH:
            self._objects += 1
            self._spend(_CONTAINER)
            return _unrecorded("computed value" if value is ABSENT else name_of(cls))
        around.add(place)
        if cls is dict:
            taken = self._map(value, in_model)
        elif cls is list:
            taken = self._list(value.copy(), in_model)
        else:
            taken = self._object(value, _shapes.get(id(cls)) or _shape_of(cls), in_model)
        around.remove(place)
        return taken

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise _TooLarge

    def _list(self, items: list[Any], in_model: bool) -> list[Any]:
        self._spend(_CONTAINER + _ITEM * len(items))
        if len(items) > _LONG_LIST:  # Such as an embedding, which needs no look at each number.
            kinds = set(map(id, map(type, items)))
            fits = kinds == {id(int)} and min(items) in _INTEGERS and max(items) in _INTEGERS
            if fits or kinds <= _SCALARS:
                return items
        shape = None if in_model or not items else _shapes.get(id(type(items[0])))
        take = self._model_in_list if shape and shape.kind == "model" else self.take
        return [take(item, in_model) for item in items]

    def _model_in_list(self, value: Any, in_model: bool) -> Any:
        shape = _shapes.get(id(type(value)))
        if shape is None or shape.kind != "model":
            return self.take(value)
        try:
            key = shape.module, shape.name, marshal.dumps(shape.read(value))
        except ValueError:
            return self.take(value)
        if (made := _recent.made.get(key)) is not None:
            self._spend(_CONTAINER + len(key[2]))
            return made
        room, objects = self._room, self._objects
        made = self.take(value)
        # Marshalling reads an array as bare bytes, and writes what is shared only once.
        if self._objects == objects + 1 and room - self._room < _SPREAD * (
            len(key[2]) + _CONTAINER
        ):
            _recent.keep(key, made)
        return made

    def _map(self, fields: dict[Any, Any], in_model: bool) -> Any:
        taken, size = {}, _CONTAINER
        for key, item in list(dict.items(fields)):
            if type(key) is not str and (key := self._key(key)) is ABSENT:
                return _unrecorded("dict")
            cls = type(item)
            if cls is str:
                size += len(item)
            elif item is not None and ((cls is not dict and cls is not list) or item):
                item = self.take(item, in_model)
            elif item is not None:
                item = cls()
            taken[key] = item
        self._spend(size + _ITEM * len(taken) + sum(map(length_hint, taken)))
        return taken

    def _key(self, key: Any) -> Any:
        if type(key) is int or id(type(key)) in _SCALARS:
            return key if type(key) is not int or key in _INTEGERS else ABSENT
        shape = _shape_of(type(key))
        if shape.kind == "plain" and type(key) is not bytes:
            return self._key(shape.read(key)) if inert.is_a(key, int) else shape.read(key)
        if shape.kind == "enum":
            return self._key(shape.read(key))
        if type(key) is tuple and len(self._around) < _MOST_DEPTH:
            self._spend(_CONTAINER)
            self._around.add(id(key))
            parts = tuple(map(self._key, key))
            self._around.discard(id(key))
            return ABSENT if any(part is ABSENT for part in parts) else parts
        is_known = type(key) is bytes or type(key) is UUID or type(key) is dt.date
        return key if is_known else ABSENT

    def _object(self, value: Any, shape: _Shape, in_model: bool) -> Any:
        _, kind, read, module, name = shape
        content, self._objects = read(value), self._objects + 1
        if kind == "model":
            fields = self._map(content, True)
            if in_model:
                return fields
            return _extension(_PYDANTIC_2, (module, name, fields, "model_validate_json"))
        self._spend(_CONTAINER)
        if content is ABSENT:
            return _unrecorded(name)
        match kind:
            case "plain":
                return self.take(content)
            case "dict":
                return self._map(content, in_model)
            case "list":
                return self._list(content, in_model)
            case "collection":
                return _extension(_ONE_ARGUMENT, (module, name, self._list(content, in_model)))
            case "enum" | "secret":
                return _extension(_ONE_ARGUMENT, (module, name, self.take(content)))
            case "root":
                root = self.take(content.get("root", ABSENT), True)
                whole = module, name, root, "model_validate_json"
                return root if in_model else _extension(_PYDANTIC_2, whole)
            case "model 1":
                fields = self._map(content, True)
                return fields if in_model else _extension(_PYDANTIC_1, (module, name, fields))
            case "send":
                node, argument, timeout = content.values()
                given = (
                    [node, argument]
                    if timeout is None or timeout is ABSENT
                    else [*content.values()]
                )
                return _extension(_ARGUMENTS, (module, name, self._list(given, False)))
            case "snapshot":
                return _extension(_SNAPSHOT, self.take(content["value"]))
            case "named tuple" if in_model:
                return self._list(list(content.values()), True)
            case "dataclass" | "named tuple":
                fields = self._map(content, in_model)
                return fields if in_model else _extension(_FIELDS, (module, name, fields))
        self._spend(getattr(content, "nbytes", 0))
        try:
            return ormsgpack.unpackb(_serializer.dumps_typed(content)[1], ext_hook=Ext)
        except Exception:
            return _unrecorded(name)


def _extension(code: int, content: Any) -> Ext:
    return Ext(code, ormsgpack.packb(content, option=_OPTIONS))


def _unrecorded(what: str) -> Ext:
    return _extension(_FIELDS, (*UNRECORDED, {"type": what}))


def inert_copy(value: Any) -> tuple[Any, bool]:
    """Return a value in a form that `dump_copy` can store, and whether it was within the limit."""
    try:
        return _Walk().take(value), True
    except _TooLarge:
        return _unrecorded(f"{name_of(type(value))} of more than {_MOST_BYTES >> 20} MB"), False
    except Exception:  # Another thread may be changing it, and the stack may be nearly full.
        return _unrecorded(name_of(type(value))), True


def dump_copy(copy: Any) -> Blob:
    if copy is None or type(copy) is bytes:
        return Blob("null", b"") if copy is None else Blob("bytes", copy)
    try:
        return Blob("msgpack", ormsgpack.packb(copy, option=_OPTIONS))
    except ormsgpack.MsgpackEncodeError:
        return Blob("msgpack", ormsgpack.packb(_packable(copy), option=_OPTIONS))


def _packable(copy: Any) -> Any:
    """Mark what msgpack refuses in a copy: a text with half of a surrogate pair."""
    try:
        ormsgpack.packb(dict.fromkeys(copy) if type(copy) is dict else copy, option=_OPTIONS)
    except ormsgpack.MsgpackEncodeError:
        return [*map(_packable, copy)] if type(copy) is list else _unrecorded(name_of(type(copy)))
    return {key: _packable(item) for key, item in copy.items()} if type(copy) is dict else copy


def dump(value: Any) -> Blob:
    """Return a value as a saver would store it. It never pickles, and never uses up an iterator."""
    return dump_copy(inert_copy(value)[0])


class SettingsAsJson:
    """Makes a context or a config into JSON, and notes the paths of what is left out or secret."""

    def __init__(self) -> None:
        self.unrecorded: list[list[str]] = []
        self.secret: list[list[str]] = []

    def fields(self, value: Any, path: list[str]) -> Any:
        """Return a value as JSON, less each field that JSON cannot hold, or else `ABSENT`."""
        shape = _shape_of(type(value))
        if shape.kind in ("dict", "model", "model 1", "dataclass") and len(path) < _MOST_LEVELS:
            pairs = list(dict.items(shape.read(value)))
            if len(pairs) < _MOST_FIELDS and all(type(key) is str for key, _ in pairs):
                found = ((key, self.fields(item, [*path, key])) for key, item in pairs)
                return {key: item for key, item in found if item is not ABSENT}
        try:
            if inert_copy(value)[1]:
                return self._whole(value, path, 0)
        except ValueError:
            pass
        self.unrecorded.append(path)
        return ABSENT

    def _whole(self, value: Any, path: list[str], depth: int) -> Any:
        if id(type(value)) in _SCALARS or type(value) is str or type(value) is int:
            return value
        _, kind, read, _, _ = _shape_of(type(value))
        if (content := read(value)) is ABSENT or type(content) is bytes or depth > _MOST_DEPTH:
            raise ValueError
        if kind == "secret" and path not in self.secret:
            self.secret.append(path)
        if kind == "leaf":
            return to_jsonable_python(content)
        if kind in ("root", "named tuple"):
            content = content["root"] if kind == "root" else list(content.values())
        elif kind in ("list", "collection"):
            return [self._whole(item, path, depth + 1) for item in content]
        elif kind not in ("plain", "enum", "secret"):
            pairs = [
                [self._whole(part, path, depth + 1) for part in pair]
                for pair in dict.items(content)
            ]
            return {str(key): item for key, item in pairs}
        return self._whole(content, path, depth + 1)


_MOST_LEVELS, _MOST_FIELDS = 3, 100
