"""A thread's rows as the signs of trouble see them: in pages, with the values still bytes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from inspector.analysis.sweep import stored_rows
from inspector.history import Checkpoint, History, Record, is_internal, turn_at
from inspector.history.channels import START
from inspector.storage import Database, WriteRow

_PAGE = 16
_SEARCHABLE = ("msgpack", "json")


class Stored(Struct, gc=False):
    """One checkpoint."""

    thread: str
    record: Record
    writes: Sequence[WriteRow]
    """Of the tasks that started from it."""
    parent: str | None = None
    head: bool = False
    before: Record | None = None
    """Its parent, if that is in the database. Signs that look at ends get none of the rest."""
    made_by: Sequence[WriteRow] = ()
    """Its parent's writes."""
    previous: str | None = None
    """The checkpoint of its namespace that was stored just before it."""
    thread_bytes: int = 0
    """What the thread has stored up to here."""
    opening: Record | None = None
    """The state that its run began with, where that is at hand. Every sign gets this."""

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


Page = Sequence[Stored]


class Pages(NamedTuple):
    steps: Page
    ends: Page
    """The last checkpoints of turns, and of subgraph calls."""


def unfinished(ends: Page) -> list[Stored]:
    """Return the ends of the turns that may have stopped with work left."""
    return [
        end
        for end in ends
        if (end.head or not end.record.ns)
        and (end.writes or end.record.v < 4 or any(map(is_internal, end.record.held)))
    ]


def _follow(step: Stored, above: Stored, ends: list[Stored]) -> None:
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
    steps: list[Stored] = []
    ends: list[Stored] = []
    covered = set()
    for thread in threads:
        rows = view.whole_thread(thread)
        if not rows or all(row.ns for row, _, _ in rows):
            continue
        rows.sort(key=lambda found: found[0].id)
        by_id: dict[str | None, Stored] = {}
        newest: dict[str, Stored] = {}
        size = 0
        for row, parent, writes in rows:
            record = Record(view, row)
            size += record.size
            for write in writes:
                size += len(write.value)
            step = Stored(thread, record, writes, parent, thread_bytes=size)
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


def end_pages(history: History, ends: Iterable[Checkpoint]) -> Iterator[Pages]:
    before = history.parent(turn_at(history, history.head).first)
    for end in history.walk(ends, writes=True):
        stored = _stored(history, end)
        stored.opening = history.record(before) if before and stored.head else None
        yield Pages((), [stored])


def step_pages(history: History) -> Iterator[Pages]:
    """Yield the whole thread, oldest first."""
    last, newest = set(last_checkpoints(history)), dict[str, Stored]()
    steps, ends, size = list[Stored](), list[Stored](), 0
    for checkpoint, record, writes in stored_rows(history):
        size += record.size + sum([len(write.value) for write in writes])
        step = Stored(history.thread, record, writes, checkpoint.parent, checkpoint is history.head)
        previous = newest.pop(record.ns, None)
        step.previous, step.thread_bytes = previous.record.id if previous else None, size
        if parent := history.parent(checkpoint):
            is_next = previous and previous.record.id == parent.id
            _follow(step, previous if previous and is_next else _stored(history, parent), ends)
        if checkpoint in last:
            ends.append(step)
        else:
            newest[record.ns] = step
        steps.append(step)
        if len(steps) == _PAGE:
            yield Pages(steps, ends)
            steps, ends = [], []
    yield Pages(steps, ends)


def _stored(history: History, at: Checkpoint) -> Stored:
    record, writes = history.record(at), history.write_rows(at)
    return Stored(history.thread, record, writes, at.parent, at is history.head)
