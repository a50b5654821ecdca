"""What the loaded code says of a graph, and which of a project's graphs made a thread."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from inspector.errors import Refusal
from inspector.history import History
from inspector.history.channels import START
from inspector.replay.events import Notice, OnEvent
from inspector.replay.forks.selection import Selection
from inspector.replay.process.child import Child
from inspector.replay.process.project import Project
from inspector.replay.requests import RunOptions
from inspector.replay.sending import send_checkpoint, send_write
from inspector.replay.wire import Json
from inspector.values import MISSING, Value

_LEAST_LIKENESS = 0.5


class Node(NamedTuple):
    name: str
    file: str | None
    line: int | None
    users: bool
    """Whether its source is in the user's project, and not in a library."""
    subgraph: "Shape | None"
    tools: Mapping[str, tuple[str, int]]
    """For a tool node, the file and line of each tool."""


class Edge(NamedTuple):
    """`source` may be `__start__`, and `target` may be `__end__`."""

    source: str
    target: str
    conditional: bool
    label: str | None


class Shape(NamedTuple):
    nodes: Mapping[str, Node]
    edges: Sequence[Edge]
    channels: Sequence[str]

    @classmethod
    def read(cls, sent: Json) -> "Shape":
        nodes = {}
        for node in (node for node in sent["nodes"] if node["name"] != START):
            inner = cls.read(node["subgraph"]) if node["subgraph"] else None
            nodes[node["name"]] = Node(**node)._replace(subgraph=inner)
        return cls(nodes, [Edge(**edge) for edge in sent["edges"]], sent["channels"])

    def node_at(self, path: Sequence[str]) -> Node | None:
        """`path` is a node's name, after those of the nodes that enclose it."""
        node = self.nodes.get(path[0])
        if len(path) == 1 or node is None:
            return node
        return node.subgraph.node_at(path[1:]) if node.subgraph else None


class GraphInfo(NamedTuple):
    label: str
    python: str
    langgraph: str
    """The version in that interpreter."""
    shape: Shape
    input_schema: Json | None
    context_schema: Json | None
    files: Sequence[Path]
    """The project's files that were read. Reload when one changes."""


class ExactState(NamedTuple):
    values: dict[str, Value]
    next: list[str]


@dataclass(frozen=True)
class Code:
    """A child, and the graph that it is to use. With no project, it can only edit."""

    child: Child
    project: Project | None = None
    name: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The config that the recording kept."""

    def request(self, options: RunOptions) -> Json:
        graph = self.project.graphs[self.name]._asdict() if self.project and self.name else None
        named = self.name and graph and ":" not in self.name and not self.name.endswith(".py")
        return {
            "graph": graph,
            "import_path": self.project.import_path if self.project else (),
            "config": {**self.settings, **options.config},
            "metadata": {
                **({"graph_id": self.name} if named else {}),
                **{key: value for key, value in self.settings.items() if key not in options.config},
            },
            "recursion_limit": options.recursion_limit,
            "tokens": options.tokens,
            **({} if options.context is MISSING else {"context": options.context}),
        }

    def scene(self, thread: str, rows: Selection, options: RunOptions) -> Json:
        """The part of a request that lets the child take up a thread."""
        return {
            **self.request(options),
            "thread": thread,
            "encrypted": rows.encrypted,
            "checkpoints": [send_checkpoint(row) for row in rows.checkpoints.values()],
            "writes": [send_write(write) for write in rows.writes.values()],
        }


def choose_graph(code: Code, history: History | None, on_event: OnEvent) -> str:
    assert code.project
    graphs = code.project.graphs
    if len(graphs) == 1:
        return next(iter(graphs))
    if history is None:
        raise Refusal(
            "The project has several graphs.", f"Give --graph one of: {', '.join(graphs)}."
        )
    record = history.record(history.head)
    recorded = [*record.nodes(), *(channel for channel in record.versions if channel != START)]
    request = {
        **code.request(RunOptions()),
        "graphs": {name: target._asdict() for name, target in graphs.items()},
        "recorded": [name for name in recorded if name != START],
    }
    likeness: dict[str, float] = code.child.call("choose", request, on_event)
    best = max(likeness.values(), default=0)
    names = [name for name, score in likeness.items() if score == best > _LEAST_LIKENESS]
    if len(names) != 1:
        raise Refusal(
            f"{'Several' if names else 'None'} of the project's graphs fit {history.thread!r}.",
            f"Give --graph one of: {', '.join(names or graphs)}.",
        )
    if best < 1:
        on_event(Notice(f"No graph fits the thread exactly. The closest is used: {names[0]}."))
    return names[0]
