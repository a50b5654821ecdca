"""Reading the tables of LangGraph's PostgreSQL savers, in read-only transactions."""

import json
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import psycopg
from psycopg.sql import Literal

from inspector.errors import Refusal
from inspector.storage.database import (
    MAX_BYTES,
    OVERSIZED,
    PAGE_BYTES,
    PAGE_ROWS,
    UUID,
    BlobRow,
    CheckpointRow,
    Database,
    Key,
    Link,
    ThreadKey,
    WriteRow,
    check_whole,
    in_bounded_pages,
    in_pages,
    pack_keys,
)
from inspector.storage.sql.database import SqlDatabase, among, not_text, too_large
from inspector.storage.sql.postgres_tables import find_tables
from inspector.storage.sql.prefetch import held_ahead
from inspector.storage.sql.store import SqlStore
from inspector.storage.store import Store

if TYPE_CHECKING:
    from inspector.storage.sql.postgres_address import PostgresAddress

R = TypeVar("R")

# Larger values stay on the server until someone looks at them.
_EAGER_BYTES = 2048

# Up to here, listing every thread takes no longer than a repaint.
_FEW_BLOCKS = 2000
_RECENT_BLOCKS = 200

# Keys travel as JSON, which takes far less time to write than three arrays.
_KEYS = """(SELECT (key->>0)::{id} AS thread, key->>1 AS ns, (key->>2)::{id} AS id, n
    FROM jsonb_array_elements(%s::jsonb) WITH ORDINALITY keys(key, n)) k"""

# Ids sort by time only byte by byte, whatever the database's collation.
_ROOT_ID = "(checkpoint_id::text COLLATE \"C\") FILTER (WHERE checkpoint_ns = '')"
_THREAD_KEYS = f"""SELECT thread_id, max{_ROOT_ID} AS head, min{_ROOT_ID}, count(*) FROM checkpoints
    WHERE {{}} GROUP BY thread_id"""
_NEWEST_FIRST = 'ORDER BY head DESC NULLS LAST, thread_id::text COLLATE "C"'
_CONTAINS = "strpos(lower(thread_id::text), lower(%s)) > 0"
# A lateral lookup follows the index in order, which is twice as quick as any join of the tables.
_HEAD_HAS_WRITES = """LEFT JOIN LATERAL (SELECT true AS wrote FROM checkpoint_writes w
        WHERE w.thread_id = t.thread_id AND w.checkpoint_ns = '' AND w.channel <> '__interrupt__'
        AND w.checkpoint_id = (t.head COLLATE "default")::{id} LIMIT 1) w ON true
    WHERE wrote OR head IS NULL"""

_RECENT_THREADS = """
    SELECT thread_id, head, first, (SELECT count(*) FROM checkpoints WHERE thread_id = r.thread_id)
    FROM (SELECT thread_id FROM checkpoints WHERE ctid >= %s::tid GROUP BY thread_id
        ORDER BY max(checkpoint_id::text COLLATE "C") DESC LIMIT %s) r,
    LATERAL (SELECT max(checkpoint_id::text) AS head, min(checkpoint_id::text) AS first
        FROM checkpoints WHERE thread_id = r.thread_id AND checkpoint_ns = '') ends
    ORDER BY head COLLATE "C" DESC NULLS LAST, thread_id::text COLLATE "C\""""

_IS_OVERSIZED = "octet_length(blob) > {limit}"
_TYPE = f"""CASE WHEN {_IS_OVERSIZED} THEN '{OVERSIZED}' || octet_length(blob)
    ELSE coalesce(type, '') END"""

# A value that many checkpoints share is sent once, with the numbers of those that hold it.
_BLOBS = f"""
    SELECT v.holders, b.channel, b.version, {_TYPE}, coalesce(octet_length(blob), 0),
        CASE WHEN coalesce(octet_length(blob), 0) <= {_EAGER_BYTES} THEN coalesce(blob, '')
            WHEN {_IS_OVERSIZED} THEN convert_to(b.version, 'UTF8') END
    FROM (
        SELECT k.thread, k.ns, v.key, v.value, array_agg(k.n) AS holders FROM {_KEYS},
        LATERAL (SELECT checkpoint->'channel_versions' AS versions, checkpoint->>'v' AS format
            FROM checkpoints
            WHERE thread_id = k.thread AND checkpoint_ns = k.ns AND checkpoint_id = k.id LIMIT 1) t,
        LATERAL jsonb_each_text(CASE jsonb_typeof(versions) WHEN 'object' THEN versions END) v
        WHERE {{wanted}} GROUP BY 1, 2, 3, 4) v,
    LATERAL (SELECT * FROM checkpoint_blobs WHERE thread_id = v.thread AND checkpoint_ns = v.ns
        AND channel = v.key AND version = v.value LIMIT 1) b
    WHERE b.type <> 'empty' ORDER BY b.channel COLLATE "C\""""

# Before format 3, a channel of any name can start a node.
_STARTS_NODES = "(format IN ('1', '2') OR v.key ~ '^(__|branch:|start:|join:)')"

_UTC = """to_char({} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US')"""


def _utf8(column: str) -> str:
    return f"convert_to(coalesce({column}::text, ''), 'UTF8')"


def _as_json(keys: Sequence[Key]) -> str:
    return json.dumps(list(keys), ensure_ascii=False)


def _read(connection: psycopg.Connection[Any], work: Callable[[psycopg.Cursor[Any]], R]) -> R:
    try:
        # The planner overrates these queries, and compiling one takes longer than running it.
        connection.execute("BEGIN READ ONLY; SET LOCAL jit = off")
        return work(connection.cursor(binary=True))
    finally:
        if not connection.closed:
            connection.rollback()


class PostgresDatabase(SqlDatabase):
    _WRITES = "checkpoint_writes"
    _STORED_ORDER = "xmin::text::bigint * 1000000 + cmin::text::bigint"
    address: "PostgresAddress"

    def __init__(self, address: "PostgresAddress") -> None:
        super().__init__(address)
        self._lock = threading.RLock()
        self._connection: psycopg.Connection[Any] | None = None
        try:
            self._tables = find_tables(self)
        except Refusal:
            self.close()
            raise

    @property
    def has_task_path(self) -> bool:
        return bool(self._tables and self._tables.has_task_path)

    @property
    def id_type(self) -> str:
        return self._tables.id_type if self._tables else "text"

    def _is_set_up(self) -> bool:
        # Absent tables are asked for again: the app may be about to create them.
        self._tables = self._tables or find_tables(self)
        return self._tables is not None

    def notices(self) -> list[str]:
        if not (self._tables and self._tables.filtered):
            return []
        tables = ", ".join(self._tables.filtered)
        return [f"Row-level security is on for {tables}: this role may not see every row."]

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        return self._reading(lambda cursor: cursor.execute(sql.encode(), parameters).fetchall())

    def _reading(self, work: Callable[[psycopg.Cursor[Any]], R]) -> R:
        with self._lock:
            try:
                if self._connection is None or self._connection.closed:
                    self._connection = self.address.connect()
                return _read(self._connection, work)
            except psycopg.Error as error:
                raise self.address.refusal(error) from None
            except UnicodeEncodeError as error:
                raise not_text(error) from None
            except MemoryError:
                raise too_large(self.label) from None

    def portable_query(self, sql: str, parameters: Sequence[Any]) -> list[Any]:
        return self.query(sql.replace("?", "%s"), parameters)

    def columns(self, table: str) -> set[str]:
        sql = "SELECT attname::text FROM pg_attribute WHERE attrelid = to_regclass(%s)"
        return {name for (name,) in self.query(sql, [table])}

    def thread_keys(
        self, *, contains: str = "", wrote: str | None = None, limit: int | None = None
    ) -> list[ThreadKey]:
        if not self._is_set_up():
            return []
        tests = {
            _CONTAINS: contains,
            "thread_id IN (SELECT thread_id FROM checkpoint_writes WHERE channel = %s)": wrote,
        }
        asked = {test: value for test, value in tests.items() if value}
        sql = f"{_THREAD_KEYS.format(' AND '.join(asked) or 'true')} {_NEWEST_FIRST} LIMIT %s"
        return list(map(ThreadKey._make, self.query(sql, [*asked.values(), limit])))

    def thread_pages(self, *, contains: str = "", stopped: bool = False) -> list[bytes]:
        if not self._is_set_up():
            return []
        keys = _THREAD_KEYS.format(_CONTAINS if contains else "true")
        test = _HEAD_HAS_WRITES.format(id=self.id_type) if stopped else ""
        sql = f"SELECT t.* FROM ({keys}) t {test} {_NEWEST_FIRST}".encode()
        size = PAGE_ROWS if psycopg.capabilities.has_stream_chunked() else 1

        def read(cursor: psycopg.Cursor[Any]) -> list[bytes]:
            # Closed on Ctrl+C too, since an open stream keeps the connection locked.
            rows: Any = cursor.stream(sql, [contains] if contains else [], size=size)
            with closing(rows):
                return list(map(pack_keys, in_pages(rows)))

        return self._reading(read)

    def first_stopped(self, *, contains: str = "") -> list[ThreadKey]:
        if not self._is_set_up():
            return []
        keys = _THREAD_KEYS.format(_CONTAINS if contains else "true")
        newest = f"{keys} {_NEWEST_FIRST} OFFSET 0"  # Sorted first, so that the lookups end early.
        test = _HEAD_HAS_WRITES.format(id=self.id_type)
        sql = f"SELECT t.* FROM ({newest}) t {test} {_NEWEST_FIRST} LIMIT {PAGE_ROWS}"
        return list(map(ThreadKey._make, self.query(sql, [contains] if contains else [])))

    def recent_thread_keys(self, limit: int) -> list[ThreadKey]:
        blocks = self.query(
            "SELECT pg_relation_size(to_regclass('checkpoints'))"
            " / current_setting('block_size')::int"
        )[0][0]
        if (blocks or 0) <= _FEW_BLOCKS:
            return self.thread_keys(limit=limit)
        rows = self.query(_RECENT_THREADS, [f"({blocks - _RECENT_BLOCKS},0)", limit])
        # The end of a table is empty after its newest rows were deleted.
        return list(map(ThreadKey._make, rows)) or self.thread_keys(limit=limit)

    def links(self, thread: str, newest: int | None = None) -> list[Link]:
        may_be_there = self._is_set_up() and (self.id_type == "text" or UUID.fullmatch(thread))
        return self._select_links(thread, newest) if may_be_there else []

    def _page(
        self, keys: Sequence[Key], columns: str, table: str, size: str, test: str = "true"
    ) -> tuple[list[Any], int]:
        """Return the rows of as many keys as fit in a page, each led by the number of its key."""
        # OFFSET 0 keeps the planner to one index lookup for each key.
        rows = self.query(
            f"""SELECT n, {columns}, cut FROM (
                SELECT k.n, t.*, sum({size}) OVER (ORDER BY k.n) > {PAGE_BYTES} AS cut,
                    sum({size}) OVER (ORDER BY k.n RANGE BETWEEN UNBOUNDED PRECEDING
                        AND 1 PRECEDING) AS before
                FROM {_KEYS.format(id=self.id_type)},
                LATERAL (SELECT * FROM {table} WHERE thread_id = k.thread
                    AND checkpoint_ns = k.ns AND checkpoint_id = k.id AND {test} OFFSET 0) t
            ) sized WHERE coalesce(before, 0) <= {PAGE_BYTES} ORDER BY n""",
            [_as_json(keys)],
        )
        return rows, rows[-1][0] if rows and rows[-1][-1] else len(keys)

    def checkpoints(self, keys: Sequence[Key]) -> Iterator[CheckpointRow]:
        return in_bounded_pages(keys, partial(self._checkpoint_page, "true"))

    def outlines(self, keys: Sequence[Key]) -> Iterator[CheckpointRow]:
        return in_bounded_pages(keys, partial(self._checkpoint_page, _STARTS_NODES))

    def _checkpoint_page(self, wanted: str, keys: Sequence[Key]) -> tuple[list[CheckpointRow], int]:
        sender = "CASE WHEN checkpoint->>'v' IN ('1', '2', '3') THEN parent_checkpoint_id END"
        rows, covered = self._page(
            keys,
            f"{_utf8('checkpoint')}, {_utf8('metadata')}, {sender}",
            "checkpoints",
            "pg_column_size(checkpoint) + pg_column_size(metadata)",
        )
        blobs = defaultdict(list)
        for holders, *fields in self.query(
            _BLOBS.format(wanted=wanted, limit=MAX_BYTES, id=self.id_type),
            [_as_json(keys[:covered])],
        ):
            blob = BlobRow._make(fields)
            for number in holders:
                blobs[number].append(blob)
        senders = {n: (*keys[n - 1][:2], parent) for n, _, _, parent, _ in rows if parent}
        sends = self._sends(list(set(senders.values())))
        page = []
        for n, checkpoint, metadata, _, _ in rows:
            (thread, ns, id), sent = keys[n - 1], sends.get(senders.get(n), ())
            page.append(CheckpointRow(thread, ns, id, "json", checkpoint, metadata, blobs[n], sent))
        return page, covered

    def _sends(self, keys: Sequence[Key]) -> dict[Key | None, list[tuple[str, bytes]]]:
        sends: dict[Key | None, list[tuple[str, bytes]]] = defaultdict(list)
        rows = self._writes(keys, "channel = '__pregel_tasks'")
        for write in sorted(rows, key=lambda w: (w.path, w.task, w.idx)):
            sends[write[:3]].append((write.type, write.value))
        return sends

    def metadata(self, keys: Sequence[Key], mentioning: str = "") -> Iterator[tuple[Key, bytes]]:
        test = f"metadata ? {Literal(mentioning).as_string()}" if mentioning else "true"

        def fetch(page: Sequence[Key]) -> tuple[list[tuple[Key, bytes]], int]:
            size = "pg_column_size(metadata)"
            rows, covered = self._page(page, _utf8("metadata"), "checkpoints", size, test)
            return [(page[n - 1], metadata) for n, metadata, _ in rows], covered

        return in_bounded_pages(keys, fetch)

    def writes(self, keys: Sequence[Key]) -> Iterator[WriteRow]:
        return self._writes(keys, "true")

    def _writes(self, keys: Sequence[Key], test: str) -> Iterator[WriteRow]:
        path = "task_path" if self.has_task_path else "''::text"
        columns = (
            f"task_id, {path}, idx, channel, {_TYPE}, CASE WHEN {_IS_OVERSIZED}"
            " THEN convert_to(task_id::text || idx, 'UTF8') ELSE coalesce(blob, '') END"
        ).format(limit=MAX_BYTES)

        def fetch(page: Sequence[Key]) -> tuple[list[WriteRow], int]:
            size = "octet_length(blob)"
            rows, covered = self._page(page, columns, "checkpoint_writes", size, test)
            return [WriteRow(*page[row[0] - 1], *row[1:-1]) for row in rows], covered

        return in_bounded_pages(keys, fetch)

    def blob(self, thread: str, ns: str, blob: BlobRow) -> bytes:
        check_whole(blob.type)
        if blob.data is not None:
            return blob.data
        rows = self.query(
            "SELECT blob FROM checkpoint_blobs"
            " WHERE thread_id = %s AND checkpoint_ns = %s AND channel = %s AND version = %s",
            [thread, ns, blob.channel, blob.version],
        )
        return (rows[0][0] or b"") if rows else b""

    def read_ahead(self, threads: Sequence[str]) -> Database:
        if not threads:
            return self
        sql = (
            "SELECT thread_id, checkpoint_id, checkpoint_ns, parent_checkpoint_id"
            f" FROM checkpoints {among(threads)}"
        )
        return held_ahead(self, self.portable_query(sql, threads))

    def memory(self) -> Store | None:
        store = SqlStore(self, "convert_to({}::text, 'UTF8')", _UTC)
        return store if store.exists() else None

    def change_token(self) -> Hashable:
        return str(self.query("SELECT txid_current_snapshot()::text")[0][0])

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
