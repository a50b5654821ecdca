"""Reading the tables of LangGraph's SQLite savers, Python and JavaScript."""

import os
import sqlite3
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import chain, starmap
from pathlib import Path
from typing import Any

from inspector.errors import Refusal, suggest
from inspector.storage.addresses import without_password
from inspector.storage.database import (
    PAGE_BYTES,
    CheckpointRow,
    Database,
    Key,
    Link,
    ThreadKey,
    WriteRow,
    in_bounded_pages,
    select_links,
)
from inspector.storage.sql.sqlite_file import SqliteFile

_Row = tuple[Any, ...]
_Size = Callable[[_Row], int]

_CHECKPOINT_COLUMNS = {"thread_id", "checkpoint_ns", "checkpoint_id", "checkpoint", "metadata"}
_TYPE = "coalesce(CAST(type AS TEXT), '')"

# Up to here, listing every thread takes no longer than a repaint.
_FEW_ROWS = 20_000
_RECENT_ROWS = 2000

_RECENT_THREADS = f"""
    SELECT thread_id,
        (SELECT max(checkpoint_id) FROM checkpoints
            WHERE thread_id = recent.thread_id AND checkpoint_ns = '') AS head,
        (SELECT min(checkpoint_id) FROM checkpoints
            WHERE thread_id = recent.thread_id AND checkpoint_ns = ''),
        (SELECT count(*) FROM checkpoints WHERE thread_id = recent.thread_id)
    FROM (
        SELECT thread_id FROM (
            SELECT thread_id, checkpoint_id FROM checkpoints
            ORDER BY rowid DESC LIMIT {_RECENT_ROWS})
        GROUP BY thread_id ORDER BY max(checkpoint_id) DESC LIMIT ?) recent
    ORDER BY head DESC, thread_id"""


def _bytes(column: str) -> str:
    # A cast copies its value, so a blob goes without.
    return (
        f"CASE typeof({column}) WHEN 'blob' THEN {column}"
        f" ELSE coalesce(CAST({column} AS BLOB), x'') END"
    )


class SqliteDatabase(Database):
    def __init__(self, path: str) -> None:
        self.path = _existing_file(path)
        self.label = path
        self.target = str(self.path)
        self.name = self.path.name
        self._file = SqliteFile(self.path, path)
        self._known_columns: dict[str, set[str]] = {}
        try:
            self._check_tables()
        except Refusal:
            self.close()
            raise

    def _check_tables(self) -> None:
        tables = [n for (n,) in self.query("SELECT name FROM sqlite_master WHERE type = 'table'")]
        columns = self.columns("checkpoints")
        if "thread_ts" in columns:
            raise Refusal(
                f"{self.label} was written by LangGraph 0.1 or older.",
                "Files from LangGraph 0.2 on can be read.",
            )
        only_a_store = not columns and "store_migrations" in tables
        if tables and not only_a_store and not columns >= _CHECKPOINT_COLUMNS:
            raise Refusal(
                f"{self.label} is not a LangGraph checkpoint database:"
                f" its tables are {', '.join(tables[:8])}.",
                "Give the file that your app passes to SqliteSaver.",
            )

    def columns(self, table: str) -> set[str]:
        # An absent table is asked for again: the app may be about to create it.
        if not self._known_columns.get(table):
            rows = self.query("SELECT name FROM pragma_table_info(?)", [table])
            self._known_columns[table] = {name for (name,) in rows}
        return self._known_columns[table]

    def task_path(self) -> str:
        """The SQL for that column of `writes`, which older savers lack."""
        return "coalesce(task_path, '')" if "task_path" in self.columns("writes") else "''"

    def has_table(self, name: str) -> bool:
        return bool(self.columns(name))

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        return self._file.read(lambda connection: connection.execute(sql, parameters).fetchall())

    def thread_keys(
        self, *, contains: str = "", wrote: str | None = None, limit: int | None = None
    ) -> list[ThreadKey]:
        if not self.has_table("checkpoints") or (wrote and not self.has_table("writes")):
            return []
        wrote_it = "WHERE thread_id IN (SELECT thread_id FROM writes WHERE channel = ?)"
        # Python sorts faster, so SQLite does it only where that leaves fewer rows to hand over.
        cut = limit is not None and not contains
        rows = self.query(
            "SELECT thread_id, max(checkpoint_id) FILTER (WHERE checkpoint_ns = '') AS head,"
            " min(checkpoint_id) FILTER (WHERE checkpoint_ns = ''), count(*) FROM checkpoints"
            f" {wrote_it if wrote else ''} GROUP BY thread_id"
            f" ORDER BY {'head DESC, thread_id LIMIT ?' if cut else 'thread_id'}",
            [*([wrote] if wrote else []), *([limit] if cut else [])],
        )
        if contains:  # SQLite's own lower() knows only ASCII.
            rows = [row for row in rows if contains.casefold() in row[0].casefold()]
        rows.sort(key=lambda row: row[1] or "", reverse=True)
        return list(map(ThreadKey._make, rows[:limit]))

    def recent_thread_keys(self, limit: int) -> list[ThreadKey]:
        if not self.has_table("checkpoints"):
            return []
        if (self.query("SELECT max(rowid) FROM checkpoints")[0][0] or 0) <= _FEW_ROWS:
            return self.thread_keys(limit=limit)
        return list(map(ThreadKey._make, self.query(_RECENT_THREADS, [limit])))

    def links(self, thread: str, newest: int | None = None) -> list[Link]:
        return select_links(self, thread, newest) if self.has_table("checkpoints") else []

    def checkpoints(self, keys: Sequence[Key]) -> Iterator[CheckpointRow]:
        columns = f"{_TYPE}, {_bytes('checkpoint')}, {_bytes('metadata')}"
        rows = self._rows(keys, columns, "checkpoints", lambda row: len(row[4]) + len(row[5]))
        return starmap(CheckpointRow, rows)

    def metadata(self, keys: Sequence[Key], mentioning: str = "") -> Iterator[tuple[Key, bytes]]:
        quoted = f'"{mentioning}"'.encode().hex()
        test = f"WHERE instr(CAST(metadata AS BLOB), x'{quoted}')" if mentioning else ""
        rows = self._rows(keys, _bytes("metadata"), "checkpoints", lambda row: len(row[3]), test)
        return ((row[:3], row[3]) for row in rows)

    def writes(self, keys: Sequence[Key]) -> Iterator[WriteRow]:
        if not self.has_table("writes"):
            return iter(())
        path = self.task_path()
        columns = f"task_id, {path}, CAST(idx AS INTEGER), channel, {_TYPE}, {_bytes('value')}"
        return map(WriteRow._make, self._rows(keys, columns, "writes", lambda row: len(row[8])))

    def _rows(
        self, keys: Sequence[Key], columns: str, table: str, size: _Size, test: str = ""
    ) -> Iterator[_Row]:
        """Each row of these keys: its key, and then `columns`."""

        def fetch(page: Sequence[Key]) -> tuple[list[_Row], int]:
            # CROSS JOIN keeps the keys as the outer loop, and so their order.
            sql = (
                f"WITH k(thread, ns, id) AS (VALUES {','.join(['(?,?,?)'] * len(page))})"
                f" SELECT thread_id, checkpoint_ns, checkpoint_id, {columns}"
                f" FROM k CROSS JOIN {table}"
                f" ON thread_id = k.thread AND checkpoint_ns = k.ns AND checkpoint_id = k.id {test}"
            )
            return self._file.read(partial(_rows_that_fit, sql, page, size, table != "writes"))

        return in_bounded_pages(keys, fetch)

    def change_token(self) -> Hashable:
        self._known_columns = {}  # A newer saver adds a column when it first opens the file.
        return self._file.change_token()

    def close(self) -> None:
        self._file.close()


def _rows_that_fit(
    sql: str, keys: Sequence[Key], size: _Size, one_each: bool, connection: sqlite3.Connection
) -> tuple[list[_Row], int]:
    cursor = connection.execute(sql, list(chain.from_iterable(keys)))
    rows: list[_Row] = []
    room = PAGE_BYTES
    try:
        for row in cursor:
            if room < 0 and row[:3] != rows[-1][:3]:
                break
            rows.append(row)
            room -= size(row)
            if room < 0 and one_each:  # The next row need not be read to know that it is another's.
                break
        else:
            return rows, len(keys)
    finally:
        cursor.close()  # A half-read cursor would pin the writer's log.
    return rows, keys.index(rows[-1][:3]) + 1


def _existing_file(name: str) -> Path:
    path = Path(os.path.realpath(os.path.expanduser(name)))
    if os.path.isfile(path):
        return path
    if os.path.isdir(path):
        raise Refusal(
            f"{name or '.'} is a folder.",
            f"Give the database file. {suggest('', _databases_in(path))}".strip(),
        )
    if os.path.exists(path):
        raise Refusal(f"{name} is not a regular file.", "Save the database to a file first.")
    raise Refusal(
        f"There is no file {without_password(name)}.",
        suggest(path.name, _databases_in(path.parent))
        or "Give the file that your app passes to SqliteSaver, or try `inspector demo`.",
    )


def _databases_in(folder: Path) -> list[str]:
    names = os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
    return sorted(name for name in names if name.endswith((".db", ".sqlite", ".sqlite3")))
