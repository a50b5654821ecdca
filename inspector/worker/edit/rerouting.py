"""Deciding again what comes next, as if a node had just produced the state."""

import copy
from typing import Any

from langgraph.graph import END

from ...protocol.channels import (
    GOTO,
    JOIN,
    NULL_TASK,
    SENDS,
    START,
)
from ...protocol.questions import Rerouting
from ...protocol.refusal import Refusal, suggest
from ...protocol.requests import Departure
from ...protocol.rows import Place
from .. import internals
from ..graph.loading import LOOP
from ..internals import Write
from ..scene import BoundGraph, Scene
from .coercion import reasons


def reroute(scene: Scene, departure: Departure, node: str) -> None:
    """Store a checkpoint after the one of the departure."""
    place = departure.at
    view = scene.view(place[0])
    if view is None:
        raise Refusal(
            "This subgraph is built as its node runs, so its routers cannot be called.",
            "Edit it without routing again.",
        )
    if node not in view.graph.nodes:
        known = [name for name in view.graph.nodes if name != START]
        raise Refusal(f"The graph has no node {node!r} here.", suggest(node, known))

    carried = _other_work(scene, view, departure, node)
    for write in scene.saver.writes_at(place):
        if write.task != NULL_TASK:
            scene.saver.drop(write)
    graph = copy.copy(view.graph)
    graph.nodes = {**graph.nodes, node: internals.with_extra_writes(graph.nodes[node], carried)}
    original = scene.saver.rows[place]
    _empty_own_joins(scene, graph, place, node)
    call_routers(scene, graph, place.ns, node)
    scene.saver.add([original])


def call_routers(scene: Scene, graph: Any, ns: str, node: str) -> None:
    """Have `graph` store a checkpoint in which `node` has just run and returned nothing."""
    view = scene.view(ns)
    assert view
    context = internals.typed_context(graph, scene.context)
    settings = {**view.config["configurable"], **internals.runtime_settings(context, graph.store)}
    if ns:
        settings |= internals.subgraph_settings(graph.checkpointer, ns, scene.saver.parents(ns))
    config = {**view.config, "configurable": settings}
    try:
        # The awaited form calls both kinds of router.
        LOOP.run_until_complete(graph.aupdate_state(config, {}, as_node=node))
    except Exception as error:
        raise Refusal(f"Routing from {node} failed: {reasons(error)}.") from None


def _other_work(scene: Scene, view: BoundGraph, departure: Departure, node: str) -> list[Write]:
    """Return the writes that keep what `update_state` would drop: parallel branches, and a goto."""
    saver, place = scene.saver, departure.at
    kept = scene.link.unless_refused(
        Rerouting(_has_edges(view.graph, node), saver.writes_at(place))
    )
    scene.admit(kept.writes)
    sends = saver.at(*place).checkpoint["channel_values"].get(SENDS, ())
    carried: list[Write] = [(row.channel, saver.value(row)) for row in kept.writes]
    for _, name, index in kept.tasks:
        if index is None:
            carried.append((GOTO + name, None))
        else:
            carried += [(SENDS, send) for send in sends[index : index + 1]]
    return [(channel, value) for channel, value in carried if channel in view.graph.channels]


def _has_edges(graph: Any, node: str) -> bool:
    builder = graph.builder
    return (
        any(source == node and target != END for source, target in builder.edges)
        or any(node in sources for sources, _ in builder.waiting_edges)
        or bool(builder.branches.get(node))
    )


def _empty_own_joins(scene: Scene, graph: Any, place: Place, node: str) -> None:
    """Empty the joins that would start the node.

    An update uses up no join, so a node that was next through one would still run.
    """
    saver = scene.saver
    checkpoint = saver.at(*place).checkpoint
    channels = internals.live_channels(graph, saver.at(*place))
    for name in graph.nodes[node].triggers:
        if name.startswith((JOIN, GOTO)) and channels[name].is_available():
            del checkpoint["channel_values"][name]
    saver.replace(place, checkpoint)
