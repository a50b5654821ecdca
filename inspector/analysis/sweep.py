"""Going once through every row of a thread, or every thread of a database."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from inspector.errors import Refusal
from inspector.history import Checkpoint, History, Record
from inspector.storage import Database, WriteRow
from inspector.storage.database import with_rows_at_hand

# Small, because the writes of a page are all in memory at once.
_PAGE = 64

Cancelled = Callable[[], bool]
"""Asked at each checkpoint of a long scan, which ends early once it is true."""


def never() -> bool:
    return False


class Progress(NamedTuple):
    """In threads."""

    done: int
    total: int


class Rows(NamedTuple):
    """A checkpoint, and the writes of the tasks that started from it."""

    checkpoint: Checkpoint
    record: Record
    writes: Sequence[WriteRow]


def stored_rows(history: History) -> Iterator[Rows]:
    """Oldest first. It passes the history's caches by, so a scan leaves them to the cursor."""
    db, line = history.db, history.checkpoints
    for start in range(0, len(line), _PAGE):
        keys = [checkpoint.key for checkpoint in line[start : start + _PAGE]]
        writes: dict[str, list[WriteRow]] = {}
        for write in db.writes(keys):
            writes.setdefault(write.checkpoint, []).append(write)
        for row in db.checkpoints(keys):
            yield Rows(history.by_id[row.id], Record(db, row), writes.get(row.id, ()))


def every_thread(db: Database) -> Iterator[tuple[str, Database, Progress]]:
    """The most recently written first, each with the view of `db` to read it through."""
    sizes = db.thread_sizes()
    for done, (thread, view) in enumerate(with_rows_at_hand(db, sizes), 1):
        yield thread, view, Progress(done, len(sizes))


def every_history(db: Database) -> Iterator[tuple[History, Progress]]:
    for thread, view, progress in every_thread(db):
        if history := history_if_there(view, thread):
            yield history, progress


def history_if_there(db: Database, thread: str) -> History | None:
    """None if the app has deleted the thread since it was listed."""
    try:
        return History(db, thread)
    except Refusal:
        if db.links(thread, 1):
            raise
        return None
