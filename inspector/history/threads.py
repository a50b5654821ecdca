"""The list of threads, from each one's newest checkpoint alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

from inspector.history.channels import INTERRUPT
from inspector.history.filters import ANY, Filter
from inspector.history.forks import MARKER, Origin, origin_of
from inspector.history.history import History
from inspector.history.origins import confirmed
from inspector.history.outcomes import is_unapplied, mark_failures
from inspector.history.record import Record, read_metadata, time_if_idle
from inspector.history.status import DONE, Status, status_of
from inspector.history.tasks import tasks_at
from inspector.history.times import is_before, time_in
from inspector.history.titles import Opening, openings
from inspector.history.wiring import Wiring, due_tasks, is_self_describing, tells_next
from inspector.storage import Database, Key, ThreadKey, WriteRow
from inspector.storage.database import PAGE_ROWS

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
    keys = db.thread_keys(
        contains=contains,
        wrote=INTERRUPT if status == "interrupted" else None,
        limit=limit if wanted == ANY and not status else None,
    )
    if since := wanted.since:
        # Ids sort by time, and are made a moment before the time that their checkpoint holds.
        keys = [key for key in keys if not is_before(time_in(key.head or ""), since - _SLACK)]
    found = (
        thread
        for page in _pages(keys)
        for thread in _selected(db, page, status, wanted, titled or bool(wanted.match))
    )
    return islice(found, limit)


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
    opened = openings(db, keys) if titled else None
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
    writes = defaultdict(list)
    for write in db.writes(heads):
        writes[write.thread].append(write)
    rows = db.outlines(heads)
    row = next(rows, None)
    for thread, head, _, count in keys:
        origin = (noted := origins.get(thread)) and confirmed(db, thread, noted)
        title = opened[thread].title if opened else None
        if row and row.thread == thread:
            own, row = row, next(rows, None)
            if thread not in writes and (time := time_if_idle(own)):
                yield Thread(thread, DONE, time, count, origin, None, title)
                continue
            record = Record(db, own)
            status = _status(db, (thread, "", own.id), record, writes.get(thread, ()))
        elif not head and db.links(thread, 1):  # A graph that was run under a namespace.
            history = History(db, thread)
            record, status = history.record(history.head), history.status()
        else:
            continue
        yield Thread(thread, status, record.time or None, count, origin, record.problem, title)


def _status(db: Database, key: Key, record: Record, writes: Sequence[WriteRow]) -> Status:
    readable = tells_next(record)
    if not writes and is_self_describing(record):
        due = due_tasks(record, None)
        return Status("pending", [task.name for task in due]) if due or not readable else DONE
    tasks = tasks_at(record, Wiring([record]), writes)
    mark_failures(db, key, record, tasks)
    return status_of(tasks, readable=readable, unapplied=is_unapplied(db, key, record, tasks))
