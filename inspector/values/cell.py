"""One stored value, decoded only when someone looks at it, and whether two values are equal."""

import re
from collections.abc import Callable
from typing import Any

from inspector.storage.database import UNKNOWN
from inspector.values.decode import Bytes, decode, decrypt, opened
from inspector.values.model import MAX_DEPTH, Obj, Packed, Unreadable, Value
from inspector.values.objects import SNAPSHOT

_PENDING: Any = object()
# Extension 7, after a length of any width.
_SNAPSHOT_HEADER = re.compile(rb"(?:[\xd4-\xd8]|\xc7.|\xc8..|\xc9....)\x07", re.DOTALL)


class Cell:
    """One stored value, which is decoded when it is first looked at.

    `data` is the stored bytes, or a function that fetches `size` of them.
    """

    __slots__ = ("_data", "_tag", "_value", "size")

    def __init__(self, tag: str, data: Bytes | Callable[[], bytes], size: int = 0) -> None:
        self._tag = tag
        self._data = data
        self._value = _PENDING
        self.size = size if callable(data) else len(data)

    @classmethod
    def of(cls, value: Value, size: int = 0) -> "Cell":
        """Make a cell of a value that has no bytes of its own."""
        cell = cls("", b"")
        cell._value, cell.size = value, size
        return cell

    @property
    def payload(self) -> tuple[str, Bytes] | None:
        """The type tag and the decrypted bytes, if there are any."""
        tag, data = self._tag, self._data
        if not tag and self._value is not _PENDING:
            return None
        if callable(data):
            data = self._data = data()
        if "+" not in tag or tag.startswith(UNKNOWN):
            return tag, data
        plain = decrypt(tag, bytes(data))
        if isinstance(plain, Unreadable):
            self._value = plain
            return None
        return plain

    @property
    def value(self) -> Value:
        if self._value is _PENDING and (payload := self.payload):
            self._value = decode(*payload)
        return self._value

    def is_snapshot(self) -> bool:
        """Whether it is the wrapper that a DeltaChannel stores its whole value in."""
        if self._value is _PENDING and (payload := self.payload):
            tag, start = payload[0], memoryview(payload[1])[:40].tobytes()
            if tag == "msgpack":
                return _SNAPSHOT_HEADER.match(start) is not None
            if tag == "json":
                return start.startswith(b'{"lc"') and b'"delta_snapshot"' in start
        return isinstance(self.value, Obj) and self.value.type == SNAPSHOT

    def same(self, other: "Cell") -> bool:
        """Whether both hold one value, judged by their bytes where they have them."""
        if self._tag and self._tag == other._tag:
            if self.size != other.size:
                return False
            mine, theirs = self.payload, other.payload
            if mine and theirs:
                return memoryview(mine[1]).tobytes() == memoryview(theirs[1]).tobytes()
            if "+" in self._tag:  # Without the key, only the same bytes are surely the same value.
                return self._data == other._data
        return same(self.value, other.value)


def same(a: Value, b: Value, depth: int = 0) -> bool:
    """Whether two values are equal. NaN is itself, True is not 1, and an object's class counts."""
    if a is b or (type(a) is Packed and a == b):
        return True
    if depth > MAX_DEPTH:
        return False
    a, b = opened(a), opened(b)
    if isinstance(a, dict):
        if not isinstance(b, dict) or a.keys() != b.keys():
            return False
        if isinstance(a, Obj) and isinstance(b, Obj) and a.type != b.type:
            return False
        return all(same(item, b[key], depth + 1) for key, item in a.items())
    if isinstance(a, list):
        if not isinstance(b, list) or len(a) != len(b):
            return False
        return all(same(x, y, depth + 1) for x, y in zip(a, b, strict=True))
    if isinstance(a, bool) != isinstance(b, bool):
        return False
    return bool(a == b or (a != a and b != b))
