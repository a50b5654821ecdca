"""Going once through every row of a thread, or every thread of a database."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from inspector.errors import Refusal
from inspector.history import Checkpoint, History, Record
from inspector.history.spread import Cancelled as Cancelled
from inspector.history.spread import Work, spread
from inspector.history.spread import never as never
from inspector.storage import Database, WriteRow
from inspector.storage.database import PAGE_ROWS

# Small, because the writes of a page are all in memory at once.
_PAGE = 64

R = TypeVar("R")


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


def pages_of(sizes: Iterable[tuple[str, int]]) -> list[list[str]]:
    """Group threads, given with their numbers of rows, into pages. A long one has its own."""
    pages: list[list[str]] = []
    rows = PAGE_ROWS
    for thread, checkpoints in sizes:
        if (rows := rows + checkpoints) > PAGE_ROWS or not pages:
            pages.append([])
            rows = checkpoints
        pages[-1].append(thread)
    return pages


def sweep(
    db: Database, work: Work[list[str], R], cancelled: Cancelled = never
) -> Iterator[tuple[Iterable[R], Progress]]:
    """What `work` makes of each page of threads, the most recently written first.

    A page is many short threads, which `view_of` reads at once, or a single long one. Other
    processes may do the former: see `Work`.
    """
    sizes = db.thread_sizes()
    pages = pages_of(sizes)
    long_threads = {thread for thread, checkpoints in sizes if checkpoints > PAGE_ROWS}
    long = {at for at, page in enumerate(pages) if page[0] in long_threads}
    done = 0
    for page, results in zip(pages, spread(db, work, pages, cancelled, long), strict=True):
        done += len(page)
        yield results, Progress(done, len(sizes))
        if cancelled():
            return


def view_of(db: Database, page: Sequence[str]) -> Database:
    return db.read_ahead(page) if len(page) > 1 else db


def history_if_there(db: Database, thread: str, *, inherit: bool = True) -> History | None:
    """None if the app has deleted the thread since it was listed."""
    try:
        return History(db, thread, inherit=inherit)
    except Refusal:
        if db.links(thread, 1):
            raise
        return None
