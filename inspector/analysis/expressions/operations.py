"""What an expression may do with values, and what that costs. Nothing here changes a value."""

import ast
import json
import operator
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import partial, reduce
from typing import Any

from inspector.errors import Refusal, Remedy, suggest
from inspector.values import (
    MISSING,
    Obj,
    Packed,
    Secret,
    Text,
    Unreadable,
    Value,
    lookup,
    opened,
    preview,
    to_json,
)
from inspector.values.paths import key_text

BUDGET = 3_000_000
"""For one evaluation. A unit is an operation, an item, or a hundred characters."""

_CHARACTERS_PER_UNIT = 100
_MOST_BITS = 10_000
_COLLECTIONS = (list, tuple, set, frozenset)


class ExpressionError(Refusal):
    """An expression is malformed, or fails on the values that it is given."""


class NoValue(ExpressionError):
    """A channel, field or item is absent at this checkpoint. It may be there at another."""


class TooCostly(ExpressionError):
    pass


def usable(value: Value) -> Value:
    """Return a stored value as an expression sees it: opened, and a number if it is a decimal."""
    if type(value) is Packed:
        value = opened(value)
    if type(value) is Text and value.type == "Decimal":
        return Decimal(value)
    if isinstance(value, Unreadable):
        raise ExpressionError(f"A value is {value.word}: {value.reason}.")
    return value


def item_of(container: Value, key: Value) -> Value:
    if type(container) is not Obj and not isinstance(container, dict):
        return _element(container, key)
    found = container.get(key, MISSING)
    if found is MISSING and key == "$type" and isinstance(container, Obj):
        return container.type
    if found is MISSING and len(container) < 1000:  # JSON stores every key as text.
        found = lookup(container, (key,))
    if found is MISSING:
        raise _NoField(key, container)
    return usable(found)


class _NoField(NoValue):
    def __init__(self, key: Value, container: dict[Any, Any]) -> None:
        known = [key_text(name) for name, _ in zip(container, range(200), strict=False)]
        super().__init__(f"There is no field {preview(key)} here.")
        self.known, self.key = known, key_text(key)


def with_suggestion(error: NoValue) -> NoValue:
    """Add a close name to the error. That is slow, so it waits until the error is to be shown."""
    if isinstance(error, _NoField):
        return NoValue(error.cause, suggest(error.key, error.known))
    return error


def _element(container: Value, key: Value) -> Value:
    if container is None:
        raise NoValue(f"There is no {preview(key)} here: what would hold it is None.")
    if not isinstance(container, list | tuple | str | bytes) or not isinstance(key, int | slice):
        raise ExpressionError(f"{preview(container, 40)} has no {preview(key)}.")
    if isinstance(key, int) and not -len(container) <= key < len(container):
        raise NoValue(f"There is no item {key} here: the length is {len(container):,}.")
    return usable(container[key])


def stored_form(value: Value) -> Value:
    """Return a result as the rest of the inspector knows values."""
    if isinstance(value, Decimal):
        return Text("Decimal", str(value))
    if isinstance(value, set | frozenset):
        return sorted(map(stored_form, value), key=lambda item: (str(type(item)), repr(item)))
    if isinstance(value, list | tuple):
        return [stored_form(item) for item in value]
    if isinstance(value, dict):
        fields = {key: stored_form(item) for key, item in value.items()}
        return Obj(value.type, fields) if isinstance(value, Obj) else fields
    return value


class Operations:
    """The operators, functions and methods, drawing on one budget."""

    def __init__(self) -> None:
        self.left = BUDGET
        self.operators: dict[type, Callable[..., Value]] = {
            **{node: partial(self._compare, test) for node, test in _COMPARISONS.items()},
            **{node: partial(self._calculate, apply) for node, apply in _ARITHMETIC.items()},
            ast.In: self._contains,
            ast.NotIn: lambda item, container: not self._contains(item, container),
            ast.Is: operator.is_,
            ast.IsNot: operator.is_not,
            ast.Not: operator.not_,
            ast.USub: operator.neg,
            ast.UAdd: operator.pos,
        }
        self.functions: dict[str, Callable[..., Value]] = {
            "len": len,
            "bool": bool,
            "str": self.text,
            "type": _type_name,
            "sum": self._sum,
            "json": self._json,
            "round": lambda number, places=None: round(number, places and max(places, -400)),
            "range": lambda *bounds: self.items(range(*bounds)),
            "enumerate": lambda items, start=0: list(enumerate(self.items(items), start)),
            "zip": lambda *lists: list(zip(*map(self.items, lists), strict=False)),
            "reversed": lambda items: self.items(items)[::-1],
            "list": lambda items=(): self.items(items),
            "any": lambda items: any(self.items(items)),
            "all": lambda items: all(self.items(items)),
            **{f.__name__: partial(self._on_plain, f) for f in _PLAIN_FUNCTIONS},
        }

    def spend(self, units: int) -> None:
        self.left -= units
        if self.left < 0:
            raise TooCostly(
                f"The expression takes more than {BUDGET:,} operations.",
                "Narrow it to fewer items.",
            )

    def items(self, value: Value) -> list[Value]:
        if not isinstance(value, (*_COLLECTIONS, dict, str, bytes, range)):
            kind = NoValue if value is None else ExpressionError
            raise kind(f"{preview(value, 40)} has no items.")
        self.spend(len(value))
        return list(value if _SIMPLE.issuperset(map(type, value)) else map(usable, value))

    def plain(self, value: Value, *, is_result: bool = False) -> Value:
        """Return a copy with nothing left packed, paid for by its whole size."""
        if is_result and type(value) is Packed:
            self.spend(1 + memoryview(value.data).nbytes // _CHARACTERS_PER_UNIT)
            return value
        if not is_result:
            value = usable(value)
            if isinstance(value, Secret):
                raise ExpressionError(
                    "That value is a masked secret.", "Reveal secrets to use it.", Remedy("reveal")
                )
        inner = partial(self.plain, is_result=is_result)
        if isinstance(value, str | bytes):
            self.spend(len(value) // _CHARACTERS_PER_UNIT)
        elif isinstance(value, dict):
            self.spend(len(value))
            fields = {inner(key): inner(item) for key, item in value.items()}
            return Obj(value.type, fields) if isinstance(value, Obj) else fields
        elif isinstance(value, _COLLECTIONS):
            self.spend(len(value))
            return (list if isinstance(value, list) else type(value))(map(inner, value))
        return value

    def text(self, value: Value = "") -> str:
        if isinstance(value, str | Decimal | bool) or value is None:
            return str(value)
        shown = to_json(stored_form(self.plain(value, is_result=True)))
        return shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False)

    def method(self, owner: Value, name: str, args: list[Value], named: dict[str, Value]) -> Value:
        if owner is None:
            raise NoValue(f"There is no value here to call {name}() on: it is None.")
        if isinstance(owner, dict) and name == "get":
            return _get(owner, *args, **named)
        if isinstance(owner, dict) and name in ("keys", "values", "items"):
            return self.items(list(getattr(owner, name)(*args, **named)))
        offered = _methods(owner)
        if name not in offered:
            raise ExpressionError(
                f"{_type_name(owner)} has no method {name}() that an expression may call.",
                suggest(name, offered, most=30),
            )
        owner, args = self.plain(owner), self.plain(args)
        if name == "replace" and len(args) > 1:
            self.spend(owner.count(args[0]) * len(args[1]) // _CHARACTERS_PER_UNIT)
        elif name == "join" and args:
            self.spend(len(owner) * len(args[0]) // _CHARACTERS_PER_UNIT + len(args[0]))
        elif name in ("split", "splitlines"):
            self.spend(len(owner) // 10)
        return getattr(owner, name)(*args, **named)

    def _on_plain(self, function: Callable[..., Value], *args: Value, **named: Value) -> Value:
        if function in (min, max) and len(args) == 1 and not args[0] and "default" not in named:
            raise NoValue(f"There are no items here for {function.__name__}().")
        if args and isinstance(args[0], str) and function not in (int, float):
            self.spend(len(args[0]))
        if function is int and args and isinstance(args[0], Decimal):
            self.spend(args[0].adjusted() ** 2 // 10_000)
        return function(*self.plain(args), **self.plain(named))

    def _sum(self, items: Value, start: Value = 0) -> Value:
        items = self.items(items)
        if _SIMPLE.issuperset(map(type, [start, *items])):
            return sum(items, start)
        return reduce(partial(self._calculate, operator.add), items, start)

    def _json(self, text: Value) -> Value:
        self.spend(len(text) // 10)
        return json.loads(text)

    def _compare(self, test: Callable[[Any, Any], Any], a: Value, b: Value) -> Value:
        if type(a) in _SIMPLE and type(b) in _SIMPLE:
            return test(a, b)
        if a is None or b is None:
            if test in (operator.eq, operator.ne):
                return test(a, b)
            raise NoValue("There is no value here to compare: it is None.")
        a, b = self.plain(a), self.plain(b)
        # A stored tuple or set is read as a list.
        for kind in (set, tuple):
            if {type(a), type(b)} == {kind, list}:
                a, b = kind(a), kind(b)
        return test(*_as_numbers(a, b))

    def _contains(self, item: Value, container: Value) -> bool:
        if isinstance(container, dict | set):
            return self.plain(item) in container
        if isinstance(container, list | tuple):
            return any(self._compare(operator.eq, item, each) for each in self.items(container))
        if container is None:
            raise NoValue("There is no value here to look in: it is None.")
        return self.plain(item) in self.plain(container)

    def _calculate(self, function: Callable[[Any, Any], Any], a: Value, b: Value) -> Value:
        if a is None or b is None:
            raise NoValue("There is no value here to calculate with: it is None.")
        a, b = _as_numbers(self.plain(a), self.plain(b))
        if function is operator.mod and isinstance(a, str | bytes):
            raise ExpressionError("% does not format text here.", "Use an f-string.")
        if function is operator.mul:
            for many, times in ((a, b), (b, a)):
                if isinstance(many, str | bytes | list | tuple) and isinstance(times, int):
                    self.spend(len(many) * max(times, 0))
        if isinstance(a, int) and isinstance(b, int):
            power = function is operator.pow and abs(a) > 1
            if (a.bit_length() * b if power else a.bit_length() + b.bit_length()) > _MOST_BITS:
                raise TooCostly(f"The expression makes a number of over {_MOST_BITS:,} bits.")
        return function(a, b)


_SIMPLE = frozenset({int, float, bool})
_PLAIN_FUNCTIONS: Iterable[Callable[..., Value]] = (abs, int, float, min, max, sorted, set, tuple)
_COMPARISONS = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
}
_TEXT_METHODS = (
    *("lower", "upper", "casefold", "title", "strip", "lstrip", "rstrip", "split", "splitlines"),
    *("startswith", "endswith", "removeprefix", "removesuffix", "count", "find", "index"),
    *("replace", "join", "partition", "isdigit", "isalpha", "isspace", "islower", "isupper"),
)
METHODS = frozenset({*_TEXT_METHODS, "get", "keys", "values", "items"})


def _methods(owner: Value) -> tuple[str, ...]:
    if isinstance(owner, dict):
        return "get", "keys", "values", "items"
    if isinstance(owner, str):
        return _TEXT_METHODS
    return ("count", "index") if isinstance(owner, list | tuple) else ()


def _get(fields: dict[Any, Any], key: Value, default: Value = None) -> Value:
    try:
        return item_of(fields, key)
    except NoValue:
        return default


def _type_name(value: Value) -> str:
    return str(getattr(value, "type", type(value).__name__))


def _as_numbers(a: Value, b: Value) -> tuple[Value, Value]:
    """Return two operands as decimals if one is. Then 19.99 and "19.99" mean exactly that."""
    if isinstance(a, Decimal) == isinstance(b, Decimal):
        return a, b
    try:
        a, b = (Decimal(str(n)) if isinstance(n, float | str) else n for n in (a, b))
    except ArithmeticError:
        return a, b
    return a, b
