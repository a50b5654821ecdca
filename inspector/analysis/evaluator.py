"""simpleeval, with our own names, fields, calls and budget in place of Python's."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from simpleeval import SimpleEval

from inspector.analysis.operations import (
    ExpressionError,
    NoValue,
    Operations,
    item_of,
    stored_form,
    usable,
    with_suggestion,
)
from inspector.values import MISSING, Value, preview

CONSTANTS = {"true": True, "false": False, "null": None}
HAS = "has"
FUNCTIONS = frozenset({*Operations().functions, HAS})
OPERATORS = frozenset({*Operations().operators, ast.And, ast.Or})
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

_FAILURES = (TypeError, ValueError, ArithmeticError, LookupError, AttributeError, RecursionError)


class Evaluator(SimpleEval):
    """For one evaluation. `read` gives the value of a name, or MISSING."""

    def __init__(self, read: Callable[[str], Value]) -> None:
        self._operations = Operations()
        super().__init__(self._operations.operators, {}, {})  # type: ignore[no-untyped-call]
        self._read = read
        self._bound: dict[str, Value] = {}
        self._handlers: Mapping[type, Callable[[Any], Value]] = {
            **self.nodes,
            ast.List: self._elements,
            ast.Tuple: lambda node: tuple(self._elements(node)),
            ast.Set: lambda node: set(self._operations.plain(self._elements(node))),
            ast.Dict: self._dict,
            **dict.fromkeys(COMPREHENSIONS, self._comprehension),
        }

    def run(self, tree: ast.expr) -> Value:
        try:
            result = self._eval(tree)
            if isinstance(tree, ast.Name | ast.Attribute):  # As stored: nothing was built.
                return result if isinstance(result, list | dict) else stored_form(result)
            return stored_form(self._operations.plain(result, is_result=True))
        except NoValue as error:
            raise with_suggestion(error) from None
        except _FAILURES as error:
            reason = "it is not a number" if str(error).startswith("[<class") else str(error)[:200]
            raise ExpressionError(f"{type(error).__name__}: {reason}.") from None
        finally:
            # The handlers refer back to this object, which would keep the decoded values alive.
            self._handlers = self.nodes = {}

    def _eval(self, node: ast.AST) -> Value:
        # Unlike simpleeval's, this does not search each result for modules: no value holds one.
        self._operations.spend(1)
        return self._handlers[type(node)](node)

    def _eval_name(self, node: ast.Name) -> Value:
        if node.id in self._bound:
            return self._bound[node.id]
        value = self._read(node.id)
        if value is MISSING and (value := CONSTANTS.get(node.id, MISSING)) is MISSING:
            raise NoValue(f"{node.id} has no value here.")
        return usable(value)

    def _eval_attribute(self, node: ast.Attribute) -> Value:
        return item_of(self._eval(node.value), node.attr)

    def _eval_subscript(self, node: ast.Subscript) -> Value:
        container, key = self._eval(node.value), self._eval(node.slice)
        found = item_of(container, self._operations.plain(key))
        if isinstance(key, slice):
            self._operations.spend(len(found) // 100)
        return found

    def _eval_call(self, node: ast.Call) -> Value:
        if isinstance(node.func, ast.Name) and node.func.id == HAS:
            return all(map(self._has, node.args))
        args = [self._eval(arg) for arg in node.args]
        named = {str(keyword.arg): self._eval(keyword.value) for keyword in node.keywords}
        if isinstance(node.func, ast.Attribute):
            owner = self._eval(node.func.value)
            return self._operations.method(owner, node.func.attr, args, named)
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        if args and args[0] is None and name not in ("bool", "str", "type"):
            raise NoValue(f"There is no value here for {name}(): it is None.")
        return self._operations.functions[name](*args, **named)

    def _has(self, node: ast.expr) -> bool:
        try:
            self._eval(node)
        except NoValue:
            return False
        return True

    def _eval_joinedstr(self, node: ast.JoinedStr) -> str:
        return "".join(self._operations.plain([self._eval(part) for part in node.values]))

    def _eval_formattedvalue(self, node: ast.FormattedValue) -> str:
        value = self._eval(node.value)
        if node.format_spec is None:
            return self._operations.text(value)
        spec = self._eval(node.format_spec)
        self._operations.spend(sum(map(int, re.findall(r"\d+", spec))))
        return format(self._operations.plain(value), spec)

    def _elements(self, node: ast.List | ast.Tuple | ast.Set) -> list[Value]:
        return [self._eval(element) for element in node.elts]

    def _dict(self, node: ast.Dict) -> dict[Value, Value]:
        pairs = zip(node.keys, node.values, strict=True)
        return {self._key(key): self._eval(value) for key, value in pairs if key}

    def _key(self, node: ast.expr) -> Value:
        return self._operations.plain(self._eval(node))

    def _comprehension(self, node: Any) -> Value:
        outer, self._bound = self._bound, dict(self._bound)
        try:
            rounds = self._rounds(node.generators)
            if isinstance(node, ast.DictComp):
                return {self._key(node.key): self._eval(node.value) for _ in rounds}
            if isinstance(node, ast.SetComp):
                return {self._key(node.elt) for _ in rounds}
            return [self._eval(node.elt) for _ in rounds]
        finally:
            self._bound = outer

    def _rounds(self, clauses: list[ast.comprehension]) -> Iterator[None]:
        """Binds the loop variables anew before each yield."""
        clause, *inner = clauses
        for item in self._operations.items(self._eval(clause.iter)):
            self._bind(clause.target, item)
            if not clause.ifs or all(map(self._eval, clause.ifs)):
                yield from self._rounds(inner) if inner else [None]

    def _bind(self, target: ast.expr, item: Value) -> None:
        if isinstance(target, ast.Name):
            self._bound[target.id] = item
            return
        parts = self._operations.items(item)
        if not isinstance(target, ast.Tuple | ast.List) or len(parts) != len(target.elts):
            raise ExpressionError(f"{preview(item, 40)} does not fit {ast.unparse(target)}.")
        for name, part in zip(target.elts, parts, strict=True):
            self._bind(name, part)
