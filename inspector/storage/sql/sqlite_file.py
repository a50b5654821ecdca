"""A connection that reads a SQLite file without changing it or the folder that it is in."""

import os
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from inspector.errors import Refusal
from inspector.storage.sql.database import not_text, too_large

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

T = TypeVar("T")

# File times are coarse: two writes this close together can leave the same one.
_CLOCK_TICK = 0.02
# A commit shows in the log's size and time a little before readers can see it.
_COMMIT_SECONDS = 2.0
_IDLE_SECONDS = 1.0

_Stamp = tuple[tuple[int, int, int], ...]

_written_meanwhile: set[str] = set()
"""The files that were written to after we had first opened them."""


class SqliteFile:
    """Reads through `mode=ro` beside a write-ahead log, and through `immutable=1` with none.

    `mode=ro` would create the log and its index, and fails in a read-only folder. `immutable=1`
    does neither but is blind to writers, so each read is checked against the file afterwards and
    made again if anyone has opened it.

    The last connection to close moves the log into the file, but a read-only one cannot. So ours
    closes when idle, and if it may have outlived the app's, the move is made up for.
    """

    def __init__(self, path: Path, label: str) -> None:
        self._path = str(path)
        self._label = label
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._copy: TemporaryDirectory[str] | None = None
        self._locking = False
        self._opened_at: Hashable = None
        self._openings = 0
        self._first_stamp = self._stamp()
        self._last_read = 0.0
        self._idle_timer: threading.Timer | None = None
        self._token: Hashable = None
        self._token_stamp: _Stamp | None = None

    def read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        with self._lock:
            try:
                for attempt in range(4):
                    if self._connection is None:
                        self._connection = self._connect(locking=attempt > 1)
                        self._look_again_in(_IDLE_SECONDS)
                    try:
                        result = work(self._connection)
                    except sqlite3.DatabaseError:
                        if self._is_current():
                            raise
                    else:
                        if self._is_current():
                            return result
                    self.close()
            except (sqlite3.Error, OSError) as error:
                raise self._refusal(error) from None
            except UnicodeEncodeError as error:
                raise not_text(error) from None
            except MemoryError:
                raise too_large(self._label) from None
            finally:
                self._last_read = time.monotonic()
        raise Refusal(f"{self._label} keeps being replaced.", "Open a copy of it.")

    def change_token(self) -> Hashable:
        """Return a value that differs once anyone has written.

        Files that have long been as they are need no connection to say so.
        """
        with self._lock:
            stamp = self._stamp()
            if stamp != self._token_stamp:
                settled = all(abs(time.time() - ns / 1e9) > _COMMIT_SECONDS for *_, ns in stamp)
                version = self.read(lambda c: c.execute("PRAGMA data_version").fetchone())
                self._token = self._openings, version
                self._token_stamp = stamp if settled else None
            return self._token

    def close(self) -> None:
        with self._lock:
            if self._idle_timer:
                self._idle_timer.cancel()
            if self._connection:
                self._connection.close()
                if self._locking:
                    self._fold_stranded_log()
            if self._copy:
                self._copy.cleanup()
            self._connection = self._copy = self._idle_timer = None

    def _close_when_idle(self) -> None:
        with self._lock:
            if self._connection is None or self._copy:
                return
            if (rest := self._last_read + _IDLE_SECONDS - time.monotonic()) > 0:
                self._look_again_in(rest)
            else:
                self.close()

    def _look_again_in(self, seconds: float) -> None:
        self._idle_timer = threading.Timer(seconds, self._close_when_idle)
        self._idle_timer.daemon = True
        self._idle_timer.start()

    def _fold_stranded_log(self) -> None:
        """Fold a log that only this reader kept alive back into the file.

        Does nothing while anyone has the file open. A log that a crash left stays as it is.
        """
        if self._stamp() != self._first_stamp:
            _written_meanwhile.add(self._path)
        log = f"{self._path}-wal"
        with suppress(sqlite3.Error, OSError):
            if self._path in _written_meanwhile and os.path.exists(log) and self._is_current():
                _open(self._path, "mode=rw", patience=0).close()
        if not os.path.exists(log):
            _written_meanwhile.discard(self._path)

    def _stamp(self) -> _Stamp:
        found = []
        for suffix in ("", "-wal", "-journal"):
            with suppress(OSError):
                file = os.stat(self._path + suffix)
                found.append((file.st_ino, file.st_size, file.st_mtime_ns))
        return tuple(found)

    def _is_current(self) -> bool:
        return self._state() == self._opened_at

    def _state(self) -> Hashable:
        file = os.stat(self._path)
        if self._locking:
            return file.st_ino
        return file.st_ino, file.st_size, file.st_mtime_ns, self._has_log()

    def _has_log(self) -> bool:
        return os.path.exists(f"{self._path}-wal") or os.path.exists(f"{self._path}-journal")

    def _connect(self, *, locking: bool) -> sqlite3.Connection:
        self._openings += 1
        if 0 <= time.time() - os.stat(self._path).st_mtime < _CLOCK_TICK:
            time.sleep(_CLOCK_TICK)
        self._locking = locking or self._has_log()
        self._opened_at = self._state()
        if not self._locking:
            return _open(self._path, "mode=ro&immutable=1")
        try:
            return _open(self._path, "mode=ro")
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY")):
                raise
        return self._connect_to_copy()

    def _connect_to_copy(self) -> sqlite3.Connection:
        """Open a temporary copy of the file.

        A log in a read-only folder can be read only where its index can be built.
        """
        import shutil
        from tempfile import TemporaryDirectory

        self._locking = False
        self._opened_at = self._state()
        self._copy = TemporaryDirectory(prefix="inspector-")
        copy = os.path.join(self._copy.name, "copy.db")
        for suffix in ("", "-wal", "-journal"):
            if os.path.exists(self._path + suffix):
                shutil.copyfile(self._path + suffix, copy + suffix)
        return _open(copy, "mode=rw")

    def _refusal(self, error: Exception) -> Refusal:
        code = getattr(error, "sqlite_errorname", "")
        if code == "SQLITE_NOTADB":
            return Refusal(
                f"{self._label} is not a SQLite database.",
                "Give the file that your app passes to SqliteSaver.",
            )
        if code.startswith("SQLITE_CORRUPT"):
            return Refusal(
                f"{self._label} is damaged or cut short ({error}).",
                "Copy it again together with its -wal file, or try sqlite3's .recover on a copy.",
            )
        if code.startswith("SQLITE_BUSY"):
            return Refusal(f"{self._label} is locked by another program.", "Try again.")
        return Refusal(
            f"{self._label} cannot be read ({error}).",
            "Check that it is still there and that you may read it.",
        )


def connect(path: Path, options: str, patience: float) -> sqlite3.Connection:
    """Open a connection. `patience` is how many seconds it waits for a lock."""
    # SQLite takes no host in a URI, so a Windows share's name goes into the path.
    uri = re.sub("^file://(?=[^/])", "file:////", path.as_uri())
    return sqlite3.connect(
        f"{uri}?{options}", patience, uri=True, check_same_thread=False, isolation_level=None
    )


def _open(path: str, options: str, patience: float = 5) -> sqlite3.Connection:
    connection = connect(Path(path), options, patience)
    try:
        connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
    except sqlite3.Error:
        connection.close()
        raise
    return connection
