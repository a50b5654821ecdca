"""Writing to the tables of LangGraph's SQLite savers."""

import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from inspector.errors import Refusal
from inspector.storage.database import WriteRow
from inspector.storage.writing import FullRow, WriteKey, Writer

_WAIT_FOR_LOCK_SECONDS = 30

# As SqliteSaver creates them.
_TABLES = (
    """CREATE TABLE IF NOT EXISTS checkpoints (
        thread_id TEXT NOT NULL,
        checkpoint_ns TEXT NOT NULL DEFAULT '',
        checkpoint_id TEXT NOT NULL,
        parent_checkpoint_id TEXT,
        type TEXT,
        checkpoint BLOB,
        metadata BLOB,
        PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id)
    )""",
    """CREATE TABLE IF NOT EXISTS writes (
        thread_id TEXT NOT NULL,
        checkpoint_ns TEXT NOT NULL DEFAULT '',
        checkpoint_id TEXT NOT NULL,
        task_id TEXT NOT NULL,
        task_path TEXT NOT NULL DEFAULT '',
        idx INTEGER NOT NULL,
        channel TEXT NOT NULL,
        type TEXT,
        value BLOB,
        PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
    )""",
)


class SqliteWriter(Writer):
    """Touches nothing until the first write. A new file appears whole, or not at all."""

    keeps_values_apart = False

    def __init__(self, path: Path, label: str) -> None:
        self.label = label
        self._path = path
        self._open: sqlite3.Connection | None = None
        self._has_task_path = True

    @property
    def _connection(self) -> sqlite3.Connection:
        assert self._open
        return self._open

    @contextmanager
    def _transaction(self, thread: str) -> Iterator[None]:
        try:
            if self._open is None and not self._path.exists():
                with self._new_file():
                    yield
            else:
                with self._in(self._path):
                    yield
        except (sqlite3.Error, OSError) as error:
            raise self._refusal(error) from None

    @contextmanager
    def _in(self, file: Path) -> Iterator[None]:
        first = self._open is None
        if first:
            self._open = sqlite3.connect(
                file, _WAIT_FOR_LOCK_SECONDS, isolation_level=None, check_same_thread=False
            )
        with self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            if first:
                for table in _TABLES:
                    self._connection.execute(table)
                columns = self._connection.execute("SELECT name FROM pragma_table_info('writes')")
                self._has_task_path = ("task_path",) in columns.fetchall()
            yield

    @contextmanager
    def _new_file(self) -> Iterator[None]:
        draft = self._path.with_name(f".inspector-{secrets.token_hex(6)}.tmp")
        try:
            with closing(self):
                with self._in(draft):
                    yield
                self._connection.execute("PRAGMA journal_mode=WAL")
            if self._path.exists():
                raise Refusal(f"{self.label} was created by someone else meanwhile.", "Try again.")
            os.rename(draft, self._path)
        finally:
            draft.unlink(missing_ok=True)

    def _newest(self, thread: str) -> str | None:
        select = "SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id=? AND checkpoint_ns=''"
        newest: str | None = self._connection.execute(select, [thread]).fetchall()[0][0]
        return newest

    def _insert(
        self, thread: str, checkpoints: Iterable[FullRow], writes: Iterable[WriteRow]
    ) -> None:
        self._connection.executemany(
            "INSERT OR REPLACE INTO checkpoints (thread_id, checkpoint_ns, checkpoint_id,"
            " parent_checkpoint_id, type, checkpoint, metadata) VALUES (?, ?, ?, ?, ?, ?, ?)",
            ((thread, *row[:6]) for row in checkpoints),
        )
        path, mark = (", task_path", ", ?") if self._has_task_path else ("", "")
        self._connection.executemany(
            "INSERT INTO writes (thread_id, checkpoint_ns, checkpoint_id, task_id, idx, channel,"
            f" type, value{path}) VALUES (?, ?, ?, ?, ?, ?, ?, ?{mark})"
            " ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)"
            " DO UPDATE SET type = excluded.type, value = excluded.value WHERE idx < 0",
            (
                (thread, w.ns, w.checkpoint, w.task, w.idx, w.channel, w.type, w.value)
                + ((w.path,) if path else ())
                for w in writes
            ),
        )

    def _delete(self, thread: str, writes: Sequence[WriteKey]) -> None:
        self._connection.executemany(
            "DELETE FROM writes WHERE thread_id = ? AND checkpoint_ns = ? AND checkpoint_id = ?"
            " AND task_id = ? AND idx = ?",
            [(thread, *key) for key in writes],
        )

    def _refusal(self, error: Exception) -> Refusal:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_BUSY"):
            return Refusal(
                f"{self.label} stays locked by another program.",
                "Try again, or store the fork elsewhere with --into FILE.",
            )
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return Refusal(
                f"{self.label} cannot grow ({error}): the disk may be full.",
                "Free some space, or store it elsewhere with --into FILE.",
            )
        return Refusal(
            f"{self.label} cannot be written ({error}).",
            "Check its permissions and its folder's, or store it elsewhere with --into FILE.",
        )

    def close(self) -> None:
        if self._open:
            self._open.close()
            self._open = None
