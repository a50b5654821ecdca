"""Rebuilding a DeltaChannel from its writes. Its reducer is not stored, so this is a reading."""

from collections.abc import Iterable
from itertools import compress, count
from typing import NamedTuple

from inspector.values import MISSING, Cell, Obj, Unknown, Unreadable, Value, opened
from inspector.values.messages import REMOVE_ALL, as_message, message_object
from inspector.values.objects import SNAPSHOT

NEEDS_REDUCER = Unknown("only the graph's reducer can tell this DeltaChannel's value")


def without_snapshot_wrapper(value: Value) -> Value:
    return opened(value["value"]) if isinstance(value, Obj) and value.type == SNAPSHOT else value


def overwritten_with(write: Value) -> Value:
    """The value that an Overwrite sets, or MISSING for any other write."""
    if isinstance(write, Obj) and write.type == "Overwrite":
        return opened(write.get("value"))
    if isinstance(write, dict) and len(write) == 1:
        return opened(write.get("__overwrite__", MISSING))
    if isinstance(write, dict) and write.get("type") == "__overwrite__":
        return opened(write.get("value"))
    return MISSING


class Rebuilt(NamedTuple):
    """A channel's value at one checkpoint. Branches and threads may share it."""

    cell: Cell
    ids: list[str | None]
    """Of a list, each item's id: a write finds its place without opening the earlier items."""
    last_seen: dict[str | None, int]
    """Where each id last stood, here or in any value made from the same start. It only grows."""

    @classmethod
    def of(cls, value: Value) -> "Rebuilt":
        ids = list(map(_id, value)) if isinstance(value, list) else []
        return cls(Cell.of(value), ids, dict(zip(ids, count())))

    @property
    def size(self) -> int:
        """In bytes, of its pointers alone. The items are shared with its neighbours."""
        value = self.cell.value
        return 8 * (len(self.ids) + (len(value) if isinstance(value, list | dict) else 0))

    def after(self, writes: Iterable[Value]) -> "Rebuilt":
        """Lists are appended, messages replaced or removed by id, and maps merged."""
        rebuilt = self
        for write in writes:
            rebuilt = _applied(rebuilt, write)
        return rebuilt


def _applied(before: Rebuilt, write: Value) -> Rebuilt:
    value = before.cell.value
    if (replacement := overwritten_with(write)) is not MISSING:
        return Rebuilt.of(replacement)
    if isinstance(value, Unreadable) or isinstance(write, Unreadable):
        return before if isinstance(value, Unreadable) else Rebuilt.of(write)
    if isinstance(value, list) or (
        value is MISSING and (isinstance(write, list) or as_message(write))
    ):
        return _extended(before, write if isinstance(write, list) else [write])
    if type(write) is dict and (value is MISSING or type(value) is dict):
        return Rebuilt.of(write if value is MISSING else {**value, **write})
    return Rebuilt.of(NEEDS_REDUCER)


def _id(item: Value) -> str | None:
    item = opened(item)
    id = item.get("id") if isinstance(item, dict) else None
    return id if isinstance(id, str) else None


def _is_message_object(item: Value) -> bool:
    """Beside one of these, or with an id, a map is taken for the shorthand of a message."""
    message = as_message(item)
    return message is not None and (isinstance(message.fields, Obj) or message.id is not None)


def _extended(before: Rebuilt, added: list[Value]) -> Rebuilt:
    held = [] if before.cell.value is MISSING else before.cell.value
    added = [opened(item) for item in added]
    if any(_is_message_object(item) for item in (*held[-1:], *added)):
        added = [message_object(item) or item for item in added]
    messages = list(map(as_message, added))
    places = _places(before, {m.id for m in messages if m and m.id is not None})
    items, ids, removed = list(held), before.ids.copy(), set[int]()
    for item, message in zip(added, messages, strict=True):
        id = message.id if message else None
        if message and id is not None and message.role == "remove":
            if id == REMOVE_ALL:
                items, ids, places, removed = [], [], {}, set()
            elif id in places:
                removed.add(places.pop(id))
        elif id in places:
            items[places[id]] = item
        else:
            if id is not None:
                places[id] = len(items)
            items.append(item)
            ids.append(_id(item))
            before.last_seen[ids[-1]] = len(ids) - 1
    for place in sorted(removed, reverse=True):
        del items[place], ids[place]
    return Rebuilt(Cell.of(items), ids, before.last_seen)


def _places(rebuilt: Rebuilt, wanted: set[str]) -> dict[str | None, int]:
    """The list is searched only where a removal or another branch has moved one of these ids."""
    _, ids, last_seen = rebuilt
    places: dict[str | None, int] = {id: last_seen[id] for id in wanted if id in last_seen}
    if all(ids[place : place + 1] == [id] for id, place in places.items()):
        return places
    return {ids[place]: place for place in compress(count(), map(wanted.__contains__, ids))}
