"""What a compiled graph is made of: nodes, edges, subgraphs, source lines and schemas."""

import gc
import os
import warnings
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from langgraph.pregel import Pregel
from pydantic import TypeAdapter

from ...protocol.channels import (
    START,
)
from ...protocol.code import DeclaredEdge, DeclaredNode, DeclaredShape, Description
from ...protocol.rows import Json
from ..edit.coercion import bare, fields_of
from ..internals import is_internal
from . import places
from .loading import Loaded
from .ownership import is_users, users_modules
from .parts import agent_name, builder_of, called_graphs, has_async_part, is_graph
from .places import node_code


def subgraphs(graph: Any) -> dict[str, Any]:
    return {name: inner for name, inner in graph.get_subgraphs() if isinstance(inner, Pregel)}


def all_graphs() -> list[Any]:
    """Return every compiled graph of this process, also those that only a tool refers to."""
    return [item for item in gc.get_objects() if is_graph(item)]


def state_channels(graph: Any) -> list[str]:
    return [
        name
        for name, channel in graph.channels.items()
        if not is_internal(name) and hasattr(channel, "from_checkpoint")
    ]


def needs_event_loop(loaded: Loaded) -> bool:
    """Return whether some part of the graph can only be awaited."""
    return loaded.made_asynchronously or has_async_part(loaded.graph)


def describe(loaded: Loaded) -> Description:
    return Description(
        langgraph=version("langgraph"),
        shape=_shape(loaded.graph),
        input_schema=input_schema(loaded.graph),
        context_schema=context_schema(loaded.graph),
        files=sorted({os.path.abspath(module.__file__ or "") for module in users_modules()}),
    )


def _shape(graph: Any, enclosing: tuple[Any, ...] = ()) -> DeclaredShape:
    inner, enclosing = subgraphs(graph), (*enclosing, builder_of(graph))
    names = [name for name in graph.nodes if name != START]
    nodes = {name: _node(graph, name, inner.get(name), enclosing) for name in names}
    return DeclaredShape(nodes, _edges(graph), state_channels(graph))


def _node(graph: Any, name: str, subgraph: Any, enclosing: tuple[Any, ...]) -> DeclaredNode:
    node = graph.nodes[name]
    place = places.made_at(subgraph) if node.bound is subgraph else places.node_place(graph, name)
    file, line = place or (None, None)
    shown = {id(builder) for builder in (*enclosing, subgraph and builder_of(subgraph))}
    # An agent's model node knows the tools too, but calls none.
    is_model = name == "model" and not ((code := node_code(node)) and is_users(code.co_filename))
    called = () if is_model else called_graphs(node)
    return DeclaredNode(
        name=name,
        file=file,
        line=line,
        users=bool(file and is_users(file)),
        subgraph=None if subgraph is None else _shape(subgraph, enclosing),
        tools=places.tool_places(graph, node),
        subagents={
            agent_name(each): _shape(each, enclosing)
            for each in called
            if id(builder_of(each)) not in shown
        },
    )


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


def input_schema(graph: Any) -> Json | None:
    kind = getattr(getattr(graph, "builder", None), "input_schema", None)
    return _attempt(graph.get_input_jsonschema) or _field_by_field(kind)


def context_schema(graph: Any) -> Json | None:
    return _attempt(graph.get_context_jsonschema) or _field_by_field(graph.context_schema)


def _field_by_field(kind: Any, depth: int = 0) -> Json | None:
    """Make a schema by hand: Pydantic has none for plain classes, nor `TypedDict` before 3.12."""
    fields = fields_of(kind) if isinstance(kind, type) and depth < 4 else None
    if fields is None:
        return None
    properties = {name: _of_field(bare(field), depth) for name, field in fields.items()}
    return {"type": "object", "properties": properties}


def _of_field(kind: Any, depth: int) -> Json:
    schema = _attempt(lambda: TypeAdapter(kind).json_schema()) or _field_by_field(kind, depth + 1)
    return schema or ({"type": "array"} if getattr(kind, "__origin__", None) is list else {})


def _attempt(make: Callable[[], Json | None]) -> Json | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return make()
    except Exception:
        return None
