"""The threads of a database, filled in page by page and kept up to date.

A list of 200,000 threads would take 150 MB as objects. So its pages stay packed, and a thread
becomes an object when it is looked at.
"""

import marshal
import re
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain
from typing import NamedTuple, overload

from inspector.history import Thread, describe_threads, list_threads
from inspector.history.filters import Filter
from inspector.history.status import DONE
from inspector.pacing import give_way
from inspector.storage import Database, ThreadKey
from inspector.storage.database import in_pages, unpack_keys

_FIRST_PAGE = 60
_FIRST_MATCHES = 500
_BEFORE_A_CONDITION = re.compile(r"[,\s]+(?=[\w.-]+=)")


class _Page(NamedTuple):
    packed: bytes
    """The key and the time of each thread."""
    size: int
    unusual: dict[int, Thread]
    """By position, those that are not simply done, and forks."""

    @classmethod
    def of(cls, threads: Sequence[Thread]) -> "_Page":
        rows = [(*thread.key, thread.updated) for thread in threads]
        unusual = {
            at: thread
            for at, thread in enumerate(threads)
            if thread.status != DONE or thread.origin or thread.problem
        }
        return cls(marshal.dumps(rows), len(rows), unusual)

    def threads(self) -> list[Thread]:
        return [
            self.unusual.get(at) or Thread(id, DONE, updated, count, None, None, None, head, first)
            for at, (id, head, first, count, updated) in enumerate(marshal.loads(self.packed))
        ]


class Threads(Sequence[Thread]):
    """The listed threads, newest first."""

    def __init__(self, pages: Iterable[_Page] = ()) -> None:
        self._pages = pages = list(pages)
        self._starts = [0, *accumulate(page.size for page in pages)]
        self._opened = lru_cache(maxsize=4)(lambda number: pages[number].threads())
        self._places: dict[str, int | None] = {}

    @classmethod
    def of(cls, threads: Iterable[Thread]) -> "Threads":
        return cls(map(_Page.of, in_pages(threads)))

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, at: int) -> Thread: ...
    @overload
    def __getitem__(self, at: slice) -> list[Thread]: ...
    def __getitem__(self, at: int | slice) -> Thread | list[Thread]:
        if isinstance(at, slice):
            return [self[each] for each in range(len(self))[at]]
        number = bisect_right(self._starts, at := range(len(self))[at]) - 1
        return self._opened(number)[at - self._starts[number]]

    def __iter__(self) -> Iterator[Thread]:
        for page in self._pages:
            give_way()
            yield from page.threads()

    def unusual(self) -> Iterator[Thread]:
        """Yield the threads that are not simply done, and the forks."""
        return (thread for page in self._pages for thread in page.unusual.values())

    def place(self, id: str) -> int | None:
        """Return the position of the thread with this id, if it is here."""
        if id not in self._places:
            wanted = id.encode(errors="surrogatepass")
            found = (
                start + at
                for start, page in zip(self._starts, self._pages, strict=False)
                if wanted in page.packed
                for at, row in enumerate(marshal.loads(page.packed))
                if row[0] == id
            )
            self._places[id] = next(found, None)
        return self._places[id]


class Listing(NamedTuple):
    threads: Threads = Threads()
    """Those described so far."""
    total: int | None = None
    """None until the threads are counted."""

    @property
    def complete(self) -> bool:
        return len(self.threads) == self.total

    def forks(self) -> dict[str, list[str]]:
        """Return each origin's forks, newest first."""
        forks: dict[str, list[str]] = {}
        for thread in self.threads.unusual():
            if thread.origin and thread.origin.thread != thread.id:
                forks.setdefault(thread.origin.thread, []).append(thread.id)
        return forks


def first_listing(db: Database) -> Listing:
    """Return the threads stored last, in a time that does not grow with the database."""
    return Listing(Threads.of(describe_threads(db, db.recent_thread_keys(_FIRST_PAGE))))


class ThreadList:
    def __init__(self, db: Database) -> None:
        self.db = db
        self._known = Threads()

    def scan(self) -> Iterator[Listing]:
        """Yield ever longer listings, up to the whole.

        A later scan reads only what can have changed.
        """
        waiting = self.db.thread_pages()[::-1]
        total = sum(len(unpack_keys(page)) for page in waiting)
        known = iter(self._known)
        was, pages, due = next(known, None), list[_Page](), 1
        while waiting:
            keys, kept = unpack_keys(waiting.pop()), {}
            for key in keys:  # The threads that did not change are still in the same order.
                while was and _comes_before(was.key, key):
                    was = next(known, None)
                # A question or an error is stored with no new checkpoint.
                if was and was.key == key and was.status.name == "done":
                    kept[key.thread] = was
            stale = [key for key in keys if key.thread not in kept]
            kept.update((thread.id, thread) for thread in describe_threads(self.db, stale))
            pages.append(_Page.of([kept[key.thread] for key in keys if key.thread in kept]))
            if len(pages) == due and waiting and not self._known:
                due *= 4  # Each listing costs a pass over its threads, so they grow rarer.
                yield Listing(Threads(pages), total)
        self._known = Threads(pages)
        yield Listing(self._known, len(self._known))


def _comes_before(one: ThreadKey, other: ThreadKey) -> bool:
    mine, theirs = one.head or "", other.head or ""
    return mine > theirs or (mine == theirs and one.thread < other.thread)


class FoundThreads(NamedTuple):
    """The threads in which a search found a text."""

    text: str
    threads: frozenset[str]


class ThreadFilter(NamedTuple):
    """A filter as the user typed it, so that an age such as `2h` keeps counting from now."""

    text: str = ""
    status: str | None = None
    where: str = ""
    """Such as `user_id=42, env=prod`."""
    since: str = ""
    having: str = ""
    """An expression that must be true at a thread's head."""
    found: FoundThreads | None = None

    def parsed(self) -> Filter:
        """Return the filter's parts, or refuse a condition or a time that cannot be read."""
        conditions = _BEFORE_A_CONDITION.split(self.where) if self.where else ()
        wanted = Filter.of(self.text, conditions, self.since or None)
        if self.having:
            from inspector.analysis.having import Having

            wanted = wanted._replace(having=Having(self.having))
        return wanted._replace(among=self.found.threads if self.found else None)

    def __str__(self) -> str:
        text, since = self.text and f"“{self.text}”", self.since and f"since {self.since}"
        found = self.found and f"with “{self.found.text}”"
        return " ".join(filter(None, [self.status, text, found, self.where, self.having, since]))


def matching(db: Database, listing: Listing, wanted: ThreadFilter) -> Threads:
    """Return the threads that fit a filter, asking the database for what the listing lacks."""
    threads, status, found = listing.threads, wanted.status, wanted.found
    if not any(wanted):
        return threads
    if listing.complete and wanted == ThreadFilter(status=status, found=found):
        among = threads if status in (None, "done") else threads.unusual()
        chosen = (t for t in among if not found or t.id in found.threads)
        return Threads.of(t for t in chosen if status in (None, t.status.name))
    limit, parsed = None if listing.complete else _FIRST_MATCHES, wanted.parsed()
    threads = Threads.of(list_threads(db, status=status, wanted=parsed, limit=limit))
    if parsed.having and not threads:
        parsed.having.check()
    return threads


class Nested:
    """Threads with their depths, forks under their origin. A family goes by its newest member."""

    def __init__(self, threads: Threads) -> None:
        self._threads = threads
        self._order: array[int] | None = None
        self._depths: dict[int, int] = {}
        if forks := Listing(threads).forks():
            related = {*forks, *chain.from_iterable(forks.values())}
            members = {t.id: (at, t) for at, t in enumerate(threads) if t.id in related}
            families = {at: self._family(id, members, forks) for id, (at, _) in members.items()}
            rows = (families.get(at, (at,)) for at in range(len(threads)))
            self._order = array("L", chain.from_iterable(rows))

    def _family(
        self, id: str, members: dict[str, tuple[int, Thread]], forks: dict[str, list[str]]
    ) -> list[int]:
        """Return the positions of a thread's family, from its root down, unless it is placed."""
        climbed = {id}
        while members[id][0] not in self._depths and (origin := members[id][1].origin):
            if origin.thread not in members or origin.thread in climbed:
                break
            climbed.add(id := origin.thread)
        placed, waiting = [], [(id, 0)]
        while waiting:
            id, depth = waiting.pop()
            if (at := members[id][0]) not in self._depths:
                self._depths[at] = depth
                placed.append(at)
                waiting += [(fork, depth + 1) for fork in forks.get(id, ())]
        return placed

    def __len__(self) -> int:
        return len(self._threads)

    def __getitem__(self, row: int) -> tuple[Thread, int]:
        at = self._order[row] if self._order else row
        return self._threads[at], self._depths.get(at, 0)

    def row_of(self, id: str | None) -> int | None:
        at = None if id is None else self._threads.place(id)
        return self._order.index(at) if self._order and at is not None else at
