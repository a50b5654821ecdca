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
)
from inspector.storage.store import in_dialect


def with_rows_at_hand(db: Database, threads: Sequence[ThreadKey]) -> Iterator[tuple[str, Database]]:
    """Each thread, with a view of `db` that has read its rows ahead if they are few."""
    page: list[str] = []
    rows = 0
    for key in threads:
        if page and rows + key.checkpoints > PAGE_ROWS:
            yield from _read_ahead(db, page)
            page, rows = [], 0
        page.append(key.thread)
        rows += key.checkpoints
    yield from _read_ahead(db, page)


def _read_ahead(db: Database, threads: list[str]) -> Iterator[tuple[str, Database]]:
    view = _Prefetched(db, threads) if len(threads) > 1 else db
    return ((thread, view) for thread in threads)


class _Prefetched(Database):
    """Whatever it does not hold, it asks the database for."""

    def __init__(self, db: Database, threads: list[str]) -> None:
        self._db = db
        self.target, self.label, self.name = db.target, db.label, db.name
        sql = (
            "SELECT thread_id, checkpoint_id, checkpoint_ns, parent_checkpoint_id FROM checkpoints"
            f" WHERE thread_id IN ({','.join('?' * len(threads))})"
        )
        self._links: dict[str, list[Link]] = defaultdict(list)
        keys = []
        for thread, id, ns, parent in db.query(in_dialect(db, sql), threads):
            self._links[thread].append((id, ns, parent))
            keys.append((thread, ns, id))
        self._rows: dict[Key, CheckpointRow] = {}
        room = PAGE_BYTES
        for row in db.checkpoints(keys):
            self._rows[row[:3]] = row
            room -= len(row.checkpoint) + len(row.metadata) + sum(b.size for b in row.blobs or ())
            if room < 0:
                break
        self._writes: dict[Key, list[WriteRow]] = defaultdict(list)
        for write in db.writes(list(self._rows)):
            self._writes[write[:3]].append(write)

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
