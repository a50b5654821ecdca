"""A value, or a part of one, that its source has not kept."""

from msgspec import msgpack

from inspector.protocol.losses import LOST
from inspector.values.model import Packed, Unknown


class Lost(Unknown):
    """Two are the same only if they have one `origin`, since nothing else is known of them."""

    __slots__ = ("origin",)

    def __init__(self, reason: str, origin: str) -> None:
        super().__init__(reason)
        self.origin = origin

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lost) and self.origin == other.origin

    def __hash__(self) -> int:
        return hash(self.origin)


def lost(reason: str, origin: str) -> Packed:
    """As it is stored."""
    return Packed(LOST, msgpack.encode([reason, origin]))
