"""Reading many short threads with a few queries in all, in place of a few queries each."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from inspector.storage.database import (
    PAGE_BYTES,
    PAGE_ROWS,
    BlobRow,
    CheckpointRow,
    Database,
    Key,
    Link,
    ThreadKey,
    WriteRow,
    portable_query,
)
from inspector.storage.sql.sqlite import SqliteDatabase

_SMALL = 32 << 10

Stored = tuple[CheckpointRow, str | None, Sequence[WriteRow]]
"""A checkpoint, its parent's id, and the writes of the tasks that started from it."""


def thread_sizes(db: Database) -> list[tuple[str, int]]:
    """Each thread and its number of checkpoints, the most recently written first."""
    if isinstance(db, SqliteDatabase) and db.has_table("checkpoints"):
        # That is also the order of the file's pages, whatever the ids say.
        return db.query(
            "SELECT thread_id, count(*) FROM checkpoints GROUP BY thread_id"
            " ORDER BY max(rowid) DESC"
        )
    return [(key.thread, key.checkpoints) for key in db.thread_keys()]


def with_rows_at_hand(
    db: Database, sizes: Sequence[tuple[str, int]]
) -> Iterator[tuple[str, "Prefetched"]]:
    """Each thread, with a view of `db` that has read its rows ahead if they are few."""
    pages: list[list[str]] = [[]]
    rows = 0
    for thread, checkpoints in sizes:
        if rows + checkpoints > PAGE_ROWS:
            pages.append([])
            rows = 0
        pages[-1].append(thread)
        rows += checkpoints
    long = {thread for thread, checkpoints in sizes if checkpoints > PAGE_ROWS}
    for page in filter(None, pages):
        view = Prefetched(db, [] if page[0] in long else page)
        yield from ((thread, view) for thread in page)


def _among(threads: Sequence[str]) -> str:
    return f"WHERE thread_id IN ({','.join('?' * len(threads))})"


def _small(column: str) -> str:
    """Null for a large value. SQLite knows a blob's length without reading it."""
    return f"CASE WHEN length({column}) <= {_SMALL} THEN CAST({column} AS BLOB) END"


class Prefetched(Database):
    """Whatever it does not hold, it asks the database for."""

    def __init__(self, db: Database, threads: list[str]) -> None:
        self._db = db
        self.target, self.label, self.name = db.target, db.label, db.name
        self._links: dict[str, list[Link]] = defaultdict(list)
        self._rows: dict[Key, CheckpointRow] = {}
        self._writes: dict[Key, list[WriteRow]] = defaultdict(list)
        if not threads:
            return
        if isinstance(db, SqliteDatabase) and db.has_table("writes"):
            self._read_by_thread(db, threads)
        else:
            self._read_by_key(threads)

    def _read_by_thread(self, db: SqliteDatabase, threads: list[str]) -> None:
        """One pass over each table's index: half the time of looking up every key."""
        rows = db.query(
            "SELECT thread_id, checkpoint_ns, checkpoint_id, coalesce(type, ''),"
            f" {_small('checkpoint')}, {_small('metadata')}, parent_checkpoint_id"
            f" FROM checkpoints {_among(threads)}",
            threads,
        )
        for thread, ns, id, tag, data, metadata, parent in rows:
            self._links[thread].append((id, ns, parent))
            if data is not None and metadata is not None:
                self._rows[thread, ns, id] = CheckpointRow(thread, ns, id, tag, data, metadata)
        path = db.task_path()
        rows = db.query(
            f"SELECT thread_id, checkpoint_ns, checkpoint_id, task_id, {path}, idx, channel,"
            f" coalesce(type, ''), {_small('value')} FROM writes {_among(threads)}",
            threads,
        )
        for row in rows:
            if row[-1] is None:
                self._rows.pop(row[:3], None)
            else:
                self._writes[row[:3]].append(WriteRow._make(row))

    def _read_by_key(self, threads: list[str]) -> None:
        db = self._db
        sql = (
            "SELECT thread_id, checkpoint_id, checkpoint_ns, parent_checkpoint_id"
            f" FROM checkpoints {_among(threads)}"
        )
        keys = []
        for thread, id, ns, parent in portable_query(db, sql, threads):
            self._links[thread].append((id, ns, parent))
            keys.append((thread, ns, id))
        room = PAGE_BYTES
        for row in db.checkpoints(keys):
            self._rows[row[:3]] = row
            room -= len(row.checkpoint) + len(row.metadata) + sum(b.size for b in row.blobs or ())
            if room < 0:
                break
        for write in db.writes(list(self._rows)):
            self._writes[write[:3]].append(write)

    def whole_thread(self, thread: str) -> list[Stored] | None:
        """In no order. None unless all of it is at hand."""
        found: list[Stored] = []
        for id, ns, parent in self._links.get(thread, ()):
            if (row := self._rows.get(key := (thread, ns, id))) is None:
                return None
            found.append((row, parent, self._writes.get(key, ())))
        return found or None

    def _holds(self, keys: Sequence[Key]) -> bool:
        return all(map(self._rows.__contains__, keys))

    def links(self, thread: str, newest: int | None = None) -> list[Link]:
        if newest is None and thread in self._links:
            return list(self._links[thread])
        return self._db.links(thread, newest)

    def checkpoints(self, keys: Sequence[Key]) -> Iterator[CheckpointRow]:
        return (
            map(self._rows.__getitem__, keys) if self._holds(keys) else self._db.checkpoints(keys)
        )

    def metadata(self, keys: Sequence[Key], mentioning: str = "") -> Iterator[tuple[Key, bytes]]:
        if not self._holds(keys):
            return self._db.metadata(keys, mentioning)
        found = ((key, self._rows[key].metadata) for key in keys)
        return (row for row in found if mentioning.encode() in row[1])

    def writes(self, keys: Sequence[Key]) -> Iterator[WriteRow]:
        if not self._holds(keys):
            return self._db.writes(keys)
        return (write for key in keys for write in self._writes.get(key, ()))

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        return self._db.query(sql, parameters)

    def has_table(self, name: str) -> bool:
        return self._db.has_table(name)

    def thread_keys(
        self, *, contains: str = "", wrote: str | None = None, limit: int | None = None
    ) -> list[ThreadKey]:
        return self._db.thread_keys(contains=contains, wrote=wrote, limit=limit)

    def blob(self, thread: str, ns: str, blob: BlobRow) -> bytes:
        return self._db.blob(thread, ns, blob)

    def change_token(self) -> Hashable:
        return self._db.change_token()

    def close(self) -> None:
        """The connection belongs to whoever opened it."""
