"""Python-like expressions over a state: parsed once, evaluated at any checkpoint."""

import ast
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from inspector.analysis.expressions.evaluator import (
    COMPREHENSIONS,
    CONSTANTS,
    FUNCTIONS,
    HAS,
    OPERATORS,
    Evaluator,
)
from inspector.analysis.expressions.operations import METHODS, ExpressionError, NoValue, TooCostly
from inspector.analysis.expressions.spelling import EACH, UnknownName, check_paths
from inspector.analysis.rereading import Rereader
from inspector.errors import suggest
from inspector.history import Checkpoint, History
from inspector.values import MISSING, Cell, Path, Value, to_json

__all__ = ["Evaluation", "Expression", "ExpressionError", "NoValue", "TooCostly", "UnknownName"]

STATE = "state"
"""All channels as one map, unless a channel has this name."""

LONGEST_SOURCE = 10_000
_DEEPEST = 100
_SYNTAX = (
    *(ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Slice, ast.Call, ast.keyword),
    *(ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.Compare, ast.IfExp, ast.JoinedStr),
    *(ast.FormattedValue, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.comprehension),
    *(ast.Load, ast.Store, *COMPREHENSIONS, *OPERATORS),
)
_EXAMPLES = 'Write it like order.total > 100 or any("refund" in m.content for m in messages).'


class Evaluation(NamedTuple):
    """An expression's result at one checkpoint. `value` is MISSING where there is an `error`."""

    checkpoint: Checkpoint
    step: int | None
    value: Value
    error: ExpressionError | None


def reading_document(reading: Evaluation) -> dict[str, Any]:
    place = {"checkpoint": reading.checkpoint.id, "step": reading.step}
    if reading.error:
        return {**place, "error": str(reading.error)}
    return {**place, "value": to_json(reading.value)}


class Expression:
    """Threads may share one. Making it raises ExpressionError if the text is no expression."""

    def __init__(self, source: str) -> None:
        self.source = source.strip()
        self._tree = _parse(self.source)
        self._paths = list(dict.fromkeys(_paths_read(self._tree, {})))
        self.names = frozenset(path[0] for path in self._paths)
        """The channels that it reads; STATE may stand for all of them."""

    def evaluate(self, history: History, checkpoint: Checkpoint) -> Value:
        """Return its value at a checkpoint.

        Raises `NoValue` if something is absent there, and `ExpressionError` for any other fault.
        """
        return _Values(self._tree).of(self._cells(history, checkpoint))

    def over(self, values: Mapping[str, Value]) -> Value:
        """Evaluate it on these channels. STATE stands for all of them."""
        cells = {STATE: _WHOLE_STATE, **{name: Cell.of(value) for name, value in values.items()}}
        return _Values(self._tree).of(cells)

    def rebuilt_at(self, history: History, checkpoint: Checkpoint) -> list[str]:
        """Return the channels that it reads whose values there are put together from writes."""
        rebuilt = history.rebuilt(checkpoint)
        return [name for name in rebuilt if name in self.names or STATE in self.names]

    def check(self, history: History) -> None:
        """Raise `UnknownName` if a channel or field that it names is nowhere in the thread."""
        has_own_state = STATE in self.names and _has_channel(history, STATE)
        paths = [p[1:] if p[0] == STATE and not has_own_state else p for p in self._paths]
        named = [p for p in paths if p and isinstance(p[0], str) and p[0] not in CONSTANTS]
        check_paths(history, named)

    def along(
        self, history: History, line: Sequence[Checkpoint] | None = None
    ) -> Iterator[Evaluation]:
        """Yield its value at each checkpoint of `line`; by default the head's branch, oldest first.

        Where its channels did not change, the value or error is the very same object again.
        TooCostly is raised and ends it, since each further checkpoint would cost as much.
        """
        held: Mapping[str, Cell] | None = None
        values, value, error = _Values(self._tree), MISSING, None
        for checkpoint in history.walk(history.branch() if line is None else line):
            try:
                cells = self._cells(history, checkpoint)
                if held is None or not _same_cells(held, cells):
                    held = cells
                    value, error = values.of(cells), None
            except TooCostly:
                raise
            except ExpressionError as failure:
                value, error = MISSING, failure.with_traceback(None)
                held = held if history.record(checkpoint).readable else None
            yield Evaluation(checkpoint, history.record(checkpoint).step, value, error)

    def _cells(self, history: History, checkpoint: Checkpoint) -> dict[str, Cell]:
        record = history.record(checkpoint)
        if not record.readable:
            raise ExpressionError(f"This checkpoint cannot be read: {record.problem}.")
        cells = {name: cell for name in self.names if (cell := history.cell(checkpoint, name))}
        if STATE in self.names and STATE not in cells and not _has_channel(history, STATE):
            keys = {path[1] if path[1:] else EACH for path in self._paths if path[0] == STATE}
            for name in history.channels(checkpoint):
                if (EACH in keys or name in keys) and (cell := history.cell(checkpoint, name)):
                    cells[name] = cell
            cells[STATE] = _WHOLE_STATE
        return cells


class _Values:
    """An expression's value, given the channels that it names."""

    def __init__(self, tree: ast.expr) -> None:
        self._evaluator = Evaluator(tree)
        self._readers: dict[str, Rereader] = defaultdict(Rereader)

    def of(self, cells: Mapping[str, Cell]) -> Value:
        value = self._evaluator.run(partial(self._read, cells, {}))
        if not isinstance(value, str | int | float | None):  # It may hold a list that was lent.
            for reader in self._readers.values():
                reader.give_up()
        return value

    def _read(self, cells: Mapping[str, Cell], known: dict[str, Value], name: str) -> Value:
        if name not in known and cells.get(name) is _WHOLE_STATE:
            known[name] = {key: self._read(cells, known, key) for key in cells if key != STATE}
        elif name not in known:
            known[name] = self._readers[name].borrow(cells.get(name))
        return known[name]


_WHOLE_STATE = Cell.of(None)


def _has_channel(history: History, name: str) -> bool:
    return name in history.record(history.head).versions


def _same_cells(old: Mapping[str, Cell], new: Mapping[str, Cell]) -> bool:
    return old.keys() == new.keys() and all(cell.same(new[name]) for name, cell in old.items())


def _parse(source: str) -> ast.expr:
    if len(source) > LONGEST_SOURCE:
        raise ExpressionError(f"An expression has at most {LONGEST_SOURCE:,} characters.")
    if not source:
        raise ExpressionError("The expression is empty.", _EXAMPLES)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else "it cannot be parsed"
        raise ExpressionError(f"{source!r} is not an expression: {reason}.", _EXAMPLES) from None
    _check_syntax(tree, 0)
    return tree


def _check_syntax(node: ast.AST, depth: int) -> None:
    if depth > _DEEPEST:
        raise ExpressionError(f"An expression nests at most {_DEEPEST} levels deep.")
    unpacks = (isinstance(node, ast.Dict) and None in node.keys) or (
        isinstance(node, ast.keyword) and node.arg is None
    )
    is_odd = isinstance(node, ast.Constant) and isinstance(node.value, complex | type(...))
    if unpacks or is_odd or not isinstance(node, _SYNTAX):
        shown = ast.unparse(node) or type(node).__name__
        raise ExpressionError(f"An expression cannot use {shown!r}.", _EXAMPLES)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        if node.func.attr not in METHODS:
            known = suggest(node.func.attr, sorted(METHODS), most=30)
            raise ExpressionError(f"An expression cannot call .{node.func.attr}().", known)
    elif isinstance(node, ast.Call):
        name = ast.unparse(node.func)
        if name not in FUNCTIONS:
            known = suggest(name, sorted(FUNCTIONS), most=30)
            raise ExpressionError(f"There is no function {name!r}.", known)
        if name == HAS and not node.args:
            raise ExpressionError("has() needs something to look for.", "Write has(order.total).")
    for child in ast.iter_child_nodes(node):
        _check_syntax(child, depth + 1)


def _paths_read(node: ast.AST, bound: Mapping[str, Path | None]) -> Iterator[Path]:
    """Yield the paths of the state that an expression reads.

    `bound` has the loop variables, each with the path that it ranges over, if that is known.
    """
    if isinstance(node, COMPREHENSIONS):
        for clause in node.generators:
            yield from _paths_read(clause.iter, bound)
            over = _path(clause.iter, bound) if isinstance(clause.target, ast.Name) else None
            targets = [name.id for name in ast.walk(clause.target) if isinstance(name, ast.Name)]
            bound = {**bound, **dict.fromkeys(targets, over and (*over, EACH))}
            for test in clause.ifs:
                yield from _paths_read(test, bound)
        for part in [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]:
            yield from _paths_read(part, bound)
    elif isinstance(node, ast.Call):
        owner = [node.func.value] if isinstance(node.func, ast.Attribute) else []
        for argument in (*owner, *node.args, *node.keywords):
            yield from _paths_read(argument, bound)
    elif path := _path(node, bound):
        yield path
        while isinstance(node, ast.Attribute | ast.Subscript):
            if isinstance(node, ast.Subscript):
                yield from _paths_read(node.slice, bound)
            node = node.value
    else:
        for child in ast.iter_child_nodes(node):
            yield from _paths_read(child, bound)


def _path(node: ast.AST, bound: Mapping[str, Path | None]) -> Path | None:
    if isinstance(node, ast.Name):
        return bound.get(node.id, (node.id,))
    if not isinstance(node, ast.Attribute | ast.Subscript):
        return None
    if not (path := _path(node.value, bound)):
        return None
    if isinstance(node, ast.Attribute):
        return *path, node.attr
    if isinstance(node.slice, ast.Slice):
        return path
    is_key = isinstance(node.slice, ast.Constant) and isinstance(node.slice.value, str)
    return *path, ast.literal_eval(node.slice) if is_key else EACH
