"""The state as a tree of named values, listed a page at a time."""

from collections.abc import Hashable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from inspector.debugger.position import Position
from inspector.values import MISSING, Path, Value, children, opened, same
from inspector.values.paths import key_text

UNCOMPARED: Any = object()
"""In place of an earlier value, where nothing changed or there is none to compare with."""


class Variable(NamedTuple):
    key: Hashable
    """The last part of its path."""
    label: str
    value: Value
    before: Value = UNCOMPARED
    """At the previous step. MISSING if it is new."""

    @property
    def changed(self) -> bool:
        return self.before is not UNCOMPARED and not same(self.before, self.value)


def channels(position: Position, *, internal: bool = False) -> Iterator[Variable]:
    history, checkpoint = position
    parent, changed = history.parent(checkpoint), history.step(checkpoint).changed
    for name, value in history.values(checkpoint, internal=internal).items():
        before = UNCOMPARED
        if name in changed:
            before = history.value_at(parent, (name,)) if parent else MISSING
        yield Variable(name, name, value, before)


def members(
    value: Value, before: Value = UNCOMPARED, start: int = 0, stop: int | None = None
) -> Iterator[Variable]:
    """Yield the members of a list, a map or an object."""
    value, before = opened(value), opened(before)
    for key, item in islice(children(value), start, stop):
        earlier = UNCOMPARED
        if isinstance(before, dict):
            earlier = before.get(key, MISSING)
        elif isinstance(before, list) and isinstance(value, list):
            earlier = before[key] if key < len(before) else MISSING
        yield Variable(key, f"[{key}]" if isinstance(value, list) else key_text(key), item, earlier)


def variables(
    position: Position, path: Path = (), start: int = 0, count: int | None = None
) -> list[Variable]:
    """Return a page of what is inside the value at `path`, or by default of the channels."""
    history, checkpoint = position
    stop = None if count is None else start + count
    if not path:
        return list(islice(channels(position), start, stop))
    parent = history.parent(checkpoint)
    changed = parent and path[0] in history.step(checkpoint).changed
    before = history.value_at(parent, path) if parent and changed else UNCOMPARED
    return list(members(history.value_at(checkpoint, path), before, start, stop))
