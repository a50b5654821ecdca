"""Rebuilding a DeltaChannel from its writes. Its reducer is not stored, so this is a reading."""

from itertools import compress, count
from operator import eq
from threading import Lock

import msgspec
from msgspec import Raw, Struct

from inspector.values import MISSING, Cell, Obj, Packed, Unknown, Unreadable, Value, opened
from inspector.values.messages import (
    REMOVE_ALL,
    Message,
    as_message,
    message_object,
    text_as_message,
)
from inspector.values.objects import SNAPSHOT

NEEDS_REDUCER = Unknown("only the graph's reducer can tell this DeltaChannel's value")


def without_snapshot_wrapper(value: Value) -> Value:
    return opened(value["value"]) if isinstance(value, Obj) and value.type == SNAPSHOT else value


def overwritten_with(write: Value) -> Value:
    """Return the value that an Overwrite sets, or MISSING for any other write."""
    if isinstance(write, Obj) and write.type == "Overwrite":
        return opened(write.get("value"))
    if isinstance(write, dict) and len(write) == 1:
        return opened(write.get("__overwrite__", MISSING))
    if isinstance(write, dict) and write.get("type") == "__overwrite__":
        return opened(write.get("value"))
    return MISSING


class _Shelf:
    """A list that only grows. Each value made of it by appending is a length, and no copy."""

    __slots__ = ("_ids", "_last_seen", "items", "lock")

    def __init__(self, items: list[Value], ids: list[str | None] | None = None) -> None:
        self.items, self._ids = items, ids
        self._last_seen: dict[str | None, int] | None = None
        self.lock = Lock()

    @property
    def ids(self) -> list[str | None]:
        if self._ids is None:
            self._ids = list(map(_id, self.items))
        return self._ids

    @property
    def last_seen(self) -> dict[str | None, int]:
        if self._last_seen is None:
            self._last_seen = dict(zip(self.ids, count()))
        return self._last_seen

    def append(self, items: list[Value], ids: list[str | None]) -> None:
        self.last_seen.update(zip(ids, count(len(self.items))))
        self.ids.extend(ids)
        self.items.extend(items)


class Grown(Cell):
    """A DeltaChannel's list. It is copied out only when someone looks at its `value`."""

    __slots__ = ("length", "shelf")

    def __init__(self, shelf: _Shelf, length: int, size: int = 0) -> None:
        super().__init__("", b"")
        self.shelf, self.length, self.size = shelf, length, size

    @property
    def payload(self) -> None:
        return None

    @property
    def value(self) -> list[Value]:
        return self.shelf.items[: self.length]

    @property
    def by_position(self) -> list[Value]:
        """The items with no copy. Unless it is a stored snapshot, later steps' items may follow."""
        return self.value if self.size else self.shelf.items

    def is_snapshot(self) -> bool:
        return False

    def same(self, other: Cell) -> bool:
        if isinstance(other, Grown) and (other.shelf is self.shelf or other.length != self.length):
            return other.length == self.length
        return super().same(other)

    def added_to(self, earlier: Cell | None) -> list[Value] | None:
        """Return its items after those of `earlier`; None unless it plainly begins with those."""
        if not isinstance(earlier, Grown) or earlier.length > self.length:
            return None
        items = self.shelf.items
        if earlier.shelf is self.shelf or earlier.value == items[: earlier.length]:
            return items[earlier.length : self.length]
        return None


def rebuilt_from(value: Value, size: int = 0, like: Cell | None = None) -> Cell:
    """Return a value as the start of a DeltaChannel.

    `size` is that of a stored snapshot. It shares `like`'s items if one begins the other.
    """
    if type(value) is not list:
        return Cell.of(value, size)
    if isinstance(like, Grown):
        with (shelf := like.shelf).lock:
            if all(map(eq, shelf.items, value)):
                if added := value[len(shelf.items) :]:
                    shelf.append(added, list(map(_id, added)))
                return Grown(shelf, len(value), size)
    return Grown(_Shelf(value.copy()), len(value), size)


def after_write(before: Cell, write: Value, *, chat: bool = False) -> Cell:
    """Return the value after a write: lists appended, messages merged by id, and maps merged.

    In a `chat`, a pair such as `("user", "hi")` is a message even with no other beside it.
    """
    if (replacement := overwritten_with(write)) is not MISSING:
        return rebuilt_from(replacement)
    if isinstance(write, Unreadable):
        return Cell.of(write)
    if not isinstance(before, Grown):
        value = before.value
        if isinstance(value, Unreadable):
            return before
        if isinstance(value, list):
            before = Grown(_Shelf(list(value)), len(value))
        elif value is MISSING and (isinstance(write, list) or as_message(write)):
            before = Grown(_Shelf([]), 0)
        elif type(write) is dict and (value is MISSING or type(value) is dict):
            return Cell.of(write if value is MISSING else {**value, **write})
        else:
            return Cell.of(NEEDS_REDUCER)
    is_one = not isinstance(write, list) or (chat and message_object(write))
    return _extended(before, [write] if is_one else write, chat)


def with_text_as_said(write: Value) -> Value | None:
    """Return a write with its bare texts as a user's messages. None if it has no such text."""
    items = write if type(write) is list else [write]
    if not any(type(item) is str for item in items) or message_object(write):
        return None
    return list(map(text_as_message, items))


class _Fields(Struct, gc=False):
    id: str | None = None


class _Instance(Struct, array_like=True, gc=False):
    module: Raw
    name: str
    fields: _Fields


_read_instance = msgspec.msgpack.Decoder(_Instance).decode


def _id(item: Value) -> str | None:
    if type(item) is Packed:
        try:  # Several times faster than opening it, which counts for a snapshot's thousands.
            return _read_instance(item.data).fields.id
        except (ValueError, RecursionError):
            item = opened(item)
    id = item.get("id") if isinstance(item, dict) else None
    return id if isinstance(id, str) else None


def _is_message_object(item: Value) -> bool:
    """Whether an item is surely a message.

    Beside one of these, or with an id, a map is taken for the shorthand of a message.
    """
    message = as_message(item)
    return message is not None and (isinstance(message.fields, Obj) or message.id is not None)


def _extended(before: Grown, added: list[Value], chat: bool) -> Grown:
    shelf, length = before.shelf, before.length
    if not all(type(item) is Packed for item in added):
        neighbours = (*shelf.items[max(length - 1, 0) : length], *added)
        is_beside = any(map(_is_message_object, neighbours))
        added = [
            (message_object(item) if is_beside or (chat and type(item) is list) else None) or item
            for item in added
        ]
    with shelf.lock:
        # A later snapshot, or the same step rebuilt before, shows that they were appended.
        if shelf.items[length : length + len(added)] == added:
            return Grown(shelf, length + len(added))
        ids = list(map(_id, added))
        named = [id for id in ids if id is not None]
        is_new = len(set(named)) == len(named) and shelf.last_seen.keys().isdisjoint(named)
        if is_new and len(shelf.items) == length and not any(map(_removes, added)):
            shelf.append(added, ids)
            return Grown(shelf, length + len(added))
        held = shelf.items[:length], shelf.ids[:length]
    return _merged(*held, added, list(map(as_message, added)))


def _removes(item: Value) -> bool:
    if type(item) is Packed and b"remove" not in bytes(item.data):
        return False
    return (message := as_message(item)) is not None and message.role == "remove"


def _merged(
    items: list[Value], ids: list[str | None], added: list[Value], messages: list[Message | None]
) -> Grown:
    wanted = {message.id for message in messages if message and message.id is not None}
    places = {ids[place]: place for place in compress(count(), map(wanted.__contains__, ids))}
    removed = set[int]()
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
    for place in sorted(removed, reverse=True):
        del items[place], ids[place]
    return Grown(_Shelf(items, ids), len(items))
