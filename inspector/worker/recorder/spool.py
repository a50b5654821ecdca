"""Messages for the inspector, appended to files that it reads and removes.

A file, since that never makes the program wait, needs no thread, and loses nothing when a process
ends without cleaning up. Each process has numbered files of its own.
"""

import contextlib
import os
import sys
import threading

from ...protocol.framing import write_message
from ...protocol.sightings import Sighting

_FILE_BYTES = 8 << 20
_MOST_UNREAD_FILES = 64


class Spool:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._process = 0
        self.closed = False

    def _begin(self) -> None:
        """Again after a fork, which may have copied the lock while it was held."""
        self._lock = threading.Lock()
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
        try:
            with self._lock:
                if self._size >= _FILE_BYTES:
                    self._next_file()
                # Not kept open: a program that closes its descriptors would give ours to a file.
                with open(self._path(self._number), "ab", buffering=0) as file:
                    write_message(file.fileno(), sighting)
                    self._size = file.tell()
        except OSError as error:
            self.give_up(str(error))

    def _next_file(self) -> None:
        self._number, self._size = self._number + 1, 0
        if os.path.exists(self._path(self._number - _MOST_UNREAD_FILES)):
            raise OSError("the inspector no longer takes what is recorded")

    def give_up(self, reason: str) -> None:
        if not self.closed:
            self.closed = True
            with contextlib.suppress(Exception):
                print(f"inspector: recording has stopped, since {reason}.", file=sys.stderr)

    def close(self) -> None:
        self.closed = True
