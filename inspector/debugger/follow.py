"""Noticing that someone else has written to the database."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from pathlib import Path

from inspector.cancel import Cancel
from inspector.errors import Refusal
from inspector.storage import Database

_POLL_SECONDS = 0.5


def changes(db: Database, since: Hashable, stop: Cancel) -> Iterator[Refusal | None]:
    """Watch the database.

    Yield None when it changes or comes back, and a `Refusal`, once, when it cannot be reached.
    """
    lost = False
    for _ in _wakings(db, stop):
        try:
            token = db.change_token()
        except Refusal as refusal:
            if not lost:
                yield refusal
            lost = True
            continue
        if token != since or lost:
            since, lost = token, False
            yield None


def file_events(folders: list[Path], stop: Cancel) -> Iterator[set[str]]:
    """Yield the paths that changed, and an empty set twice a second in which none did."""
    from watchfiles import watch

    for events in watch(
        *folders,
        watch_filter=None,
        recursive=False,
        stop_event=stop,
        debounce=150,
        step=25,
        rust_timeout=int(_POLL_SECONDS * 1000),
        yield_on_timeout=True,
        raise_interrupt=False,
        ignore_permission_denied=True,
    ):
        yield {path for _, path in events}


def _wakings(db: Database, stop: Cancel) -> Iterator[object]:
    if file := db.address.file:
        # Polling takes over if the system has run out of watches.
        with suppress(OSError, RuntimeError):
            yield from file_events([file.parent], stop)
    while not stop.wait(_POLL_SECONDS):
        yield None
