"""Comparing today's graph with a checkpoint: what is next there, and whether the two fit."""

from collections.abc import Mapping, Sequence
from typing import Any

from langgraph.channels import UntrackedValue

from ...protocol.channels import (
    GOTO,
    JOIN,
    SENDS,
    START,
)
from ...protocol.code import GraphOutline
from ...protocol.questions import Fitting
from .. import internals
from ..scene import Scene


def triggered_nodes(checkpoint: Mapping[str, Any]) -> list[str]:
    """Return the nodes that a checkpoint calls for, whether or not the graph has them."""
    values = checkpoint["channel_values"]
    nodes = [START] if START in values else []
    nodes += [send.node for send in values.get(SENDS, ())]
    for channel, value in values.items():
        deferred = isinstance(value, (list, tuple)) and len(value) == 2
        if deferred and not value[1]:
            continue
        if channel.startswith(GOTO):
            nodes.append(channel.removeprefix(GOTO))
        elif channel.startswith(JOIN):
            sources, _, node = channel.removeprefix(JOIN).rpartition(":")
            if len("+".join(value[0] if deferred else value)) == len(sources):
                nodes.append(node)
    return nodes


def upcoming(scene: Scene, namespaces: Sequence[str]) -> list[list[str]]:
    """Return the path of each node that is next."""
    newest = scene.saver.newest()
    return [
        [*internals.node_path(ns), node]
        for ns in namespaces
        for node in triggered_nodes(scene.saver.at(ns, newest[ns]).checkpoint)
    ]


def likeness(graph: Any, recorded: Sequence[str]) -> float:
    known = [name for name in recorded if name in graph.nodes or name in graph.channels]
    return len(known) / len(recorded) if recorded else 1


def check_fit(scene: Scene, namespaces: Sequence[str]) -> None:
    """Have the parent check these namespaces' graphs against the rows, and raise its refusal."""
    views = {ns: scene.view(ns) for ns in namespaces}
    graphs = {ns: _outline(view.graph) for ns, view in views.items() if view}
    scene.link.unless_refused(Fitting(graphs))


def _outline(graph: Any) -> GraphOutline:
    return GraphOutline(
        nodes=[node for node in graph.nodes if node != START],
        channels=list(graph.channels),
        untracked=[name for name, c in graph.channels.items() if isinstance(c, UntrackedValue)],
        edges=list(graph.builder.edges) if hasattr(graph, "builder") else [],
    )
