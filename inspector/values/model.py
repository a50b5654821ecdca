"""The inert stand-ins for what a blob describes."""

from collections.abc import Iterable, Mapping
from typing import Any, Final, Self

from msgspec import msgpack
from msgspec.msgpack import Ext

from inspector.protocol.losses import LOST

Value = Any

Packed = Ext
"""An object whose bytes are not decoded yet. Equal bytes make equal ones."""

MAX_DEPTH: Final = 300
DAMAGE = (ValueError, TypeError, IndexError, KeyError, AttributeError, OverflowError)
"""What decoding damaged bytes may raise."""


class Obj(dict[Any, Any]):
    """An instance of a class that we do not import: its fields, and the class's name."""

    __slots__ = ("type",)

    def __init__(self, type: str, fields: Mapping[Any, Any]) -> None:
        dict.update(self, fields)
        self.type = type


class Items(list[Any]):
    """A set, a deque or another collection that is no list."""

    __slots__ = ("type",)

    def __init__(self, type: str, items: Iterable[Any]) -> None:
        super().__init__(items)
        self.type = type


class Text(str):
    """An object that reads best as text: a date, an id, a decimal, an enum member."""

    type: str

    def __new__(cls, type: str, text: str) -> Self:
        self = super().__new__(cls, text)
        self.type = type
        return self


class Secret:
    """A value that can be compared, but not shown."""

    __slots__ = ("hidden",)
    MASK: Final = "**********"

    def __init__(self, hidden: Value) -> None:
        self.hidden = hidden

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Secret) and bool(self.hidden == other.hidden)

    def __hash__(self) -> int:
        return hash(repr(self.hidden))

    def __repr__(self) -> str:
        return self.MASK


class Unreadable:
    """Stands where a value could not be decoded."""

    __slots__ = ("reason",)
    word = "unreadable"

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Unreadable) and self.reason == other.reason

    def __hash__(self) -> int:
        return hash(self.reason)

    def __repr__(self) -> str:
        return f"<{self.word}: {self.reason}>"


class Unknown(Unreadable):
    """Stands where only the graph's code can tell the value."""

    __slots__ = ()
    word = "unknown"


class _Missing:
    def __repr__(self) -> str:
        return "<absent>"


MISSING: Final[Any] = _Missing()
"""No value at all, which is not the same as None."""

TOO_DEEP: Final = Unreadable(f"nested more than {MAX_DEPTH} levels deep")


class Lost(Unknown):
    """A value that the recorder could not keep.

    Two are the same only if they have one `origin`, since nothing else is known of them.
    """

    __slots__ = ("origin",)

    def __init__(self, reason: str, origin: str) -> None:
        super().__init__(reason)
        self.origin = origin

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lost) and self.origin == other.origin

    def __hash__(self) -> int:
        return hash(self.origin)


def lost(reason: str, origin: str) -> Packed:
    """Return the stored form of a `Lost`."""
    return Packed(LOST, msgpack.encode([reason, origin]))
