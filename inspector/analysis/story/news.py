"""What one step brought to the state, in a few words for each channel."""

from collections.abc import Iterator, Sequence
from itertools import islice

from inspector.analysis.diff.alignment import align
from inspector.analysis.rereading import appended
from inspector.history import Checkpoint, History
from inspector.history.deltas import Grown
from inspector.values import (
    MISSING,
    Cell,
    Path,
    Value,
    format_path,
    one_line,
    opened,
    preview,
    printable,
)
from inspector.values.files import as_file, todos_in
from inspector.values.messages import Message, as_message, messages_in

Span = tuple[str, str]
"""Printable text, and the role that gives its colour."""

Phrase = list[Span]

# Past this a conversation is told by what was written to it, and is itself left unread.
LARGE = 64 << 10
_NUMBER_BYTES = 10
_MOST_PARTS = 4
_DEEPEST = 3
_VALUE_WIDTH = 60


class News:
    """The messages that a step added or replaced, and a phrase for each of its other changes."""

    def __init__(self, history: History, checkpoint: Checkpoint, channels: Sequence[str]) -> None:
        self._history, self._checkpoint = history, checkpoint
        self._parent = history.parent(checkpoint)
        self.messages: list[Message] = []
        self.phrases: list[Phrase] = []
        for channel in channels:
            if new := history.cell(checkpoint, channel):
                self._read(channel, self._parent and history.cell(self._parent, channel), new)

    def _read(self, channel: str, old: Cell | None, new: Cell) -> None:
        if old is None:
            self._compare((channel,), MISSING, new.value)
        elif 0 < new.size < _NUMBER_BYTES and type(new.value) in (int, float, bool):
            self._set((channel,), old.value, new.value)
        elif new.size > LARGE and (written := self._written(channel, new)):
            self._added((channel,), written)
        elif tail := appended(old, new):
            self._added((channel,), tail[1])
        else:
            self._compare((channel,), old.value, new.value)

    def _written(self, channel: str, new: Cell) -> list[Value] | None:
        """Return the messages of the step's writes, if they are surely its own and no echo of the
        list.
        """
        history, parent = self._history, self._parent
        if not parent or history.children(parent)[0] != self._checkpoint or isinstance(new, Grown):
            return None
        if history.edits(self._checkpoint):
            return None
        if not history.record(self._checkpoint).follows(history.record(parent)):
            return None
        rows = [row for row in history.write_rows(parent) if row.channel == channel]
        if 2 * sum(len(row.value) for row in rows) > new.size:
            return None
        return [
            m.fields for row in rows for m in messages_in(Cell(row.type, row.value).value)
        ] or None

    def _added(self, path: Path, items: Sequence[Value]) -> None:
        if items and (last := as_message(items[-1])):
            self.messages += (*filter(None, map(as_message, items[:-1])), last)
        elif not self._todos(path, list(items), whole=False) and items:
            shown = preview(list(items[:_VALUE_WIDTH]), _VALUE_WIDTH + 2)
            self._say(path, (" + ", "good"), (shown[1:].removesuffix("]"), ""))

    def _todos(self, path: Path, items: list[Value], *, whole: bool) -> bool:
        if not (todos := todos_in(items)):
            return False
        done = sum(todo.status == "completed" for todo in todos)
        now = next((todo for todo in todos if todo.status == "in_progress"), None)
        count = f" {done}/{len(todos)} done" if whole else f" + {len(todos)}"
        self._say(path, (count, ""), (f" ▸ {one_line(now.text, 40)}" if now else "", "dim"))
        return True

    def _compare(self, path: Path, old: Value, new: Value) -> None:
        old, new = opened(old), opened(new)
        if new is MISSING:
            self._say(path, (" removed", "bad"))
        elif isinstance(new, list):
            self._compare_lists(path, old, new)
        elif len(path) > 1 and (file := as_file(path[-1], new)):
            mark = "+" if old is MISSING else "~"
            self._say(path[:-1], (f" {mark} ", "good"), (one_line(file.path, _VALUE_WIDTH), ""))
        elif isinstance(new, dict) and (message := as_message(new)):
            self.messages.append(message)
        elif isinstance(new, dict) and len(path) < _DEEPEST and _is_told_by_key(old, new):
            before = {} if old is MISSING else old
            for key in islice(_differing_keys(before, new), _MOST_PARTS):
                self._compare((*path, key), before.get(key, MISSING), new.get(key, MISSING))
        else:
            self._set(path, old, new)

    def _compare_lists(self, path: Path, old: Value, new: list[Value]) -> None:
        before = old if isinstance(old, list) else []
        if self._todos(path, new, whole=True):
            return
        if not any(map(as_message, (*new[-1:], *before[-1:]))):
            if before and new[: len(before)] == before:
                self._added(path, new[len(before) :])
            else:
                self._set(path, old, new)
            return
        pairs = align(before, new).pairs
        fresh = [j for i, j, _ in pairs if j is not None and (i is None or before[i] != new[j])]
        self.messages += filter(None, (as_message(new[j]) for j in fresh))
        if gone := sum(pair.new is None for pair in pairs):
            self._say(path, (f" − {gone:,} removed", "bad"))

    def _set(self, path: Path, old: Value, new: Value) -> None:
        shown = _shown(new)
        was = "" if old is MISSING or old is None else _shown(old)
        if was and len(was) < _VALUE_WIDTH // 3:
            self._say(path, (f" {was} → ", "dim"), (shown, ""))
        else:
            self._say(path, (" = ", "dim"), (shown, ""))

    def _say(self, path: Path, *spans: Span) -> None:
        name = path[0] if len(path) == 1 else format_path(path)
        self.phrases.append([(printable(name), "key"), *spans])


def _shown(value: Value) -> str:
    return f"{value}" if type(value) is int and abs(value) < 2**64 else preview(value, _VALUE_WIDTH)


def _is_told_by_key(old: Value, new: dict[Value, Value]) -> bool:
    if old is MISSING:
        return any(as_file(*entry) for entry in islice(new.items(), 1))
    return isinstance(old, dict)


def _differing_keys(old: dict[Value, Value], new: dict[Value, Value]) -> Iterator[Value]:
    return (key for key in {**new, **old} if old.get(key, MISSING) != new.get(key, MISSING))
