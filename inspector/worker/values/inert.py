"""Looking at the program's objects without running any of its code.

`getattr`, `isinstance` and `repr` can each call a property, a `__getattr__` or a mock. So an object
is judged by its real class, and read from where it stores its values.
"""

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any

from ..graph.ownership import is_users

ABSENT: Any = object()

_OF_CLASSES = vars(type)
mro_of: Callable[[type], tuple[type, ...]] = _OF_CLASSES["__mro__"].__get__
name_of: Callable[[type], str] = _OF_CLASSES["__name__"].__get__
_namespace: Callable[[type], Mapping[str, Any]] = _OF_CLASSES["__dict__"].__get__


def module_of(cls: type) -> str:
    module = _OF_CLASSES["__module__"].__get__(cls)
    return module if type(module) is str else ""


def is_a(value: Any, base: type) -> bool:
    """Return whether the value's real class is `base` or derives from it."""
    return any(cls is base for cls in mro_of(type(value)))


def class_attribute(cls: type, name: str) -> Any:
    """Return what a class or its bases define under a name, unbound, or `ABSENT`."""
    return next(
        (_namespace(base)[name] for base in mro_of(cls) if name in _namespace(base)), ABSENT
    )


def own_values_reader(cls: type) -> Callable[[Any], dict[str, Any]]:
    """Return a function that gives the real `__dict__` of the class's instances."""
    for base in mro_of(cls):
        if type(found := _namespace(base).get("__dict__")) in _BUILT_IN_FIELDS:
            return found.__get__  # type: ignore[no-any-return,union-attr]
    return lambda _: {}


_BUILT_IN_FIELDS = (GetSetDescriptorType, MemberDescriptorType)


def stored(value: Any, name: str) -> Any:
    """Return what an object or its class stores under a name, or `ABSENT` if code would give it."""
    declared = class_attribute(type(value), name)
    if type(declared) is MemberDescriptorType:
        try:
            return declared.__get__(value)
        except AttributeError:
            return ABSENT
    own = dict.get(own_values_reader(type(value))(value), name, ABSENT)
    if own is ABSENT and class_attribute(type(declared), "__get__") is ABSENT:
        return declared
    return own


def is_users_class(cls: type) -> bool:
    """Return whether the program itself defines the class or one of its bases."""
    return any(map(_is_users_module, map(module_of, mro_of(cls))))


def _is_users_module(name: str) -> bool:
    module = sys.modules.get(name)
    if type(module) is not ModuleType:
        return module is None
    file = vars(module).get("__file__")
    return name == "__main__" or (type(file) is str and is_users(file))


def is_users_method(cls: type, name: str) -> bool:
    """Return whether calling that method of the class could run the program's own code."""
    method = class_attribute(cls, name)
    if type(method) is FunctionType:
        return (file := method.__code__.co_filename).startswith("<") or is_users(file)
    return module_of(type(method)) != "builtins"


_SHOWN_WHOLE = (str, bytes, int, float, bool, type(None))
_BRACKETS: dict[type, str] = {list: "[]", tuple: "()", set: "{}", frozenset: "{}"}
_MOST_SHOWN = 1000
_MOST_CAUSES = 50


class _Shown:
    """Writes values as `repr` would, but any object of another kind as its class's name."""

    def __init__(self) -> None:
        self.is_exact = True
        self._room = _MOST_SHOWN

    def one(self, value: Any, depth: int = 0) -> str:
        kind, self._room = type(value), self._room - 1
        if any(kind is each for each in _SHOWN_WHOLE):
            return repr(value) if kind is not int or value.bit_length() < 10_000 else "<int>"
        if self._room > 0 and depth < 10:
            if kind is dict:
                pairs = list(value.items())[:_MOST_SHOWN]
                return "{" + ", ".join(self.several(pair, depth, ": ") for pair in pairs) + "}"
            if type(kind) is type and (brackets := _BRACKETS.get(kind)):
                return brackets[0] + self.several(list(value), depth) + brackets[1]
            if is_a(value, BaseException):
                self.is_exact &= not is_users_method(kind, "__repr__")
                self.is_exact &= not is_users_method(kind, "__str__")
                return f"{name_of(kind)}({self.several(_of_error('args', value), depth)})"
        self.is_exact = False
        return f"<{name_of(kind)}>"

    def several(self, values: Iterable[Any], depth: int, between: str = ", ") -> str:
        return between.join(self.one(value, depth + 1) for value in list(values)[:_MOST_SHOWN])


def _of_error(name: str, error: BaseException) -> Any:
    return vars(BaseException)[name].__get__(error)


def error_text(error: BaseException, how: Callable[[Any], str]) -> str:
    """Return `str` or `repr` of an exception, or else one made from its arguments."""
    shown, args, kind = _Shown(), _of_error("args", error), type(error)
    if module_of(kind).startswith("pydantic_core") and name_of(kind) == "ValidationError":
        faults = error.errors(include_url=False, include_context=False)  # type: ignore[attr-defined]
        shown.one([fault["input"] for fault in faults])  # Its own text quotes them.
        lines = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in faults)
        args = ("\n".join(lines),)
    listed = shown.several(args, 0)
    if shown.is_exact and not is_users_method(kind, f"__{how.__name__}__"):
        return how(error)
    if how is repr:
        return f"{name_of(kind)}({listed})"
    return args[0] if len(args) == 1 and type(args[0]) is str else listed


quoted_keys: set[str] = set()
"""The keys that a provider has quoted as it turned them down. Only this process knows them."""


def without_keys(text: str) -> str:
    for key in tuple(quoted_keys):
        text = text.replace(key, "**********")
    return text


def inert_error(error: BaseException, seen: set[int] | None = None) -> BaseException:
    """Return an exception that reads as this one does, and that is safe to format."""
    seen = {id(error)} if seen is None else seen

    def linked(other: BaseException | None) -> BaseException | None:
        if other is None or id(other) in seen or len(seen) > _MOST_CAUSES:
            return None
        seen.add(id(other))
        return inert_error(other, seen)

    kind, text = type(error), error_text(error, str)
    group = next((cls for cls in mro_of(kind) if name_of(cls) == "BaseExceptionGroup"), None)
    inner = stored(error, "exceptions") if group else ()
    members = [*filter(None, map(linked, inner))] if type(inner) is tuple else []
    twin_class = partial(type, name_of(kind))
    fields = {"__module__": module_of(kind), "__str__": lambda _: text}
    twin: BaseException = (
        twin_class((group,), fields)(text, members)
        if group and members
        else twin_class((Exception,), fields)()
    )
    twin.__cause__ = linked(_of_error("__cause__", error))
    twin.__suppress_context__ = _of_error("__suppress_context__", error)
    if not twin.__suppress_context__:
        twin.__context__ = linked(_of_error("__context__", error))
    if type(notes := stored(error, "__notes__")) is list:
        vars(twin)["__notes__"] = [note for note in notes if type(note) is str]
    return twin.with_traceback(_of_error("__traceback__", error))
