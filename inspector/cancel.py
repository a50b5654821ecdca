"""Stopping a piece of work from another thread."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from inspector.errors import Refusal


class Stopped(Refusal):
    """The work was cancelled, or the user quit the debugger."""

    def __init__(self) -> None:
        super().__init__("Stopped.")


class Cancel(threading.Event):
    """A request to stop, shared by the calls that belong together. Once set, it stays set.

    A scan asks `is_set` as it goes, and ends early. Work that blocks says how it can be
    interrupted, with `stopping`, and raises `Stopped`.
    """

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._stoppers: list[Callable[[], object]] = []

    def set(self) -> None:
        with self._lock:
            super().set()
            for stop in self._stoppers:
                stop()

    def check(self) -> None:
        """Raise `Stopped` if it is set."""
        if self.is_set():
            raise Stopped

    @contextmanager
    def stopping(self, stop: Callable[[], object]) -> Iterator[None]:
        """Have `set` call `stop` for as long as the block runs."""
        with self._lock:
            self.check()
            self._stoppers.append(stop)
        try:
            yield
        finally:
            with self._lock:
                self._stoppers.remove(stop)


NEVER = Cancel()
"""The default of a scan that nobody can stop. Do not set it."""
