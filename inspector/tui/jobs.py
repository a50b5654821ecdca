"""Work off the UI thread. In each lane the newest job replaces any that waits."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

T = TypeVar("T")

Cancelled = threading.Event

_GRACE_SECONDS = 0.3


class Jobs:
    """Every callback runs on the UI thread, and none runs for a job that was cancelled.

    Textual's own workers would start a thread for each press of a held key, and hold up
    quitting until a long query ends.
    """

    def __init__(
        self, post: Callable[[Callable[[], None]], object], failed: Callable[[Exception], None]
    ) -> None:
        self._post = post
        self._failed = failed
        self._lock = threading.Lock()
        self._waiting: dict[str, Callable[[], None]] = {}
        self._running: set[str] = set()
        self._newest: dict[str, Cancelled] = {}
        self._undelivered: Counter[str] = Counter()

    def start(
        self,
        lane: str,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Callable[[Exception], None] | None = None,
        *,
        overtake: bool = True,
    ) -> None:
        """Without `overtake`, the job in hand still delivers, so a held key keeps painting."""

        def job(cancelled: Cancelled) -> None:
            result = work()
            self._deliver(cancelled, done, result)

        self._submit(lane, job, failed, overtake)

    def stream(
        self,
        lane: str,
        work: Callable[[Cancelled], Iterable[T]],
        some: Callable[[list[T]], object],
        done: Callable[[], object] = lambda: None,
        failed: Callable[[Exception], None] | None = None,
        *,
        overtake: bool = True,
    ) -> None:
        """`some` gets all that was found since its last call."""

        def job(cancelled: Cancelled) -> None:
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
                    self._deliver(cancelled, flush)
            self._deliver(cancelled, done)

        self._submit(lane, job, failed, overtake)

    def call(self, callback: Callable[..., object], *args: Any) -> None:
        """Run a callback on the UI thread, from any other."""
        self._deliver(Cancelled(), callback, *args)

    def cancel(self, lane: str) -> None:
        with self._lock:
            self._waiting.pop(lane, None)
            if lane in self._newest:
                self._newest[lane].set()

    def close(self) -> None:
        """A thread that is still inside the file watcher when Python exits can abort it."""
        for lane in list(self._newest):
            self.cancel(lane)
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._running and time.monotonic() < deadline:
            time.sleep(0.005)

    def is_running(self, lane: str) -> bool:
        return lane in self._running and not self._newest[lane].is_set()

    def busy_lanes(self) -> set[str]:
        """Those with work under way, or with a result that the UI thread has yet to take."""
        with self._lock:
            return self._running | set(+self._undelivered)

    def _submit(
        self,
        lane: str,
        job: Callable[[Cancelled], None],
        failed: Callable[[Exception], None] | None,
        overtake: bool,
    ) -> None:
        if overtake:
            self.cancel(lane)
        cancelled = self._newest.get(lane)
        if cancelled is None or cancelled.is_set():  # Jobs that queue up are cancelled together.
            cancelled = self._newest[lane] = Cancelled()

        def guarded() -> None:
            try:
                job(cancelled)
            except Exception as error:
                self._deliver(cancelled, failed or self._failed, error)

        with self._lock:
            self._waiting[lane] = guarded
            if lane not in self._running:
                self._running.add(lane)
                threading.Thread(target=self._drain, args=[lane], name=lane, daemon=True).start()

    def _drain(self, lane: str) -> None:
        while True:
            with self._lock:
                if not (job := self._waiting.pop(lane, None)):
                    self._running.discard(lane)
                    return
            job()

    def _deliver(self, cancelled: Cancelled, callback: Callable[..., object], *args: Any) -> None:
        lane = threading.current_thread().name

        def on_ui_thread() -> None:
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
            self._post(on_ui_thread)
