"""The list of threads, from each one's newest checkpoint alone."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import timedelta
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from inspector.history.channels import INTERRUPT
from inspector.history.filters import ANY, Filter
from inspector.history.forks import MARKER, Origin, origin_of
from inspector.history.history import History
from inspector.history.old_edges import edges_elsewhere
from inspector.history.origins import confirmed
from inspector.history.outcomes import is_unapplied, mark_failures
from inspector.history.record import Record, read_metadata, time_if_idle
from inspector.history.spread import Cancelled, spread
from inspector.history.status import DONE, Status, status_of
from inspector.history.tasks import run_error, tasks_at
from inspector.history.times import is_before, time_in
from inspector.history.titles import Opening, openings
from inspector.history.wiring import Wiring, due_tasks, is_self_describing, tells_next
from inspector.storage import CheckpointRow, Database, Key, ThreadKey, WriteRow
from inspector.storage.database import PAGE_BYTES, PAGE_ROWS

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


def list_threads(
    db: Database,
    *,
    status: str | None = None,
    contains: str = "",
    limit: int | None = None,
    wanted: Filter = ANY,
    titled: bool = False,
) -> Iterator[Thread]:
    """Newest first."""
    keys = _keys(db, status, contains, limit, wanted)
    found = (t for page in _pages(keys) for t in _selected(db, page, status, wanted, titled))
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
    """What `show` makes of each titled thread of `list_threads`, on several cores: see `Work`."""
    pages = list(_pages(_keys(db, status, contains, limit, wanted)))
    with closing(spread(db, partial(_shown_page, show, status, wanted), pages)) as results:
        yield from islice(chain.from_iterable(results), limit)


def _shown_page(
    show: Callable[[Thread], R],
    status: str | None,
    wanted: Filter,
    db: Database,
    page: Sequence[ThreadKey],
    _: Cancelled,
) -> Iterator[R]:
    return map(show, _selected(db, page, status, wanted, titled=True))


def _keys(
    db: Database, status: str | None, contains: str, limit: int | None, wanted: Filter
) -> list[ThreadKey]:
    keys = db.thread_keys(
        contains=contains,
        wrote=INTERRUPT if status == "interrupted" else None,
        limit=limit if wanted == ANY and not status else None,
    )
    if since := wanted.since:
        # Ids sort by time, and are made a moment before the time that their checkpoint holds.
        return [key for key in keys if not is_before(time_in(key.head or ""), since - _SLACK)]
    return keys


def describe_threads(db: Database, keys: Sequence[ThreadKey]) -> Iterator[Thread]:
    """Without titles."""
    for page in _pages(keys):
        yield from _describe_page(db, page, None)


def _pages(keys: Sequence[ThreadKey]) -> Iterator[Sequence[ThreadKey]]:
    return (keys[start : start + PAGE_ROWS] for start in range(0, len(keys), PAGE_ROWS))


def _selected(
    db: Database, keys: Sequence[ThreadKey], status: str | None, wanted: Filter, titled: bool
) -> Iterable[Thread]:
    if status:  # Few have it, so the rest is read only for those.
        found = {t.id: t for t in _describe_page(db, keys, None) if t.status.name == status}
        keys = [key for key in keys if key.thread in found]
        if wanted == ANY and not titled:
            return found.values()
    opened = openings(db, keys) if titled or wanted.match else None
    threads = _describe_page(db, keys, opened)
    if wanted == ANY:
        return (thread for thread in threads if status in (None, thread.status.name))
    fits = wanted.test(db, keys)
    return (
        t
        for t in threads
        if status in (None, t.status.name)
        and fits(t.id, t.updated, opened[t.id].text if opened else "", t.status.error or "")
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
    for thread, head, _, count in keys:
        origin = (noted := origins.get(thread)) and confirmed(db, thread, noted)
        title = opened[thread].title if opened else None
        if thread in idle:
            yield Thread(thread, DONE, idle[thread], count, origin, None, title)
            continue
        if thread not in stands and not head and db.links(thread, 1):
            history = History(db, thread)  # Of a graph that was run under a namespace.
            record = history.record(history.head)
            stands[thread] = history.status(), record.time, record.problem
        if thread in stands:
            status, time, problem = stands[thread]
            yield Thread(thread, status, time or None, count, origin, problem, title)


def _busy(rows: Iterable[CheckpointRow], idle: dict[str, str]) -> Iterator[list[CheckpointRow]]:
    """The rows that may start tasks, in batches of bounded size. The others' times go to `idle`."""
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
