"""What a compiled graph is made of: nodes, edges, subgraphs, source lines and schemas."""

import gc
import inspect
import os
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from types import CodeType
from typing import Any

from langgraph.pregel import Pregel

from ..internals import is_internal
from ..protocol.channels import (
    START,
)
from ..protocol.code import DeclaredEdge, DeclaredNode, DeclaredShape, Description
from . import schemas
from .loading import Loaded
from .ownership import is_users, users_modules


def subgraphs(graph: Any) -> dict[str, Any]:
    return {name: inner for name, inner in graph.get_subgraphs() if isinstance(inner, Pregel)}


def all_graphs() -> list[Any]:
    """Every compiled graph of this process, which includes those that only a tool refers to."""
    return [item for item in gc.get_objects() if Pregel in type(item).__mro__]


def state_channels(graph: Any) -> list[str]:
    return [
        name
        for name, channel in graph.channels.items()
        if not is_internal(name) and hasattr(channel, "from_checkpoint")
    ]


def node_code(node: Any) -> CodeType | None:
    """The code of the function that a node runs."""
    return _code_of(node.bound)


def _code_of(runnable: Any) -> CodeType | None:
    wrapped = (getattr(runnable, name, None) for name in ("func", "afunc", "coroutine", "_run"))
    function = next((found for found in wrapped if found is not None), runnable)
    while isinstance(function, partial):
        function = function.func
    function = inspect.unwrap(function)
    if not hasattr(function, "__code__"):
        function = inspect.unwrap(getattr(function, "invoke", None) or type(function).__call__)
    code: CodeType | None = getattr(function, "__code__", None)
    return code


def needs_event_loop(loaded: Loaded) -> bool:
    """Whether some part of the graph can only be awaited."""
    return loaded.made_asynchronously or any(map(_only_async, _parts(loaded.graph)))


def _parts(graph: Any) -> Iterator[Any]:
    for node in graph.nodes.values():
        yield node
        yield node.bound
        yield from getattr(node.bound, "tools_by_name", {}).values()
    for branches in getattr(getattr(graph, "builder", None), "branches", {}).values():
        yield from (branch.path for branch in branches.values())
    for inner in subgraphs(graph).values():
        yield from _parts(inner)


def _only_async(part: Any) -> bool:
    if hasattr(part, "triggers"):
        return getattr(part, "timeout", None) is not None  # Only an awaited node can time out.
    awaitable = getattr(part, "afunc", None) or getattr(part, "coroutine", None)
    return awaitable is not None and getattr(part, "func", None) is None


def describe(loaded: Loaded) -> Description:
    return Description(
        langgraph=version("langgraph"),
        shape=_shape(loaded.graph),
        input_schema=schemas.input_schema(loaded.graph),
        context_schema=schemas.context_schema(loaded.graph),
        files=sorted({os.path.abspath(module.__file__ or "") for module in users_modules()}),
    )


def _shape(graph: Any) -> DeclaredShape:
    inner = subgraphs(graph)
    nodes = {
        name: _node(name, node, inner.get(name))
        for name, node in graph.nodes.items()
        if name != START
    }
    return DeclaredShape(nodes, _edges(graph), state_channels(graph))


def _node(name: str, node: Any, subgraph: Any) -> DeclaredNode:
    code = None if node.bound is subgraph else node_code(node)
    return DeclaredNode(
        name=name,
        file=os.path.abspath(code.co_filename) if code else None,
        line=code.co_firstlineno if code else None,
        users=bool(code and is_users(code.co_filename)),
        subgraph=None if subgraph is None else _shape(subgraph),
        tools=_tool_places(node),
    )


def _tool_places(node: Any) -> dict[str, tuple[str, int]]:
    codes = {n: _code_of(tool) for n, tool in getattr(node.bound, "tools_by_name", {}).items()}
    return {n: (os.path.abspath(c.co_filename), c.co_firstlineno) for n, c in codes.items() if c}


def _edges(graph: Any) -> list[DeclaredEdge]:
    try:
        drawn = [(e.source, e.target, e.conditional, e.data) for e in graph.get_graph().edges]
    except Exception:  # Drawing runs the reducers on made-up writes, which some do not survive.
        builder = graph.builder
        drawn = [(source, target, False, None) for source, target in sorted(builder.edges)]
        drawn += [(s, end, False, None) for starts, end in builder.waiting_edges for s in starts]
        drawn += [
            (source, target, True, None)
            for source, branches in builder.branches.items()
            for branch in branches.values()
            for target in (branch.ends or {}).values()
        ]
    return [
        DeclaredEdge(s, t, conditional, label and str(label)) for s, t, conditional, label in drawn
    ]
