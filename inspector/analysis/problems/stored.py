"""A thread's rows as the signs of trouble see them: in pages, with the values still bytes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from msgspec import Struct

from inspector.analysis.sweep import stored_rows
from inspector.history import Checkpoint, History, Record
from inspector.storage import Database, WriteRow

_PAGE = 16
_SEARCHABLE = ("msgpack", "json")


class Mention:
    """Bytes to look for in stored values: a word, and a pattern for what follows it."""

    def __init__(self, word: bytes, then: bytes = b"") -> None:
        self.word = word
        self.search = re.compile(re.escape(word) + then, re.DOTALL).search


class Stored(Struct, gc=False):
    """One checkpoint."""

    record: Record
    writes: Sequence[WriteRow]
    """Of the tasks that started from it."""
    parent: str | None
    head: bool
    before: Record | None = None
    """Its parent, if that is in the database. Signs that look at ends get none of the rest."""
    made_by: Sequence[WriteRow] = ()
    """Its parent's writes."""
    previous: str | None = None
    """The checkpoint of its namespace that was stored just before it."""
    thread_bytes: int = 0
    """What the thread has stored up to here."""
    _values: bytes | bool | None = None

    @property
    def rebuilds(self) -> bool:
        """Whether a conversation may be in a DeltaChannel, whose value needs the history."""
        record = self.record
        uncounted = "messages" in record.versions and "messages" not in record.held
        return uncounted or bool(record.deltas())

    def may_hold(self, mentions: Iterable[Mention]) -> bool:
        """False only where its values are stored as msgpack or JSON that has none of them."""
        if (values := self._values) is None:
            values = self._values = not self.rebuilds and _values_of(self.record)
        if not isinstance(values, bytes):
            return True
        for mention in mentions:  # Finding the word first is several times quicker.
            if (at := values.find(mention.word)) >= 0 and mention.search(values, at):
                return True
        return False


Page = Sequence[Stored]


def _values_of(record: Record) -> bytes | bool:
    parts = []
    for name in record.held:
        if not (payload := (cell := record.cell(name)).payload):
            return False
        if payload[0] in _SEARCHABLE:
            parts.append(payload[1])
        elif cell.size:
            return False
    return b"".join(parts)


def short_thread(view: Database, thread: str) -> tuple[Page, Page] | None:
    """The ends and the steps of a thread whose rows are all at hand. It needs no history."""
    if not (rows := view.whole_thread(thread)):
        return None
    rows.sort(key=lambda found: found[0].id)
    steps: dict[str | None, Stored] = {}
    ends: dict[str, Stored] = {}
    size = 0
    for row, parent, writes in rows:
        record = Record(view, row)
        size += record.size
        for write in writes:
            size += len(write.value)
        stored = Stored(record, writes, parent, False, thread_bytes=size)
        if (above := steps.get(parent)) and above.record.ns == record.ns:
            stored.before, stored.made_by = above.record, above.writes
        if previous := ends.get(record.ns):
            stored.previous = previous.record.id
        steps[record.id] = ends[record.ns] = stored
    if "" not in ends:
        return None
    ends[""].head = True
    return list(ends.values()), list(steps.values())


def last_checkpoints(history: History) -> list[Checkpoint]:
    """The head, and the last checkpoint of each subgraph's namespace."""
    last = {checkpoint.ns: checkpoint for checkpoint in history.checkpoints}
    return list(last.values())


def end_pages(history: History) -> Iterator[Page]:
    return _pages(
        Stored(history.record(c), history.write_rows(c), c.parent, c is history.head)
        for c in history.walk(last_checkpoints(history), writes=True)
    )


def step_pages(history: History) -> Iterator[Page]:
    return _pages(_steps(history))


def _steps(history: History) -> Iterator[Stored]:
    newest: dict[str, str] = {}
    latest: Stored | None = None
    size = 0
    for checkpoint, record, writes in stored_rows(history):
        size += record.size
        for write in writes:
            size += len(write.value)
        stored = Stored(record, writes, checkpoint.parent, checkpoint is history.head)
        stored.previous, stored.thread_bytes = newest.get(record.ns), size
        if parent := history.parent(checkpoint):
            if latest and latest.record.id == parent.id:
                stored.before, stored.made_by = latest.record, latest.writes
            else:
                stored.before, stored.made_by = history.record(parent), history.write_rows(parent)
        newest[record.ns], latest = record.id, stored
        yield stored


def _pages(rows: Iterable[Stored]) -> Iterator[Page]:
    remaining = iter(rows)
    while page := list(islice(remaining, _PAGE)):
        yield page
