"""Going through a whole database, one thread at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from inspector.errors import Refusal
from inspector.history import History
from inspector.storage import Database
from inspector.storage.prefetch import with_rows_at_hand

Cancelled = Callable[[], bool]
"""Asked at each checkpoint of a long scan, which ends early once it is true."""


def never() -> bool:
    return False


class Progress(NamedTuple):
    """In threads."""

    done: int
    total: int


def every_history(db: Database) -> Iterator[tuple[History, Progress]]:
    """Newest first."""
    keys = db.thread_keys()
    for done, (thread, view) in enumerate(with_rows_at_hand(db, keys), 1):
        try:
            history = History(view, thread)
        except Refusal:
            if db.links(thread, 1):
                raise
            continue  # The app has deleted it meanwhile.
        yield history, Progress(done, len(keys))
