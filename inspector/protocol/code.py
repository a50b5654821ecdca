"""Where a graph is, what it is run with, and what its code says of it."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from .rows import Json
from .seal import Permit

MAIN = "__main__"
"""As the name in a recorded script, the first graph that it runs as a program."""


class Given(NamedTuple):
    """A JSON value, where null has to be told from none at all."""

    value: Any


class Target(NamedTuple):
    """A graph's place: a `file` or a `module`, and its `name` there, if that is given."""

    file: str | None
    module: str | None
    name: str | None
    script: bool = False
    """Whether the file is a program that was recorded, and so may run its graph as it loads."""


class Server(NamedTuple):
    """What `langgraph.json` has the server give its graphs."""

    graphs: Sequence[Target] = ()
    import_path: Sequence[str] = ()
    store: Target | None = None
    """A store of the project's own."""
    search_index: Json | None = None
    """The store's index, as `langgraph.json` has it."""
    serde: Json | None = None
    embed: Target | None = None
    """The index's embedding function, where it names one of the project's own."""


Purpose = Literal["describe", "read", "edit", "run", "verify"]
Source = tuple[str, int]
"""A file, and a line in it."""


class PythonSetup(NamedTuple):
    """The part of a setup that only the worker for Python reads."""

    awaited: bool | None = None
    """Whether to run it as `ainvoke` would. None leaves that to what the graph is made of."""
    server: Server = Server()
    aes_mode: str = "EAX"


class Setup(NamedTuple):
    """Which graph a request is about, and what that graph is run with."""

    graph: Target | None
    """None for an edit that no code checks."""
    root: str | None
    """The folder that the graph is named from."""
    config: Json
    metadata: Json
    context: Given | None
    recursion_limit: int | None
    tokens: bool
    python: PythonSetup = PythonSetup()
    purpose: Purpose = "run"
    thread: str | None = None
    """The thread that the request is about, for one that comes with no rows."""
    kept_context: Any = None
    """The recorded run's, where its source keeps one. `context` goes before it."""
    permit: Permit = Permit()


class DeclaredNode(NamedTuple):
    name: str
    file: str | None
    line: int | None
    """Its function. For a library's node, the user's prompt or hook, or where its graph is made."""
    users: bool
    """Whether that place is in the user's project, and not in a library."""
    subgraph: "DeclaredShape | None"
    tools: Mapping[str, Source]
    """For a tool node, each tool. The user's own come first."""
    subagents: "Mapping[str, DeclaredShape]" = {}
    """The other graphs that its code or its tools refer to, by their names."""


class DeclaredEdge(NamedTuple):
    """An edge in the graph's code. `source` may be `__start__`, and `target` may be `__end__`."""

    source: str
    target: str
    conditional: bool
    label: str | None


class DeclaredShape(NamedTuple):
    nodes: Mapping[str, DeclaredNode]
    edges: Sequence[DeclaredEdge]
    channels: Sequence[str]

    def node_at(self, path: Sequence[str], agents: Sequence[str] = ()) -> DeclaredNode | None:
        """Return the declared node at a path, or None.

        `path` is a node's name, after those of the nodes that enclose it.

        `agents` are the names of the subagents on the way, for a node that has several.
        """
        node = self.nodes.get(path[0])
        if len(path) == 1 or node is None:
            return node
        named = [node.subagents[name] for name in agents if name in node.subagents]
        shapes = named[:1] or filter(None, (node.subgraph, *node.subagents.values()))
        found = [inner for shape in shapes if (inner := shape.node_at(path[1:], agents))]
        return found[0] if len(found) == 1 else None


class GraphOutline(NamedTuple):
    """As much of a graph as it takes to tell whether it fits a checkpoint."""

    nodes: Sequence[str]
    channels: Sequence[str]
    """LangGraph's own too."""
    untracked: Sequence[str]
    edges: Sequence[tuple[str, str]]
    """The plain ones."""


class Description(NamedTuple):
    langgraph: str
    shape: DeclaredShape
    input_schema: Json | None
    context_schema: Json | None
    files: Sequence[str]
    last_lines: Sequence[tuple[Source, int]] = ()
    """Where the functions of nodes and tools end. Python's are read from their source."""
