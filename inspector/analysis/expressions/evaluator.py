"""simpleeval, with our own names, fields, calls and budget in place of Python's."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from simpleeval import SimpleEval

from inspector.analysis.diff.alignment import common_head
from inspector.analysis.expressions.operations import (
    BUDGET,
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


class _Loop:
    """The first `ends[n]` of `made` were made of the first n of `items`."""

    def __init__(self) -> None:
        self.items: list[Value] = []
        self.made: list[Value] = []
        self.ends = [0]


def _is_itemwise(node: ast.AST) -> bool:
    """Whether it is a comprehension whose results depend on nothing but the item at hand."""
    if not isinstance(node, COMPREHENSIONS):
        return False
    source = set(ast.walk(node.generators[0].iter))
    inside = [part for part in ast.walk(node) if part not in source]
    called = {part.func for part in inside if isinstance(part, ast.Call)}
    targets = [part for clause in node.generators for part in ast.walk(clause.target)]
    own = {part.id for part in targets if isinstance(part, ast.Name)}
    return all(
        part.id in own for part in inside if isinstance(part, ast.Name) and part not in called
    )


def _nothing(name: str) -> Value:
    return MISSING


class Evaluator(SimpleEval):
    """Evaluates one tree, at one checkpoint after another."""

    def __init__(self, tree: ast.expr) -> None:
        self._operations = Operations()
        super().__init__(self._operations.operators, {}, {})  # type: ignore[no-untyped-call]
        self._tree = tree
        self._read: Callable[[str], Value] = _nothing
        self._bound: dict[str, Value] = {}
        self._loops = {node: _Loop() for node in ast.walk(tree) if _is_itemwise(node)}
        self._handlers: Mapping[type, Callable[[Any], Value]] = {
            **self.nodes,
            ast.List: self._elements,
            ast.Tuple: lambda node: tuple(self._elements(node)),
            ast.Set: lambda node: set(self._operations.plain(self._elements(node))),
            ast.Dict: self._dict,
            **dict.fromkeys(COMPREHENSIONS, self._comprehension),
        }

    def run(self, read: Callable[[str], Value]) -> Value:
        """Evaluate the expression. `read` gives the value of a name, or MISSING."""
        self._read, self._operations.left = read, BUDGET
        try:
            result = self._eval(self._tree)
            if isinstance(self._tree, ast.Name | ast.Attribute):  # As stored: nothing was built.
                return result if isinstance(result, list | dict) else stored_form(result)
            return stored_form(self._operations.plain(result, is_result=True))
        except NoValue as error:
            raise with_suggestion(error) from None
        except _FAILURES as error:
            reason = "it is not a number" if str(error).startswith("[<class") else str(error)[:200]
            raise ExpressionError(f"{type(error).__name__}: {reason}.") from None
        finally:
            # This object refers to itself, so it would keep the decoded values alive for long.
            self._read = _nothing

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
            items = self._eval(node.generators[0].iter)
            if node in self._loops and isinstance(items, list):
                made = self._continued(node, items, self._loops[node])
            else:
                made = [self._made(node) for _ in self._rounds(node.generators, items)]
        finally:
            self._bound = outer
        if isinstance(node, ast.DictComp):
            return dict(made)
        return set(self._operations.plain(made)) if isinstance(node, ast.SetComp) else made

    def _made(self, node: Any) -> Value:
        if isinstance(node, ast.DictComp):
            return self._key(node.key), self._eval(node.value)
        return self._eval(node.elt)

    def _continued(self, node: Any, items: list[Value], loop: _Loop) -> list[Value]:
        """Return a comprehension's results, reusing those of the items that the list had before it
        grew.
        """
        kept = common_head(loop.items, items)
        del loop.items[kept:], loop.made[loop.ends[kept] :], loop.ends[kept + 1 :]
        for item in items[kept:]:
            loop.made += [self._made(node) for _ in self._rounds(node.generators, [item])]
            loop.items.append(item)
            loop.ends.append(len(loop.made))
        self._operations.spend(len(loop.made) // 10)
        return loop.made.copy()

    def _rounds(self, clauses: list[ast.comprehension], items: Value) -> Iterator[None]:
        """Bind the loop variables anew before each yield. The first clause ranges over `items`."""
        clause, *inner = clauses
        for item in self._operations.items(items):
            self._bind(clause.target, item)
            if all(map(self._eval, clause.ifs)):
                yield from self._rounds(inner, self._eval(inner[0].iter)) if inner else [None]

    def _bind(self, target: ast.expr, item: Value) -> None:
        if isinstance(target, ast.Name):
            self._bound[target.id] = item
            return
        parts = self._operations.items(item)
        if not isinstance(target, ast.Tuple | ast.List) or len(parts) != len(target.elts):
            raise ExpressionError(f"{preview(item, 40)} does not fit {ast.unparse(target)}.")
        for name, part in zip(target.elts, parts, strict=True):
            self._bind(name, part)
