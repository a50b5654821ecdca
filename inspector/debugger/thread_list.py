"""The threads of a database, filled in page by page and kept up to date."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from inspector.history import Thread, describe_threads, list_threads
from inspector.history.filters import Filter
from inspector.pacing import give_way
from inspector.storage import Database, ThreadKey

_FIRST_PAGE = 60
_FIRST_MATCHES = 500
_BEFORE_A_CONDITION = re.compile(r"[,\s]+(?=[\w.-]+=)")


class Listing(NamedTuple):
    threads: Sequence[Thread]
    """Those described so far, newest first."""
    total: int | None
    """None until the threads are counted."""
    keys: Mapping[str, ThreadKey] = {}
    """By thread, to read more of one."""

    @property
    def complete(self) -> bool:
        return len(self.threads) == self.total

    def forks(self) -> dict[str, list[str]]:
        """Each origin's forks, newest first."""
        forks: dict[str, list[str]] = {}
        for thread in self.threads:
            if thread.origin and thread.origin.thread != thread.id:
                forks.setdefault(thread.origin.thread, []).append(thread.id)
        return forks


def first_listing(db: Database) -> Listing:
    """The threads stored last, in a time that does not grow with the database."""
    keys = db.recent_thread_keys(_FIRST_PAGE)
    return Listing(list(describe_threads(db, keys)), None, {key.thread: key for key in keys})


class ThreadList:
    def __init__(self, db: Database) -> None:
        self.db = db
        self._known: dict[str, tuple[ThreadKey, Thread]] = {}

    def scan(self) -> Iterator[Listing]:
        """Listings that grow to the whole. A later scan reads only what can have changed."""
        keys = self.db.thread_keys()
        known = self._known
        # A question or an error is stored with no new checkpoint, so unfinished threads count.
        stale = [
            key
            for key in keys
            if not (was := known.get(key.thread)) or was[0] != key or was[1].status.name != "done"
        ]
        by_id = {key.thread: key for key in keys}
        due = _FIRST_PAGE
        for done, thread in enumerate(describe_threads(self.db, stale), 1):
            give_way()
            known[thread.id] = by_id[thread.id], thread
            if done == due and done < len(stale):
                due *= 4  # Each listing costs a pass over all threads, so they grow rarer.
                yield Listing(self._described(keys), len(keys), by_id)
        threads = self._described(keys)
        yield Listing(threads, len(threads), by_id)

    def _described(self, keys: Sequence[ThreadKey]) -> list[Thread]:
        return [found[1] for key in keys if (found := self._known.get(key.thread))]


class ThreadFilter(NamedTuple):
    """As the user typed it, so that an age stays one."""

    text: str = ""
    status: str | None = None
    where: str = ""
    """Such as `user_id=42, env=prod`."""
    since: str = ""

    def parsed(self) -> Filter:
        """Refuses what is no condition, or no time."""
        conditions = _BEFORE_A_CONDITION.split(self.where) if self.where else ()
        return Filter.of(self.text, conditions, self.since or None)

    def __str__(self) -> str:
        text, since = self.text and f"“{self.text}”", self.since and f"since {self.since}"
        return " ".join(filter(None, [self.status, text, self.where, since]))


def matching(db: Database, listing: Listing, wanted: ThreadFilter) -> Sequence[Thread]:
    """The database is asked for what the listing does not hold, or does not hold yet."""
    if not any(wanted):
        return listing.threads
    if listing.complete and wanted == ThreadFilter(status=wanted.status):
        return [thread for thread in listing.threads if thread.status.name == wanted.status]
    limit = None if listing.complete else _FIRST_MATCHES
    return list(list_threads(db, status=wanted.status, wanted=wanted.parsed(), limit=limit))


def nested(threads: Sequence[Thread]) -> list[tuple[Thread, int]]:
    """Each thread with its depth, forks under their origin. A family goes by its newest member."""
    if not any(thread.origin for thread in threads):
        return [(thread, 0) for thread in threads]
    by_id = {thread.id: thread for thread in threads}
    forks = Listing(threads, len(threads)).forks()
    placed: dict[str, tuple[Thread, int]] = {}
    for top in threads:
        climbed = {top.id}
        while top.id not in placed and top.origin and top.origin.thread in by_id:
            if top.origin.thread in climbed:
                break
            top = by_id[top.origin.thread]
            climbed.add(top.id)
        waiting = [(top, 0)]
        while waiting:
            thread, depth = waiting.pop()
            if thread.id not in placed:
                placed[thread.id] = thread, depth
                waiting += [(by_id[fork], depth + 1) for fork in forks.get(thread.id, ())]
    return list(placed.values())
