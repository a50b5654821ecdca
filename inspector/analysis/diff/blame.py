"""Every step that changed one value, and who did it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from inspector.analysis.diff.alignment import align, common_head, identity
from inspector.analysis.diff.authors import Author, StepAuthors, names_of
from inspector.analysis.diff.edits import before_edits
from inspector.analysis.diff.values import Change, diff_values
from inspector.analysis.expressions.spelling import check_path
from inspector.analysis.rereading import Rereader, channel_at, grown_by
from inspector.cancel import NEVER, Cancel
from inspector.errors import Refusal
from inspector.history import Call, Checkpoint, History, graph_path
from inspector.history.channels import SENDS, START
from inspector.history.deltas import Grown
from inspector.history.forks import USER
from inspector.history.tasks import UNKNOWN
from inspector.values import (
    MISSING,
    Cell,
    Packed,
    Path,
    Unreadable,
    Value,
    format_path,
    lookup,
    opened,
    same,
    to_json,
)


class Blame(NamedTuple):
    """One change. `old` is MISSING where the value came to be, and `new` where it went."""

    checkpoint: Checkpoint
    """The first to hold `new`, and so the place to jump to. It may be in a subgraph."""
    step: int | None
    by: tuple[str, ...]
    old: Value
    new: Value
    path: Path
    """Where the value is at `checkpoint`."""
    changes: tuple[Change, ...]
    """From `old` to `new`, each with its own `by`."""
    inside: tuple["Blame", ...] = ()
    """What subgraphs did to their own copies, where a reducer then made this change of them."""


def blame_document(entry: Blame) -> dict[str, Any]:
    return {
        "checkpoint": entry.checkpoint.id,
        "step": entry.step,
        "by": entry.by,
        "old": to_json(entry.old),
        "new": to_json(entry.new),
        "path": format_path(entry.path),
        "ns": entry.checkpoint.ns,
        "within": graph_path(entry.checkpoint.ns),
        "inside": [blame_document(inner) for inner in entry.inside],
    }


def blame(
    history: History, path: Path, at: Checkpoint | None = None, cancel: Cancel = NEVER
) -> Iterator[Blame]:
    """Yield who changed what is at `path` in `at`, by default the head, newest first."""
    at = at or history.head
    record = history.record(at)
    if not record.readable:
        raise Refusal(f"Checkpoint {at.id} cannot be read: {record.problem}.", "Start at another.")
    trail = _trail(history.value_at(at, path[:1]), path)
    if history.value_at(at, path) is MISSING:
        check_path(history, path)
        if any(type(part) is int for part in trail[len(_reached(history, at, trail)) :]):
            raise Refusal(
                f"There is no {format_path(path)} at step {record.step}.",
                "Start at a checkpoint that holds that item, or blame its list.",
            )
    return _Blamer(history, cancel).outwards(at, trail)


class _BlamedItem(NamedTuple):
    """In a trail, an item of a list: where it was last seen, and its id if it has one."""

    position: int
    id: str | int | None
    present: bool = True


_Trail = tuple[Any, ...]
"""A path whose list positions are `_BlamedItem`s."""


def _trail(value: Value, path: Path) -> _Trail:
    trail = list(path)
    for depth, part in enumerate(path[1:], 1):
        container, value = value, lookup(value, (part,))
        if isinstance(container, list) and value is not MISSING:
            trail[depth] = _BlamedItem(part % len(container), identity(value))
    return tuple(trail)


def _reached(history: History, at: Checkpoint, trail: _Trail) -> Path:
    path = _path(trail)
    while path and history.value_at(at, path) is MISSING:
        path = path[:-1]
    return path


def _path(trail: _Trail) -> Path:
    return tuple(part.position if isinstance(part, _BlamedItem) else part for part in trail)


def _value(channel: Value, trail: _Trail) -> Value:
    if isinstance(channel, Unreadable):
        return channel
    if any(isinstance(part, _BlamedItem) and not part.present for part in trail):
        return MISSING
    return lookup(channel, _path(trail)[1:])


def _followed(trail: _Trail, new: Value, old: Value) -> _Trail:
    """Return where a trail into the channel's value `new` leads in `old`."""
    followed = [trail[0]]
    for part in trail[1:]:
        if isinstance(part, _BlamedItem):
            earlier = _counterpart(part, new, old)
            new = opened(new[part.position]) if part.present and isinstance(new, list) else MISSING
            old = MISSING if earlier is None else opened(old[earlier])
            part = (
                part._replace(present=False)
                if earlier is None
                else _BlamedItem(earlier, identity(old))
            )
        else:
            new, old = lookup(new, (part,)), lookup(old, (part,))
        followed.append(part)
    return tuple(followed)


def _counterpart(item: _BlamedItem, new: Value, old: Value) -> int | None:
    if not isinstance(old, list):
        return None
    if not item.present or not isinstance(new, list):
        # It can only be among the items that `new` lacks.
        start = common_head(old, new) if isinstance(new, list) else 0
        return None if item.id is None else _position_of(item.id, old, start)
    at = item.position
    if at < len(old) and type(old[at]) is Packed and old[at] is new[at]:
        return at
    if item.id is not None and at < len(old) and identity(old[at]) == item.id:
        return at
    head, tail, pairs = align(old, new)
    if at < head or at >= len(new) - tail:
        return at if at < head else at + len(old) - len(new)
    return next(pair.old for pair in pairs if pair.new == at)


def _position_of(id: str | int, items: list[Value], start: int) -> int | None:
    mark = id.encode(errors="ignore") if isinstance(id, str) else b""
    for position in range(start, len(items)):
        item = items[position]
        if (type(item) is not Packed or mark in bytes(item.data)) and identity(item) == id:
            return position
    return None


def _is_lost(trail: _Trail) -> bool:
    """Whether the trail ends here, since an item without an id has no past before it was added."""
    return any(
        isinstance(part, _BlamedItem) and not part.present and part.id is None for part in trail
    )


def _concerns(change: Change, was: Path | None, now: Path | None) -> bool:
    """Whether a change is at, above or inside the value that went from `was` to `now`."""
    path, own = (change.old_path, was) if change.kind == "removed" else (change.new_path, now)
    if own is None or (change.kind == "moved" and len(path) <= len(own)):
        return False
    return all(a == b or str(a) == str(b) for a, b in zip(path, own, strict=False))


class _Move(NamedTuple):
    """A channel before and after one step or one edit, and the trail into each."""

    old: Value
    new: Value
    was: _Trail
    now: _Trail
    changes: list[Change] | None = None
    """Of the value at the trail's end, if they are known already."""


_UNREAD = object()


def _is_before_additions(trail: _Trail, old: Cell | None, new: Cell | None) -> bool:
    """Whether the trail leads into an item of a DeltaChannel that only gained later ones."""
    if not (isinstance(old, Grown) and isinstance(new, Grown) and trail[1:]):
        return False
    item = trail[1]
    is_held = isinstance(item, _BlamedItem) and (not item.present or item.position < old.length)
    return is_held and new.added_to(old) is not None


class _Blamer:
    def __init__(self, history: History, cancel: Cancel) -> None:
        self._history, self._cancel = history, cancel

    def outwards(self, at: Checkpoint, trail: _Trail) -> Iterator[Blame]:
        """Follow a value back from `at`, and on into the graph that handed it to a subgraph."""
        for entry in self.along(self._history.branch(at), trail):
            is_handed_in = entry.checkpoint.ns and entry.by == (START,)
            yield from self._through_door(entry) if is_handed_in else [entry]

    def _through_door(self, entry: Blame) -> Iterator[Blame]:
        """Yield the callers' steps that made what a subgraph was given."""
        history, channel = self._history, entry.path[:1]
        call, caller = history.call_of(entry.checkpoint), history.caller(entry.checkpoint)
        if not (call and caller and (task := history.calling_task(call))):
            yield entry
            return
        inner, outer = (history.value_at(at, channel) for at in (entry.checkpoint, caller))
        trail = _followed(_trail(inner, entry.path), inner, outer)
        if entry.new is not MISSING and same(_value(outer, trail), entry.new):
            # A subgraph that keeps its state has a past of its own, which comes next.
            steps = self.outwards(caller, trail)
            yield from steps if entry.old is MISSING else islice(steps, 1)
            return
        # The state around it has no such value, so it was made for this call.
        by: tuple[str, ...] = (task.name,)
        if task.due and task.due.send is not None:
            senders = (maker.name for maker in history.makers(caller) if maker.has(SENDS))
            by = tuple(dict.fromkeys(senders)) or by
        yield entry._replace(by=by, changes=tuple(c._replace(by=by) for c in entry.changes))

    def along(self, line: Sequence[Checkpoint], trail: _Trail) -> Iterator[Blame]:
        """Yield the changes to a value along a branch.

        `line` is oldest first, and `trail` leads into its last checkpoint.
        """
        history, channel, reader = self._history, trail[0], Rereader()
        later, skipped = line[-1], False
        cell = channel_at(history, later, channel)
        value: Value = _UNREAD
        earlier_ones = history.walk(line[-2::-1], writes=True)
        for earlier in chain(earlier_ones, [history.parent(line[0])]):
            if self._cancel.is_set() or _is_lost(trail):
                return
            if earlier and not history.record(earlier).readable:
                skipped = True
                continue
            if channel in (unedited := before_edits(history, later)):
                move = _move(unedited[channel], reader.value(cell), trail)
                yield from filter(None, [self._entry(later, move, USER)])
                trail, value = move.was, move.old
                cell = None if value is MISSING else Cell.of(value)
            before = channel_at(history, earlier, channel)
            if before is not cell and not (before and cell and before.same(cell)):
                if _is_before_additions(trail, before, cell):
                    value = _UNREAD
                else:
                    value = reader.value(cell) if value is _UNREAD else value
                    whole = None if trail[1:] else grown_by(before, cell, channel)
                    move = _move(reader.value(before), value, trail, whole)
                    yield from self._step(later, move, skipped)
                    trail, value = move.was, move.old
                cell = before
            later, skipped = earlier or later, False

    def _step(self, checkpoint: Checkpoint, move: _Move, skipped: bool) -> Iterator[Blame]:
        if not (entry := self._entry(checkpoint, move, UNKNOWN)):
            return
        if skipped:  # It may have happened in the checkpoints that cannot be read.
            yield entry
            return
        step, channel = StepAuthors(self._history, checkpoint), move.now[0]
        if len(move.now) > 1 and step.is_contested(channel):
            was = None if entry.old is MISSING else _path(move.was)
            now = None if entry.new is MISSING else _path(move.now)
            credits = step.credit(diff_values(move.old, move.new, (channel,)), move.new)
            credits = [credit for credit in credits if _concerns(credit.change, was, now)]
        else:
            credits = step.credit(entry.changes, move.new)
        authors = list(dict.fromkeys(author for credit in credits for author in credit.authors))
        by = names_of(authors)
        if all(len(credit.change.path) >= len(move.now) for credit in credits) and credits:
            changes = tuple(credit.change for credit in credits)
        else:
            changes = tuple(change._replace(by=by) for change in entry.changes)
        yield from self._descend(entry._replace(by=by, changes=changes), move, authors)

    def _entry(self, checkpoint: Checkpoint, move: _Move, by: str) -> Blame | None:
        old, new = _value(move.old, move.was), _value(move.new, move.now)
        if old is new:
            return None
        path = _path(move.was if new is MISSING else move.now)
        if not (changes := move.changes or diff_values(old, new, path)):
            return None
        credited = tuple(change._replace(by=(by,)) for change in changes)
        step = self._history.record(checkpoint).step
        return Blame(checkpoint, step, (by,), old, new, path, credited)

    def _descend(self, entry: Blame, move: _Move, authors: list[Author]) -> Iterator[Blame]:
        """Yield the subgraph's own steps, where they are the whole change; else the entry."""
        inside: list[Blame] = []
        for call in reversed(self._calls(entry.checkpoint, authors)):
            found = list(self._inside(call, entry, move))
            if len(authors) == 1 and found and _spans(found, entry):
                yield from found
                return
            inside += found
        yield entry._replace(inside=tuple(inside))

    def _calls(self, checkpoint: Checkpoint, authors: list[Author]) -> list[Call]:
        parent = self._history.parent(checkpoint)
        by_task = defaultdict(list)
        for call in self._history.calls(parent) if parent else ():
            by_task[call.task or call.node].append(call)
        keys = dict.fromkeys(key for author in authors for key in (author.task, author.name))
        return [call for key in keys for call in by_task.get(key or "", ())]

    def _inside(self, call: Call, entry: Blame, move: _Move) -> Iterator[Blame]:
        # A step that was run again later has added a branch to the same call.
        members = [member for member in call.checkpoints if member.id < entry.checkpoint.id]
        if not members:
            return
        own = set(members)
        line = [members[-1]]
        while (parent := self._history.parent(line[-1])) in own and parent:
            line.append(parent)
        result = self._history.value_at(line[0], move.now[:1])
        for inner in self.along(line[::-1], _followed(move.now, move.new, result)):
            if inner.by != (START,):  # That is only the subgraph being handed its input.
                yield inner


def _spans(found: list[Blame], entry: Blame) -> bool:
    return same(found[0].new, entry.new) and same(found[-1].old, entry.old)


def _move(old: Value, new: Value, trail: _Trail, changes: list[Change] | None = None) -> _Move:
    return _Move(old, new, _followed(trail, new, old), trail, changes)
