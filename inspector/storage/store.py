"""What every kind of long-term memory offers to readers: namespaces and undecoded items."""

from abc import ABC, abstractmethod
from bisect import bisect
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple


class ItemRow(NamedTuple):
    """One item of the long-term memory, undecoded.

    `prefix` is the namespace joined by dots. Times are in UTC.
    """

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
        """Return namespaces in order, each with its number of items."""

    @abstractmethod
    def items(
        self, prefix: str, *, key: str | None, after: str | None, limit: int
    ) -> list[ItemRow]:
        """Return the items of exactly that namespace, in the order of their keys."""


class HeldStore(Store):
    """The long-term memory of a source that hands over all its items at once."""

    def __init__(self, items: Iterable[ItemRow]) -> None:
        self._by_prefix: dict[str, list[ItemRow]] = {}
        for item in sorted(items, key=lambda item: item[:2]):
            self._by_prefix.setdefault(item.prefix, []).append(item)

    def prefixes(
        self, *, under: str | None, after: str | None, limit: int
    ) -> list[tuple[str, int]]:
        found = (
            (prefix, len(items))
            for prefix, items in self._by_prefix.items()
            if (under is None or f"{prefix}.".startswith(f"{under}."))
            and (after is None or prefix > after)
        )
        return list(islice(found, limit))

    def items(
        self, prefix: str, *, key: str | None, after: str | None, limit: int
    ) -> list[ItemRow]:
        items = self._by_prefix.get(prefix, [])
        start = 0 if after is None else bisect(items, after, key=lambda item: item.key)
        found = (item for item in islice(items, start, None) if key in (None, item.key))
        return list(islice(found, limit))
