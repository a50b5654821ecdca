"""Children kept warm between requests, so that only the first pays for the imports."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from inspector.replay.process.child import Child
from inspector.replay.process.project import Launch

MOST_WARM = 8
"""Of all launches together. Each holds a loaded graph, of a hundred megabytes or more."""


class Pool:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[Child] = []
        self._busy: set[Child] = set()
        self._outdated: set[Child] = set()

    @contextmanager
    def child(self, launch: Launch, *, fresh: bool = False) -> Iterator[Child]:
        """A `fresh` one reads the code anew, and replaces the others only if its work succeeds."""
        with self._lock:
            child = (None if fresh else self._take_warm(launch)) or Child(launch)
            self._busy.add(child)
        try:
            yield child
        except BaseException:
            self._release(child, keep=not fresh)
            raise
        if fresh:
            self._retire_all_but(child)
        self._release(child, keep=True)

    def _take_warm(self, launch: Launch) -> Child | None:
        """The one that was used last, so that calls made one by one all meet the same."""
        for child in [child for child in reversed(self._idle) if child.launch == launch]:
            self._idle.remove(child)
            if child.alive:
                return child
            child.close()
        return None

    def _release(self, child: Child, *, keep: bool) -> None:
        with self._lock:
            self._busy.discard(child)
            usable = keep and child.alive and not child.stopped and child not in self._outdated
            self._outdated.discard(child)
            if usable:
                self._idle.append(child)
                if len(self._idle) <= MOST_WARM:
                    return
                child = self._idle.pop(0)
        child.close()

    def _retire_all_but(self, kept: Child | None) -> None:
        with self._lock:
            self._outdated |= self._busy - {kept}
            idle, self._idle = self._idle, []
        for child in idle:
            child.close()

    def stop(self) -> None:
        with self._lock:
            for child in self._busy:
                child.stop()

    def close(self) -> None:
        self.stop()
        self._retire_all_but(None)
