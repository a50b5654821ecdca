"""Whether today's code fits a checkpoint. LangGraph would run on and silently do nothing."""

from collections.abc import Mapping, Sequence
from typing import Any

from langgraph.channels import UntrackedValue

from ...protocol.channels import (
    GOTO,
    JOIN,
    SENDS,
    START,
)
from ...protocol.refusal import Refusal, Remedy, suggest
from .. import internals
from ..scene import Scene
from .structure import state_channels


def triggered_nodes(checkpoint: Mapping[str, Any]) -> list[str]:
    """The nodes that a checkpoint calls for, whether or not the graph has them."""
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
    """The path of each node that is next."""
    newest = scene.saver.newest()
    return [
        [*internals.node_path(ns), node]
        for ns in namespaces
        for node in triggered_nodes(scene.saver.at(ns, newest[ns]).checkpoint)
    ]


def likeness(graph: Any, recorded: Sequence[str]) -> float:
    known = [name for name in recorded if name in graph.nodes or name in graph.channels]
    return len(known) / len(recorded) if recorded else 1


def check_fit(scene: Scene, ns: str, *, continues: bool) -> None:
    """Refuse or warn for one namespace. Unless the run `continues`, what was next is moot."""
    if (view := scene.view(ns)) is None:
        return
    graph = view.graph
    checkpoint = scene.saver.at(ns, scene.saver.newest()[ns]).checkpoint
    values = checkpoint["channel_values"]
    name = f"the subgraph of {'/'.join(internals.node_path(ns))}" if ns else "the graph"
    nodes = [node for node in graph.nodes if node != START]

    seen = [node for node in checkpoint["versions_seen"] if not node.startswith("__")]
    stored = [channel for channel in values if not internals.is_internal(channel)]
    if seen and set(seen).isdisjoint(nodes) and not set(stored) <= graph.channels.keys():
        raise Refusal(
            f"This thread was made by another graph: it ran {', '.join(seen[:8])},"
            f" and {name} has {', '.join(nodes[:8])}.",
            "Name the right one.",
            Remedy("graph"),
        )
    if continues:
        _check_next(graph, checkpoint, name, nodes)
    if scene.setup.purpose == "verify" or (continues and scene.setup.purpose == "run"):
        _warn_of_untracked(scene, graph, checkpoint)
    if gone := [channel for channel in stored if channel not in state_channels(graph)]:
        scene.link.notice(f"{', '.join(gone)} is no longer in the state of {name}, and is dropped.")


def _warn_of_untracked(scene: Scene, graph: Any, checkpoint: Mapping[str, Any]) -> None:
    """Such a channel has a version once it is written, though no value."""
    written = (name for name in checkpoint["channel_versions"] if name in graph.channels)
    if lost := sorted(name for name in written if isinstance(graph.channels[name], UntrackedValue)):
        scene.link.notice(
            f"No checkpoint holds what is untracked, so this run starts without {', '.join(lost)}."
        )


def _check_next(graph: Any, checkpoint: Mapping[str, Any], name: str, nodes: list[str]) -> None:
    way_out = "Start from an earlier step, or route again."
    remedies = Remedy("at"), Remedy("as-node")
    values = checkpoint["channel_values"]
    waiting = [channel.removeprefix(GOTO) for channel in values if channel.startswith(GOTO)]
    for node in (*triggered_nodes(checkpoint), *waiting):
        if node not in graph.nodes and node != START:
            raise Refusal(
                f"{node!r} is next at this checkpoint, but {name} has no such node.",
                f"{suggest(node, nodes)} Is it the right graph? {way_out}",
                Remedy("graph"),
                *remedies,
            )
    for channel, value in values.items():
        arrived = value[0] if isinstance(value, (list, tuple)) and value else value
        if channel.startswith(JOIN) and arrived and channel not in graph.channels:
            sources, _, node = channel.removeprefix(JOIN).rpartition(":")
            raise Refusal(
                f"{node!r} waits for {sources} at this checkpoint, but {name} has no such join.",
                way_out,
                *remedies,
            )


def warn_of_skipped_nodes(scene: Scene, ns: str, ran: list[str]) -> None:
    """An edge added after a node that has already run is not taken."""
    if (view := scene.view(ns)) is None or not hasattr(view.graph, "builder"):
        return
    checkpoint = scene.saver.at(ns, scene.saver.newest()[ns]).checkpoint
    for source, target in sorted(view.graph.builder.edges):
        skipped = target in view.graph.nodes and GOTO + target not in checkpoint["channel_values"]
        if source in ran and skipped:
            scene.link.notice(
                f"The graph now goes from {source} to {target}, but this checkpoint does not."
                f" To run {target}, route again from {source}.",
                Remedy("as-node", source),
            )
