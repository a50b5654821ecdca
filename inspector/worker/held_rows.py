"""A request's rows, in a temporary database. Memory holds only those that were used last.

A run may read any of its past: a DeltaChannel replays it, and a node can ask for its history.
So none is dropped. Past its cache, SQLite moves them to a private file that it deletes itself.
"""

import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..protocol.rows import FullRow, WriteRow, write_key

_SCHEMA = """
PRAGMA cache_size = -16000;
PRAGMA journal_mode = OFF;
CREATE TABLE checkpoints (
    owner, ns, id, parent, type, metadata, checkpoint, UNIQUE (owner, ns, id)
);
CREATE TABLE writes (
    owner, thread, ns, checkpoint, task, path, idx, channel, type, value,
    UNIQUE (owner, ns, checkpoint, task, idx)
);
"""
_CHECKPOINT = "SELECT ns, id, parent, type, checkpoint, metadata FROM checkpoints WHERE owner = ?"
_WRITE = (
    "SELECT thread, ns, checkpoint, task, path, idx, channel, type, value FROM writes"
    " WHERE owner = ?"
)
_AT = " AND ns = ? AND checkpoint = ?"


class _Database:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._connection = sqlite3.connect("", check_same_thread=False, isolation_level=None)
        self._connection.executescript(_SCHEMA)
        weakref.finalize(self, self._connection.close).atexit = False

    def run(self, sql: str, *values: Any) -> list[Any]:
        with self._lock:
            return self._connection.execute(sql, values).fetchall()


class RowCache(Mapping[tuple[str, str], FullRow]):
    """One thread's checkpoints, by namespace and id, and their writes."""

    def __init__(self, database: _Database | None = None, owner: str | None = None) -> None:
        self._database = database or _Database()
        self._owner = repr(owner)

    def beside(self, thread: str) -> "RowCache":
        """Return the rows of another thread, which share this bound on memory."""
        return RowCache(self._database, thread)

    def _run(self, sql: str, *values: Any) -> list[Any]:
        return self._database.run(sql, self._owner, *values)

    def __getitem__(self, place: tuple[str, str]) -> FullRow:
        for row in self._run(_CHECKPOINT + " AND ns = ? AND id = ?", *place):
            return FullRow(*row)
        raise KeyError(place)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self._run("SELECT ns, id FROM checkpoints WHERE owner = ? ORDER BY rowid"))

    def __len__(self) -> int:
        return int(self._run("SELECT count(*) FROM checkpoints WHERE owner = ?")[0][0])

    def outlines(self) -> list[FullRow]:
        """Return each checkpoint without its state."""
        select = "SELECT ns, id, parent, type, x'', metadata FROM checkpoints WHERE owner = ?"
        return [FullRow(*row) for row in self._run(select)]

    def add(self, checkpoints: Iterable[FullRow], writes: Iterable[WriteRow]) -> None:
        for row in checkpoints:
            insert = "REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?)"
            self._run(insert, row.ns, row.id, row.parent, row.type, row.metadata, row.checkpoint)
        for write in writes:
            self._run("REPLACE INTO writes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *write)

    def writes(self, place: tuple[str, str] | None = None) -> list[WriteRow]:
        rows = self._run(_WRITE + _AT, *place) if place else self._run(_WRITE + " ORDER BY rowid")
        return [WriteRow(*row) for row in rows]

    def has(self, write: WriteRow) -> bool:
        select = f"SELECT 1 FROM writes WHERE owner = ?{_AT} AND task = ? AND idx = ?"
        return bool(self._run(select, *write_key(write)))

    def forget(self, ns: str) -> None:
        for table in ("checkpoints", "writes"):
            self._run(f"DELETE FROM {table} WHERE owner = ? AND ns = ?", ns)

    def drop(self, write: WriteRow) -> None:
        delete = f"DELETE FROM writes WHERE owner = ?{_AT} AND task = ? AND idx = ?"
        self._run(delete, *write_key(write))
