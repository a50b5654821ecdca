"""A source, and the forks of its threads that had to be stored elsewhere, read as one database."""

import threading
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from heapq import merge
from itertools import groupby

from inspector.errors import Refusal
from inspector.history.forks import marked_metadata, origin_of
from inspector.storage import Address, BlobRow, CheckpointRow, Database, Key, ThreadKey, WriteRow
from inspector.storage.database import Link, in_pages, pack_keys, unpack_keys
from inspector.storage.store import Store


class WithForks(Database):
    """The other place may not exist yet. What it holds of other sources is left out."""

    def __init__(self, source: Database, place: Address, made: set[str] | None = None) -> None:
        super().__init__(source.address)
        self._source, self._place = source, place
        self._made = set[str]() if made is None else made
        self._forks: Database | None = None
        self._lock = threading.Lock()
        self._known: dict[tuple[str, str | None], bool] = {}
        self._listed: tuple[Hashable, dict[str, ThreadKey]] = None, {}

    def beside(self, source: Database) -> "WithForks":
        """Return the same view, on another connection to the source."""
        return WithForks(source, self._place, self._made)

    def adopt(self, thread: str) -> None:
        """Count a thread that was just stored in the other place as one of these, even if it is no
        fork.
        """
        self._made.add(thread)

    def holder(self, thread: str) -> Database:
        return self._forks if thread in self._elsewhere() and self._forks else self._source

    def _elsewhere(self) -> dict[str, ThreadKey]:
        # A file of forks that cannot be read must not hide the source. Forking says what is wrong.
        with self._lock, suppress(Refusal):
            if self._forks is None and self._place.exists():
                self._forks = self._place.open()
            if forks := self._forks:
                token = forks.change_token(), len(self._made)
                if token != self._listed[0]:
                    keys = {key.thread: key for key in forks.thread_keys()}
                    own = {id: key for id, key in keys.items() if self._belongs(forks, keys, key)}
                    self._listed = token, own
        return self._listed[1]

    def _belongs(self, forks: Database, keys: dict[str, ThreadKey], key: ThreadKey) -> bool:
        if key.thread in self._made:
            return True
        if (key.thread, key.first) not in self._known:
            root = _first_origin(forks, keys, key)
            # Two sources can use one name, but a fork in another place begins as its origin does.
            is_ours = bool(root and [*self._source.outlines([(root, "", key.first or "")])])
            self._known[key.thread, key.first] = is_ours and not self._source.links(key.thread, 1)
        return self._known[key.thread, key.first]

    def thread_keys(
        self, *, contains: str = "", wrote: str | None = None, limit: int | None = None
    ) -> list[ThreadKey]:
        keys = self._source.thread_keys(contains=contains, wrote=wrote, limit=limit)
        if not ((own := self._elsewhere()) and self._forks):
            return keys
        forks = self._forks.thread_keys(contains=contains, wrote=wrote)
        return _merged(keys, [key for key in forks if key.thread in own])[:limit]

    def first_stopped(self, *, contains: str = "") -> list[ThreadKey] | None:
        return None if self._elsewhere() else self._source.first_stopped(contains=contains)

    def thread_pages(self, *, contains: str = "", stopped: bool = False) -> list[bytes]:
        pages = self._source.thread_pages(contains=contains, stopped=stopped)
        if not ((own := self._elsewhere()) and self._forks):
            return pages
        forks = [key for key in self._forks.thread_keys(contains=contains) if key.thread in own]
        keys = (key for page in pages for key in unpack_keys(page) if key.thread not in own)
        merged = merge(forks, keys, key=lambda key: key.head or "", reverse=True)
        return list(map(pack_keys, in_pages(merged)))

    def recent_thread_keys(self, limit: int) -> list[ThreadKey]:
        forks = [*self._elsewhere().values()]
        return _merged(self._source.recent_thread_keys(limit), forks)[:limit]

    def links(self, thread: str, newest: int | None = None) -> list[Link]:
        return self.holder(thread).links(thread, newest)

    def _by_holder(self, keys: Sequence[Key]) -> Iterator[tuple[Database, list[Key]]]:
        own = self._elsewhere()
        for is_fork, run in groupby(keys, key=lambda key: key[0] in own):
            yield self._forks if is_fork and self._forks else self._source, [*run]

    def checkpoints(self, keys: Sequence[Key]) -> Iterator[CheckpointRow]:
        return (row for db, run in self._by_holder(keys) for row in db.checkpoints(run))

    def outlines(self, keys: Sequence[Key]) -> Iterator[CheckpointRow]:
        return (row for db, run in self._by_holder(keys) for row in db.outlines(run))

    def writes(self, keys: Sequence[Key]) -> Iterator[WriteRow]:
        return (row for db, run in self._by_holder(keys) for row in db.writes(run))

    def metadata(self, keys: Sequence[Key], mentioning: str = "") -> Iterator[tuple[Key, bytes]]:
        return (row for db, run in self._by_holder(keys) for row in db.metadata(run, mentioning))

    def write_order(self, key: Key) -> dict[tuple[str, int], int]:
        return self.holder(key[0]).write_order(key)

    def stray_writes(self, thread: str) -> list[WriteRow]:
        return self.holder(thread).stray_writes(thread)

    def blob(self, thread: str, ns: str, blob: BlobRow) -> bytes:
        return self.holder(thread).blob(thread, ns, blob)

    def read_ahead(self, threads: Sequence[str]) -> Database:
        is_mixed = not self._elsewhere().keys().isdisjoint(threads)
        return self if is_mixed else self._source.read_ahead(threads)

    def memory(self) -> Store | None:
        return self._source.memory()

    def notices(self) -> list[str]:
        return self._source.notices()

    def change_token(self) -> Hashable:
        token = self._source.change_token()
        self._elsewhere()
        return token, self._listed[0]

    def close(self) -> None:
        self._source.close()
        if self._forks:
            self._forks.close()


def _first_origin(forks: Database, keys: dict[str, ThreadKey], key: ThreadKey) -> str | None:
    """Return the thread outside the file of forks from which this one descends."""
    for _ in keys:  # Names can be given out again, so origins may go round.
        origin = key.first and origin_of(marked_metadata(forks, (key.thread, "", key.first)))
        if not origin:
            return None
        if origin.thread not in keys:
            return origin.thread
        key = keys[origin.thread]
    return None


def _merged(source: list[ThreadKey], forks: list[ThreadKey]) -> list[ThreadKey]:
    if not forks:
        return source
    hidden = {key.thread for key in forks}
    kept = [key for key in source if key.thread not in hidden]
    return sorted([*forks, *kept], key=lambda key: key.head or "", reverse=True)
