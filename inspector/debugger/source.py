"""What the loaded code says of a place in a recording: its nodes, its shape and its lines."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from inspector.analysis.shape import Shape, with_code
from inspector.debugger.position import Position

if TYPE_CHECKING:
    from inspector import replay
    from inspector.debugger.state import Visit


class SourceLine(NamedTuple):
    file: str
    line: int


def source_of(file: str, visit: "Visit | None") -> bytes:
    """Return a file as the node that is being stepped through runs it, or else as it is saved."""
    return visit.sources[file] if visit and file in visit.sources else Path(file).read_bytes()


def node_paths(graph: "replay.GraphInfo | None") -> list[tuple[str, ...]]:
    """Return each node's name, after those of the subgraphs that it is in."""
    return list(_node_paths(graph.shape)) if graph else []


def _node_paths(shape: "replay.DeclaredShape") -> Iterator[tuple[str, ...]]:
    for name, node in shape.nodes.items():
        yield (name,)
        yield from (
            (name, *inner) for inner in (_node_paths(node.subgraph) if node.subgraph else ())
        )


def agents_on_the_way(position: Position) -> list[str]:
    """Return the names of the subagents that the cursor is inside, the innermost first."""
    history, checkpoint = position
    names = (
        history.record(at).metadata.get("lc_agent_name") for at in history.stack(checkpoint)[:0:-1]
    )
    return [name for name in names if isinstance(name, str)]


def shape_of(
    graph: "replay.GraphInfo | None",
    path: tuple[str, ...],
    observed: Shape,
    agents: Sequence[str] = (),
) -> Shape:
    """Return the true graph if the code is loaded and has this subgraph; else what was observed."""
    code = graph.shape if graph else None
    if code and path:
        node = code.node_at(path, agents)
        subagents = node.subagents if node else {}
        named = (subagents[name] for name in agents if name in subagents)
        code = next(named, node.subgraph if node else None)
    if code is None:
        return observed
    subgraphs = [name for name, node in code.nodes.items() if node.subgraph]
    return with_code(observed, code.nodes, [edge[:3] for edge in code.edges], subgraphs)


def source_place(
    graph: "replay.GraphInfo", position: Position, selected: str | None = None
) -> SourceLine | None:
    """Return the first line of the node in focus, or of the tool that it called."""
    from inspector.debugger.focus import node_in_focus, tasks_in_focus, tools_in_focus

    path = node_in_focus(position, selected)
    tasks = tasks_in_focus(position, selected)
    agents = agents_on_the_way(position.to(tasks[0].checkpoint) if tasks else position)
    while path:  # A subgraph that a node calls itself is not in the graph's shape.
        if (node := graph.shape.node_at(path, agents)) and node.file:
            for tool in (*tools_in_focus(position, selected), *node.tools):
                if tool in node.tools:
                    return SourceLine(*node.tools[tool])
            return SourceLine(node.file, node.line or 1)
        path = path[:-1]
    return None
