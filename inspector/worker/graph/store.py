"""The store of a graph that has none: a throwaway copy of the database's, made as it is read."""

import asyncio
import json
import threading
from collections.abc import Callable, Iterable
from copy import deepcopy
from datetime import datetime, timezone
from typing import Any

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)
from langgraph.store.memory import InMemoryStore

from ...protocol.memory import Remembered
from ...protocol.questions import Namespaces, Recall
from ..link import Link

_Address = tuple[tuple[str, ...], str]
_ALL = 1 << 60
# Stored vectors are not read, so each item that a search ranks costs a call of the model.
_MOST_EMBEDDED = 1000


class StandInStore(BaseStore):
    """A copy of the database's store, in memory. Nothing that is put here goes any further."""

    supports_ttl = True
    link: Link | None = None
    """None while a graph is only being described."""
    uses = 0

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.start_afresh(lambda: None)

    def start_afresh(self, search_index: Callable[[], Any]) -> None:
        self._announced = False
        self._search_index = search_index
        self._copy = InMemoryStore()
        self._ranked: InMemoryStore | None = None
        self._times: dict[_Address, tuple[datetime, datetime]] = {}
        """Of each item that was copied, put or deleted."""
        self._fields: dict[_Address, Any] = {}
        self._copied: set[tuple[str, ...]] = set()

    @property
    def index_config(self) -> Any:
        return self._search_index()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        with self._lock:
            self.uses += 1
            return [self._do(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _do(self, op: Op) -> Result:
        if isinstance(op, ListNamespacesOp):
            return self._namespaces(op)
        if isinstance(op, SearchOp):
            return self._search(op)
        address = op.namespace, op.key
        if address not in self._times and not self._has_copied(op.namespace):
            self._copy_in(op.namespace, op.key)
        if isinstance(op, GetOp):
            item = self._copy.get(*address)
            return item and Item(**self._as_stored(item))
        now = datetime.now(timezone.utc)
        self._times[address] = self._times.get(address, (now,))[0], now
        self._fields[address] = op.index
        self._copy.batch([PutOp(*address, deepcopy(op.value))])
        if self._ranked:
            self._ranked.batch([PutOp(*address, None)])
        return None

    def _has_copied(self, namespace: tuple[str, ...]) -> bool:
        return any(namespace[:length] in self._copied for length in range(len(namespace) + 1))

    def _copy_in(self, namespace: tuple[str, ...], key: str | None) -> None:
        found = self.link.ask(Recall(tuple(namespace), key)) if self.link else None
        if self.link and not self._announced:
            self._announced = True
            kind = "an empty store" if found is None else "a copy of the database's store"
            self.link.notice(f"The graph was given {kind}. What it puts there is not kept.")
        for item in found or ():
            if (address := (item.namespace, item.key)) not in self._times:
                self._times[address] = _time(item.created), _time(item.updated)
                self._copy.batch([PutOp(*address, _value(item))])

    def _search(self, op: SearchOp) -> list[SearchItem]:
        if not self._has_copied(op.namespace_prefix):
            self._copy_in(op.namespace_prefix, None)
            self._copied.add(op.namespace_prefix)
        found = self._copy.search(op.namespace_prefix, filter=op.filter, limit=_ALL)
        if op.query and found and (ranked := self._embedded(found)):
            found = ranked.search(
                op.namespace_prefix, query=op.query, filter=op.filter, limit=op.offset + op.limit
            )
        else:  # The newest first, as a database gives them.
            found.sort(key=lambda item: self._times[item.namespace, item.key][1], reverse=True)
        page = found[op.offset : op.offset + op.limit]
        return [SearchItem(**self._as_stored(item), score=item.score) for item in page]

    def _embedded(self, items: list[SearchItem]) -> InMemoryStore | None:
        """Return a store that can rank these items by meaning, or None if none can be made."""
        if self.link is None:
            return None
        index = self._search_index()
        if index is None or len(items) > _MOST_EMBEDDED:
            why = f"has over {_MOST_EMBEDDED:,} items to rank" if index else "has no index"
            self.link.notice(f"The copy of the store {why}, so a search gives the newest items.")
            return None
        ranked = self._ranked = self._ranked or InMemoryStore(index=index)
        new = [item for item in items if ranked.get(item.namespace, item.key) is None]
        ranked.batch(
            PutOp(i.namespace, i.key, i.value, self._fields.get((i.namespace, i.key))) for i in new
        )
        return ranked

    def _namespaces(self, op: ListNamespacesOp) -> Result:
        names = self.link.ask(Namespaces()) if self.link else ()
        stored = (name for name in names if not self._has_copied(name))
        own = (address[0] for address in self._times if self._copy.get(*address))
        outline = InMemoryStore()
        outline.batch(PutOp(namespace, "", {}) for namespace in {*stored, *own})
        return outline.batch([op])[0]

    def _as_stored(self, item: Item) -> dict[str, Any]:
        created, updated = self._times[item.namespace, item.key]
        place = {"namespace": item.namespace, "key": item.key}
        return {
            **place,
            "value": deepcopy(item.value),
            "created_at": created,
            "updated_at": updated,
        }


def _time(text: str | None) -> datetime:
    return datetime.fromisoformat(text) if text else datetime.fromtimestamp(0, timezone.utc)


def _value(item: Remembered) -> Any:
    if item.value.type == "json":
        return json.loads(item.value.data)
    return JsonPlusSerializer(allowed_msgpack_modules=None).loads_typed(item.value)
