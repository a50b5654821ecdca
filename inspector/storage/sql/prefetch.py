"""Reading many short threads with a few queries in all, in place of a few queries each."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from inspector.storage.database import (
    PAGE_BYTES,
    BlobRow,
    CheckpointRow,
    Database,
    Key,
    Link,
    Stored,
    ThreadKey,
    WriteRow,
)
from inspector.storage.store import Store


class Prefetched(Database):
    """The database fills it. Whatever it does not hold, it asks the database for."""

    def __init__(self, db: Database) -> None:
        super().__init__(db.address)
        self._db = db
        self.held_links: dict[str, list[Link]] = defaultdict(list)
        self.held_rows: dict[Key, CheckpointRow] = {}
        self.held_writes: dict[Key, list[WriteRow]] = defaultdict(list)
        self._stray: list[Key] | None = None

    @property
    def underlying(self) -> Database:
        return self._db

    def whole_thread(self, thread: str) -> list[Stored] | None:
        found: list[Stored] = []
        for id, ns, parent in self.held_links.get(thread, ()):
            if (row := self.held_rows.get(key := (thread, ns, id))) is None:
                return None
            found.append((row, parent, self.held_writes.get(key, ())))
        return found or None

    def _holds(self, keys: Sequence[Key]) -> bool:
        return all(map(self.held_rows.__contains__, keys))

    def links(self, thread: str, newest: int | None = None) -> list[Link]:
        if newest is None and thread in self.held_links:
            return list(self.held_links[thread])
        return self._db.links(thread, newest)

    def checkpoints(self, keys: Sequence[Key]) -> Iterator[CheckpointRow]:
        if not self._holds(keys):
            return self._db.checkpoints(keys)
        return map(self.held_rows.__getitem__, keys)

    def metadata(self, keys: Sequence[Key], mentioning: str = "") -> Iterator[tuple[Key, bytes]]:
        if not self._holds(keys):
            return self._db.metadata(keys, mentioning)
        found = ((key, self.held_rows[key].metadata) for key in keys)
        return (row for row in found if mentioning.encode() in row[1])

    def writes(self, keys: Sequence[Key]) -> Iterator[WriteRow]:
        if not self._holds(keys):
            return self._db.writes(keys)
        return (write for key in keys for write in self.held_writes.get(key, ()))

    def thread_keys(
        self, *, contains: str = "", wrote: str | None = None, limit: int | None = None
    ) -> list[ThreadKey]:
        return self._db.thread_keys(contains=contains, wrote=wrote, limit=limit)

    def write_order(self, key: Key) -> dict[tuple[str, int], int]:
        return self._db.write_order(key)

    def stray_writes(self, thread: str) -> list[WriteRow]:
        if thread not in self.held_links:
            return self._db.stray_writes(thread)
        if self._stray is None:
            self._stray = self._db.stray_keys(list(self.held_links))
        return list(self._db.writes([key for key in self._stray if key[0] == thread]))

    def blob(self, thread: str, ns: str, blob: BlobRow) -> bytes:
        return self._db.blob(thread, ns, blob)

    def memory(self) -> Store | None:
        return self._db.memory()

    def change_token(self) -> Hashable:
        return self._db.change_token()


def held_ahead(db: Database, links: Iterable[tuple[str, str, str, str | None]]) -> Prefetched:
    """Return a view that holds these threads' rows.

    Each link is led by its thread. As many of their rows are read as fit in a page.
    """
    view, keys = Prefetched(db), []
    for thread, id, ns, parent in links:
        view.held_links[thread].append((id, ns, parent))
        keys.append((thread, ns, id))
    room = PAGE_BYTES
    for row in db.checkpoints(keys):
        view.held_rows[row[:3]] = row
        room -= len(row.checkpoint) + len(row.metadata) + sum(b.size for b in row.blobs or ())
        if room < 0:
            break
    for write in db.writes(list(view.held_rows)):
        view.held_writes[write[:3]].append(write)
    return view
