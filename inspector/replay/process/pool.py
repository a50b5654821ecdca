"""Children kept warm between requests, so that only the first pays for the imports."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from inspector.replay.process.child import Child
from inspector.replay.process.project import Launch


class Pool:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: dict[Launch, Child] = {}
        self._busy: set[Child] = set()
        self._outdated: set[Child] = set()

    @contextmanager
    def child(self, launch: Launch, *, fresh: bool = False) -> Iterator[Child]:
        """A `fresh` one reads the code anew, and replaces the others only if its work succeeds."""
        with self._lock:
            child = None if fresh else self._idle.pop(launch, None)
            if child and not child.alive:
                child.close()
                child = None
            child = child or Child(launch)
            self._busy.add(child)
        try:
            yield child
        except BaseException:
            self._release(child, keep=not fresh)
            raise
        if fresh:
            self._retire_all_but(child)
        self._release(child, keep=True)

    def _release(self, child: Child, *, keep: bool) -> None:
        with self._lock:
            self._busy.discard(child)
            usable = keep and child.alive and not child.stopped and child not in self._outdated
            self._outdated.discard(child)
            if usable and child.launch not in self._idle:
                self._idle[child.launch] = child
                return
        child.close()

    def _retire_all_but(self, kept: Child | None) -> None:
        with self._lock:
            self._outdated |= self._busy - {kept}
            idle, self._idle = self._idle, {}
        for child in idle.values():
            child.close()

    def stop(self) -> None:
        with self._lock:
            for child in self._busy:
                child.stop()

    def close(self) -> None:
        self.stop()
        self._retire_all_but(None)
