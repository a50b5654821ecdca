"""The ends of two runs for reading: their conversations from where they part, then the rest."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from inspector.analysis.calls.changes import MODEL
from inspector.analysis.compare import ComparedRun, FirstDifference, first_difference
from inspector.analysis.diff.alignment import common_head
from inspector.analysis.diff.checkpoints import Diff
from inspector.analysis.diff.edits import edited_in
from inspector.analysis.diff.values import Change
from inspector.history import short_ids
from inspector.values import MISSING, Value, printable, same
from inspector.values.conversation import is_conversation, message_at
from inspector.values.messages import Message
from inspector.values.sameness import alike, essence


class MessagePair(NamedTuple):
    """The messages at one position. A side is None where its conversation has ended."""

    position: int
    left: Message | None
    right: Message | None
    alike: bool


class Parting(NamedTuple):
    channel: str
    left: list[Value]
    right: list[Value]
    shared: int
    """How many messages at the start are alike."""
    by: tuple[str, ...]
    """Who made the first difference."""

    def pairs(self) -> Iterator[MessagePair]:
        """Yield the two sides' messages in pairs, from the first that differs."""
        rest = zip_longest(self.left[self.shared :], self.right[self.shared :], fillvalue=MISSING)
        for at, (one, other) in enumerate(rest, self.shared):
            left = None if one is MISSING else message_at(self.left, at)
            right = None if other is MISSING else message_at(self.right, at)
            yield MessagePair(at, left, right, alike(one, other))

    @property
    def first_change(self) -> Change | None:
        """The first two that differ, for a view field by field: columns can hide a small change."""
        at, path = self.shared, (self.channel, self.shared)
        if at >= min(len(self.left), len(self.right)):
            return None
        left, right = message_at(self.left, at), message_at(self.right, at)
        if (left.role, _called(left)) != (right.role, _called(right)):
            return None
        old, new = essence(self.left[at]), essence(self.right[at])
        return Change("changed", path, path, old, new, in_list=True, by=self.by)


class SideBySide(NamedTuple):
    of_calls: list[Change]
    """What the user changed of the model's calls, which is the cause of the rest."""
    first: FirstDifference | None
    conversations: list[Parting]
    others: Diff
    """The other values' changes, without what a run generates."""


def side_by_side(left: ComparedRun, right: ComparedRun, ends: Diff) -> SideBySide:
    """Return how two runs ended, side by side. `ends` is what `compare_ends` gives for them."""
    of_calls = [change for change in ends.changes if change.path[0] == MODEL]
    ends = ends._replace(changes=ends.changes[len(of_calls) :])
    partings = []
    for channel in dict.fromkeys(change.path[0] for change in ends.changes):
        one, other = _at_end(left, channel), _at_end(right, channel)
        if all(value == [] or is_conversation(value) for value in (one, other)) and (one or other):
            by = [change.by for change in ends.changes if change.path[0] == channel]
            partings.append(Parting(channel, one, other, _shared(one, other), by[0]))
    shown = {parting.channel for parting in partings}
    others = [_as_compared(change) for change in ends.changes if change.path[0] not in shown]
    rebuilt = tuple(channel for channel in ends.rebuilt if channel not in shown)
    if first := first_difference(left, right):
        first = first._replace(changes=list(map(_as_compared, first.changes)))
    return SideBySide(
        of_calls, first, partings, ends._replace(changes=tuple(others), rebuilt=rebuilt)
    )


def headings(left: ComparedRun, right: ComparedRun) -> tuple[str, str]:
    """Return short, printable names for two runs, which differ from the start where they can."""
    one, other = left.history.thread, right.history.thread
    if one == other:
        names = [f"branch {run.end.short}" for run in (left, right)]
    else:
        names = _distinct(one, other)
    notes = _note(left, right), _note(right, left)
    first, second = (
        f"{name} ({note})" if note else name for name, note in zip(names, notes, strict=True)
    )
    return printable(first), printable(second)


def _distinct(one: str, other: str) -> list[str]:
    names = list(map(short_ids([one, other]).__getitem__, (one, other)))
    shared = names[0][: common_head(*names)]
    if len(shared) <= 16:
        return names
    start = max(shared.rfind("-") + 1, len(shared) - 8)
    start = min(start, *(len(name) - 4 for name in names))
    return [f"…{name[start:]}" for name in names]


def _note(run: ComparedRun, other: ComparedRun) -> str:
    history, origin = run.history, other.history.origin
    if origin and origin.thread == history.thread != other.history.thread:
        return "original"
    if not history.origin or history.thread == other.history.thread:
        return ""
    return f"edited {', '.join(edited)}" if (edited := edited_in(history)) else "fork"


def _at_end(run: ComparedRun, channel: str) -> Value:
    value = run.history.value_at(run.end, (channel,))
    return [] if value is MISSING else value


def _shared(one: list[Value], other: list[Value]) -> int:
    differing = (at for at, pair in enumerate(zip(one, other, strict=False)) if not alike(*pair))
    return next(differing, min(len(one), len(other)))


def _called(message: Message) -> list[str]:
    return [call.name for call in message.tool_calls]


def _as_compared(change: Change) -> Change:
    old, new = essence(change.old), essence(change.new)
    return change if same(old, new) else change._replace(old=old, new=new)
