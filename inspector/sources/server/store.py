"""An Agent Server's long-term memory."""

from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import Any

from msgspec import Raw, Struct

from inspector.sources.server.client import Client, side_by_side
from inspector.storage.store import HeldStore, ItemRow, Store

_PAGE = 200


class _Item(Struct):
    namespace: list[str]
    key: str
    value: Raw
    created_at: str | None = None
    updated_at: str | None = None


class _Items(Struct):
    items: list[_Item]


class _Namespaces(Struct):
    namespaces: list[list[str]]


class ServerStore(Store):
    """The server neither counts items nor sorts them by key, so a namespace is read whole."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def prefixes(
        self, *, under: str | None, after: str | None, limit: int
    ) -> list[tuple[str, int]]:
        listed = self._namespaces(self._unscoped(under) if under else [])
        names = {
            name
            for name in map(".".join, listed)
            if (under is None or f"{name}.".startswith(f"{under}."))
            and (after is None or name > after)
        }
        page = sorted(names)[:limit]
        sizes = side_by_side(lambda name: sum(1 for _ in self._items(name)), page)
        return [(name, size) for name, size in zip(page, sizes, strict=True) if size]

    def items(
        self, prefix: str, *, key: str | None, after: str | None, limit: int
    ) -> list[ItemRow]:
        return HeldStore(self._items(prefix)).items(prefix, key=key, after=after, limit=limit)

    @cached_property
    def _scope_depth(self) -> int:
        """How many labels the server's auth puts before each namespace that it is asked for.

        Its answers have those labels, so a question that repeats them finds nothing.
        """
        known = next(self._namespaces([]), [])
        depths = (at for at in range(len(known)) if known in self._namespaces(known[at:]))
        return next(depths, len(known))

    def _unscoped(self, name: str) -> list[str]:
        return name.split(".")[self._scope_depth :]

    def _namespaces(self, under: list[str]) -> Iterator[list[str]]:
        for offset in count(0, _PAGE):
            body: dict[str, Any] = {"limit": _PAGE, "offset": offset}
            body |= {"prefix": under} if under else {}
            page = self._client.read("/store/namespaces", _Namespaces, body).namespaces
            yield from page
            if len(page) < _PAGE:
                return

    def _items(self, prefix: str) -> Iterator[ItemRow]:
        # Unless it is told not to, a search prolongs the life of what it finds.
        body = {"namespace_prefix": self._unscoped(prefix), "limit": _PAGE, "refresh_ttl": False}
        for offset in count(0, _PAGE):
            page = self._client.read("/store/items/search", _Items, body | {"offset": offset}).items
            for item in page:
                if ".".join(item.namespace) == prefix:
                    times = item.created_at, item.updated_at, None
                    yield ItemRow(prefix, item.key, bytes(item.value), *times)
            if len(page) < _PAGE:
                return
