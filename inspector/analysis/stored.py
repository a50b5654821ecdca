"""A thread's rows as a scan sees them: in order, each beside its parent, and still bytes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from inspector.history import Checkpoint, History, Record
from inspector.history.channels import START
from inspector.storage import Database, WriteRow

# Small, because the rows of a page are all in memory at once.
_PAGE = 16
_ROWS_PER_QUERY = 64
_SEARCHABLE = ("msgpack", "json")


class StoredStep(Struct, gc=False):
    """One checkpoint."""

    thread: str
    record: Record
    writes: Sequence[WriteRow]
    """Of the tasks that started from it."""
    parent: str | None = None
    head: bool = False
    before: Record | None = None
    """Its parent, if that is in the database. From `stored_at`, the rest is left out."""
    made_by: Sequence[WriteRow] = ()
    """Its parent's writes."""
    previous: str | None = None
    """The checkpoint of its namespace that was stored just before it."""
    thread_bytes: int = 0
    """What the thread has stored up to here."""
    opening: Record | None = None
    """The state that its run began with, where that is at hand."""

    @property
    def rebuilds(self) -> bool:
        """Whether a conversation may be in a DeltaChannel, whose value needs the history."""
        record = self.record
        uncounted = "messages" in record.versions and "messages" not in record.held
        return uncounted or bool(record.deltas())

    def may_hold(self, word: bytes, pattern: re.Pattern[bytes]) -> bool:
        """Return False if its values are plain bytes with no match of a pattern that starts so."""
        for name in self.record.held:
            payload = (cell := self.record.cell(name)).payload
            if not payload or (cell.size and payload[0] not in _SEARCHABLE):
                return True
            if (at := (data := bytes(payload[1])).find(word)) >= 0 and pattern.search(data, at):
                return True
        return self.rebuilds


Page = Sequence[StoredStep]


class Pages(NamedTuple):
    steps: Page
    ends: Page
    """The last checkpoints of turns, and of subgraph calls."""


def _follow(step: StoredStep, above: StoredStep, ends: list[StoredStep]) -> None:
    """Link a step to its parent, which is an end if the step begins a new run."""
    record, before = step.record, above.record
    step.before, step.made_by, step.opening = before, above.writes, above.opening
    if record.takes_input(before):
        step.opening = before
        ends.append(above)
    elif record.ns and START in before.held:  # A subgraph's input is its caller's doing.
        step.opening = record


def short_threads(view: Database, threads: Iterable[str]) -> tuple[Pages, set[str]]:
    """Return the rows of the threads that are all at hand, and their ids. It needs no history."""
    steps: list[StoredStep] = []
    ends: list[StoredStep] = []
    covered = set()
    for thread in threads:
        rows = view.whole_thread(thread)
        if not rows or all(row.ns for row, _, _ in rows):
            continue
        rows.sort(key=lambda found: found[0].id)
        by_id: dict[str | None, StoredStep] = {}
        newest: dict[str, StoredStep] = {}
        size = 0
        for row, parent, writes in rows:
            record = Record(view, row)
            size += record.size
            for write in writes:
                size += len(write.value)
            step = StoredStep(thread, record, writes, parent, thread_bytes=size)
            if (above := by_id.get(parent)) and above.record.ns == row.ns:
                _follow(step, above, ends)
            if previous := newest.get(row.ns):
                step.previous = previous.record.id
            by_id[row.id] = newest[row.ns] = step
            steps.append(step)
        newest[""].head = True
        ends += newest.values()
        covered.add(thread)
    return Pages(steps, ends), covered


def last_checkpoints(history: History) -> list[Checkpoint]:
    """Return the head, and the last checkpoint of each subgraph's namespace."""
    return list({checkpoint.ns: checkpoint for checkpoint in history.checkpoints}.values())


def step_pages(history: History) -> Iterator[Pages]:
    """Yield the whole thread, oldest first."""
    last, newest = set(last_checkpoints(history)), dict[str, StoredStep]()
    steps, ends, size = list[StoredStep](), list[StoredStep](), 0
    for checkpoint, record, writes in _rows(history):
        size += record.size + sum([len(write.value) for write in writes])
        step = StoredStep(
            history.thread, record, writes, checkpoint.parent, checkpoint is history.head
        )
        previous = newest.pop(record.ns, None)
        step.previous, step.thread_bytes = previous.record.id if previous else None, size
        if parent := history.parent(checkpoint):
            is_next = previous and previous.record.id == parent.id
            _follow(step, previous if previous and is_next else stored_at(history, parent), ends)
        if checkpoint in last:
            ends.append(step)
        else:
            newest[record.ns] = step
        steps.append(step)
        if len(steps) == _PAGE:
            yield Pages(steps, ends)
            steps, ends = [], []
    yield Pages(steps, ends)


def _rows(history: History) -> Iterator[tuple[Checkpoint, Record, Sequence[WriteRow]]]:
    """Yield a thread's rows.

    It passes the history's caches by, and so leaves them to the cursor.
    """
    db, line = history.db, history.checkpoints
    for start in range(0, len(line), _ROWS_PER_QUERY):
        keys = [checkpoint.key for checkpoint in line[start : start + _ROWS_PER_QUERY]]
        writes: dict[str, list[WriteRow]] = {}
        for write in db.writes(keys):
            writes.setdefault(write.checkpoint, []).append(write)
        for row in db.checkpoints(keys):
            yield history.by_id[row.id], Record(db, row), writes.get(row.id, ())


def stored_at(history: History, at: Checkpoint) -> StoredStep:
    record, writes = history.record(at), history.write_rows(at)
    return StoredStep(history.thread, record, writes, at.parent, at is history.head)
