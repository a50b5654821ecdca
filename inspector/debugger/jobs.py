"""Work in the background. In each lane the newest job replaces any that waits."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from enum import Enum
from typing import Any, TypeVar

from inspector.cancel import Cancel
from inspector.pacing import be_patient

T = TypeVar("T")

_GRACE_SECONDS = 0.3


class Jobs:
    """Runs work on background threads, one job at a time in each lane.

    Every callback goes through `post`, and none runs for a job that was cancelled.

    A pool, or Textual's own workers, would take a thread for each press of a held key, and hold up
    quitting until a long query ends.
    """

    def __init__(
        self,
        post: Callable[[Callable[[], None]], object],
        failed: Callable[[Exception], None],
        scans: Collection[Enum] = (),
    ) -> None:
        """The lanes in `scans` give way to the user: see `pacing`."""
        self._scans = scans
        self._post = post
        self._failed = failed
        self._lock = threading.Lock()
        self._waiting: dict[Enum, Callable[[], None]] = {}
        self._running: set[Enum] = set()
        self._newest: dict[Enum, Cancel] = {}
        self._undelivered: Counter[Enum] = Counter()
        self._posted: set[Callable[[], object]] = set()
        self._closed = False

    def start(
        self,
        lane: Enum,
        work: Callable[[], T],
        done: Callable[[T], object] = lambda _: None,
        failed: Callable[[Exception], None] | None = None,
        *,
        overtake: bool = True,
    ) -> None:
        """Run `work` in a lane, and pass its result to `done`.

        Without `overtake`, the job in hand still delivers, so a held key keeps painting.
        """

        def job(cancelled: Cancel) -> None:
            result = work()
            self._deliver(lane, cancelled, done, result)

        self._submit(lane, job, failed, overtake)

    def stream(
        self,
        lane: Enum,
        work: Callable[[Cancel], Iterable[T]],
        some: Callable[[list[T]], object] = lambda _: None,
        done: Callable[[], object] = lambda: None,
        failed: Callable[[Exception], None] | None = None,
        *,
        overtake: bool = True,
    ) -> None:
        """Run `work` in a lane, and pass `some` all that it has yielded since the last call."""

        def job(cancelled: Cancel) -> None:
            found: list[T] = []

            def flush() -> None:
                with self._lock:
                    batch, found[:] = found[:], []
                some(batch)

            for item in work(cancelled):
                if cancelled.is_set():
                    return
                with self._lock:
                    found.append(item)
                    first = len(found) == 1
                if first:
                    self._deliver(lane, cancelled, flush)
            self._deliver(lane, cancelled, done)

        self._submit(lane, job, failed, overtake)

    def call(self, lane: Enum, callback: Callable[..., object], *args: Any) -> None:
        """Post a callback, from any thread."""
        self._deliver(lane, Cancel(), callback, *args)

    def call_once(self, lane: Enum, callback: Callable[[], object]) -> None:
        """Post a callback unless it is posted already, so that a flood of news builds no queue."""

        def take() -> None:
            with self._lock:
                self._posted.discard(callback)
            callback()

        with self._lock:
            if callback in self._posted:
                return
            self._posted.add(callback)
        self.call(lane, take)

    def cancel(self, lane: Enum) -> None:
        with self._lock:
            self._waiting.pop(lane, None)
            if lane in self._newest:
                self._newest[lane].set()

    def close(self) -> None:
        """Cancel every job, and give them a moment to end.

        A thread that is still inside the file watcher when Python exits can abort it.
        """
        self._closed = True
        for lane in list(self._newest):
            self.cancel(lane)
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._running and time.monotonic() < deadline:
            time.sleep(0.005)

    def is_running(self, lane: Enum) -> bool:
        return lane in self._running and not self._newest[lane].is_set()

    def is_cancelled(self, lane: Enum) -> bool:
        return lane in self._newest and self._newest[lane].is_set()

    def busy_lanes(self) -> set[Enum]:
        """Return the lanes with work under way, or a posted result that is not yet taken."""
        with self._lock:
            return self._running | set(+self._undelivered)

    def _submit(
        self,
        lane: Enum,
        job: Callable[[Cancel], None],
        failed: Callable[[Exception], None] | None,
        overtake: bool,
    ) -> None:
        if self._closed:
            return
        if overtake:
            self.cancel(lane)
        with self._lock:
            cancelled = self._newest.get(lane)
            if cancelled is None or cancelled.is_set():  # Jobs in a queue are cancelled together.
                cancelled = self._newest[lane] = Cancel()

        def guarded() -> None:
            try:
                job(cancelled)
            except Exception as error:
                self._deliver(lane, cancelled, failed or self._failed, error)

        with self._lock:
            self._waiting[lane] = guarded
            if lane not in self._running:
                self._running.add(lane)
                threading.Thread(target=self._drain, args=[lane], daemon=True).start()

    def _drain(self, lane: Enum) -> None:
        if lane in self._scans:
            be_patient()
        while True:
            with self._lock:
                if not (job := self._waiting.pop(lane, None)):
                    self._running.discard(lane)
                    return
            job()

    def _deliver(
        self, lane: Enum, cancelled: Cancel, callback: Callable[..., object], *args: Any
    ) -> None:
        def take() -> None:
            try:
                if not cancelled.is_set():
                    callback(*args)
            except Exception as error:
                self._failed(error)
            finally:
                with self._lock:
                    self._undelivered[lane] -= 1

        if not cancelled.is_set():
            with self._lock:
                self._undelivered[lane] += 1
            self._post(take)
