"""Going once through every thread of a database."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from inspector.cancel import NEVER, Cancel
from inspector.errors import Refusal
from inspector.history import History
from inspector.history.spread import Work, spread
from inspector.storage import Database
from inspector.storage.database import PAGE_ROWS

R = TypeVar("R")


class Progress(NamedTuple):
    """How many threads a sweep has been through, and of how many."""

    done: int
    total: int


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
    db: Database, work: Work[list[str], R], cancel: Cancel = NEVER
) -> Iterator[tuple[Iterable[R], Progress]]:
    """Yield what `work` makes of each page of threads, the most recently written first.

    A page is many short threads, which `view_of` reads at once, or a single long one. Other
    processes may do the former: see `Work`.
    """
    sizes = db.thread_sizes()
    pages = pages_of(sizes)
    long_threads = {thread for thread, checkpoints in sizes if checkpoints > PAGE_ROWS}
    long = {at for at, page in enumerate(pages) if page[0] in long_threads}
    done = 0
    for page, results in zip(pages, spread(db, work, pages, cancel, long), strict=True):
        done += len(page)
        yield results, Progress(done, len(sizes))
        if cancel.is_set():
            return


def view_of(db: Database, page: Sequence[str]) -> Database:
    return db.read_ahead(page) if len(page) > 1 else db


def history_if_there(db: Database, thread: str, *, inherit: bool = True) -> History | None:
    """Return a thread's history, or None if the app has deleted the thread since it was listed."""
    try:
        return History(db, thread, inherit=inherit)
    except Refusal:
        if db.links(thread, 1):
            raise
        return None
