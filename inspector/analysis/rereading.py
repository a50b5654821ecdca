"""Reading one channel at many checkpoints."""

from typing import NamedTuple

from inspector.analysis.diff.values import Change
from inspector.history import Checkpoint, History
from inspector.history.deltas import Grown
from inspector.history.record import version_number
from inspector.values import MISSING, Cell, Unknown, Unreadable, Value, opened
from inspector.values.decode import decode

# msgpack's markers of an array, whose length follows in two bytes or in four.
_ARRAY_16, _ARRAY_32 = 0xDC, 0xDD
_HEADER_SIZES = {_ARRAY_16: 3, _ARRAY_32: 5}
_SHORT_ARRAY = 9
_FEW_ITEMS = 16


def channel_at(history: History, checkpoint: Checkpoint | None, name: str) -> Cell | None:
    """Return a channel's cell. One that cannot be rebuilt differs once it has been written."""
    cell = history.cell(checkpoint, name) if checkpoint else None
    if checkpoint and type(cell) is Cell and not cell.size and isinstance(cell.value, Unreadable):
        version = version_number(history.record(checkpoint).versions.get(name))
        kind = Unknown if isinstance(cell.value, Unknown) else Unreadable
        return Cell.of(kind(f"{cell.value.reason} (version {version})"))
    return cell


def appended(old: Cell | None, new: Cell) -> tuple[int, list[Value]] | None:
    """Return the length of the list `old` and the items that `new` adds to it, at the cost of
    those.

    None unless it is plain that nothing else differs.
    """
    if isinstance(new, Grown):
        added = new.added_to(old)
        return None if added is None else (new.length - len(added), added)
    before, after = _array(old), _array(new)
    if not before or not after or after.length < before.length:
        return None
    if not after.body.tobytes().startswith(before.body):
        return None
    added = _items(after.length - before.length, after.body[len(before.body) :])
    return (before.length, added) if type(added) is list else None


def grown_by(old: Cell | None, new: Cell | None, channel: str) -> list[Change] | None:
    """Return the changes of a DeltaChannel's list that only grew, reading just the new items."""
    if not isinstance(new, Grown) or (added := new.added_to(old)) is None:
        return None
    return [
        Change("added", (channel, at), (channel, at), MISSING, opened(item), in_list=True)
        for at, item in enumerate(added, new.length - len(added))
    ]


class _Array(NamedTuple):
    length: int
    body: memoryview


def _array(cell: Cell | None) -> _Array | None:
    payload = cell.payload if cell else None
    if not payload or payload[0] != "msgpack" or not (data := memoryview(payload[1])):
        return None
    if data[0] >> 4 == _SHORT_ARRAY:
        return _Array(data[0] & 15, data[1:])
    start = _HEADER_SIZES.get(data[0])
    return _Array(int.from_bytes(data[1:start]), data[start:]) if start else None


def _items(count: int, body: bytes | memoryview) -> Value:
    return decode("msgpack", bytes([_ARRAY_32]) + count.to_bytes(4) + body)


class Rereader:
    """Decodes only the items that the last list lacked. Its lists share the other items."""

    def __init__(self) -> None:
        self._body = b""
        self._items: list[Value] = []
        self._grown: Grown | None = None

    def borrow(self, cell: Cell | None) -> Value:
        """Return a cell's value. The list that it last lent may be changed to make this one."""
        if not isinstance(cell, Grown):
            return self.value(cell)
        if (added := cell.added_to(self._grown)) is None:
            self._body, self._items = b"", cell.value
        else:
            self._items += added
        self._grown = cell
        return self._items

    def give_up(self) -> None:
        """Leave the list that was lent to its borrower."""
        self._grown = None

    def value(self, cell: Cell | None) -> Value:
        if cell is None:
            return MISSING
        if not (array := _array(cell)) or array.length < _FEW_ITEMS:
            return cell.value
        count, body = array.length, array.body.tobytes()
        known = len(self._items) if self._body else 0
        if 0 < count <= known and self._body.startswith(body):
            items = self._items[:count]
        elif count > known > 0 and body.startswith(self._body):
            added = _items(count - known, body[len(self._body) :])
            items = self._items + added if type(added) is list else cell.value
        else:
            items = cell.value
        if type(items) is list:
            self._body, self._items, self._grown = body, items, None
        return items
