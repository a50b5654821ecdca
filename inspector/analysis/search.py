"""Where a text first appears, in one thread or in all."""

import json
from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from inspector.analysis.calls.captured import CapturedCalls
from inspector.analysis.calls.changes import MODEL
from inspector.analysis.calls.listing import checkpoints_of
from inspector.analysis.calls.model import ModelRequest
from inspector.analysis.diff.alignment import common_head, identity
from inspector.analysis.diff.edits import before_edits
from inspector.analysis.excerpts import excerpt
from inspector.analysis.rereading import Rereader
from inspector.analysis.sieve import Sieve, worth_searching
from inspector.analysis.sweep import Progress, history_if_there, sweep, view_of
from inspector.cancel import NEVER, Cancel
from inspector.errors import Refusal
from inspector.history import Checkpoint, History
from inspector.history.channels import ERROR, INTERRUPT, RESUME, RETURN, SENDS, START, is_internal
from inspector.history.deltas import NEEDS_REDUCER, Grown
from inspector.storage import Database
from inspector.values import (
    MAX_DEPTH,
    MISSING,
    Cell,
    Obj,
    Packed,
    Path,
    Value,
    format_path,
    opened,
)
from inspector.values.messages import as_message
from inspector.values.secrets import masked
from inspector.values.text import fold

_OUTCOMES = (ERROR, INTERRUPT, RESUME, RETURN)


class Hit(NamedTuple):
    """The excerpt is `before`, `match` and `after`, each of them printable."""

    thread: str
    checkpoint: Checkpoint
    step: int | None
    path: Path
    before: str
    match: str
    after: str
    in_state: bool
    """False for what a task that started here wrote: an error, a question, an unapplied write."""

    @property
    def excerpt(self) -> str:
        return self.before + self.match + self.after


class Unsearched(NamedTuple):
    """Checkpoints of one thread that cannot be read, and why the first cannot."""

    thread: str
    checkpoints: int
    reason: str


def hit_document(hit: Hit) -> dict[str, Any]:
    return {
        "thread": hit.thread,
        "checkpoint": hit.checkpoint.id,
        "step": hit.step,
        "path": format_path(hit.path),
        "excerpt": hit.excerpt,
        "ns": hit.checkpoint.ns,
    }


def search_database(
    db: Database, text: str, cancel: Cancel = NEVER
) -> Iterator[Hit | Unsearched | Progress]:
    """Yield the hits of all threads, the newest first, with a `Progress` now and then."""
    for found, progress in sweep(db, partial(_search_page, _needle(text)), cancel):
        yield from found
        if not cancel.is_set():
            yield progress


def _search_page(
    needle: str, db: Database, page: list[str], cancel: Cancel
) -> Iterator[Hit | Unsearched]:
    threads = worth_searching(db, page, Sieve(needle))
    view = view_of(db, threads)
    for thread in threads:
        if history := history_if_there(view, thread, inherit=False):
            yield from _Search(history, needle, history.copied()).run(cancel)


def search_thread(
    history: History, text: str, cancel: Cancel = NEVER
) -> Iterator[Hit | Unsearched]:
    """Yield each place that holds a text once, oldest first, in every branch and subgraph."""
    return _Search(history, _needle(text)).run(cancel)


class LastSent(NamedTuple):
    """The last captured request that had a text, of those on the way to the head."""

    checkpoint: Checkpoint | None
    """The one that its task started from. None if no captured request had the text."""
    step: int | None
    later: int
    """How many were captured after it."""


def last_sent(history: History, text: str) -> LastSent | None:
    """Return when a model was last sent a text, or None if no request of the thread is known."""
    needles = {_needle(text), _needle(json.dumps(text)[1:-1])}

    def has(value: Value) -> bool:
        words = fold("\n".join(ModelRequest(None, [value], (), {}).texts()))
        return any(needle in words for needle in needles)

    try:
        with CapturedCalls(history) as captured:
            sendings = captured.sendings(has)
    except Refusal:  # The search itself says that the file cannot be read.
        return None
    line = {each.id for each in checkpoints_of(history)} if sendings else set()
    calls = sorted((call for call in sendings if call[0] in line), reverse=True)
    for later, call in enumerate(calls):
        if sendings[call]:
            at = history.by_id[call[0]]
            return LastSent(at, history.record(at).step, later)
    return LastSent(None, None, len(calls)) if calls else None


def _needs_reducer(cell: Cell) -> bool:
    return type(cell) is Cell and not cell.size and cell.value is NEEDS_REDUCER


def _needle(text: str) -> str:
    if not text:
        raise Refusal("There is nothing to search for.", "Give a word or a phrase.")
    return fold(text)


class _Match(NamedTuple):
    path: Path
    place: Hashable
    """The same for as long as it is one place, however its list shifts or its text grows."""
    text: str


_Aside = tuple[Checkpoint, _Match, bool]
"""A match outside the user's channels, and whether it is in the checkpoint itself."""


class _Search:
    def __init__(self, history: History, needle: str, copied: Container[str] = ()) -> None:
        """What the `copied` checkpoints have from a fork's origin is told there."""
        self._copied = copied
        self._history, self._needle, self._sieve = history, needle, Sieve(needle)
        self._sent: dict[str, list[Value]] = defaultdict(list)
        self._told: set[Hashable] = set()
        self._texts: set[int] = set()
        self._looked_at: set[int] = set()
        self._unknown: set[str] = set()
        self._latest: dict[str, tuple[Cell, Value]] = {}
        self._readers: dict[str, Rereader] = defaultdict(Rereader)

    def run(self, cancel: Cancel) -> Iterator[Hit | Unsearched]:
        history = self._history
        problems: list[str] = []
        try:
            with CapturedCalls(history) as captured:
                for id, part in captured.first_seen():
                    self._sent[id].append(part)
        except Refusal as refusal:
            problems.append(refusal.cause)
        # Input, Sends and answers mostly reach the state a step later, and are told there.
        held_back: dict[str | None, list[_Aside]] = {}
        for checkpoint in history.walk(history.checkpoints, writes=True):
            if cancel.is_set():
                return
            record = history.record(checkpoint)
            if not record.readable:
                problems.append(record.problem or "")
            if checkpoint.id in self._copied:
                self._pass_over(checkpoint)
            cells = history.cells(checkpoint).items()
            self._unknown.update(name for name, cell in cells if _needs_reducer(cell))
            matches = [match for name, cell in cells for match in self._in_channel(name, cell)]
            self._texts.update(hash(match.text) for match in matches)
            yield from self._never_in_state(held_back.pop(checkpoint.parent, ()))
            for match in matches:
                if match.place not in self._told:
                    yield self._hit(checkpoint, match, in_state=True)
            if aside := list(self._beside_state(checkpoint)):
                held_back[checkpoint.id] = aside
        for aside in held_back.values():
            yield from self._never_in_state(aside)
        if problems:
            yield Unsearched(history.thread, len(problems), problems[0])

    def _pass_over(self, copy: Checkpoint) -> None:
        """Take as told all that it holds but the user's edits."""
        unedited = {
            name: Cell.of(value) for name, value in before_edits(self._history, copy).items()
        }
        record = self._history.record(copy)
        carried = {name: record.cell(name) for name in (START, SENDS) if name in record.held}
        for name, cell in {**self._history.cells(copy), **carried, **unedited}.items():
            for match in self._in_channel(name, cell):
                self._told.add(match.place)
                self._texts.add(hash(match.text))
        for row in self._history.db.writes([(self._history.copied_from, copy.ns, copy.id)]):
            if row.channel in _OUTCOMES:
                found = self._in(Cell(row.type, row.value).value, MISSING, (), (row.channel,))
                self._texts.update(hash(match.text) for match in found)

    def _never_in_state(self, aside: Iterable[_Aside]) -> Iterator[Hit]:
        for checkpoint, match, in_state in aside:
            if hash(match.text) not in self._texts:
                self._texts.add(hash(match.text))
                yield self._hit(checkpoint, match, in_state=in_state)

    def _in_channel(self, name: str, cell: Cell) -> Iterator[_Match]:
        """Yield a channel's matches, but for what was the same when it was last searched."""
        held, earlier = self._latest.get(name, (None, MISSING))
        if isinstance(cell, Grown) and (added := cell.added_to(held)) is not None:
            self._latest[name] = cell, MISSING
            yield from self._in_items(added, cell.length - len(added), (name,), (name,))
        elif not (held and held.same(cell)):
            earlier = held.value if isinstance(held, Grown) else earlier
            value = self._readers[name].value(cell)
            self._latest[name] = cell, value
            yield from self._in(value, earlier, (name,), (name,))

    def _beside_state(self, checkpoint: Checkpoint) -> Iterator[_Aside]:
        history = self._history
        record = history.record(checkpoint)
        cells = [(name, record.cell(name), True) for name in (START, SENDS) if name in record.held]
        is_end = not history.children(checkpoint)
        cells += [
            (row.channel, Cell(row.type, row.value), False)
            for row in history.write_rows(checkpoint)
            if row.channel in _OUTCOMES
            or (is_end and not is_internal(row.channel) and not record.hides(row.channel))
        ]
        if self._unknown and (parent := history.parent(checkpoint)):  # Only the writes are known.
            rows = (row for row in history.write_rows(parent) if row.channel in self._unknown)
            cells += [(row.channel, Cell(row.type, row.value), False) for row in rows]
        cells += [(MODEL, Cell.of(part), False) for part in self._sent.pop(checkpoint.id, ())]
        for name, cell, in_state in cells:
            for match in self._in(cell.value, MISSING, (name,), (name,)):
                yield checkpoint, match, in_state

    def _in(self, value: Value, earlier: Value, path: Path, place: Path) -> Iterator[_Match]:
        value = opened(value)
        if isinstance(value, str) or type(value) in (int, float):
            if value != earlier and self._needle in fold(text := masked(str(value))):
                yield _Match(path, (place, hash(text)) if None in place else place, text)
        elif len(path) > MAX_DEPTH:
            return
        elif isinstance(value, list):
            yield from self._in_list(value, opened(earlier), path, place)
        elif isinstance(value, dict):
            yield from self._in_fields(value, opened(earlier), path, place)

    def _in_fields(
        self, fields: dict[Value, Value], earlier: Value, path: Path, place: Path
    ) -> Iterator[_Match]:
        """Yield the matches in a map.

        A plain map's keys count too, but not what every message has.
        """
        known = earlier if isinstance(earlier, dict) else {}
        is_message = as_message(fields) is not None
        has_free_keys = not (is_message or isinstance(fields, Obj) or "type" in fields)
        for key, item in fields.items():
            found = False
            if (item or item == 0) and not (is_message and key == "type"):
                for match in self._in(item, known.get(key, MISSING), (*path, key), (*place, key)):
                    found = True
                    yield match
            if has_free_keys and not found and key not in known and self._needle in fold(str(key)):
                yield _Match((*path, key), (*place, key), str(key))

    def _in_list(
        self, items: list[Value], earlier: Value, path: Path, place: Path
    ) -> Iterator[_Match]:
        start = common_head(earlier, items) if isinstance(earlier, list) else 0
        return self._in_items(items[start:], start, path, place)

    def _in_items(
        self, items: list[Value], start: int, path: Path, place: Path
    ) -> Iterator[_Match]:
        for position, item in enumerate(items, start):
            if type(item) is Packed:
                if not self._sieve.may_match(bytes(item.data)):
                    continue
                if (mark := hash((place, bytes(item.data)))) in self._looked_at:
                    continue
                self._looked_at.add(mark)
                item = opened(item)
            yield from self._in(item, MISSING, (*path, position), (*place, identity(item)))

    def _hit(self, checkpoint: Checkpoint, match: _Match, *, in_state: bool) -> Hit:
        self._told.add(match.place)
        step = self._history.record(checkpoint).step
        parts = excerpt(match.text, self._needle)
        return Hit(self._history.thread, checkpoint, step, match.path, *parts, in_state)
