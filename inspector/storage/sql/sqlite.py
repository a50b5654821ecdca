"""Reading the tables of LangGraph's SQLite savers, Python and JavaScript."""

import sqlite3
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, repeat, starmap
from pathlib import Path
from typing import Any

from inspector.errors import Refusal
from inspector.storage.address import Address
from inspector.storage.database import (
    MAX_BYTES,
    OVERSIZED,
    PAGE_BYTES,
    CheckpointRow,
    Database,
    Key,
    Link,
    RawValue,
    ThreadKey,
    WriteRow,
    in_bounded_pages,
    in_pages,
    pack_keys,
)
from inspector.storage.sql.database import SqlDatabase, among
from inspector.storage.sql.prefetch import Prefetched
from inspector.storage.sql.sqlite_file import SqliteFile
from inspector.storage.sql.store import SqlStore
from inspector.storage.store import Store

_Row = tuple[Any, ...]
_Size = Callable[[_Row], int]

# Several times quicker than a named tuple's own constructor.
_as_row: Any = tuple.__new__

_CHECKPOINT_COLUMNS = {"thread_id", "checkpoint_ns", "checkpoint_id", "checkpoint", "metadata"}

# Up to here, listing every thread takes no longer than a repaint.
_FEW_ROWS = 20_000
_RECENT_ROWS = 2000
_SMALL = 32 << 10

_THREAD_KEYS = """SELECT thread_id, max(checkpoint_id) FILTER (WHERE checkpoint_ns = '') AS head,
    min(checkpoint_id) FILTER (WHERE checkpoint_ns = ''), count(*) FROM checkpoints"""
_HEAD_HAS_WRITES = """WHERE head IS NULL OR EXISTS (SELECT 1 FROM writes w
    WHERE w.thread_id = t.thread_id AND w.checkpoint_ns = '' AND w.checkpoint_id = t.head
    AND w.channel <> '__interrupt__')"""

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


def _type_and_bytes(column: str) -> str:
    oversized = f"CASE WHEN length({column}) > {MAX_BYTES} THEN"
    return (
        f"{oversized} '{OVERSIZED}' || length({column}) ELSE coalesce(CAST(type AS TEXT), '') END,"
        f" {oversized} randomblob(8) ELSE {_bytes(column)} END"
    )


def _if_small(column: str) -> str:
    """Return SQL for a column that is null where it is large.

    SQLite knows that without reading it.
    """
    return f"CASE WHEN length({column}) <= {_SMALL} THEN CAST({column} AS BLOB) END"


class SqliteDatabase(SqlDatabase):
    _WRITES, _STORED_ORDER = "writes", "rowid"

    def __init__(self, address: Address, path: Path) -> None:
        super().__init__(address)
        self._file = SqliteFile(path, self.label)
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
        if not (known := self._known_columns.get(table)):
            rows = self.query("SELECT name FROM pragma_table_info(?)", [table])
            known = self._known_columns[table] = {name for (name,) in rows}
        return known

    def _task_path(self) -> str:
        """Return the SQL for that column of `writes`, which older savers lack."""
        return "coalesce(task_path, '')" if "task_path" in self.columns("writes") else "''"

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
            f"{_THREAD_KEYS} {wrote_it if wrote else ''} GROUP BY thread_id"
            f" ORDER BY {'head DESC, thread_id LIMIT ?' if cut else 'thread_id'}",
            [*([wrote] if wrote else []), *([limit] if cut else [])],
        )
        if contains:  # SQLite's own lower() knows only ASCII.
            rows = [row for row in rows if contains.casefold() in row[0].casefold()]
        rows.sort(key=lambda row: row[1] or "", reverse=True)
        return list(map(ThreadKey._make, rows[:limit]))

    def thread_pages(self, *, contains: str = "", stopped: bool = False) -> list[bytes]:
        if not self.has_table("checkpoints") or not self.has_table("writes"):
            return super().thread_pages(contains=contains)
        sql = (
            f"SELECT * FROM ({_THREAD_KEYS} GROUP BY thread_id) t"
            f" {_HEAD_HAS_WRITES if stopped else ''} ORDER BY head DESC, thread_id"
        )

        def read(connection: sqlite3.Connection) -> list[bytes]:
            rows: Iterable[_Row] = connection.execute(sql)
            if wanted := contains.casefold():
                rows = (row for row in rows if wanted in row[0].casefold())
            return list(map(pack_keys, in_pages(rows)))

        return self._file.read(read)

    def recent_thread_keys(self, limit: int) -> list[ThreadKey]:
        if not self.has_table("checkpoints"):
            return []
        if (self.query("SELECT max(rowid) FROM checkpoints")[0][0] or 0) <= _FEW_ROWS:
            return self.thread_keys(limit=limit)
        return list(map(ThreadKey._make, self.query(_RECENT_THREADS, [limit])))

    def thread_sizes(self) -> list[tuple[str, int]]:
        if not self.has_table("checkpoints"):
            return []
        # That is also the order of the file's pages, whatever the ids say.
        return self.query(
            "SELECT thread_id, count(*) FROM checkpoints GROUP BY thread_id"
            " ORDER BY max(rowid) DESC"
        )

    def links(self, thread: str, newest: int | None = None) -> list[Link]:
        return self._select_links(thread, newest) if self.has_table("checkpoints") else []

    def checkpoints(self, keys: Sequence[Key]) -> Iterator[CheckpointRow]:
        columns = f"{_type_and_bytes('checkpoint')}, {_bytes('metadata')}"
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
        path = self._task_path()
        columns = f"task_id, {path}, CAST(idx AS INTEGER), channel, {_type_and_bytes('value')}"
        return map(WriteRow._make, self._rows(keys, columns, "writes", lambda row: len(row[8])))

    def _rows(
        self, keys: Sequence[Key], columns: str, table: str, size: _Size, test: str = ""
    ) -> Iterator[_Row]:
        """Yield each row of these keys: its key, and then `columns`."""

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

    def stray_keys(self, threads: Sequence[str]) -> list[Key]:
        return super().stray_keys(threads) if self.has_table("writes") else []

    def read_ahead(self, threads: Sequence[str]) -> Database:
        """Read short threads in one pass over each table's index, in half the time of a lookup by
        key.
        """
        if not threads or not self.has_table("writes"):
            return self
        view = Prefetched(self)
        rows = self.query(
            "SELECT thread_id, checkpoint_ns, checkpoint_id, coalesce(type, ''),"
            f" {_if_small('checkpoint')}, {_if_small('metadata')}, parent_checkpoint_id"
            f" FROM checkpoints {among(threads)}",
            threads,
        )
        links, held = view.held_links, view.held_rows
        for thread, ns, id, tag, data, metadata, parent in rows:
            links[thread].append((id, ns, parent))
            if data is not None and metadata is not None:
                row = thread, ns, id, tag, data, metadata, None, ()
                held[thread, ns, id] = _as_row(CheckpointRow, row)
        rows = self.query(
            f"SELECT thread_id, checkpoint_ns, checkpoint_id, task_id, {self._task_path()}, idx,"
            f" channel, coalesce(type, ''), {_if_small('value')} FROM writes {among(threads)}",
            threads,
        )
        writes = view.held_writes
        for write in map(_as_row, repeat(WriteRow), rows):
            writes[key := write[:3]].append(write)
            if write.value is None:
                held.pop(key, None)
        return view

    def raw_values(self, threads: Sequence[str]) -> tuple[list[RawValue], list[RawValue]] | None:
        def select(column: str, table: str, test: str = "") -> list[RawValue]:
            columns = f"thread_id, coalesce(type, ''), {_if_small(column)}"
            return self.query(f"SELECT {columns} FROM {table} {among(threads)} {test}", threads)

        if not self.has_table("writes"):
            return None
        writes = select("value", "writes", "AND type IS NOT 'null'")
        return select("checkpoint", "checkpoints"), writes

    def memory(self) -> Store | None:
        store = SqlStore(self, "CAST({} AS BLOB)", "CAST({} AS TEXT)")
        return store if store.exists() else None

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
