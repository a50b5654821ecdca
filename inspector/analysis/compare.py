"""Two runs, step by step and at their ends."""

from collections.abc import Hashable, Iterator
from itertools import starmap
from typing import Any, NamedTuple

from inspector.analysis.calls.changes import changes_between
from inspector.analysis.diff.alignment import fingerprint
from inspector.analysis.diff.checkpoints import Diff, diff_checkpoints, shared_steps
from inspector.analysis.diff.values import change_document
from inspector.history import Checkpoint, History, Step
from inspector.values import Cell, Packed, Value
from inspector.values.sameness import alike, essence


class Side(NamedTuple):
    checkpoint: Checkpoint
    step: Step


class StepPair(NamedTuple):
    """One step number. A side is None where that run has no such step."""

    step: int
    left: Side | None
    right: Side | None
    nodes_differ: bool
    channels: tuple[str, ...]
    """Those whose values differ."""
    diverges: bool
    """True for the first row that differs."""

    @property
    def differs(self) -> bool:
        return self.nodes_differ or bool(self.channels)


class Run(NamedTuple):
    """The branch of a thread that leads to `tip`, by default the head."""

    history: History
    tip: Checkpoint | None = None

    @property
    def end(self) -> Checkpoint:
        return self.tip or self.history.head


def compare_steps(left: Run, right: Run) -> Iterator[StepPair]:
    """Oldest first. What a run generates, such as ids and usage, is no difference."""
    ones, others = left.history.branch(left.end), right.history.branch(right.end)
    shared = {c.id for c in ones[: shared_steps(left.history, ones, right.history, others)]}
    lefts, rights = _sides(left.history, ones), _sides(right.history, others)
    gists, diverged = _Gists(), False
    a, b = next(lefts, None), next(rights, None)
    while a or b:
        number = min(entry[0] for entry in (a, b) if entry)
        one, other = (entry[1] if entry and entry[0] == number else None for entry in (a, b))
        nodes_differ, channels = not (one and other), tuple[str, ...]()
        if one and other and one.checkpoint.id not in shared:
            both = (left.history, one.checkpoint), (right.history, other.checkpoint)
            # What cannot be read is not known to differ. Who ran is told by the parent too.
            if all(history.record(at).readable for history, at in both):
                channels = gists.differing(*(history.cells(at) for history, at in both))
                nodes_differ = one.step.ran != other.step.ran and all(starmap(_knows_ran, both))
        differs = nodes_differ or bool(channels)
        yield StepPair(number, one, other, nodes_differ, channels, differs and not diverged)
        diverged |= differs
        a, b = next(lefts, None) if one else a, next(rights, None) if other else b


def _knows_ran(history: History, checkpoint: Checkpoint) -> bool:
    parent = history.parent(checkpoint)
    return parent is None or history.record(parent).readable


def first_divergence(left: Run, right: Run) -> StepPair | None:
    return next((row for row in compare_steps(left, right) if row.diverges), None)


def compare_ends(left: Run, right: Run, *, internal: bool = False) -> Diff:
    """The diff from the end of one run to the end of the other, ignoring what the rows do.

    What the user changed of the model's calls comes first.
    """
    ends = diff_checkpoints(
        left.history, left.end, right.end, right.history, internal=internal, essential=True
    )
    of_calls = changes_between(left.history, left.end, right.history, right.end)
    return ends._replace(changes=(*of_calls, *ends.changes))


def comparison_document(divergence: StepPair | None, ends: Diff) -> dict[str, Any]:
    return {
        "diverged_at": divergence.step if divergence else None,
        "changes": [change_document(change) for change in ends.changes],
    }


def _sides(history: History, line: list[Checkpoint]) -> Iterator[tuple[int, Side]]:
    number = -2
    for checkpoint in history.walk(line):
        step = history.step(checkpoint)
        number = number + 1 if step.number is None else step.number
        yield number, Side(checkpoint, step)


class _Gists:
    """Numbers for essences, so that a message repeated at every step is decoded once."""

    def __init__(self) -> None:
        self._by_bytes: dict[int, int] = {}
        self._numbers: dict[Hashable, int] = {}

    def differing(self, ones: dict[str, Cell], others: dict[str, Cell]) -> tuple[str, ...]:
        return tuple(
            name
            for name in {**ones, **others}
            if not self._alike(name, ones.get(name), others.get(name))
        )

    def _alike(self, channel: str, one: Cell | None, other: Cell | None) -> bool:
        if not (one and other):
            return False
        if one.same(other):
            return True
        a, b = one.value, other.value
        if not (isinstance(a, list) and isinstance(b, list)):
            return alike({channel: a}, {channel: b})
        pairs = zip(map(self._gist, a), map(self._gist, b), strict=True)
        return len(a) == len(b) and all(x == y for x, y in pairs)

    def _gist(self, item: Value) -> Hashable:
        if type(item) is not Packed:
            return fingerprint(essence(item))
        if (mark := hash(item.data)) not in self._by_bytes:
            whole = fingerprint(essence(item))
            self._by_bytes[mark] = self._numbers.setdefault(whole, len(self._numbers))
        return Packed, self._by_bytes[mark]
