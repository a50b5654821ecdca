"""The long-term memory of the database, which the child reads a part at a time and cannot write."""

from collections.abc import Sequence
from typing import NamedTuple

from .rows import Blob


class Remembered(NamedTuple):
    """One item of long-term memory. Its times are in ISO format."""

    namespace: tuple[str, ...]
    key: str
    value: Blob
    created: str | None
    updated: str | None


class Memory:
    """The parent's side of long-term memory. This one is that of a database which has none."""

    def namespaces(self) -> Sequence[tuple[str, ...]]:
        return ()

    def items(self, namespace: tuple[str, ...], key: str | None) -> Sequence[Remembered] | None:
        """Return the key's item, or else all in and below the namespace. None without a store."""
        return None
