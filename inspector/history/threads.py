"""The list of threads, from each one's newest checkpoint alone."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import timedelta
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from inspector.cancel import Cancel
from inspector.history.channels import INTERRUPT
from inspector.history.filters import ANY, Filter
from inspector.history.forks import MARKER, Origin, confirmed, origin_of
from inspector.history.history import History
from inspector.history.old_edges import edges_elsewhere
from inspector.history.outcomes import is_unapplied, mark_failures
from inspector.history.record import Record, read_metadata, time_if_idle
from inspector.history.spread import spread
from inspector.history.status import DONE, Status, status_of
from inspector.history.tasks import run_error, tasks_at
from inspector.history.times import is_before, time_in
from inspector.history.titles import Opening, openings
from inspector.history.wiring import Wiring, due_tasks, is_self_describing, tells_next
from inspector.storage import CheckpointRow, Database, Key, ThreadKey, WriteRow
from inspector.storage.database import PAGE_BYTES, PAGE_ROWS, in_pages, pack_keys, unpack_keys

R = TypeVar("R")

_SLACK = timedelta(days=1)


class Thread(NamedTuple):
    id: str
    status: Status
    updated: str | None
    checkpoints: int
    """The rows that it holds, in all namespaces. A fork's past stays with its origin."""
    origin: Origin | None
    problem: str | None
    """Why its newest checkpoint cannot be read, which leaves its status in doubt."""
    title: str | None = None
    """Printable. None where it was not asked for."""
    head: str | None = None
    first: str | None = None

    @property
    def key(self) -> ThreadKey:
        return ThreadKey(self.id, self.head, self.first, self.checkpoints)


def list_threads(
    db: Database,
    *,
    status: str | None = None,
    contains: str = "",
    limit: int | None = None,
    wanted: Filter = ANY,
    titled: bool = False,
) -> Iterator[Thread]:
    """Yield the threads that pass the filters, newest first."""
    pages = chain.from_iterable(_batches(db, status, contains, limit, wanted))
    found = (t for page in pages for t in _selected(db, page, status, wanted, titled))
    return islice(found, limit)


def shown_threads(
    db: Database,
    show: Callable[[Thread], R],
    *,
    status: str | None = None,
    contains: str = "",
    limit: int | None = None,
    wanted: Filter = ANY,
) -> Iterator[R]:
    """Yield what `show` makes of each titled thread of `list_threads`, on several cores: see
    `Work`.
    """
    work = partial(_shown_page, show, status, wanted)

    def shown() -> Generator[R, None, None]:
        for pages in _batches(db, status, contains, limit, wanted):
            kept = range(len(pages) if wanted.having else 0)  # It keeps count in this process.
            with closing(spread(db, work, pages, kept=kept)) as results:
                yield from chain.from_iterable(results)

    with closing(shown()) as every:
        yield from islice(every, limit)


def _shown_page(
    show: Callable[[Thread], R],
    status: str | None,
    wanted: Filter,
    db: Database,
    page: bytes,
    _: Cancel,
) -> Iterator[R]:
    return map(show, _selected(db, page, status, wanted, titled=True))


def _batches(
    db: Database, status: str | None, contains: str, limit: int | None, wanted: Filter
) -> Iterator[list[bytes]]:
    """Yield all the pages. Of failed threads, the newest come ahead of the rest."""
    first = db.first_stopped(contains=contains) if status == "error" else None
    if first is None:
        yield _pages(db, status, contains, limit, wanted)
        return
    yield list(map(pack_keys, in_pages(first)))
    if len(first) == PAGE_ROWS:
        told, pages = {key.thread for key in first}, _pages(db, status, contains, limit, wanted)
        rest = (key for page in pages for key in unpack_keys(page) if key.thread not in told)
        yield list(map(pack_keys, in_pages(rest)))


def _pages(
    db: Database, status: str | None, contains: str, limit: int | None, wanted: Filter
) -> list[bytes]:
    if status == "interrupted":
        keys = db.thread_keys(contains=contains, wrote=INTERRUPT)
    elif limit is not None and wanted == ANY and not status:
        keys = db.thread_keys(contains=contains, limit=limit)
    else:
        return db.thread_pages(contains=contains, stopped=status == "error")
    return list(map(pack_keys, in_pages(keys)))


def describe_threads(db: Database, keys: Sequence[ThreadKey]) -> Iterator[Thread]:
    """Yield these threads with their statuses, and without titles."""
    for page in in_pages(keys):
        yield from _describe_page(db, page, None)


def _selected(
    db: Database, page: bytes, status: str | None, wanted: Filter, titled: bool
) -> Iterable[Thread]:
    keys = unpack_keys(page)
    if since := wanted.since:
        # Ids sort by time, and are made a moment before the time that their checkpoint holds.
        keys = [key for key in keys if not is_before(time_in(key.head or ""), since - _SLACK)]
    if wanted.among is not None:
        keys = [key for key in keys if key.thread in wanted.among]
    if wanted.having:
        passed = wanted.having(db, keys)
        keys = [key for key in keys if key.thread in passed]
    if status:  # Few have it, so titles are read only for those.
        found = [t for t in _describe_page(db, keys, None) if t.status.name == status]
        keys = [thread.key for thread in found]
    opened = openings(db, keys) if titled or wanted.match else None
    threads: Iterable[Thread] = _describe_page(db, keys, opened)
    if status:
        threads = [t._replace(title=opened[t.id].title) for t in found] if opened else found
    if wanted == ANY:
        return threads
    fits = wanted.test(db, keys)
    return (
        t
        for t in threads
        if fits(t.id, t.updated, opened[t.id].searched if opened else "", t.status.error or "")
    )


def _describe_page(
    db: Database, keys: Sequence[ThreadKey], opened: Mapping[str, Opening] | None
) -> Iterator[Thread]:
    heads = [(key.thread, "", key.head) for key in keys if key.head]
    if opened is None:
        firsts = [(key.thread, "", key.first) for key in keys if key.first]
        marked = db.metadata(firsts, MARKER)
        origins = {key[0]: origin_of(read_metadata(data)) for key, data in marked}
    else:
        origins = {thread: each.origin for thread, each in opened.items() if each.origin}
    idle: dict[str, str] = {}
    stands = {}
    for busy in _busy(db.outlines(heads), idle):
        writes = defaultdict(list)
        for write in db.writes([row[:3] for row in busy]):
            writes[write.thread].append(write)
        for row in busy:
            record = Record(db, row)
            stands[row.thread] = (
                _status(db, row[:3], record, writes[row.thread]),
                record.time,
                record.problem,
            )
    for thread, head, first, count in keys:
        origin = (noted := origins.get(thread)) and confirmed(db, thread, noted)
        title = opened[thread].title if opened else None
        if thread in idle:
            yield Thread(thread, DONE, idle[thread], count, origin, None, title, head, first)
            continue
        if thread not in stands and not head and db.links(thread, 1):
            history = History(db, thread)  # Of a graph that was run under a namespace.
            record = history.record(history.head)
            stands[thread] = history.status(), record.time, record.problem
        if thread in stands:
            status, time, problem = stands[thread]
            yield Thread(thread, status, time or None, count, origin, problem, title, head, first)


def _busy(rows: Iterable[CheckpointRow], idle: dict[str, str]) -> Iterator[list[CheckpointRow]]:
    """Yield the rows that may start tasks, in batches of bounded size.

    The others' times go to `idle`.
    """
    batch, size = [], 0
    for row in rows:
        if time := time_if_idle(row):
            idle[row.thread] = time
            continue
        batch.append(row)
        if (size := size + len(row.checkpoint)) > PAGE_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _status(db: Database, key: Key, record: Record, writes: Sequence[WriteRow]) -> Status:
    if not writes and is_self_describing(record):
        due = [task.name for task in due_tasks(record, None)]
        return Status("pending", due) if due or not tells_next(record) else DONE
    wiring = Wiring([record], () if writes else edges_elsewhere(db, record))
    tasks = tasks_at(record, wiring, writes)
    mark_failures(db, key, record, tasks)
    unapplied = is_unapplied(db, key, record, tasks)
    return status_of(record, tasks, unapplied=unapplied, noted=run_error(writes))
