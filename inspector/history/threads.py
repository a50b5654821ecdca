"""The list of threads, from each one's newest checkpoint alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from inspector.history.channels import INTERRUPT
from inspector.history.forks import MARKER, Origin, origin_of
from inspector.history.history import History
from inspector.history.origins import confirmed
from inspector.history.outcomes import is_unapplied, mark_failures
from inspector.history.record import Record, read_metadata, time_if_idle
from inspector.history.status import DONE, Status, status_of
from inspector.history.tasks import tasks_at
from inspector.history.wiring import Wiring, due_tasks, is_self_describing, tells_next
from inspector.storage import Database, Key, ThreadKey, WriteRow
from inspector.storage.database import PAGE_ROWS


class Thread(NamedTuple):
    id: str
    status: Status
    updated: str | None
    checkpoints: int
    """The rows that it holds, in all namespaces. A fork's past stays with its origin."""
    origin: Origin | None
    problem: str | None
    """Why its newest checkpoint cannot be read, which leaves its status in doubt."""


def list_threads(
    db: Database, *, status: str | None = None, contains: str = "", limit: int | None = None
) -> Iterator[Thread]:
    """Newest first."""
    keys = db.thread_keys(
        contains=contains,
        wrote=INTERRUPT if status == "interrupted" else None,
        limit=None if status else limit,
    )
    threads = describe_threads(db, keys)
    return islice((t for t in threads if status in (None, t.status.name)), limit)


def describe_threads(db: Database, keys: Sequence[ThreadKey]) -> Iterator[Thread]:
    for start in range(0, len(keys), PAGE_ROWS):
        yield from _describe_page(db, keys[start : start + PAGE_ROWS])


def _describe_page(db: Database, keys: Sequence[ThreadKey]) -> Iterator[Thread]:
    heads = [(key.thread, "", key.head) for key in keys if key.head]
    firsts = [(key.thread, "", key.first) for key in keys if key.first]
    origins = {key[0]: origin_of(read_metadata(data)) for key, data in db.metadata(firsts, MARKER)}
    writes = defaultdict(list)
    for write in db.writes(heads):
        writes[write.thread].append(write)
    rows = db.outlines(heads)
    row = next(rows, None)
    for thread, head, _, count in keys:
        origin = (noted := origins.get(thread)) and confirmed(db, thread, noted)
        if row and row.thread == thread:
            own, row = row, next(rows, None)
            if thread not in writes and (time := time_if_idle(own)):
                yield Thread(thread, DONE, time, count, origin, None)
                continue
            record = Record(db, own)
            status = _status(db, (thread, "", own.id), record, writes.get(thread, ()))
        elif not head and db.links(thread, 1):  # A graph that was run under a namespace.
            history = History(db, thread)
            record, status = history.record(history.head), history.status()
        else:
            continue
        yield Thread(thread, status, record.time or None, count, origin, record.problem)


def _status(db: Database, key: Key, record: Record, writes: Sequence[WriteRow]) -> Status:
    readable = tells_next(record)
    if not writes and is_self_describing(record):
        due = due_tasks(record, None)
        return Status("pending", [task.name for task in due]) if due or not readable else DONE
    tasks = tasks_at(record, Wiring([record]), writes)
    mark_failures(db, key, record, tasks)
    return status_of(tasks, readable=readable, unapplied=is_unapplied(db, key, record, tasks))
