"""Forgetting a step's work under way, where the parent finds that it would miss an edit."""

import hashlib
from typing import Any

from ...protocol.channels import START
from ...protocol.questions import Edited
from ...protocol.requests import Departure, DueTask
from ...protocol.rows import FullRow, write_key
from ..scene import Scene
from .patch import Patch
from .pending_calls import calls_in
from .resending import node_of, sends_in


def restart_stale_work(scene: Scene, departure: Departure, patch: Patch, unedited: FullRow) -> None:
    saver, place = scene.saver, departure.at
    writes = saver.writes_at(place)
    old, new = (
        [_gist(scene, send) for send in sends_in(scene, row)]
        for row in (unedited, saver.rows[place])
    )
    readers = {task.node for task in departure.tasks if _reads(scene, departure, task, patch)}
    edited = Edited(writes, sorted(patch.replaced), sorted(readers), old, new)
    restart = scene.link.unless_refused(edited)
    dropped = set(restart.dropped)
    for write in writes:
        if write_key(write) in dropped:
            saver.drop(write)
    for ns in restart.namespaces:
        saver.forget(ns)


def _gist(scene: Scene, send: Any) -> str:
    """Return what tells a Send from another. For a tool call, that is only the call."""
    digest = hashlib.sha256(scene.export(calls_in(send) or send).data)
    return f"{node_of(send)} {digest.hexdigest()}"


def _reads(scene: Scene, departure: Departure, task: DueTask, patch: Patch) -> bool:
    """Whether an edited channel is in the node's input. Without the graph, it may be."""
    view = scene.view(departure.at.ns)
    node = view.graph.nodes.get(task.node) if view else None
    if node is None or START in patch.changed:
        return True
    read = {node.channels} if isinstance(node.channels, str) else set(node.channels)
    if builder := getattr(node.bound, "builder", None):
        read &= builder.schemas[builder.input_schema].keys()
    return not read.isdisjoint(patch.changed)
