"""Children kept warm between requests, so that only the first pays for the imports."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from inspector.protocol.requests import Describe
from inspector.replay.process.child import Child
from inspector.replay.process.project import Launch

MOST_WARM = 8
"""Of all launches together. Each holds a loaded graph, of a hundred megabytes or more."""

Use = Literal["real", "sealed"]
"""A child that has run tasks in one way never runs them in the other: threads outlive a task."""


class Pool:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[Child] = []
        self._busy: set[Child] = set()
        self._outdated: set[Child] = set()
        self._uses: dict[Child, Use] = {}
        self._spared: dict[Launch, Describe] = {}
        """Where the seal has ended a child, the request by which a spare loads the graph."""

    @contextmanager
    def lease(self, launch: Launch, use: Use | None, *, fresh: bool = False) -> Iterator["Lease"]:
        """Lend a child. Without a `use` it runs no task, so any will do.

        A `fresh` one reads the code anew, and replaces the others only if its work succeeds.
        """
        lease = Lease(self, self._take(launch, use, fresh=fresh), use)
        try:
            yield lease
        except BaseException:
            self._release(lease.child, keep=not fresh)
            raise
        if fresh:
            self._retire_all_but(lease.child)
        self._release(lease.child, keep=True)

    def _take(self, launch: Launch, use: Use | None, *, fresh: bool = False) -> Child:
        with self._lock:
            child = (None if fresh else self._take_warm(launch, use)) or Child(launch)
            self._busy.add(child)
            if use:
                self._uses[child] = use
            if use == "sealed":
                self._keep_a_spare(launch)
        return child

    def _warm(self, launch: Launch, use: Use | None) -> list[Child]:
        """Return the idle children that fit, the last used first, so that calls meet the same."""
        idle = (child for child in reversed(self._idle) if child.launch == launch)
        fitting = (child for child in idle if use is None or self._uses.get(child, use) == use)
        return sorted(fitting, key=lambda child: use is not None and child not in self._uses)

    def _take_warm(self, launch: Launch, use: Use | None) -> Child | None:
        for child in self._warm(launch, use):
            self._idle.remove(child)
            if child.alive:
                return child
            self._close(child)
        return None

    def expect_stops(self, launch: Launch, loading: Describe) -> None:
        """Keep a loaded child ready from now on, for the task after one that ends its child."""
        with self._lock:
            self._spared[launch] = loading
            self._keep_a_spare(launch)

    def _keep_a_spare(self, launch: Launch) -> None:
        if launch in self._spared and not self._warm(launch, "sealed"):
            spare = Child(launch)
            spare.prepare(self._spared[launch])
            self._idle.insert(0, spare)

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
        self._close(child)

    def _close(self, child: Child) -> None:
        self._uses.pop(child, None)
        child.close()

    def _retire_all_but(self, kept: Child | None) -> None:
        with self._lock:
            self._outdated |= self._busy - {kept}
            idle, self._idle = self._idle, []
        for child in idle:
            self._close(child)

    def close(self) -> None:
        with self._lock:
            self._spared.clear()
            for child in self._busy:
                child.stop()
        self._retire_all_but(None)


@dataclass
class Lease:
    """One caller's hold on a child."""

    pool: Pool
    child: Child
    use: Use | None

    def renew(self) -> None:
        """Give up the child, and take another."""
        self.pool._release(self.child, keep=False)
        self.child = self.pool._take(self.child.launch, self.use)
