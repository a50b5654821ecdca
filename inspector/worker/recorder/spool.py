"""Messages for the inspector, appended to files that it reads and removes.

A file, since that never makes the program wait, needs no thread, and loses nothing when a process
ends without cleaning up. Each process has numbered files of its own.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Callable

from ...protocol.framing import encode_message
from ...protocol.refusal import Refusal
from ...protocol.sightings import Sighting
from ...protocol.spool import STOPPED

_FILE_BYTES = 8 << 20
_MOST_UNREAD_FILES = 64
_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)


class Spool:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._process = 0
        self.closed = False

    def _begin(self) -> None:
        """Take a new name and lock: after a fork, the lock may have been copied while held."""
        self._lock = threading.RLock()
        self._name = f"{os.getpid()}-{os.urandom(4).hex()}"
        self._number, self._size = -1, _FILE_BYTES
        self._process = os.getpid()

    def _path(self, number: int) -> str:
        return os.path.join(self._folder, f"{self._name}.{number}")

    def send(self, sighting: Sighting) -> None:
        if self.closed:
            return
        if self._process != os.getpid():
            self._begin()
        message = memoryview(encode_message(sighting))
        try:
            with self._lock:
                if self._size >= _FILE_BYTES:
                    self._next_file()
                self._size += len(message)
                # Not kept open: a program that closes its descriptors would give ours to a file.
                # And not by `open`, which a test may have replaced.
                descriptor = os.open(self._path(self._number), _APPEND, 0o600)
                try:
                    while message:
                        message = message[os.write(descriptor, message) :]
                finally:
                    os.close(descriptor)
        except OSError as error:
            self.give_up(str(error))

    def _next_file(self) -> None:
        self._number, self._size = self._number + 1, 0
        if os.access(self._path(self._number - _MOST_UNREAD_FILES), os.F_OK):
            raise OSError("the inspector no longer takes what is recorded")

    def give_up(self, reason: str) -> None:
        if not self.closed:
            self.closed = True
            with contextlib.suppress(OSError):
                os.mkdir(os.path.join(self._folder, STOPPED))
            with contextlib.suppress(Exception):
                print(f"inspector: recording has stopped, since {reason}.", file=sys.stderr)

    def close(self) -> None:
        self.closed = True


def start_watching(spool: Spool) -> Callable[[], None]:
    """Send what this process's graphs do to the spool, or say why not. Returns the undoing."""
    try:
        from ..internals import needs

        needs.require(needs.Feature.RECORDING)
        from .watcher import GraphWatcher

        return GraphWatcher(spool).install()
    except Refusal as refusal:
        spool.give_up(refusal.cause.removesuffix("."))
    except Exception as error:
        spool.give_up(f"it needs LangGraph 1.0 or newer ({error!r})")
    return lambda: None
