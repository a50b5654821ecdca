"""Ending one call from another thread."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from inspector.replay.events import Stopped


class Cancel:
    """Give it to the calls that belong together. Once set, it stays set."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stoppers: list[Callable[[], None]] = []
        self.is_set = False

    def set(self) -> None:
        with self._lock:
            self.is_set = True
            for stop in self._stoppers:
                stop()

    def check(self) -> None:
        if self.is_set:
            raise Stopped

    @contextmanager
    def stopping(self, stop: Callable[[], None]) -> Iterator[None]:
        """Meanwhile, `set` calls `stop`."""
        with self._lock:
            self.check()
            self._stoppers.append(stop)
        try:
            yield
        finally:
            with self._lock:
                self._stoppers.remove(stop)
