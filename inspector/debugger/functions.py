"""The functions in the user's code: which node holds a line, and where a breakpoint can stop."""

import ast
import os
from collections.abc import Iterator
from functools import lru_cache
from importlib.util import decode_source
from pathlib import Path
from typing import TYPE_CHECKING

from inspector.debugger.saved import Breakpoint
from inspector.debugger.source import SourceLine
from inspector.errors import Refusal
from inspector.protocol.tracing import LineBreak

if TYPE_CHECKING:
    from inspector.replay import DeclaredShape, GraphInfo


def breakpoints_at(graph: "GraphInfo", file: str, line: int) -> list[Breakpoint]:
    """Return a breakpoint for each node or tool whose function holds the line."""
    wanted = _real(file)
    found = (
        point
        for place, point in _declared(graph.shape, ())
        if _real(place.file) == wanted and line in _lines(graph, place)
    )
    return list(dict.fromkeys(found))


def is_in_a_function(graph: "GraphInfo", file: str, line: int) -> bool:
    """Whether a line is in one of the project's functions, so that stepping may reach it."""
    spans = _spans(file).items() if _real(file) in {_real(str(f)) for f in graph.files} else ()
    return any(first <= line <= last for first, (_, last) in spans)


def heading(place: SourceLine) -> int:
    """Return the line of a function's `def`. Python counts it from its first decorator."""
    return _spans(place.file).get(place.line, (place.line, 0))[0]


def _declared(
    shape: "DeclaredShape", path: tuple[str, ...]
) -> Iterator[tuple[SourceLine, Breakpoint]]:
    for name, node in shape.nodes.items():
        if node.file and node.line and node.users:
            yield SourceLine(node.file, node.line), Breakpoint("node", name, path)
        for tool, source in node.tools.items():
            yield SourceLine(*source), Breakpoint("node", name, path, tool=tool)
        for inner in filter(None, (node.subgraph, *node.subagents.values())):
            yield from _declared(inner, (*path, name))


def _real(file: str) -> str:
    return os.path.normcase(os.path.realpath(file))


def _lines(graph: "GraphInfo", place: SourceLine) -> range:
    last = graph.last_lines.get(place) or _spans(place.file).get(place.line, (0, place.line))[1]
    return range(place.line, last + 1)


def _spans(file: str) -> dict[int, tuple[int, int]]:
    """Return each function's `def` line and last line, by its first line."""
    try:
        return _parsed_spans(Path(file).read_bytes())
    except OSError:
        return {}


@lru_cache(maxsize=32)
def _parsed_spans(source: bytes) -> dict[int, tuple[int, int]]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # It was saved again since it was imported.
        return {}
    spans: dict[int, tuple[int, int]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            spans.setdefault(first, (node.lineno, node.end_lineno or node.lineno))
    return spans


_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def line_break(source: bytes, place: SourceLine, condition: str = "") -> LineBreak:
    """Return a breakpoint at that line, or at the next one that runs if that one does not."""
    try:
        compile(condition.strip() or "0", "<condition>", "eval")
    except (SyntaxError, ValueError) as error:
        raise Refusal(f"That is no Python expression: {error.args[0]}.") from None
    try:
        tree = ast.parse(decode_source(source))
    except (SyntaxError, ValueError):  # The graph's Python may be newer than ours.
        return LineBreak(*place, condition.strip())
    functions = [node for node in ast.walk(tree) if isinstance(node, _Function)]
    for function in reversed([each for each in functions if place.line in _lines_of_node(each)]):
        if (line := _next_to_run(function, place.line)) is not None:
            return LineBreak(place.file, line, condition.strip())
    raise Refusal("No function runs that line.")


def _lines_of_node(node: ast.stmt | ast.expr) -> range:
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    return range(first, (node.end_lineno or first) + 1)


def _next_to_run(function: _Function, line: int) -> int | None:
    if isinstance(function, ast.Lambda):
        return function.body.lineno
    inner = (node for part in function.body for node in ast.walk(part))
    statements = [node for node in inner if isinstance(node, ast.stmt) and _runs(node)]
    holding = (s for s in statements if line in _lines_of_node(s) and not hasattr(s, "body"))
    following = (s for s in statements if s.lineno >= line)
    return min((s.lineno for s in (*holding, *following)), default=None)


def _runs(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr):
        return not isinstance(statement.value, ast.Constant)
    if isinstance(statement, ast.AnnAssign):
        return statement.value is not None
    return not isinstance(statement, ast.Global | ast.Nonlocal)
