"""What every kind of long-term memory offers to readers: namespaces and undecoded items."""

from abc import ABC, abstractmethod
from typing import NamedTuple


class ItemRow(NamedTuple):
    """`prefix` is the namespace joined by dots. Times are in UTC."""

    prefix: str
    key: str
    value: bytes
    created: str | None
    updated: str | None
    expires: str | None
    type: str = "json"


class Store(ABC):
    @abstractmethod
    def prefixes(
        self, *, under: str | None, after: str | None, limit: int
    ) -> list[tuple[str, int]]:
        """Namespaces in order, each with its number of items."""

    @abstractmethod
    def items(
        self, prefix: str, *, key: str | None, after: str | None, limit: int
    ) -> list[ItemRow]:
        """The items of exactly that namespace, in the order of their keys."""
