"""Which nodes a checkpoint starts, and which nodes made it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from inspector.history.channels import JOIN, NOT_NODES, SENDS, START, edge_target
from inspector.history.record import Record
from inspector.values import Unreadable, Value, opened


class Due(NamedTuple):
    """A task that a checkpoint starts: by channels, or by the Send at `send`."""

    name: str
    triggers: tuple[str, ...] = ()
    send: int | None = None
    spent: bool = False
    """The checkpoint counts it as run, having been saved while its step was half applied."""


class Wiring:
    """What the checkpoints of one graph have shown of the channels that start each node."""

    def __init__(self, records: Iterable[Record], edges: Iterable[tuple[str, str]] = ()) -> None:
        """`edges` are known from elsewhere: each is a channel, and the node that it starts."""
        self._listeners: dict[str, dict[str, None]] = {}
        self._triggers: dict[str, set[str]] = {}
        for channel, node in edges:
            self._add(channel, node)
        for record in records:
            for node, seen in record.seen.items():
                if node not in NOT_NODES:
                    for channel in seen:
                        self._add(channel, node)
            for channel in record.versions.keys() | record.held.keys():
                if target := edge_target(channel):
                    self._add(channel, target)

    def _add(self, channel: str, node: str) -> None:
        self._listeners.setdefault(channel, {})[node] = None
        self._triggers.setdefault(node, set()).add(channel)

    def listeners(self, channel: str) -> Iterable[str]:
        return self._listeners.get(channel, ())

    def triggers(self, node: str) -> set[str]:
        return self._triggers.get(node, set())


def is_self_describing(record: Record) -> bool:
    """Whether the names of its channels say all that is next, with no `Wiring`."""
    return record.v >= 3 and START not in record.held


def tells_next(record: Record) -> bool:
    """Whether all that could start a task is readable. On a server those are blobs of their own."""
    for channel in record.held:
        starts_tasks = channel == SENDS or channel.startswith(JOIN)
        if starts_tasks and isinstance(record.cell(channel).value, Unreadable):
            return False
    return record.readable


def due_tasks(record: Record, wiring: Wiring | None) -> list[Due]:
    fired: dict[str, tuple[str, ...]] = {}
    for channel in record.held:
        if target := edge_target(channel):
            if is_unseen(record, target, channel) and _is_ready(record, channel):
                fired[target] = (*fired.get(target, ()), channel)
        elif wiring and (channel == START or (record.v < 3 and record.hides(channel))):
            for node in wiring.listeners(channel) or ([START] if channel == START else []):
                if is_unseen(record, node, channel) and _is_released(record, channel):
                    fired[node] = (*fired.get(node, ()), channel)
    due = [Due(node, fired[node]) for node in sorted(fired)] if fired else []
    if sends := record.sends():
        return [Due(send["node"], (), index) for index, send in enumerate(sends)] + due
    return due


def nodes_that_ran(record: Record, parent: Record | None) -> list[str]:
    """Return the nodes that made a checkpoint.

    Not the parent's next nodes: a checkpoint saved late can list one a step early.
    """
    if record.source != "loop":
        return []
    before = parent.seen if parent else {}
    ran = [
        node
        for node, seen in record.seen.items()
        if seen and node not in NOT_NODES and seen != before.get(node)
    ]
    if parent and (sends := parent.sends()):
        ran += [send["node"] for send in sends]
    return sorted(ran)


def is_unseen(record: Record, node: str, channel: str) -> bool:
    version: Any = record.versions.get(channel)
    seen: Any = record.seen[node].get(channel) if node in record.seen else None
    if version is None or seen is None:
        return version is not None
    return isinstance(version, str) != isinstance(seen, str) or bool(version > seen)


def is_deferred(value: Value) -> bool:
    """Whether a channel's value is a deferred node's.

    A deferred node's channel holds its value, and whether the rest of the run is over.
    """
    return isinstance(value, list) and len(value) == 2 and isinstance(value[1], bool)


def _is_ready(record: Record, channel: str) -> bool:
    """Whether a channel starts its node now.

    A join waits for all its sources, and a deferred node for the rest of the run.
    """
    if record.is_null(channel):
        return True
    value = record.cell(channel).value
    if is_deferred(value):
        if not value[1]:
            return False
        value = opened(value[0])
    if not channel.startswith(JOIN):
        return True
    # A name may contain "+", so the sources are measured and not split.
    sources = channel.removeprefix(JOIN).rpartition(":")[0]
    return isinstance(value, list) and len("+".join(map(str, value))) == len(sources)


def _is_released(record: Record, channel: str) -> bool:
    """Whether an old conditional edge has seen all that it awaits.

    The `then` of an old conditional edge holds the nodes that it awaits, and those seen.
    """
    if not channel.endswith("::then"):
        return True
    value = record.cell(channel).value
    return isinstance(value, list) and len(value) == 2 and opened(value[0]) == opened(value[1])
