"""A `Database` over any source that can hand over one thread at a time."""

import threading
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from inspector.storage import Address, CheckpointRow, Database, Key, ThreadKey, WriteRow
from inspector.storage.database import Link
from inspector.storage.store import Store

Place = tuple[str, str]
"""A checkpoint's namespace and id."""


class ThreadRows(ABC):
    """One thread as it was when it was pulled. It may make its rows only when asked for them."""

    links: list[Link]
    """Empty if there is no such thread."""

    @abstractmethod
    def checkpoint(self, place: Place) -> CheckpointRow | None: ...

    @abstractmethod
    def writes(self, place: Place) -> Sequence[WriteRow]:
        """Return a checkpoint's writes, in their stored order if the feed `keeps_write_order`."""

    @abstractmethod
    def written(self) -> Iterable[Place]:
        """Return the places that have writes."""


class HeldRows(ThreadRows):
    """Each checkpoint comes with its parent's id."""

    def __init__(
        self, checkpoints: Iterable[tuple[CheckpointRow, str | None]], writes: Iterable[WriteRow]
    ) -> None:
        self.links = []
        self._rows: dict[Place, CheckpointRow] = {}
        self._writes: dict[Place, list[WriteRow]] = defaultdict(list)
        for row, parent in checkpoints:
            self.links.append((row.id, row.ns, parent))
            self._rows[row.ns, row.id] = row
        for write in writes:
            self._writes[write.ns, write.checkpoint].append(write)

    def checkpoint(self, place: Place) -> CheckpointRow | None:
        return self._rows.get(place)

    def writes(self, place: Place) -> Sequence[WriteRow]:
        return self._writes.get(place, ())

    def written(self) -> Iterable[Place]:
        return self._writes


def newest_links(links: Sequence[Link], newest: int | None) -> list[Link]:
    """Return the links of a thread's newest checkpoints, as `Database.links` chooses them."""
    roots = sorted(id for id, ns, _ in links if not ns) if newest else []
    if newest and len(roots) >= newest:
        return [link for link in links if link[0] >= roots[-newest]]
    return list(links)


class Feed(ABC):
    """The mirror calls it from one thread at a time. Whatever fails is a `Refusal`.

    A value that it cannot give gets the type `UNKNOWN`, followed by the reason.
    """

    fresh_seconds = 0.0
    """For how long a read may go without asking for `change_token`."""
    keeps_write_order = False

    @abstractmethod
    def threads(self) -> Iterable[str | ThreadKey]:
        """Return the threads, in any order. One that is only named is pulled, to find its key."""

    @abstractmethod
    def pull(self, thread: str) -> ThreadRows: ...

    def change_token(self) -> Hashable:
        """Differs once anyone has written. It is asked for before anything else."""
        return None

    def thread_token(self, thread: str) -> Hashable:
        """Differs once that thread has changed. With None, any change has it pulled again."""
        return None

    def memory(self) -> Store | None:
        return None

    def notices(self) -> list[str]:
        return []

    def close(self) -> None:
        return None


class Mirror(Database):
    """Keeps each thread that it has pulled, until the feed says that it has changed."""

    def __init__(self, address: Address, feed: Feed) -> None:
        super().__init__(address)
        self._feed = feed
        self._lock = threading.RLock()
        self._pulled: dict[str, tuple[Hashable, ThreadRows]] = {}
        self._token: Hashable = None
        self._checked_at = 0.0
        try:
            self.change_token()
        except BaseException:
            feed.close()
            raise

    def change_token(self) -> Hashable:
        with self._lock:
            token = self._feed.change_token()
            if token != self._token:
                self._pulled = {
                    thread: (then, rows)
                    for thread, (then, rows) in self._pulled.items()
                    if then is not None and then == self._feed.thread_token(thread)
                }
            self._token, self._checked_at = token, time.monotonic()
            return token

    def _refresh(self) -> None:
        if time.monotonic() - self._checked_at >= self._feed.fresh_seconds:
            self.change_token()

    def _rows(self, thread: str) -> ThreadRows:
        with self._lock:
            if thread not in self._pulled:
                self._pulled[thread] = self._feed.thread_token(thread), self._feed.pull(thread)
            return self._pulled[thread][1]

    def thread_keys(
        self, *, contains: str = "", wrote: str | None = None, limit: int | None = None
    ) -> list[ThreadKey]:
        keys = []
        with self._lock:
            self._refresh()
            for listed in self._feed.threads():
                thread = listed if isinstance(listed, str) else listed.thread
                if contains.casefold() in thread.casefold() and self._wrote(thread, wrote):
                    keys.append(self._key(listed) if isinstance(listed, str) else listed)
        keys = sorted((key for key in keys if key.checkpoints), key=lambda key: key.thread)
        return sorted(keys, key=lambda key: key.head or "", reverse=True)[:limit]

    def _key(self, thread: str) -> ThreadKey:
        links = self._rows(thread).links
        roots = [id for id, ns, _ in links if not ns]
        return ThreadKey(thread, max(roots, default=None), min(roots, default=None), len(links))

    def _wrote(self, thread: str, channel: str | None) -> bool:
        if channel is None:
            return True
        rows = self._rows(thread)
        return any(w.channel == channel for place in rows.written() for w in rows.writes(place))

    def links(self, thread: str, newest: int | None = None) -> list[Link]:
        self._refresh()
        return newest_links(self._rows(thread).links, newest)

    def checkpoints(self, keys: Sequence[Key]) -> Iterator[CheckpointRow]:
        return filter(None, (self._rows(key[0]).checkpoint(key[1:]) for key in keys))

    def writes(self, keys: Sequence[Key]) -> Iterator[WriteRow]:
        return (write for key in keys for write in self._rows(key[0]).writes(key[1:]))

    def write_order(self, key: Key) -> dict[tuple[str, int], int]:
        writes = self.writes([key]) if self._feed.keeps_write_order else ()
        return {(write.task, write.idx): number for number, write in enumerate(writes)}

    def stray_writes(self, thread: str) -> list[WriteRow]:
        rows = self._rows(thread)
        stray = set(rows.written()) - {(ns, id) for id, ns, _ in rows.links}
        return [write for place in sorted(stray) for write in rows.writes(place)]

    def memory(self) -> Store | None:
        with self._lock:
            self._refresh()
            return self._feed.memory()

    def notices(self) -> list[str]:
        with self._lock:
            self._refresh()
            return self._feed.notices()

    def close(self) -> None:
        self._feed.close()
