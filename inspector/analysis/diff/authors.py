"""Who made each change of one step, judged by what its tasks wrote."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from math import isclose
from typing import NamedTuple

from inspector.analysis.diff.alignment import fingerprint, identity, item_key
from inspector.analysis.diff.edits import edited_paths
from inspector.analysis.diff.offers import Offers, offered_items, signs
from inspector.analysis.diff.values import Change, diff_values
from inspector.history import Checkpoint, History, Task
from inspector.history.channels import START, is_internal
from inspector.history.deltas import overwritten_with
from inspector.history.forks import USER
from inspector.history.tasks import INPUT, UNKNOWN, is_one_plain_task
from inspector.history.wiring import nodes_that_ran
from inspector.values import MISSING, Cell, Path, Value, lookup, opened, same
from inspector.values.messages import REMOVE_ALL

UPDATE = "(update)"
"""Credited with what `update_state` changed, whichever node it was said to stand for."""
IN_PLACE = "(in place)"
"""Credited with what no stored write explains: some node changed the object that it was given."""


class Author(NamedTuple):
    """A node, or USER, INPUT, UPDATE, IN_PLACE or UNKNOWN."""

    name: str
    task: str | None = None


class Credit(NamedTuple):
    change: Change
    authors: tuple[Author, ...]


_Judge = Callable[[Change], list[Author]]
_OUTSIDERS = {"input": INPUT, "fork": INPUT, "update": UPDATE}


class _Written(NamedTuple):
    author: Author
    cell: Cell


def names_of(authors: Iterable[Author]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(author.name for author in authors))


class StepAuthors:
    """Who made each change of one step. A fork's edits are left to `edits`."""

    def __init__(self, history: History, checkpoint: Checkpoint) -> None:
        self._history, self._checkpoint = history, checkpoint
        self._record = history.record(checkpoint)
        self._parent = history.parent(checkpoint)
        self._before = history.record(self._parent) if self._parent else None
        self._sole_writes = self._of_sole_task()

    def _of_sole_task(self) -> dict[str, list[_Written]] | None:
        """Return the writes of the usual step, which one node made. Naming tasks takes longer."""
        record, before, parent = self._record, self._before, self._parent
        if not (parent and before and record.v >= 4 and record.follows(before)):
            return None
        rows = self._history.write_rows(parent)
        if len(ran := nodes_that_ran(record, before)) != 1 or not is_one_plain_task(rows):
            return None
        if self._history.children(parent)[0] != self._checkpoint:
            return None
        author, writes = Author(ran[0], rows[0].task), defaultdict(list)
        for row in rows:
            writes[row.channel].append(_Written(author, Cell(row.type, row.value)))
        return writes

    def credit(self, changes: Sequence[Change], new: Value) -> list[Credit]:
        """Return the changes to one channel, which made its value `new`, each with its authors.

        A new collection that several tasks filled becomes a change for each of its items.
        """
        if not changes:
            return []
        channel = changes[0].path[0]
        writes = self._sole_writes and self._sole_writes.get(channel)
        # Only a stored collection can have been changed in place as well.
        is_simple = channel not in self._record.held or type(new) in (int, float, str, bool)
        if writes and is_simple and (author := writes[0].author).name != START:
            return [Credit(change._replace(by=(author.name,)), (author,)) for change in changes]
        behind = self._judge(channel, new)
        return [credit for change in changes for credit in self._credits(change, behind)]

    def is_contested(self, channel: str) -> bool:
        """Whether several tasks wrote it. If not, `credit` needs only the changes of interest."""
        writes = (self._sole_writes or self._writes).get(channel, [])
        return any(written.author != writes[0].author for written in writes)

    def _credits(self, change: Change, behind: _Judge) -> Iterator[Credit]:
        authors = tuple(dict.fromkeys(behind(change)))
        if authors and authors[0].name == START:
            authors = self._with_edited_input(change, authors)
        if change.kind == "added" and len(authors) > 1 and not change.in_list:
            value = change.new
            if value and isinstance(value, list | dict):
                for part in diff_values([] if isinstance(value, list) else {}, value, change.path):
                    yield from self._credits(part, behind)
                return
        yield Credit(change._replace(by=names_of(authors)), authors)

    def _judge(self, channel: str, new: Value) -> _Judge:
        if self._is_untouched(channel, new):
            authors = [Author(IN_PLACE)]
        elif self._record.source != "loop":
            authors = [Author(_OUTSIDERS.get(self._record.source or "", UNKNOWN))]
        elif writes := (self._sole_writes or self._writes).get(channel):
            return self._among(writes, new, is_stored=channel in self._record.held)
        else:  # A channel that lasts one step is cleared by nobody.
            authors = [] if new is MISSING else [self._unrecorded()]
        return lambda _: authors

    def _is_untouched(self, channel: str, new: Value) -> bool:
        """Whether no task wrote a channel. Every write gives its channel a new version."""
        before, version = self._before, self._record.versions.get(channel)
        if not before or new is MISSING or channel not in before.held or is_internal(channel):
            return False
        return version is not None and version == before.versions.get(channel)

    def _among(self, writes: list[_Written], new: Value, *, is_stored: bool) -> _Judge:
        is_contested = any(written.author != writes[0].author for written in writes)
        writers = _Rivals(writes, new).behind if is_contested else lambda _: [writes[0].author]
        if not (is_stored and isinstance(opened(new), list | dict) and self._is_fully_recorded):
            return writers
        offers = Offers([written.cell.value for written in writes], new)

        def behind(change: Change) -> list[Author]:
            if change.kind in ("removed", "moved"):  # A reducer may trim or sort.
                return writers(change)
            path, value = change.new_path[1:], change.new
            if offers.lacks(path):
                return [Author(IN_PLACE)]
            if change.kind == "added" and not change.in_list and isinstance(value, list | dict):
                keys = range(len(value)) if isinstance(value, list) else value
                if any(offers.lacks((*path, key)) for key in keys):
                    return [*writers(change), Author(IN_PLACE)]
            return writers(change)

        return behind

    def _with_edited_input(self, change: Change, authors: tuple[Author, ...]) -> tuple[Author, ...]:
        """Add the user to the authors if a fork edited the input that the start node passed on."""
        for path in edited_paths(self._history, self._parent) if self._parent else ():
            if path[:2] == (START, change.path[0]):
                return (Author(USER),) if len(path) == 2 else (*authors, Author(USER))
        return authors

    @cached_property
    def _ran(self) -> list[str]:
        return self._history.ran(self._checkpoint)

    @cached_property
    def _makers(self) -> list[Task]:
        return self._history.makers(self._checkpoint)

    @cached_property
    def _is_fully_recorded(self) -> bool:
        """A cached task leaves no rows, and a step that is run again keeps its first ones."""
        if self._sole_writes:
            return True
        if not self._parent or self._history.children(self._parent)[0] != self._checkpoint:
            return False
        mended = sum(task.handles is not None for task in self._makers)
        return sum(task.due is not None for task in self._makers) + mended >= len(self._ran)

    @cached_property
    def _writes(self) -> dict[str, list[_Written]]:
        writes = defaultdict(list)
        if self._skips_steps():
            return {}
        ran, recorded = set(self._ran), set()
        # LangGraph applies input first, and then the tasks by their paths.
        for task in sorted(self._makers, key=lambda task: (task.name != INPUT, task.path)):
            if task.name in ran or task.name == INPUT or task.handles or not (task.due or ran):
                recorded.add(task.name)
                for write in task.writes:
                    writes[write.channel].append(_Written(Author(task.name, task.id), write.cell))
        if self._record.v < 4 and ran - recorded:
            for node, channel, value in _updates(self._record.metadata.get("writes")):
                if node in ran and node not in recorded:
                    writes[channel].append(_Written(Author(node), Cell.of(value)))
        return writes

    def _skips_steps(self) -> bool:
        """Whether the checkpoint stands for many steps, as under exit durability, with no writes
        stored.
        """
        step, before = self._record.step, self._before.step if self._before else None
        return step is not None and before is not None and step > before + 1

    def _unrecorded(self) -> Author:
        if self._before and not self._before.readable:
            return Author(UNKNOWN)
        writers = {w.author.name for writes in self._writes.values() for w in writes}
        suspects = set(self._ran) - writers or set(self._ran)
        return Author(suspects.pop() if len(suspects) == 1 else UNKNOWN)


def _updates(noted: Value) -> Iterator[tuple[str, str, Value]]:
    """Yield the node, channel and value of each write in an older release's metadata."""
    for node, updates in noted.items() if isinstance(noted, dict) else ():
        for update in updates if isinstance(updates, list) else [updates]:
            if isinstance(update, dict):
                yield from ((node, channel, value) for channel, value in update.items())


class _Rivals:
    """Several tasks that wrote one channel. The reducer is not stored, so values are matched."""

    def __init__(self, writes: list[_Written], new: Value) -> None:
        self._new = new
        self._writes = [(written.author, written.cell.value) for written in writes]
        overwrites = [
            (author, value)
            for author, write in self._writes
            if (value := overwritten_with(write)) is not MISSING
        ]
        self._writes = overwrites[-1:] or self._writes
        self._by_key: dict[Path, dict[Hashable, list[tuple[Author, Value]]]] = {}
        self._offers: dict[Path, dict[Hashable, deque[Author]]] = {}

    def behind(self, change: Change) -> list[Author]:
        inner = change.new_path[1:]
        value, keys = opened(self._new), inner[:0]
        while len(keys) < len(inner) and isinstance(value, dict):
            keys = inner[: len(keys) + 1]
            value = opened(value.get(keys[-1], MISSING))
        writes = self._reaching(keys)
        if len(keys) < len(inner):
            is_item = len(inner) == len(keys) + 1
            gone = is_item and change.kind == "removed"
            item = change.old if gone else lookup(value, inner[len(keys) :][:1])
            found = self._item_authors(keys, item, change.kind if is_item else "changed")
        else:
            found = _value_authors(writes, change)
        while not writes:
            keys = keys[:-1]
            writes = self._reaching(keys)
        return found or [author for author, _ in writes]

    def _reaching(self, keys: Path) -> list[tuple[Author, Value]]:
        """Return the writes that have something at these keys, with what they have."""
        if not keys:
            return self._writes
        if keys[:-1] not in self._by_key:
            by_key = self._by_key[keys[:-1]] = defaultdict(list)
            for author, value in self._reaching(keys[:-1]):
                for key, item in value.items() if isinstance(value, dict) else ():
                    by_key[key].append((author, opened(item)))
        return self._by_key[keys[:-1]].get(keys[-1], [])

    def _item_authors(self, keys: Path, item: Value, kind: str) -> list[Author]:
        if keys not in self._offers:
            self._offers[keys] = defaultdict(deque)
            for author, value in self._reaching(keys):
                for offered in offered_items(value):
                    for sign in signs(offered):
                        self._offers[keys][sign].append(author)
        offers = self._offers[keys]
        if kind == "removed":
            return list(offers.get(("remove", identity(item)), offers.get(_REMOVES_ALL, ())))
        for sign in signs(item):
            if authors := offers.get(sign):
                if kind != "added" or (identity(item) is not None and sign == item_key(item)):
                    return [authors[-1]]
                # Equal items from several tasks stand in the order of the tasks.
                return [authors.popleft() if len(authors) > 1 else authors[0]]
        return []


_REMOVES_ALL = ("remove", REMOVE_ALL)


def _value_authors(writes: list[tuple[Author, Value]], change: Change) -> list[Author]:
    old, new = 0 if change.old is MISSING else change.old, change.new
    numbers = [old, new, *(value for _, value in writes)]
    if all(type(n) in (int, float) for n in numbers) and isclose(old + sum(numbers[2:]), new):
        return [author for author, value in writes if value]
    wanted = fingerprint(new)
    exact = [author for author, value in writes if fingerprint(value) == wanted]
    return exact or [author for author, value in writes if not _is_idle(value, change.old)]


def _is_idle(write: Value, old: Value) -> bool:
    return write in (None, "", [], {}) or same(write, old)
