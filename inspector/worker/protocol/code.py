"""Where a graph is, what it is run with, and what its code says of it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .rows import Json


class Given(NamedTuple):
    """A JSON value, where null has to be told from none at all."""

    value: Any


class Target(NamedTuple):
    """A graph's place: a `file` or a `module`, and its `name` there, if that is given."""

    file: str | None
    module: str | None
    name: str | None


class Setup(NamedTuple):
    graph: Target | None
    """None for an edit that no code checks."""
    import_path: Sequence[str]
    config: Json
    metadata: Json
    context: Given | None
    recursion_limit: int | None
    tokens: bool
    awaited: bool | None
    """Whether to run it as `ainvoke` would. None leaves that to what the graph is made of."""


class DeclaredNode(NamedTuple):
    name: str
    file: str | None
    line: int | None
    users: bool
    """Whether its source is in the user's project, and not in a library."""
    subgraph: "DeclaredShape | None"
    tools: Mapping[str, tuple[str, int]]
    """For a tool node, the file and line of each tool."""


class DeclaredEdge(NamedTuple):
    """`source` may be `__start__`, and `target` may be `__end__`."""

    source: str
    target: str
    conditional: bool
    label: str | None


class DeclaredShape(NamedTuple):
    nodes: Mapping[str, DeclaredNode]
    edges: Sequence[DeclaredEdge]
    channels: Sequence[str]

    def node_at(self, path: Sequence[str]) -> DeclaredNode | None:
        """`path` is a node's name, after those of the nodes that enclose it."""
        node = self.nodes.get(path[0])
        if len(path) == 1 or node is None:
            return node
        return node.subgraph.node_at(path[1:]) if node.subgraph else None


class Description(NamedTuple):
    langgraph: str
    shape: DeclaredShape
    input_schema: Json | None
    context_schema: Json | None
    files: Sequence[str]
