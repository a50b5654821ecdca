"""Two runs, step by step and at their ends."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import count, starmap
from typing import Any, Literal, NamedTuple

from inspector.analysis.calls.changes import changes_between
from inspector.analysis.diff.alignment import fingerprint
from inspector.analysis.diff.checkpoints import Diff, diff_checkpoints, shared_steps
from inspector.analysis.diff.values import Change, change_document
from inspector.history import Checkpoint, History, Step, graph_path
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
    inside: bool = False
    """Whether the runs part inside a subgraph of this step, though it ends alike."""

    @property
    def differs(self) -> bool:
        return self.nodes_differ or bool(self.channels) or self.inside


class FirstDifference(NamedTuple):
    """The step, at any depth, after which two runs first differ."""

    step: int
    within: tuple[str, ...]
    """The nodes whose subgraph it is in."""
    ran: tuple[Sequence[str], Sequence[str]]
    changes: Sequence[Change]


class ComparedRun(NamedTuple):
    """The branch of a thread that leads to `tip`, by default the head."""

    history: History
    tip: Checkpoint | None = None

    @property
    def end(self) -> Checkpoint:
        return self.tip or self.history.head


def compare_steps(left: ComparedRun, right: ComparedRun) -> Iterator[StepPair]:
    """Yield the steps of two runs in pairs.

    Oldest first. What a run generates, such as ids and usage, is no difference.
    """
    ones, others = left.history.branch(left.end), right.history.branch(right.end)
    shared = {c.id for c in ones[: shared_steps(left.history, ones, right.history, others)]}
    lefts, rights = _sides(left.history, ones), _sides(right.history, others)
    gists, diverged = _Gists(), False
    a, b = next(lefts, None), next(rights, None)
    before: list[Side | None] = [None, None]
    lag = 0  # How far the right run's numbers are ahead, by updates that only it has.
    while a or b:
        if a and b and (extra := _extra_update(a[1].step, b[1].step)):
            one, other = (a[1], None) if extra == "left" else (None, b[1])
            number, nodes_differ = (a if one else b)[0], False
            lag += 1 if extra == "right" else -1
            held = one or before[0], other or before[1]
        else:
            number = min([*([a[0]] if a else []), *([b[0] - lag] if b else [])])
            one = a[1] if a and a[0] == number else None
            other = b[1] if b and b[0] - lag == number else None
            nodes_differ, held = not (one and other), (one, other)
        channels, inside = tuple[str, ...](), False
        if (
            held[0]
            and held[1]
            and not all(side.checkpoint.id in shared for side in filter(None, held))
        ):
            both = (left.history, held[0].checkpoint), (right.history, held[1].checkpoint)
            # What cannot be read is not known to differ. Who ran is told by the parent too.
            if all(history.record(at).readable for history, at in both):
                channels = gists.differing(*(history.cells(at) for history, at in both))
                if one and other:
                    nodes_differ = one.step.ran != other.step.ran and all(starmap(_knows_ran, both))
                    is_open = not (diverged or nodes_differ or channels)
                    inside = is_open and bool(_parting_inside(*starmap(ComparedRun, both)))
        differs = nodes_differ or bool(channels) or inside
        yield StepPair(number, one, other, nodes_differ, channels, differs and not diverged, inside)
        diverged |= differs
        before = [one or before[0], other or before[1]]
        a, b = next(lefts, None) if one else a, next(rights, None) if other else b


def _extra_update(one: Step, other: Step) -> Literal["left", "right"] | None:
    """Tell which side is an update that comes before the other's step, and not in its place."""
    if one.source == "update" and other.source == "loop" and one.next == other.ran:
        return "left"
    if other.source == "update" and one.source == "loop" and other.next == one.ran:
        return "right"
    return None


def _parting_inside(left: ComparedRun, right: ComparedRun) -> "FirstDifference | None":
    """Return where the subgraphs that made the two runs' last checkpoints part, if they do."""
    ones, others = _subgraph_runs(left), _subgraph_runs(right)
    found = (first_difference(run, others[key]) for key, run in ones.items() if key in others)
    return next(filter(None, found), None)


def _subgraph_runs(run: ComparedRun) -> dict[Hashable, ComparedRun]:
    """Return a step's subgraph runs by their node, its Send, and their number among that task's."""
    history, found = run.history, dict[Hashable, ComparedRun]()
    parent = history.parent(run.end)
    for call in history.calls(parent) if parent else ():
        task = history.calling_task(call)
        ends = [each for each in call.checkpoints if each.id < run.end.id]
        if task and task.due and ends:
            keys = ((task.name, task.due.send, number) for number in count())
            found[next(key for key in keys if key not in found)] = ComparedRun(history, ends[-1])
    return found


def _knows_ran(history: History, checkpoint: Checkpoint) -> bool:
    parent = history.parent(checkpoint)
    return parent is None or history.record(parent).readable


def first_divergence(left: ComparedRun, right: ComparedRun) -> StepPair | None:
    return next((row for row in compare_steps(left, right) if row.diverges), None)


def first_difference(left: ComparedRun, right: ComparedRun) -> FirstDifference | None:
    """Return what differs where the runs part. Their ends may have lost all trace of it."""
    last: list[Side | None] = [None, None]
    for row in compare_steps(left, right):
        one, other = last = [row.left or last[0], row.right or last[1]]
        if not row.diverges:
            continue
        ran = row.left.step.ran if row.left else (), row.right.step.ran if row.right else ()
        changes: Sequence[Change] = ()
        if one and other and not row.nodes_differ:
            at = (
                ComparedRun(left.history, one.checkpoint),
                ComparedRun(right.history, other.checkpoint),
            )
            if row.left and row.right and (inner := _parting_inside(*at)):
                return inner
            changes = _essential_diff(*at).changes
        return FirstDifference(row.step, graph_path(left.end.ns), ran, changes)
    return None


def _essential_diff(left: ComparedRun, right: ComparedRun, *, internal: bool = False) -> Diff:
    return diff_checkpoints(
        left.history, left.end, right.end, right.history, internal=internal, essential=True
    )


def compare_ends(left: ComparedRun, right: ComparedRun, *, internal: bool = False) -> Diff:
    """Return the diff from the end of one run to the end of the other, ignoring what the rows do.

    What the user changed of the model's calls comes first.
    """
    ends = _essential_diff(left, right, internal=internal)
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
        if not (one and other):  # Savers differ in whether they store a list that is empty.
            return [cell.value for cell in (one, other) if cell] == [[]]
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
