"""Who changed each place of a state over many steps, while list items shift."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from inspector.analysis.diff.alignment import item_key
from inspector.analysis.diff.values import Change
from inspector.history.forks import USER
from inspector.values.messages import as_message

_Credits = dict[str, int]
"""Each name, with the number of the first step in which it earned its credit."""


class _Place:
    __slots__ = ("by", "end", "gone", "inside", "moved_by")

    def __init__(self) -> None:
        self.by: _Credits = {}
        self.end = 0
        """No item of this list that is in `inside` stands here or later."""
        self.moved_by: _Credits = {}
        self.inside: dict[Hashable, _Place] = defaultdict(_Place)
        self.gone: dict[Hashable, _Credits] = defaultdict(dict)
        """Who removed items from this list, by `item_key`."""

    def at(self, part: Hashable) -> "_Place":
        if type(part) is int:
            self.end = max(self.end, part + 1)
        return self.inside[part]

    def everyone(self) -> Iterator[_Credits]:
        places = [self]
        for place in places:
            yield from (place.by, *place.gone.values())
            yield from (inner.moved_by for inner in place.inside.values())
            places += place.inside.values()


class Ledger:
    def __init__(self) -> None:
        self._root = _Place()
        self._steps = 0

    def record(self, changes: Iterable[Change]) -> None:
        """Record the credited changes of the next step."""
        self._steps += 1
        by_container = defaultdict(list)
        for change in changes:
            by_container[change.new_path[:-1]].append(change)
        for path in sorted(by_container, key=len):
            container = self._root
            for part in path:
                container = container.at(part)
            _shift(container, [change for change in by_container[path] if change.in_list])
            for change in by_container[path]:
                if change.kind == "removed" and change.in_list:
                    credits = container.gone[item_key(change.old)]
                else:
                    place = container.at(change.new_path[-1])
                    if change.by == (USER,) and not (change.in_list and as_message(change.new)):
                        # An edit sets an exact value: nothing of earlier writers is left in it.
                        place.by, place.inside = {}, defaultdict(_Place)
                    credits = place.moved_by if change.kind == "moved" else place.by
                for name in change.by:
                    credits.setdefault(name, self._steps)

    def authors(self, change: Change) -> tuple[str, ...]:
        """Return who made a change that ends in the last recorded state, in the order in which they
        acted.
        """
        container, filled_by = self._container(change)
        if change.kind == "removed" and change.in_list:
            return _in_order([container.gone.get(item_key(change.old), {})])
        place = container.inside[change.new_path[-1]]
        if change.kind == "removed":
            return _in_order([place.by])
        if change.kind == "moved":
            return _in_order([place.moved_by])
        found = list(place.everyone())
        if not place.by and (change.kind == "added" or not any(found)):
            found.append(filled_by)
        return _in_order(found)

    def suspects(self, change: Change) -> tuple[str, ...]:
        """Return who may have removed an item that was edited first, or went with its container."""
        container, filled_by = self._container(change)
        moves = [place.moved_by for place in container.inside.values()]
        found = moves if change.kind == "moved" else list(container.gone.values())
        return _in_order(found) or _in_order([filled_by])

    def _container(self, change: Change) -> tuple[_Place, _Credits]:
        """Return the place that holds a change, and who set it or its container as a whole."""
        container, filled_by = self._root, self._root.by
        for part in change.new_path[:-1]:
            container = container.inside[part]
            filled_by = container.by or filled_by
        return container, filled_by


def _in_order(found: Sequence[_Credits]) -> tuple[str, ...]:
    entries = [entry for credits in found for entry in credits.items()]
    return tuple(dict.fromkeys(name for name, _ in sorted(entries, key=lambda entry: entry[1])))


def _shift(container: _Place, changes: list[Change]) -> None:
    """Put what is known of a list's items at their new positions."""
    left = sorted(c.old_path[-1] for c in changes if c.kind in ("removed", "moved"))
    came = sorted(c.new_path[-1] for c in changes if c.kind in ("added", "moved"))
    if not left and (not came or came[0] >= container.end):
        return
    moved = {c.old_path[-1]: c.new_path[-1] for c in changes if c.kind == "moved"}
    kept_before = [position - count for count, position in enumerate(came)]
    shifted: dict[Hashable, _Place] = defaultdict(_Place)
    for position in _positions(container):
        earlier = bisect_left(left, position)
        if position in moved:
            shifted[moved[position]] = container.inside[position]
        elif left[earlier : earlier + 1] != [position]:
            rank = position - earlier
            shifted[rank + bisect_right(kept_before, rank)] = container.inside[position]
    container.inside = shifted
    container.end = max(_positions(container), default=-1) + 1


def _positions(container: _Place) -> list[int]:
    return [key for key in container.inside if type(key) is int]
