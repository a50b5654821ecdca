"""The long-term memory of the database, which the child reads a part at a time and cannot write."""

from collections.abc import Sequence
from typing import NamedTuple

from .rows import Blob


class Remembered(NamedTuple):
    """Times are in ISO format."""

    namespace: tuple[str, ...]
    key: str
    value: Blob
    created: str | None
    updated: str | None


class Memory:
    """That of a database which has none."""

    def namespaces(self) -> Sequence[tuple[str, ...]]:
        return ()

    def items(self, namespace: tuple[str, ...], key: str | None) -> Sequence[Remembered] | None:
        """The item of that key, or else all in and below the namespace. None without a store."""
        return None
