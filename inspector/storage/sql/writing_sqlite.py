"""Writing to the tables of LangGraph's SQLite savers."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import starmap
from pathlib import Path
from typing import Any

from inspector.errors import Refusal, Remedy
from inspector.storage.database import WriteRow
from inspector.storage.new_files import create_private, draft_beside
from inspector.storage.sql.sqlite_file import connect
from inspector.storage.sql.writing import SqlWriter
from inspector.storage.writing import DatabaseLost, FullRow, WriteKey

_WAIT_FOR_LOCK_SECONDS = 30
# Python sees ctrl+C only between two calls to SQLite.
_ONE_WAIT_SECONDS = 0.25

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

_ALL_CHECKPOINTS = (
    "SELECT checkpoint_ns, checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata"
    " FROM checkpoints ORDER BY rowid"
)
_ALL_WRITES = (
    "SELECT thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, value"
    " FROM writes ORDER BY rowid"
)


class SqliteWriter(SqlWriter):
    """Touches nothing until the first write. A new file appears whole, or not at all."""

    keeps_values_apart = False
    _WRITES = "writes"

    def __init__(self, path: Path, label: str) -> None:
        self.label = label
        self._path = path
        self._open: sqlite3.Connection | None = None
        self._has_task_path = True
        self._set_up = False
        self._inodes: dict[str, int | None] = {}

    @property
    def _connection(self) -> sqlite3.Connection:
        assert self._open
        return self._open

    def create_thread(
        self, thread: str, checkpoints: Iterable[FullRow], writes: Iterable[WriteRow]
    ) -> None:
        if self._inodes or self._path.exists():
            super().create_thread(thread, checkpoints, writes)
            return
        try:
            with draft_beside(self._path) as draft:
                with SqliteWriter(draft, self.label) as first:
                    first.create_thread(thread, checkpoints, writes)
                    first._connection.execute("PRAGMA journal_mode=WAL")
                linked = self._link(draft)
                create_private(self._path)
                self._connect("rwc")
                if not linked:
                    with closing(connect(draft, "immutable=1", 0)) as made:
                        rows = starmap(FullRow, made.execute(_ALL_CHECKPOINTS))
                        stored = starmap(WriteRow, made.execute(_ALL_WRITES))
                        super().create_thread(thread, rows, stored)
        except (sqlite3.Error, OSError) as error:
            raise self._refusal(error) from None

    def _link(self, draft: Path) -> bool:
        """Give a draft the file's name, and return whether that worked.

        Not if another program was first, the disk has no links, or an earlier log lies there.
        SQLite discards such a log only when it finds the file empty.
        """
        if any(os.path.exists(f"{self._path}{log}") for log in ("-wal", "-journal")):
            return False
        try:
            os.link(draft, self._path)
            draft.unlink()
        except OSError:
            return False
        return True

    def _connect(self, mode: str) -> None:
        self._open = connect(self._path, f"mode={mode}", _ONE_WAIT_SECONDS)
        self._inodes = {"": self._inode("")}

    def _inode(self, suffix: str) -> int | None:
        try:
            return os.stat(f"{self._path}{suffix}").st_ino
        except FileNotFoundError:
            return None

    @contextmanager
    def _transaction(self, thread: str) -> Iterator[None]:
        try:
            self._check_still_there()
            if self._open is None:
                self._connect("rw")
            with self._connection:
                self._patiently("BEGIN IMMEDIATE")
                if not self._set_up:
                    self._set_up_tables()
                yield
                self._patiently("COMMIT")
            self._set_up = True
            self._check_still_there()
        except (sqlite3.Error, OSError) as error:
            raise self._refusal(error) from None

    def _patiently(self, statement: str) -> None:
        deadline = time.monotonic() + _WAIT_FOR_LOCK_SECONDS
        while True:
            try:
                self._connection.execute(statement)
            except sqlite3.OperationalError as error:
                is_busy = error.sqlite_errorname.startswith("SQLITE_BUSY")
                if not is_busy or time.monotonic() > deadline:
                    raise
            else:
                return

    def _set_up_tables(self) -> None:
        for table in _TABLES:
            self._connection.execute(table)
        columns = self._connection.execute("SELECT name FROM pragma_table_info('writes')")
        self._has_task_path = ("task_path",) in columns.fetchall()
        if log := self._inode("-wal"):
            self._inodes["-wal"] = log

    def _check_still_there(self) -> None:
        """Refuse to go on if the file was removed.

        SQLite goes on writing to a file that no longer has a name, and those rows are lost.
        """
        if self._inode("") is None:
            raise DatabaseLost(f"{self.label} was removed meanwhile.", "Run it again.")
        for suffix, inode in self._inodes.items():
            if (now := self._inode(suffix)) != inode:
                raise DatabaseLost(
                    f"{self.label}{suffix} was {'replaced' if now else 'removed'} meanwhile,"
                    " so steps that were stored before may be missing.",
                    "Look at what the file holds now, and go on from there.",
                )

    def _select(self, sql: str, parameters: Sequence[Any]) -> list[Any]:
        return self._connection.execute(sql, parameters).fetchall()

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
                "Try again, or store the fork elsewhere.",
                Remedy("into", "FILE"),
            )
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return Refusal(
                f"{self.label} cannot grow ({error}): the disk may be full.",
                "Free some space, or store it elsewhere.",
                Remedy("into", "FILE"),
            )
        return Refusal(
            f"{self.label} cannot be written ({error}).",
            "Check its permissions and its folder's, or store it elsewhere.",
            Remedy("into", "FILE"),
        )

    def close(self) -> None:
        if self._open:
            self._open.close()
            self._open = None
