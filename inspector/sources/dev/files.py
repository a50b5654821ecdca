"""A file that the server writes anew, whole, whenever it saves."""

import gc
import os
import stat
import time
import zlib
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Generic, TypeVar

from inspector.errors import Refusal
from inspector.values.model import DAMAGE

T = TypeVar("T")

MOST_BYTES = 1 << 30
"""Reading takes about four times a file's size in memory."""

PYTHON_FILES = (
    *(f".langgraph_checkpoint.{number}.pckl" for number in (1, 2, 3)),
    ".langgraph_ops.pckl",
    "store.pckl",
)
JAVASCRIPT_FILES = (
    ".langgraphjs_api.checkpointer.json",
    ".langgraphjs_ops.json",
    ".langgraphjs_api.store.json",
)

MALFORMED = (*DAMAGE, RecursionError)

# A file that is broken this soon after a write is probably still being written.
_WRITING_SECONDS = 2.0
_LARGE_BYTES = 10 << 20


class SavedFile(Generic[T]):
    """One of the dev server's files, read again when it has changed.

    `content` is `absent` while there is no file.
    """

    def __init__(self, path: Path, label: str, parse: Callable[[bytes], T], absent: T) -> None:
        self.path, self.label = path, os.path.join(label, path.name)
        self._parse, self._absent = parse, absent
        self.content = absent
        self.problem: Refusal | None = None
        self.digest: Hashable = None
        self.written = 0.0
        self._stamp: Hashable = None

    def refresh(self) -> bool:
        """Says whether the file was written since the last call."""
        before = self._stamp
        deadline = time.monotonic() + _WRITING_SECONDS
        while True:
            self._read()
            is_fresh = 0 <= time.time() - self.written < _WRITING_SECONDS
            if not (self.problem and is_fresh and time.monotonic() < deadline):
                return self._stamp != before
            time.sleep(0.05)

    def is_being_replaced(self) -> bool:
        try:
            return abs(time.time() - os.path.getmtime(f"{self.path}.tmp")) < _WRITING_SECONDS
        except OSError:
            return False

    def damaged(self, error: Exception) -> Refusal:
        return Refusal(
            f"{self.label} is damaged or half-written ({str(error)[:200]}).",
            "Stop `langgraph dev` with ctrl+C: it saves everything again as it stops.",
        )

    def _read(self) -> None:
        try:
            file = os.stat(self.path)
            stamp = file.st_ino, file.st_size, file.st_mtime_ns
            if stamp == self._stamp:
                return
            if not stat.S_ISREG(file.st_mode):
                raise OSError("it is not a regular file")
            if file.st_size > MOST_BYTES:
                raise MemoryError(f"the limit is {MOST_BYTES >> 20:,} MB")
            data = self.path.read_bytes()
            self._stamp, self.written = stamp, file.st_mtime
            # The server saves every few seconds, whether or not anything has changed.
            if (digest := (len(data), zlib.crc32(data))) != self.digest:
                self.digest = digest
                self.content, self.problem = _without_collecting(self._parse, data), None
        except FileNotFoundError:
            self.content, self.problem, self.digest, self._stamp = self._absent, None, None, None
            self.written = 0
        except OSError as error:
            self.digest = self._stamp = None
            self._fail(Refusal(f"{self.label} cannot be read ({error.strerror or error})."))
        except MemoryError as error:
            cause = f"{self.label} is too large to read: {str(error) or 'memory ran out'}."
            self._fail(Refusal(cause, "Delete old threads in the server, or give its address."))
        except MALFORMED as error:
            self._fail(self.damaged(error))

    def _fail(self, problem: Refusal) -> None:
        self.content, self.problem = self._absent, problem


def _without_collecting(parse: Callable[[bytes], T], data: bytes) -> T:
    """Parse with the garbage collector off, which would otherwise take half of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        content = parse(data)
        if len(data) > _LARGE_BYTES:
            gc.freeze()
        return content
    finally:
        if was_on:
            gc.enable()
