"""Deciding again what comes next, as if a node had just produced the state."""

import copy
from typing import Any

from langgraph.graph import END

from ...protocol.channels import (
    CONTROL_WRITES,
    GOTO,
    JOIN,
    NULL_TASK,
    SENDS,
    START,
)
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
    place, last_step = departure.at, departure.last_step
    saved = scene.saver.at(*place)
    if any(routing.node == node for routing in last_step):
        keeps_goto = not _has_edges(view.graph, node)
        kept = [routing for routing in last_step if routing.node != node or keeps_goto]
        rows = [row for routing in kept for row in routing.writes]
        scene.admit(rows)
        own = [row for routing in kept if routing.node == node for row in routing.writes]
        arguments = (scene.saver.value(row).arg for row in own if row.channel == SENDS)
        if departure.edits and any(not isinstance(arg, dict) or arg for arg in arguments):
            raise Refusal(
                f"{node} sent its tasks with a Command, so it has no router to give them the edit.",
                "Make the edit without counting it as that node's output.",
            )
        if own:
            scene.link.notice(f"{node} chose its own way with a Command, so that way is kept.")
        return [(row.channel, scene.saver.value(row)) for row in rows]

    tasks = view.graph.get_state(view.at(place[1])).tasks
    if all(task.name != node for task in tasks):
        return []
    sends = saved.checkpoint["channel_values"].get(SENDS, ())
    carried: list[Write] = []
    for task in tasks:
        output = [
            (c, v) for t, c, v in saved.pending_writes if t == task.id and c not in CONTROL_WRITES
        ]
        sent = isinstance(task.path[1], int)
        if output and (task.name != node or sent):
            carried += output
        elif task.name != node:
            carried.append((SENDS, sends[task.path[1]]) if sent else (GOTO + task.name, None))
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
