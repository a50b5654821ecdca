"""A place for a fork that is not kept: its rows stay in memory, and its past in the source."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from inspector.storage import Address, BlobRow, CheckpointRow, Database, Key, ThreadKey, WriteRow
from inspector.storage.database import Link
from inspector.storage.writing import FullRow, WriteKey, Writer


class MemoryAddress(Address):
    """Holds one thread. Opening it gives that thread beside those of `source`."""

    label = name = identity = "memory"
    writable = True
    needs_write_flag = False

    def __init__(self, source: Database) -> None:
        self._source, self._rows = source, _MemoryWriter()

    def open(self) -> Database:
        return _Overlay(self._source, self._rows)

    def writer(self) -> Writer:
        return self._rows

    def _key(self) -> Hashable:
        return id(self)


class _MemoryWriter(Writer):
    label = MemoryAddress.label
    keeps_values_apart = False

    def __init__(self) -> None:
        self.thread: str | None = None
        self.checkpoints: dict[str, FullRow] = {}
        self.writes: dict[str, dict[tuple[str, int], WriteRow]] = defaultdict(dict)
        """By checkpoint, in the order of their storing."""

    def create_thread(
        self, thread: str, checkpoints: Iterable[FullRow], writes: Iterable[WriteRow]
    ) -> None:
        self.thread = thread
        self.append(thread, list(checkpoints), list(writes))

    def append(
        self, thread: str, checkpoints: Sequence[FullRow], writes: Sequence[WriteRow]
    ) -> None:
        self.checkpoints |= {row.id: row for row in checkpoints}
        for write in writes:
            held, key = self.writes[write.checkpoint], (write.task, write.idx)
            if write.idx < 0 or key not in held:  # As LangGraph's savers do.
                held[key] = write._replace(thread=thread)

    def hold(self, thread: str, head: str | None) -> None:
        """Do nothing, since nobody else can write here."""

    def change(
        self,
        thread: str,
        checkpoints: Sequence[FullRow] = (),
        writes: Sequence[WriteRow] = (),
        dropped: Sequence[WriteKey] = (),
    ) -> None:
        for _, checkpoint, task, index in dropped:
            self.writes[checkpoint].pop((task, index), None)
        self.append(thread, checkpoints, writes)

    def close(self) -> None:
        """Keep the rows, for whoever reads the outcome."""


class _Overlay(Database):
    """Reads the thread in memory, and any other from the source.

    It has the source's address, since the captured calls of the fork's past are there.
    """

    def __init__(self, source: Database, rows: _MemoryWriter) -> None:
        super().__init__(source.address)
        self._source, self._rows = source, rows

    def thread_keys(
        self, *, contains: str = "", wrote: str | None = None, limit: int | None = None
    ) -> list[ThreadKey]:
        return self._source.thread_keys(contains=contains, wrote=wrote, limit=limit)

    def links(self, thread: str, newest: int | None = None) -> list[Link]:
        if thread != self._rows.thread:
            return self._source.links(thread, newest)
        return [(row.id, row.ns, row.parent) for row in self._rows.checkpoints.values()]

    def checkpoints(self, keys: Sequence[Key]) -> Iterator[CheckpointRow]:
        for thread, ns, id in keys:
            if thread != self._rows.thread:
                yield from self._source.checkpoints([(thread, ns, id)])
            elif row := self._rows.checkpoints.get(id):
                yield CheckpointRow(thread, ns, id, row.type, row.checkpoint, row.metadata)

    def writes(self, keys: Sequence[Key]) -> Iterator[WriteRow]:
        for key in keys:
            is_own = key[0] == self._rows.thread
            yield from self._rows.writes[key[2]].values() if is_own else self._source.writes([key])

    def write_order(self, key: Key) -> dict[tuple[str, int], int]:
        if key[0] != self._rows.thread:
            return self._source.write_order(key)
        return {place: number for number, place in enumerate(self._rows.writes[key[2]])}

    def blob(self, thread: str, ns: str, blob: BlobRow) -> bytes:
        return self._source.blob(thread, ns, blob)
