"""Making a fork on an Agent Server: a copy of the thread, moved to a checkpoint and edited."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple

import msgspec

from inspector.errors import Refusal, Remedy
from inspector.history import Origin
from inspector.history.forks import MARKER, MARKER_VERSION
from inspector.replay.events import Notice, OnEvent
from inspector.replay.job import Assignment, Start
from inspector.sources.server.answers import UNFINISHED, ServerState
from inspector.sources.server.client import Client, ServerSaid
from inspector.sources.server.fetching import read_states
from inspector.values import MISSING, format_path

_REMOVE_ALL = {"type": "remove", "id": "__remove_all__", "content": ""}
_LOCALLY = "Without writing to the server, a local fork takes any edit."


class Copy(NamedTuple):
    thread: str
    moved: bool
    """Whether its head is a new checkpoint, whose tasks and questions have new ids."""


class _Reduced(Refusal):
    def __init__(self, channels: Sequence[str]) -> None:
        super().__init__(
            f"The server's reducer does not let {', '.join(channels)} be set to that.", _LOCALLY
        )
        self.channels = channels


def make_copy(client: Client, start: Start, on_event: OnEvent) -> Copy:
    """Copy a thread on the server, move the copy to the start and edit it.

    An edit that does not come out as it was asked for leaves no copy behind.
    """
    at = start.at or start.history.head
    pointer = {"checkpoint_id": at.id, "checkpoint_ns": ""}
    if not (start.edits or start.as_node):
        step_back = {"values": None, "as_node": "__copy__", "checkpoint": pointer}
        return _copy(client, start, step_back if start.at else None, lambda _: None)
    path = f"/threads/{start.history.thread}/state/checkpoint"
    before = client.read(path, ServerState, {"checkpoint": pointer})
    old = _values(before)
    wanted = _edited(old, start.edits)
    for name in {edit.path[0] for edit in start.edits if len(edit.path) > 1}:
        if not _are_messages(wanted[name]):
            on_event(Notice(f"{name} is sent as JSON: any object in it arrives as a plain dict."))
    # With a node named, a whole channel passes through its reducer, as in a local fork.
    merged = {edit.path[0] for edit in start.edits if start.as_node and len(edit.path) == 1}
    exact = {name: value for name, value in wanted.items() if name not in merged}
    values = wanted | {name: _replacing(old.get(name), value) for name, value in exact.items()}
    ran = set(start.history.ran(at))
    node = start.as_node or (ran.pop() if len(ran) == 1 else None)

    def check(after: ServerState) -> None:
        now = _values(after)
        if wrong := [name for name, value in exact.items() if not _holds(now.get(name), value)]:
            raise _Reduced(wrong)
        if not start.as_node and _next(after) != _next(before):
            raise Refusal(
                f"The server routes again after an edit, and {_next(after)} would be next,"
                f" not {_next(before)}.",
                f"{_LOCALLY} Or let it route again.",
                Remedy("as-node", node or "NODE"),
            )

    update = {"checkpoint": pointer} | ({"as_node": node} if node else {})
    try:
        return _copy(client, start, update | {"values": values or None}, check)
    except ServerSaid as said:
        if node or said.status != 500:  # The JavaScript server keeps its reason to itself.
            raise
        raise Refusal(
            f"{said.cause} It may not know which node's output the edit is to count as.",
            f"{_LOCALLY} Or name that node.",
            Remedy("as-node", min(ran, default="NODE")),
        ) from None
    except _Reduced as reduced:
        if any(_are_messages(wanted[name]) for name in reduced.channels):
            raise  # Past their reducer, messages would stay dicts.
        values |= {name: {"__overwrite__": wanted[name]} for name in reduced.channels}
        return _copy(client, start, update | {"values": values}, check)


def _copy(
    client: Client,
    start: Start,
    update: dict[str, Any] | None,
    check: Callable[[ServerState], None],
) -> Copy:
    history, at = start.history, start.at or start.history.head
    origin = Origin(history.thread, at.id)
    thread = client.change("POST", f"/threads/{origin.thread}/copy", {})["thread_id"]
    try:
        if update:
            client.change("POST", f"/threads/{thread}/state", update)
        check(head := next(read_states(client, thread, size=1)))
        marker: dict[str, Any] = {"v": MARKER_VERSION, "origin": origin._asdict()}
        if history.step(at).next and not start.as_node:
            marker[UNFINISHED] = head.id
        client.change("PATCH", f"/threads/{thread}", {"metadata": {MARKER: marker}})
    except BaseException:
        with suppress(Refusal):
            client.change("DELETE", f"/threads/{thread}")
        raise
    return Copy(thread, update is not None)


def _values(state: ServerState) -> dict[str, Any]:
    values = msgspec.json.decode(state.values)
    return values if isinstance(values, dict) else {}


def _next(state: ServerState) -> str:
    return ", ".join(sorted(task.name for task in state.tasks)) or "nothing"


def _edited(values: dict[str, Any], edits: Sequence[Assignment]) -> dict[str, Any]:
    """Return the channels that the edits touch, each as a whole."""
    names = [edit.path[0] for edit in edits]
    wanted = {name: deepcopy(values[name]) for name in names if name in values}
    for path, value in edits:
        if value is MISSING and len(path) == 1:
            raise Refusal(f"The server cannot remove the whole channel {path[0]}.", _LOCALLY)
        try:
            holder: Any = wanted
            for part in path[:-1]:
                holder = holder[part]
            if value is MISSING:
                del holder[path[-1]]
            elif isinstance(holder, list) and path[-1] == len(holder):
                holder.append(value)
            else:
                holder[path[-1]] = value
        except (LookupError, TypeError):
            raise Refusal(f"There is no {format_path(path)} at that checkpoint.") from None
    return wanted


def _are_messages(value: Any) -> bool:
    return isinstance(value, list) and any(
        isinstance(item, dict) and "content" in item and ("type" in item or "role" in item)
        for item in value
    )


def _replacing(old: Any, new: Any) -> Any:
    """Return the update that makes `new` of `old`, if the channel has the usual reducer."""
    if not (_are_messages(old) and isinstance(new, list) and all(type(m) is dict for m in new)):
        return new
    if [m.get("id") for m in old] == [m.get("id") for m in new]:
        return [after for before, after in zip(old, new, strict=True) if before != after]
    return [_REMOVE_ALL, *new]


def _holds(found: Any, wanted: Any) -> bool:
    """Whether the server now has the wanted value.

    The server fills in what a message leaves out, so only those given whole are compared.
    """
    if not (_are_messages(wanted) and isinstance(found, list)) or found == wanted:
        return bool(found == wanted)
    return len(found) == len(wanted) and all(
        isinstance(one, dict)
        and one.get("type") != "remove"
        and (not isinstance(other, dict) or "additional_kwargs" not in other or one == other)
        for one, other in zip(found, wanted, strict=True)
    )
