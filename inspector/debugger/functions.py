"""Which nodes and tools a line of the user's code belongs to."""

import ast
import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from inspector.debugger.saved import Breakpoint
from inspector.debugger.source import Place

if TYPE_CHECKING:
    from inspector.replay import DeclaredShape, GraphInfo


def breakpoints_at(graph: "GraphInfo", file: str, line: int) -> list[Breakpoint]:
    """Those that stop before the line is reached: one for each node or tool that holds it."""
    wanted = _real(file)
    found = (
        point
        for place, point in _declared(graph.shape, ())
        if _real(place.file) == wanted and line in _lines(place)
    )
    return list(dict.fromkeys(found))


def is_in_a_function(graph: "GraphInfo", file: str, line: int) -> bool:
    """Of the project's, so that stepping through a node may come by."""
    spans = _spans(file).items() if _real(file) in {_real(str(f)) for f in graph.files} else ()
    return any(first <= line <= last for first, (_, last) in spans)


def heading(place: Place) -> int:
    """The line of a function's `def`. Python counts it from its first decorator."""
    return _spans(place.file).get(place.line, (place.line, 0))[0]


def _declared(shape: "DeclaredShape", path: tuple[str, ...]) -> Iterator[tuple[Place, Breakpoint]]:
    for name, node in shape.nodes.items():
        if node.file and node.line and node.users:
            yield Place(node.file, node.line), Breakpoint("node", name, path)
        for tool, source in node.tools.items():
            yield Place(*source), Breakpoint("node", name, path, tool=tool)
        for inner in filter(None, (node.subgraph, *node.subagents.values())):
            yield from _declared(inner, (*path, name))


def _real(file: str) -> str:
    return os.path.normcase(os.path.realpath(file))


def _lines(place: Place) -> range:
    return range(place.line, _spans(place.file).get(place.line, (0, place.line))[1] + 1)


def _spans(file: str) -> dict[int, tuple[int, int]]:
    """By each function's first line, its heading and its last line."""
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
