"""Refusing to run on from rows whose source has lost something that the run needs."""

import typing
from collections import abc
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import typing_extensions
from langchain_core.messages import BaseMessage

from ...protocol.channels import CONTROL_WRITES, GOTO, SENDS, START
from ...protocol.losses import FROM_JSON, LOST, UNNAMED
from ...protocol.refusal import Refusal, Remedy
from ...protocol.requests import Departure
from ...protocol.rows import Blob, FullRow
from ..edit.coercion import alternatives, fields_of
from . import inert

if TYPE_CHECKING:
    from ..scene import Scene

_ON_THE_SERVER = Remedy("write")
_LISTS = (list, abc.Sequence, abc.MutableSequence, abc.Iterable, abc.Collection)


def check_losses(scene: "Scene", departure: Departure | None, *, new_turn: bool = False) -> None:
    """Check what storing has lost from the state. Without a departure, one task runs alone."""
    for place in scene.saver.newest().items():
        is_tip = bool(departure and place == departure.at)
        edits = departure.edits if departure and is_tip else ()
        replaced = {edit.path[0] for edit in edits if len(edit.path) == 1 and not edit.merge}
        routed_anew = new_turn or bool(departure and is_tip and departure.as_node)
        row = scene.saver.rows[place]
        _check_parts(scene, row, replaced | ({SENDS, START} if routed_anew else set()))
        marker = row.read_metadata().get("inspector")
        if isinstance(marker, dict) and marker.get(FROM_JSON):
            _check_classes(scene, row, replaced)
            if departure and not new_turn and row.ns in departure.live:
                _check_routes(scene, row, routed_anew)


def _check_parts(scene: "Scene", row: FullRow, replaced: Collection[str]) -> None:
    held = _if_marked(row.blob, {"channel_values": {}})["channel_values"]
    writes = [(w.channel, _if_marked(w.blob)) for w in scene.saver.writes_at((row.ns, row.id))]
    for name, value in (*held.items(), *writes):
        if name in replaced or name in CONTROL_WRITES or not (reason := _why_lost(value)):
            continue
        if name == SENDS:
            nodes = ", ".join(sorted({send.body[2][0] for send in _as_list(value)}))
            raise Refusal(
                f"A Send to {nodes} cannot run: {reason}.",
                "Start from the step before, which sends again.",
                Remedy("at"),
            )
        raise Refusal(
            f"A part of {name} is lost: {reason}.",
            "Set the whole channel, or start from an earlier step.",
            Remedy("set", f"{name}=…"),
            Remedy("at"),
        )


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _if_marked(blob: Blob, otherwise: Any = None) -> Any:
    """Return a blob's inert value, if its bytes can hold the mark of a loss."""
    may_be = blob.type == "msgpack" and bytes([LOST, 0x92]) in blob.data
    return inert.unpack(blob.data) if may_be else otherwise


def _why_lost(value: Any) -> str | None:
    if isinstance(value, inert.Opaque):
        return value.body[0] if value.code == LOST else _why_lost(value.body)
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return next(filter(None, map(_why_lost, items)), None)


def _check_classes(scene: "Scene", row: FullRow, replaced: Collection[str]) -> None:
    view = scene.view(row.ns)
    if view is None or (row.ns and scene.declared_graph(row.ns) is None):
        raise Refusal(
            f"The server's JSON has only a part of the state of {row.ns.partition(':')[0]}'s"
            " subgraph, which its graph does not declare.",
            "Start from a step of the root graph, or run it on the server.",
            Remedy("at"),
            _ON_THE_SERVER,
        )
    if not hasattr(view.graph, "builder"):
        raise Refusal(
            "The server's JSON has neither the results of an entrypoint's tasks nor what it saved.",
            "Run it on the server.",
            _ON_THE_SERVER,
        )
    kinds = {
        name: kind
        for schema in view.graph.builder.schemas
        for name, kind in (fields_of(schema) or {}).items()
    }
    for name, value in scene.saver.value(row)["channel_values"].items():
        if name not in replaced and (lost := _class_lost(value, kinds.get(name, Any))):
            raise Refusal(
                f"{name} held {lost}, which the server's JSON does not keep.",
                "Set the whole channel, start from an earlier step, or run it on the server.",
                Remedy("set", f"{name}=…"),
                Remedy("at"),
                _ON_THE_SERVER,
            )


def _class_lost(value: Any, annotation: Any) -> str | None:
    """Name what the annotation calls for somewhere in a value, where JSON has lost it."""
    if value is None:
        return "infinity or NaN" if alternatives(annotation) == (float,) else None
    if isinstance(value, BaseMessage):
        return None
    options = [kind for kind in alternatives(annotation) if kind is not type(None)]
    losses = [_lost_as(value, kind) for kind in options]
    return losses[0] if losses and all(losses) else None


def _lost_as(value: Any, kind: Any) -> str | None:
    container, args = typing.get_origin(kind) or kind, typing.get_args(kind)
    if kind in (Any, object) or not isinstance(container, type):
        return None
    parts: list[tuple[Any, Any]] = []
    if isinstance(value, dict) and typing_extensions.is_typeddict(container):
        fields = fields_of(container) or {}
        parts = [(item, fields.get(name, Any)) for name, item in value.items()]
    elif isinstance(value, dict) and issubclass(dict, _plain(container)):
        parts = [pair for item in value.items() for pair in zip(item, args, strict=False)]
    elif isinstance(value, list) and container in _LISTS:
        parts = [(item, args[0]) for item in value] if args else []
    elif container in (str, int, float, bool, list, dict):  # A node may write another kind.
        is_key = container is int and isinstance(value, str)
        return "a number as a key" if is_key and value.isdecimal() else None
    elif issubclass(container, BaseMessage) or not isinstance(value, _plain(container)):
        return None if issubclass(container, BaseMessage) else f"a {container.__name__}"
    return next(filter(None, (_class_lost(*part) for part in parts)), None)


def _plain(kind: type) -> type:
    """Return a class that `isinstance` accepts in place of an annotation."""
    is_special = typing_extensions.is_typeddict(kind) or typing_extensions.is_protocol(kind)
    return type(None) if is_special else kind


def _check_routes(scene: "Scene", row: FullRow, routed_anew: bool) -> None:
    checkpoint = scene.saver.value(row)
    held, seen = checkpoint["channel_values"], checkpoint["versions_seen"]
    if GOTO + UNNAMED in held and not routed_anew:
        raise _route_lost("which node is next")
    if any(w.channel not in CONTROL_WRITES for w in scene.saver.writes_at((row.ns, row.id))):
        raise Refusal(
            "The server's JSON does not say where the tasks that have finished lead.",
            "Run the whole step again, or run it on the server.",
            Remedy("at", "head"),
            _ON_THE_SERVER,
        )
    view = scene.view(row.ns)
    assert view
    builder = view.graph.builder
    if not any(name.startswith((GOTO, SENDS)) for name in held) and not routed_anew:
        return

    def may_wait(node: str, sources: Collection[str]) -> bool:
        # The server may not name a node that a join has started.
        last = max([*seen.get(node, {}).values(), *seen.get(UNNAMED, {}).values(), ""])
        ran = [max(seen[s].values(), default="~") for s in sources if s in seen]
        return any(version > last for version in ran)

    for sources, node in builder.waiting_edges:
        if may_wait(node, sources):
            raise _route_lost(f"which of {', '.join(sources)} have reached {node}")
    for node, spec in builder.nodes.items():
        if spec.defer and GOTO + node not in held and may_wait(node, set(seen) - {START}):
            raise _route_lost(f"whether the deferred node {node} is waiting")


def _route_lost(what: str) -> Refusal:
    return Refusal(
        f"The server's JSON does not say {what}.",
        "Start from an earlier step, or run it on the server.",
        Remedy("at"),
        _ON_THE_SERVER,
    )
