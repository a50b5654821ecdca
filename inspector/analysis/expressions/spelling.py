"""Whether a channel or a field exists anywhere in a thread."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Final

from inspector.analysis.expressions.operations import ExpressionError
from inspector.errors import suggest
from inspector.history import Checkpoint, History
from inspector.values import (
    MISSING,
    Obj,
    Packed,
    Path,
    Unreadable,
    Value,
    format_path,
    lookup,
    opened,
)
from inspector.values.paths import key_text

EACH: Final[Any] = ...
"""In a path, any item of a list or any value of a map."""

_MOST_SUGGESTIONS = 500


class UnknownName(ExpressionError):
    """No checkpoint of the thread has this channel or field."""


def check_paths(history: History, paths: Iterable[Path]) -> None:
    """Raise `UnknownName` for a path that is nowhere in the thread.

    What lies inside something that was always empty cannot be judged.
    """
    searches = [_PathSearch(path) for path in dict.fromkeys(paths)]
    channels: dict[str, None] = {}
    all_readable = True
    for checkpoint in _newest_first(history) if searches else ():
        record = history.record(checkpoint)
        all_readable &= record.readable
        for name in (*record.held, *record.versions):
            if name not in channels and not record.hides(name):
                channels[name] = None
        for search in searches:
            search.look_at(history, checkpoint)
        if not (searches := [search for search in searches if not search.settled]):
            return
    for search in searches if all_readable else ():
        name = search.path[0]
        if search.depth == 0 and name not in channels and not _is_pending(history, name):
            raise UnknownName(
                f"Thread {history.thread!r} has no channel {name!r}.", suggest(str(name), channels)
            )
        if search.depth and search.refuted:
            raise search.error(history.thread)


def check_path(history: History, path: Path) -> None:
    """Check a path as `check_paths` does. Its list positions may stand for any item."""
    check_paths(history, [tuple(EACH if type(part) is int else part for part in path)])


def _newest_first(history: History) -> Iterator[Checkpoint]:
    yield history.head  # It nearly always settles the matter, so nothing is read ahead for it.
    yield from history.walk(history.checkpoints[::-1])


def _is_pending(history: History, channel: str) -> bool:
    return any(row.channel == channel for row in history.write_rows(history.head))


class _PathSearch:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.depth = 0
        """How many parts of the path were found together, at best."""
        self.refuted = False
        """Whether something at that depth could have had the next part, and had not."""
        self._beside: dict[str, None] = {}
        self._seen: set[tuple[int, int]] = set()

    @property
    def settled(self) -> bool:
        return self.depth == len(self.path)

    def look_at(self, history: History, checkpoint: Checkpoint) -> None:
        if cell := history.cell(checkpoint, self.path[0]):
            self._descend(cell.value if len(self.path) > 1 else None, 1)

    def _descend(self, value: Value, depth: int) -> None:
        if type(value) is Packed:
            if (mark := (depth, hash(value.data))) in self._seen:
                return
            self._seen.add(mark)
            value = opened(value)
        if isinstance(value, Unreadable):
            depth = len(self.path)
        if depth > self.depth:
            self.depth, self.refuted, self._beside = depth, False, {}
        if self.settled:
            return
        part = self.path[depth]
        for inner in _inside(value, part):
            self._descend(inner, depth + 1)
            if self.settled:
                return
        if depth == self.depth and isinstance(part, str) and value not in (None, {}, []):
            self.refuted = True
            if isinstance(value, dict) and len(self._beside) < _MOST_SUGGESTIONS:
                self._beside.update(dict.fromkeys(map(key_text, value)))

    def error(self, thread: str) -> UnknownName:
        found = tuple(0 if part is EACH else part for part in self.path[: self.depth])
        place = format_path(found)
        if EACH in self.path[: self.depth]:
            place = place.replace("[0]", "[…]")
        name = self.path[self.depth]
        return UnknownName(
            f"Nowhere in thread {thread!r} does {place} have a field {name!r}.",
            suggest(name, self._beside) or f"Leave out .{name} to see what it holds.",
        )


def _inside(value: Value, part: Any) -> Sequence[Value]:
    if part is EACH:
        if isinstance(value, dict):
            return list(value.values())
        return value if isinstance(value, list) else ()
    if part == "$type" and isinstance(value, Obj):
        return (value.type,)
    found = lookup(value, (part,))
    is_undefined = isinstance(value, dict) and part in value  # As JavaScript leaves a field.
    return (found,) if is_undefined or found is not MISSING else ()
