"""Views of the user's real stores and checkpointers: they are read, and writes stay in memory."""

import asyncio
import inspect
import threading
from collections.abc import AsyncIterator, Callable, Hashable, Iterable, Iterator
from copy import deepcopy
from functools import wraps
from itertools import groupby
from typing import Any
from weakref import WeakSet

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.base import BaseStore, GetOp, ListNamespacesOp, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from .gate import SEAL
from .passes import has_pass, passing

_ALL = 1 << 60
_OURS = __name__.rpartition(".seal.")[0]
_STORE_SHORTCUTS = ("get", "search", "put", "delete", "list_namespaces")
_SAVER_READS = ("get_tuple", "get_delta_channel_history", "get_transcript")
_SAVER_WRITES = ("put", "put_writes", "delete_thread")
_SAVER_UPKEEP = ("delete_for_runs", "copy_thread", "prune")

_views: dict[Hashable, Any] = {}
_scratch: "WeakSet[Any]" = WeakSet()
"""The stores and savers in memory that a task made. They hold nothing real."""


def install() -> None:
    """Wrap every class of store and saver, also one that is defined later."""
    _for_each_subclass(BaseStore, _wrap_store)
    _for_each_subclass(BaseCheckpointSaver, _wrap_saver)
    for kind in (InMemoryStore, InMemorySaver):
        _note_scratch(kind)


def start_afresh() -> None:
    """Forget what was written to any view."""
    _views.clear()


def _for_each_subclass(base: Any, wrap: Callable[[type], None]) -> None:
    def on_subclass(kind: Any, /, **options: Any) -> None:
        super(base, kind).__init_subclass__(**options)
        wrap(kind)

    found = base.__subclasses__()
    for kind in found:
        found += [each for each in kind.__subclasses__() if each not in found]
        wrap(kind)
    base.__init_subclass__ = classmethod(on_subclass)


def _note_scratch(kind: Any) -> None:
    make = kind.__init__

    @wraps(make)
    def made(self: Any, *args: Any, **kwargs: Any) -> None:
        make(self, *args, **kwargs)
        if not SEAL.loading:
            _scratch.add(self)

    kind.__init__ = made


def _view_of(real: Any, make: Callable[[Any], Any]) -> Any:
    """Return its view, or None where the call is to reach the thing itself."""
    in_memory = isinstance(real, (InMemoryStore, InMemorySaver))
    if SEAL.permit.stores or SEAL.loading or has_pass() or (in_memory and real in _scratch):
        return None
    if type(real).__module__.startswith(_OURS):
        return None
    # A node may open a database anew at each call, and LangGraph copies savers.
    key: Any = id(getattr(real, "storage", real)) if in_memory else type(real)
    return _views.get(key) or _views.setdefault(key, make(real))


def _replace(kind: type, name: str, viewed: Any, make: Callable[[Any], Any]) -> None:
    """Have the method call `viewed(view, original, self, ...)` wherever there is a view."""
    if not inspect.isfunction(original := vars(kind).get(name)):
        return

    def plain(self: Any, *args: Any, **kwargs: Any) -> Any:
        if view := _view_of(self, make):
            return viewed(view, original, self, *args, **kwargs)
        return original(self, *args, **kwargs)

    async def awaited(self: Any, *args: Any, **kwargs: Any) -> Any:
        return await plain(self, *args, **kwargs)

    setattr(
        kind, name, wraps(original)(awaited if inspect.iscoroutinefunction(original) else plain)
    )


def _say_that_it_is_not_kept(what: str) -> None:
    if SEAL.permit.acts:  # Of an experiment, the user expects no more.
        SEAL.notice(f"This is a fork, so what the graph writes to {what} is kept only in memory.")


def _wrap_store(kind: type) -> None:
    _replace(kind, "batch", StoreView.batch, StoreView)
    _replace(kind, "abatch", StoreView.abatch, StoreView)
    if kind.__module__.startswith("langgraph"):  # Some go round `batch`, as MongoDB's does.
        for name in (prefix + name for name in _STORE_SHORTCUTS for prefix in ("", "a")):
            _replace(kind, name, _through_batch(getattr(BaseStore, name)), StoreView)


def _through_batch(method: Any) -> Any:
    return lambda _view, _original, *args, **kwargs: method(*args, **kwargs)


class StoreView:
    def __init__(self, real: Any) -> None:
        self._real = real
        self._own = InMemoryStore()
        self._puts: dict[tuple[tuple[str, ...], str], PutOp] = {}
        """The last put or delete of each key."""
        self._lock = threading.RLock()

    def batch(self, original: Any, store: Any, ops: Iterable[Any]) -> list[Any]:
        results = []
        for op in ops:
            with passing():
                found = original(store, [read])[0] if (read := self._real_read(op)) else None
            results.append(self._result(op, found))
        return results

    async def abatch(self, original: Any, store: Any, ops: Iterable[Any]) -> list[Any]:
        results = []
        for op in ops:
            with passing():
                read = self._real_read(op)
                found = (await original(store, [read]))[0] if read else None
            results.append(await asyncio.to_thread(self._result, op, found))
        return results

    def _real_read(self, op: Any) -> Any:
        """Return the read to pass on to the real store, if one is needed.

        A read that renews an item's time to live would be a write.
        """
        if isinstance(op, GetOp) and (op.namespace, op.key) not in self._puts:
            return op._replace(refresh_ttl=False)
        if isinstance(op, SearchOp):
            limit = op.offset + op.limit + len(self._puts)
            return op._replace(offset=0, limit=limit, refresh_ttl=False)
        if isinstance(op, ListNamespacesOp):
            return op._replace(offset=0, limit=op.offset + op.limit)
        return None

    def _result(self, op: Any, found: Any) -> Any:
        """Results are copied, since a store in memory hands out its own values."""
        with self._lock:
            if isinstance(op, PutOp):
                if not self._puts:
                    _say_that_it_is_not_kept("its store")
                put = self._puts[op.namespace, op.key] = deepcopy(op)
                return self._own.batch([put])[0]
            if isinstance(op, GetOp):
                is_own = (op.namespace, op.key) in self._puts
                return deepcopy(self._own.get(op.namespace, op.key) if is_own else found)
            own: Any = self._own.batch([op._replace(offset=0, limit=_ALL)])[0]
            if isinstance(op, SearchOp):
                merged = self._merged(op, found, own)
            else:
                merged = sorted({*found, *own}) if own else found
            return deepcopy(merged[op.offset : op.offset + op.limit])

    def _merged(self, op: SearchOp, found: list[Any], own: list[Any]) -> list[Any]:
        kept = [item for item in found if (item.namespace, item.key) not in self._puts]
        if not own:
            return kept
        if op.query and (embed := getattr(self._real, "embeddings", None)):
            ranked = kept + self._scored(op, own, embed)
            return sorted(ranked, key=lambda item: -2 if item.score is None else item.score)[::-1]
        if isinstance(self._real, InMemoryStore):  # It keeps a key where it was first put.
            new = {(item.namespace, item.key): item for item in own}
            places = ((item.namespace, item.key) for item in found)
            old = [
                new.pop(place, None) if place in self._puts else item
                for place, item in zip(places, found, strict=True)
            ]
            return [*filter(None, old), *new.values()]
        return sorted(own, key=lambda item: item.updated_at)[::-1] + kept

    def _scored(self, op: SearchOp, own: list[Any], embed: Any) -> list[Any]:
        index = self._real.index_config
        fields = index.get("fields") or index.get("text_fields")
        ranking = InMemoryStore(index={"dims": index.get("dims"), "embed": embed, "fields": fields})
        with passing():
            ranking.batch(self._puts[item.namespace, item.key] for item in own)
            return ranking.search(op.namespace_prefix, query=op.query, limit=len(own))


def _wrap_saver(kind: type) -> None:
    for name in _SAVER_READS + _SAVER_WRITES:
        _replace(kind, name, _saver_call(name), SaverView)
        _replace(kind, f"a{name}", _saver_call_awaited(name), SaverView)
    _replace(kind, "list", SaverView.listed, SaverView)
    _replace(kind, "alist", SaverView.alisted, SaverView)
    for name in _SAVER_UPKEEP:  # They reach across threads, so the view does without them.
        _replace(kind, name, lambda *_, **__: None, SaverView)
        _replace(kind, f"a{name}", lambda *_, **__: asyncio.sleep(0), SaverView)


class SaverView:
    """A thread is copied into memory as it is first written to, and then served from there."""

    def __init__(self, real: Any) -> None:
        self.own = InMemorySaver(serde=real.serde)
        self.threads: set[str] = set()
        self._lock = threading.Lock()

    def copy_in(self, thread: str, newest_first: list[CheckpointTuple]) -> None:
        with self._lock:
            for saved in () if thread in self.threads else reversed(newest_first):
                place = {**saved.config["configurable"], "checkpoint_id": None}
                parent: Any = saved.parent_config or {"configurable": place}
                versions = saved.checkpoint["channel_versions"]
                self.own.put(parent, saved.checkpoint, saved.metadata, versions)
                tasks = groupby(saved.pending_writes or (), lambda write: write[0])
                for order, (task, writes) in enumerate(tasks):
                    pairs = [write[1:] for write in writes]
                    self.own.put_writes(saved.config, pairs, task, f"{order:09}")
            self.threads.add(thread)
        _say_that_it_is_not_kept(f"the thread {thread!r}")

    def listed(self, original: Any, real: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
        if _thread_in(args, kwargs) in self.threads:
            return self.own.list(*args, **kwargs)
        with passing():
            return iter(list(original(real, *args, **kwargs)))

    async def alisted(
        self, original: Any, real: Any, *args: Any, **kwargs: Any
    ) -> AsyncIterator[Any]:
        if _thread_in(args, kwargs) in self.threads:
            found = list(self.own.list(*args, **kwargs))
        else:
            with passing():
                found = [saved async for saved in original(real, *args, **kwargs)]
        for saved in found:
            yield saved


def _thread_in(args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    named = args[0] if args else kwargs.get("config") or kwargs.get("thread_id")
    return str(named.get("configurable", {}).get("thread_id") if isinstance(named, dict) else named)


def _saver_call(name: str) -> Any:
    def call(view: SaverView, original: Any, real: Any, *args: Any, **kwargs: Any) -> Any:
        if (thread := _thread_in(args, kwargs)) not in view.threads:
            with passing():
                if name in _SAVER_READS:
                    return original(real, *args, **kwargs)
                saved = list(real.list({"configurable": {"thread_id": thread}}))
            view.copy_in(thread, saved)
        return getattr(view.own, name)(*args, **kwargs)

    return call


def _saver_call_awaited(name: str) -> Any:
    async def call(view: SaverView, original: Any, real: Any, *args: Any, **kwargs: Any) -> Any:
        if (thread := _thread_in(args, kwargs)) not in view.threads:
            with passing():
                if name in _SAVER_READS:
                    return await original(real, *args, **kwargs)
                saved = [each async for each in real.alist({"configurable": {"thread_id": thread}})]
            view.copy_in(thread, saved)
        return getattr(view.own, name)(*args, **kwargs)

    return call
