"""Ending in good order when the system asks us to: SIGTERM, SIGHUP, or ctrl+Break on Windows."""

import os
import select
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_NAMES = ("SIGTERM", "SIGHUP", "SIGBREAK")
_PATIENCE_SECONDS = 5

_endings: list[Callable[[], object]] = []


class Terminated(KeyboardInterrupt):
    """Unwinds the main thread as ctrl+C does, which libraries know to let pass."""


@contextmanager
def orderly_exit() -> Iterator[None]:
    """Around the whole program. After such a signal, it exits with 128 plus its number."""
    status = 0

    def handle(number: int, _: object) -> None:
        nonlocal status
        if status:  # A closing terminal sends two, and the second must not cut the tidying short.
            return
        status = 128 + number
        deadline = threading.Timer(_PATIENCE_SECONDS, os._exit, [status])
        deadline.daemon = True
        deadline.start()
        if not _endings:
            raise Terminated
        _endings[-1]()

    for number in (getattr(signal, name) for name in _NAMES if hasattr(signal, name)):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, handle)
    try:
        yield
    finally:
        if status:
            raise SystemExit(status)


def end_when_hung_up(descriptor: int) -> None:
    """Act as on SIGHUP once this terminal closes. Only a session's own terminal sends that."""

    def wait() -> None:
        poll = select.poll()
        poll.register(descriptor, 0)  # A hang-up is reported without being asked for.
        if any(events & select.POLLHUP for _, events in poll.poll()):
            is_ignored = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
            os.kill(os.getpid(), signal.SIGTERM if is_ignored else signal.SIGHUP)

    if sys.platform != "win32":
        threading.Thread(target=wait, daemon=True).start()


@contextmanager
def ending_by(end: Callable[[], object]) -> Iterator[None]:
    """Meanwhile such a signal raises nothing, but calls `end`: for an event loop to stop itself.

    It is called on the main thread, between any two of its instructions.
    """
    _endings.append(end)
    try:
        yield
    finally:
        _endings.remove(end)
