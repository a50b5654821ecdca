"""Carrying an edit into the pending Sends, each of which holds its own copy of the data."""

import copy
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import starmap
from typing import Any

from ...protocol.channels import SENDS
from ...protocol.refusal import Refusal, Remedy
from ...protocol.requests import Departure
from ...protocol.rows import FullRow, Place
from ..graph import inert
from ..saver import RowSaver
from ..scene import Scene
from .assigning import assign
from .coercion import ABSENT, Mismatch
from .patch import Patch
from .pending_calls import argument_of, calls_in
from .rerouting import call_routers

_Path = tuple[Any, ...]


def resend(scene: Scene, departure: Departure, patch: Patch, unedited: FullRow) -> None:
    """Give the Sends at the edited checkpoint the new values, or refuse the edit."""
    sends = sends_in(scene, scene.saver.rows[departure.at])
    if not sends or SENDS in patch.changed:
        return
    are_calls = all(map(calls_in, sends))
    new = None
    if departure.resent:
        scene.admit(departure.resent)
        new = [scene.saver.value(row) for row in departure.resent]
    elif not are_calls or patch.calls.added:
        new = _routed_again(scene, departure, sends, unedited)
    if new is None and patch.calls.added and are_calls:
        raise Refusal(
            f"No task was sent for the new call of {', '.join(patch.calls.added)}.",
            "Count the edit as the model's output, which routes again.",
            Remedy("as-node"),
        )
    if new is None:
        _refuse_what_was_worked_out(scene, sends, patch, unedited)
        new = [_with_copies_replaced(scene, send, patch) for send in patch.calls.follow(sends)]
    if scene.export(new) != scene.export(sends_in(scene, unedited)):
        _store(scene, departure.at, new)


def sends_in(scene: Scene, row: FullRow) -> list[Any]:
    return list(scene.saver.value(row)["channel_values"].get(SENDS) or ())


def node_of(send: Any) -> str:
    return str(send.body[2][0] if isinstance(send, inert.Opaque) else send.node)


def _store(scene: Scene, place: Place, sends: list[Any]) -> None:
    checkpoint = scene.saver.at(*place).checkpoint
    versions = checkpoint["channel_versions"]
    checkpoint["channel_values"][SENDS] = sends
    versions[SENDS] = scene.saver.get_next_version(versions.get(SENDS))
    scene.saver.replace(place, checkpoint)


def _routed_again(
    scene: Scene, departure: Departure, sends: list[Any], unedited: FullRow
) -> list[Any] | None:
    """Return the Sends that the routers make of the edited state, or None if no router sent them.

    The routers are also asked about the unedited state. That tells what the edit has changed
    from what has changed in the code, and what an earlier edit of a Send has.
    """
    senders = [r.node for r in departure.last_step if any(w.channel == SENDS for w in r.writes)]
    view = scene.view(departure.at.ns)
    branches = getattr(getattr(view and view.graph, "builder", None), "branches", {})
    if not (view and senders and all(branches.get(node) for node in senders)):
        return None
    senders = list(dict.fromkeys(senders))
    try:
        before = _sent_by(scene, unedited, senders)
    except Refusal:
        return None
    if list(map(node_of, before)) != list(map(node_of, sends)):
        return None
    after = _sent_by(scene, scene.saver.rows[departure.at], senders)
    if not after:
        raise Refusal(
            f"After this edit, {', '.join(senders)} would send no task at all.",
            "Count the edit as that node's output, which routes again.",
            Remedy("as-node", senders[0]),
        )
    kept = {scene.export(routed): stored for routed, stored in zip(before, sends, strict=True)}
    if list(map(scene.export, after)) == list(map(scene.export, before)):
        return sends
    scene.link.notice(f"The tasks that {', '.join(senders)} sent are sent again, with the edit.")
    return [kept.get(scene.export(send), send) for send in after]


def _sent_by(scene: Scene, row: FullRow, nodes: Sequence[str]) -> list[Any]:
    """Call these nodes' routers on a checkpoint, in a scratch copy of the thread."""
    sends = []
    for node in nodes:
        scratch = RowSaver(scene.saver.serde, scene.saver.thread)
        past = [write for write in scene.saver.rows.writes() if write.checkpoint != row.id]
        scratch.add([*scene.saver.rows.values(), row], past)
        view = scene.view(row.ns)
        assert view
        graph = copy.copy(view.graph)
        graph.checkpointer = scratch
        call_routers(scene, graph, row.ns, node)
        sends += sends_in(scene, scratch.rows[row.ns, scratch.newest()[row.ns]])
    return sends


def _with_copies_replaced(scene: Scene, send: Any, patch: Patch) -> Any:
    """Replace each edited channel that a Send carries whole, under the channel's own name."""
    for path, part in list(_parts(argument_of(send), depth=2)):
        name = path[-1] if path else None
        if name not in patch.changed or patch.before[name] is ABSENT:
            continue
        if scene.export(part) == scene.export(patch.before[name]):
            try:
                send = assign(send, Any, ("arg", *path), partial(_constant, patch.changed[name]))
            except Mismatch:
                continue
    return send


def _constant(value: Any, *_: Any) -> Any:
    return value


def _refuse_what_was_worked_out(
    scene: Scene, sends: Sequence[Any], patch: Patch, unedited: FullRow
) -> None:
    """Refuse unless each Send holds only a tool call, or only whole channels under their names."""
    state = {**scene.saver.value(unedited)["channel_values"], **patch.before}

    def is_copied(name: Any, part: Any) -> bool:
        held = state.get(name, ABSENT)
        return held is not ABSENT and scene.export(part) == scene.export(held)

    for index, send in enumerate(sends):
        argument = argument_of(send)
        is_state = isinstance(argument, dict) and all(starmap(is_copied, argument.items()))
        if not (is_state or calls_in(send)):
            raise Refusal(
                f"The next task of {node_of(send)} was sent its own copy of the data, which may"
                " have been worked out from the old value.",
                "Edit that copy too, or start from before the node that sent it.",
                Remedy("set", f"{SENDS}[{index}].arg=…"),
                Remedy("at"),
            )


def _parts(value: Any, depth: int, path: _Path = ()) -> Iterator[tuple[_Path, Any]]:
    """Yield a value and all that it holds, each with its path."""
    yield path, value
    if isinstance(value, inert.Opaque):
        value = value.body[2] if value.code in inert.NAMES_A_CLASS else None
    if isinstance(value, (list, tuple)):
        value = dict(enumerate(value))
    fields = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    for key, item in fields.items() if depth else ():
        yield from _parts(item, depth - 1, (*path, key))
