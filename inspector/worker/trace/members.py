"""What is inside a live value, found without running any of its code."""

import sys
from collections import OrderedDict, deque
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from types import (
    BuiltinFunctionType,
    CoroutineType,
    FunctionType,
    GeneratorType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Any, Literal, NamedTuple

from ..graph.ownership import is_users

Form = Literal["list", "set", "map", "object", "opaque"]

_CONTAINERS: dict[type, Form] = {
    OrderedDict: "map",
    dict: "map",
    list: "list",
    tuple: "list",
    deque: "list",
    set: "set",
    frozenset: "set",
}
_OPAQUE = (type, ModuleType, FunctionType, BuiltinFunctionType, GeneratorType, CoroutineType, range)
_SIMPLE_MODULES = ("datetime", "decimal", "uuid", "pathlib", "fractions", "re")


class Kind(NamedTuple):
    """How the instances of a class are shown."""

    form: Form
    base: Any = None
    """The built-in container, whose own methods list the members."""
    repr: Literal["none", "quick", "unknown"] = "none"
    slots: tuple[Any, ...] = ()
    private: bool = False
    """Whether names with an underscore are listed. A library may keep a secret under one."""


def kind_of(value: object) -> Kind:
    cls: type = type(value)
    return _kind(cls)


@lru_cache(maxsize=4096)
def _kind(cls: Any) -> Kind:
    for base, form in _CONTAINERS.items():
        if issubclass(cls, base):
            return Kind(form, base)
    module = str(cls.__module__)
    if cls in _OPAQUE or module.partition(".")[0] in _SIMPLE_MODULES:
        return Kind("opaque", repr="quick")
    if issubclass(cls, _OPAQUE):
        return Kind("opaque", repr="unknown")
    defined = {name: part for base in cls.__mro__ for name, part in vars(base).items()}
    has_fields = "__dataclass_fields__" in defined or "__pydantic_fields_set__" in defined
    return Kind(
        "object",
        repr="none" if has_fields or cls.__repr__ is object.__repr__ else "unknown",
        slots=tuple(part for part in defined.values() if type(part) is MemberDescriptorType),
        private=is_users(getattr(sys.modules.get(module), "__file__", None) or "<none>"),
    )


def size_of(value: Any, kind: Kind) -> int:
    return int(kind.base.__len__(value)) if kind.base else len(_attributes(value, kind))


def members(value: Any, kind: Kind, start: int, stop: int) -> list[tuple[Any, Any]]:
    """Return a value's members, each with its key, its index or its attribute's name."""
    base = kind.base
    if base is None:
        return _attributes(value, kind)[start:stop]
    if base in (list, tuple):
        return list(enumerate(base.__getitem__(value, slice(start, stop)), start))
    pairs: Iterable[Any] = (
        base.items(value) if kind.form == "map" else enumerate(base.__iter__(value))
    )
    return list(islice(pairs, start, stop))


def _attributes(value: Any, kind: Kind) -> list[tuple[Any, Any]]:
    if kind.form == "opaque":
        return []
    found: dict[Any, Any] = {}
    with suppress(AttributeError):
        found.update(object.__getattribute__(value, "__dict__"))
    for slot in kind.slots:
        with suppress(AttributeError):
            found[slot.__name__] = slot.__get__(value)
    found.update(found.get("__pydantic_extra__") or {})
    hidden = "__" if kind.private else "_"
    return [pair for pair in found.items() if not str(pair[0]).startswith(hidden)]
