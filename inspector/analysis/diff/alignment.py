"""Which item of one list is which item of another."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from itertools import compress, count
from operator import is_not
from typing import NamedTuple, cast

from inspector.values import MAX_DEPTH, Items, Value, opened, same
from inspector.values.messages import as_message

# Aligning repeated items costs the product of the lengths. Past this they are matched in order.
_MOST_COMPARISONS = 2 * 10**10
_MOST_LIKENESS_TESTS = 400
# Alignment runs at every level of a value, so at each it looks only this much further down.
_LOOK_DOWN = 50


class Pair(NamedTuple):
    """An item's position in each list. None says that it was added, or removed."""

    old: int | None
    new: int | None
    moved: bool = False


class Alignment(NamedTuple):
    """The first `head` and last `tail` items are the same in both lists; `pairs` has the rest."""

    head: int
    tail: int
    pairs: list[Pair]


def identity(item: Value) -> str | int | None:
    """Return the id of a message, a document or any other record that has one."""
    item = opened(item)
    id = opened(item.get("id")) if isinstance(item, dict) else None
    return id if isinstance(id, str) or type(id) is int else None


def fingerprint(value: Value, depth: int = 0) -> Hashable:
    """Return a key that is equal for equal values of any class, as far down as it looks."""
    if type(value) in (str, int):
        return cast(Hashable, value)
    value = opened(value)
    if isinstance(value, dict | list) and depth > _LOOK_DOWN:
        return "deep", len(value)
    if isinstance(value, dict):
        return frozenset([(key, fingerprint(item, depth + 1)) for key, item in value.items()])
    if isinstance(value, list | tuple):
        return list, *[fingerprint(item, depth + 1) for item in value]
    if isinstance(value, bool) or value != value:
        return float, str(value)
    return cast(Hashable, value)


def item_key(item: Value) -> Hashable:
    """Return what an item is known by wherever it stands: its id, or else its whole value."""
    item = opened(item)
    id = identity(item) if isinstance(item, dict) else None
    return fingerprint(item) if id is None else ("id", id)


def common_head(old: Sequence[Value], new: Sequence[Value]) -> int:
    """Return how many items at the start are the same."""
    # Lists that were read one after another share their items, which is quick to see.
    for position in compress(count(), map(is_not, old, new)):
        if not same(old[position], new[position], MAX_DEPTH - _LOOK_DOWN):
            return position
    return min(len(old), len(new))


def align(old: list[Value], new: list[Value]) -> Alignment:
    head = common_head(old, new)
    tail = common_head(old[head:][::-1], new[head:][::-1])
    olds, news = range(head, len(old) - tail), range(head, len(new) - tail)
    if not olds or not news:
        return Alignment(head, tail, [Pair(i, None) for i in olds] + [Pair(None, j) for j in news])
    found = _matches([item_key(old[i]) for i in olds], [item_key(new[j]) for j in news])
    source = {j + head: i + head for j, i in found.items()}
    taken = set(source.values())
    is_set = isinstance(new, Items) and new.type != "deque"
    pairs: list[Pair] = []
    start_old = start_new = head
    for end_old, end_new in [*_in_order(source), (olds.stop, news.stop)]:
        if start_old < end_old or start_new < end_new:
            gone = [i for i in range(start_old, end_old) if i not in taken]
            come = [j for j in range(start_new, end_new) if j not in source]
            edited = {} if is_set else dict(_edited(old, new, gone, come))
            kept = set(edited.values())
            pairs += [Pair(i, None) for i in gone if i not in kept]
            pairs += [
                Pair(source.get(j, edited.get(j)), j, j in source)
                for j in range(start_new, end_new)
            ]
        pairs.append(Pair(end_old, end_new))
        start_old, start_new = end_old + 1, end_new + 1
    return Alignment(head, tail, pairs[:-1])


def _matches(old: list[Hashable], new: list[Hashable]) -> dict[int, int]:
    """Map each position in `new` to the position in `old` that has the same key."""
    source: dict[int, int] = {}
    repeats = len(set(old)) < len(old) or len(set(new)) < len(new)
    if repeats and len(old) * len(new) <= _MOST_COMPARISONS:
        for i, j, length in equal_runs(old, new):
            source.update(zip(range(j, j + length), range(i, i + length), strict=True))
    taken = set(source.values())
    waiting: dict[Hashable, deque[int]] = defaultdict(deque)
    for i, key in enumerate(old):
        if i not in taken:
            waiting[key].append(i)
    for j, key in enumerate(new):
        if j not in source and waiting.get(key):
            source[j] = waiting[key].popleft()
    return source


def equal_runs(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[int, int, int]]:
    """Yield the start in each sequence, and the length, of the runs that the fewest edits keep."""
    from rapidfuzz.distance import Levenshtein

    codes: dict[Hashable, int] = {}
    before, after = ([codes.setdefault(key, len(codes)) for key in keys] for keys in (old, new))
    for block in Levenshtein.editops(before, after, score_hint=64).as_matching_blocks():
        if block.size:
            yield block.a, block.b, block.size


def _in_order(source: dict[int, int]) -> list[tuple[int, int]]:
    """Return the most matches that keep their order. The others have moved."""
    ends: list[int] = []
    earlier: dict[int, int | None] = {}
    target = {i: j for j, i in source.items()}
    for j in sorted(source):
        length = bisect_left(ends, source[j])
        earlier[source[j]] = ends[length - 1] if length else None
        ends[length : length + 1] = [source[j]]
    run, at = [], ends[-1] if ends else None
    while at is not None:
        run.append((at, target[at]))
        at = earlier[at]
    return run[::-1]


def _edited(
    old: list[Value], new: list[Value], gone: list[int], come: list[int]
) -> Iterator[tuple[int, int]]:
    """Yield the pairs of an item that left a gap and one that came, where they are one item,
    changed.
    """
    if len(gone) != len(come) and len(gone) * len(come) <= _MOST_LIKENESS_TESTS:
        if len(gone) > len(come):
            gone = _most_alike(old, gone, [new[j] for j in come])
        else:
            come = _most_alike(new, come, [old[i] for i in gone])
    for i, j in zip(gone, come, strict=False):
        if _may_be_one(opened(old[i]), opened(new[j])):
            yield j, i


def _most_alike(items: list[Value], positions: list[int], models: list[Value]) -> list[int]:
    """Return for each model in turn the position whose item is most like it."""
    chosen, start = [], 0
    for left, model in zip(range(len(models) - 1, -1, -1), models, strict=True):
        scores = [_likeness(items[at], model) for at in positions[start : len(positions) - left]]
        start += scores.index(max(scores)) + 1
        chosen.append(positions[start - 1])
    return chosen


def _likeness(a: Value, b: Value) -> int:
    a, b = opened(a), opened(b)
    if isinstance(a, dict) and isinstance(b, dict):
        return sum(
            key in b and same(item, b[key], MAX_DEPTH - _LOOK_DOWN) for key, item in a.items()
        )
    if isinstance(a, str) and isinstance(b, str):
        return common_head(a[:200], b[:200])
    return 0


def _may_be_one(a: Value, b: Value) -> bool:
    if identity(a) is not None and identity(b) is not None:
        # A model that is asked again gives the same call a new id.
        return "args" in a and "args" in b and a.get("name") == b.get("name")
    first, second = as_message(a), as_message(b)
    return (first and first.role) == (second and second.role)
