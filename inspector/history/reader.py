"""A thread's rows, read when they are asked for and kept for a while."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, islice

from inspector.history.cache import SizedCache
from inspector.history.forks import MARKER, ForkEdit, edits_of
from inspector.history.notes import Notes
from inspector.history.record import Record
from inspector.history.secrets import remember_errors, remember_state
from inspector.history.tree import Checkpoint, Tree
from inspector.storage import CheckpointRow, Database, WriteRow
from inspector.storage.database import PAGE_ROWS
from inspector.values import Value
from inspector.values.secrets import mask_config

# What Python spends on a record or a row, beyond its bytes.
_RECORD_OVERHEAD = 3000
_ROW_OVERHEAD = 400
_FIRST_PAGE = 32


class Reader(Tree):
    def __init__(self, db: Database, thread: str, newest: int | None, *, inherit: bool) -> None:
        super().__init__(db, thread, newest, inherit=inherit)
        self._records: SizedCache[Record] = SizedCache(8 << 20)
        self._writes: SizedCache[list[WriteRow]] = SizedCache(16 << 20)

    def walk(self, line: Iterable[Checkpoint], *, writes: bool = False) -> Iterator[Checkpoint]:
        """Yield `line` again, read ahead in pages. Use it to visit more than a few checkpoints.

        With `writes`, each one's own writes and its parent's are read ahead too.
        """
        if self._is_at_hand:
            yield from line
            return
        remaining, size, writes = iter(line), _FIRST_PAGE, writes or self._counts_deltas
        while page := list(islice(remaining, size)):
            size = min(size * 4, PAGE_ROWS)
            visits = self._with_records(page)
            yield from self._with_writes(page, visits) if writes else visits

    @cached_property
    def _is_at_hand(self) -> bool:
        """A sweep has read a short thread whole. Then it is kept at once."""
        stored = self.db.whole_thread(self.thread)
        if not stored or len(stored) != len(self.checkpoints):
            return False
        for row, _, writes in stored:
            if row.id not in self._records:
                self._keep(row)
            self._keep_writes(row.id, list(writes))
        return True

    @cached_property
    def _counts_deltas(self) -> bool:
        """Whether it is a long thread with DeltaChannels, whose values are made of writes."""
        ends = filter(None, (self.head, self.parent(self.head)))
        return len(self.checkpoints) > _FIRST_PAGE and any(self.record(c).deltas() for c in ends)

    def _with_records(self, page: Sequence[Checkpoint]) -> Iterator[Checkpoint]:
        wanted = {c.id: c.key for c in page if c.id not in self._records}
        rows = self.db.checkpoints(list(wanted.values()))
        row = next(rows, None)
        for checkpoint in page:
            # Going backwards, the next row is the parent that this step is compared with.
            for id in (checkpoint.id, checkpoint.parent):
                if row and row.id == id:
                    self._keep(row)
                    row = next(rows, None)
            yield checkpoint

    def _with_writes(
        self, page: Sequence[Checkpoint], visits: Iterator[Checkpoint]
    ) -> Iterator[Checkpoint]:
        needs = [[c for c in (self.parent(own), own) if c] for own in page]
        wanted = {c.id: c.key for need in needs for c in need if c.id not in self._writes}
        rows = self.db.writes(list(wanted.values()))
        groups = groupby(rows, key=lambda row: row.checkpoint)
        group = next(groups, None)
        for checkpoint, need in zip(visits, needs, strict=True):
            for id in (c.id for c in need if wanted.pop(c.id, None)):
                if group and group[0] == id:
                    self._keep_writes(id, list(group[1]))
                    group = next(groups, None)
                else:
                    self._keep_writes(id, [])
            yield checkpoint

    def record(self, checkpoint: Checkpoint) -> Record:
        if record := self._records.get(checkpoint.id):
            return record
        if row := next(self.db.checkpoints([checkpoint.key]), None):
            return self._keep(row)
        gone = Record(self.db, CheckpointRow(*checkpoint.key, "", b"", b"{}"))
        gone.problem = "it was deleted after the thread was opened"
        return gone

    def _keep(self, row: CheckpointRow) -> Record:
        record = Record(self.db, row)
        remember_state(record, nested=row.id == self.head.id)
        self._records.put(row.id, record, record.size + _RECORD_OVERHEAD)
        return record

    def write_rows(self, checkpoint: Checkpoint) -> list[WriteRow]:
        rows = self._writes.get(checkpoint.id)
        if rows is None:
            rows = list(self.db.writes([checkpoint.key]))
            self._keep_writes(checkpoint.id, rows)
        return rows

    def _keep_writes(self, id: str, rows: list[WriteRow]) -> None:
        size = sum([len(row.value) + _ROW_OVERHEAD for row in rows]) + _ROW_OVERHEAD
        remember_errors(rows)
        self._writes.put(id, rows, size)

    def metadata(self, checkpoint: Checkpoint) -> dict[str, Value]:
        """Return a checkpoint's metadata, with secret-looking config values masked."""
        stored = self.record(checkpoint).metadata
        own: dict[str, Value] = {
            key: stored[key] for key in ("writes", "inspector", "parents") if key in stored
        }
        if isinstance(marker := own.get(MARKER), dict) and "run" in marker:
            own[MARKER] = {**marker, "run": mask_config(marker["run"])}
        return {**mask_config(stored), **own}

    @cached_property
    def notes(self) -> Notes:
        return Notes(self.db.address)

    def edits(self, checkpoint: Checkpoint) -> list[ForkEdit]:
        """Return what the user changed in this checkpoint when forking."""
        return edits_of(self.record(checkpoint).meta)
