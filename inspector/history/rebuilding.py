"""Which channels are DeltaChannels, and their values, from the writes since a snapshot.

A reducer is not stored. The usual one is applied to messages and files, and to other values only
where a snapshot of the thread shows that it gives the right result. All else is unknown.
"""

from bisect import bisect_left
from collections.abc import Hashable, Iterator

from inspector.history.cache import SizedCache
from inspector.history.channels import is_internal
from inspector.history.deltas import (
    NEEDS_REDUCER,
    Grown,
    after_write,
    overwritten_with,
    rebuilt_from,
    with_text_as_said,
    without_snapshot_wrapper,
)
from inspector.history.reader import Reader
from inspector.history.record import Record
from inspector.history.tree import Checkpoint, graph_path
from inspector.values import MISSING, Cell, Unreadable, Value, same
from inspector.values.files import files_in
from inspector.values.messages import as_message, messages_in

PRUNED = Unreadable("its earlier steps are missing")

_ENTRY_OVERHEAD = 400
_STEPS_TO_A_REPLY = 30
# Messages and files have well-known reducers, so a snapshot to check them by is not sought far.
_STEPS_TO_A_SNAPSHOT = 200


class Rebuilder:
    def __init__(self, *, guessing: bool = False) -> None:
        """With `guessing`, the usual reducers are applied to any channel."""
        self._guessing = guessing
        self._has_usual_reducer: dict[tuple[tuple[str, ...], str], bool] = {}
        self._rebuilt: SizedCache[Cell] = SizedCache(16 << 20)
        self._snapshots: dict[str, Cell] = {}
        self._verdicts: dict[Hashable, bool] = {}

    def deltas(self, history: Reader, checkpoint: Checkpoint) -> list[str]:
        record = history.record(checkpoint)
        if record.meta.counters_since_delta_snapshot or record.v < 4:
            return record.deltas()
        return [
            channel
            for channel in record.versions
            if channel not in record.held
            and not is_internal(channel)
            and self._verdict(history, checkpoint, channel)
        ]

    def _verdict(self, history: Reader, checkpoint: Checkpoint, channel: str) -> bool:
        """Whether a channel is a DeltaChannel, remembered for its graph.

        A channel is of one kind throughout its graph, but not each version shows which.
        """
        key = graph_path(checkpoint.ns), channel
        own = *key, history.record(checkpoint).versions[channel]
        if key not in self._verdicts and own not in self._verdicts:
            verdict = _is_delta(history, checkpoint, channel)
            self._verdicts[own if verdict is None else key] = bool(verdict)
        return self._verdicts.get(key, False)

    def cell(self, history: Reader, checkpoint: Checkpoint, channel: str) -> Cell:
        """Return a DeltaChannel's value at a checkpoint.

        At a snapshot too, so that the steps after it are seen to share its items.
        """
        known = self._rebuilt.get((checkpoint.id, channel))
        if known is None:
            parent = history.parent(checkpoint)
            before = self._rebuilt.get((parent.id, channel)) if parent else None
            if parent and before and _goes_on(history.record(checkpoint), channel):
                known = self._step(history, parent, checkpoint, channel, before)
            else:
                known = self._from_afar(history, checkpoint, channel)
        return known if isinstance(known, Grown) or known.value is not MISSING else rebuilt_from([])

    def _from_afar(self, history: Reader, checkpoint: Checkpoint, channel: str) -> Cell:
        line = []
        back = self._back_to_rebuilt(history, checkpoint, channel)
        for at in history.walk(back) if _goes_on(history.record(checkpoint), channel) else back:
            line.append(at)
            if known := self._rebuilt.get((at.id, channel)):
                break
            like = self._snapshots.get(channel)
            if known := _first_value(history, at, channel, like):
                self._snapshots[channel] = known
                size = 0 if _shares(known, like) else known.size
                self._rebuilt.put((at.id, channel), known, _ENTRY_OVERHEAD + size)
                break
        else:  # Another thread has pushed the rebuilt value out of the cache.
            return self._from_afar(history, checkpoint, channel)
        line.reverse()
        for parent, child in zip(line, history.walk(line[1:], writes=True), strict=False):
            known = self._step(history, parent, child, channel, known)
        return known

    def _step(
        self, history: Reader, parent: Checkpoint, child: Checkpoint, channel: str, before: Cell
    ) -> Cell:
        cell, size = before, _ENTRY_OVERHEAD
        chat = channel.endswith("messages")
        for write in (writes := _writes(history, parent, channel)):
            value = write.value
            said = with_text_as_said(value) if chat else None
            if said and _holds_messages(history, child, channel, cell):
                value = said
            cell = after_write(cell, value, chat=chat)
            if not self._guessing and not self._is_known(history, child, channel, value, cell):
                cell = Cell.of(NEEDS_REDUCER)
            size += write.size
        if not writes and _was_written(history.record(child), history.record(parent), channel):
            cell = Cell.of(PRUNED)
        self._rebuilt.put((child.id, channel), cell, size + _pointers(cell, before))
        return cell

    def _is_known(
        self, history: Reader, at: Checkpoint, channel: str, write: Value, result: Cell
    ) -> bool:
        """Whether what the usual reducer made of a write is the value that the run had."""
        key = graph_path(at.ns), channel
        if self._has_usual_reducer.get(key) or overwritten_with(write) is not MISSING:
            return True
        value = (
            result.by_position[: min(result.length, 1)]
            if isinstance(result, Grown)
            else result.value
        )
        if isinstance(value, Unreadable) or not value:
            return True
        if key not in self._has_usual_reducer:
            is_usual = bool(any(messages_in(value)) or files_in(value))
            line = [c for c in history.checkpoints if graph_path(c.ns) == key[0]]
            near = line[:_STEPS_TO_A_SNAPSHOT] if is_usual else line
            checks = set(_checks(history, near, channel))
            if is_usual and not checks:
                checks = set(_checks(history, _short_snapshot(history, line, channel), channel))
            self._has_usual_reducer[key] = all(checks) and (is_usual or bool(checks))
        return self._has_usual_reducer[key]

    def _back_to_rebuilt(
        self, history: Reader, start: Checkpoint, channel: str
    ) -> Iterator[Checkpoint]:
        at: Checkpoint | None = start
        while at:
            yield at
            at = None if (at.id, channel) in self._rebuilt else history.parent(at)


def _checks(history: Reader, line: list[Checkpoint], channel: str) -> Iterator[bool]:
    """Yield whether the usual reducer agrees with each snapshot that can tell."""
    guesser = Rebuilder(guessing=True)
    for at in history.walk(line):
        record, parent = history.record(at), history.parent(at)
        if not parent or channel not in record.held or not record.cell(channel).is_snapshot():
            continue
        if history.edits(at) or history.children(parent)[0] != at:
            continue
        before, writes = guesser.cell(history, parent, channel), _writes(history, parent, channel)
        stored = without_snapshot_wrapper(record.cell(channel).value)
        if not (held := before.value) or any(isinstance(v, Unreadable) for v in (held, stored)):
            continue
        if not writes:  # Exit durability leaves out those of the run that ends in a snapshot.
            are_lists = isinstance(stored, list) and isinstance(held, list)
            if are_lists and len(stored) > len(held) and _are_alike(stored[: len(held)], held):
                yield True
        elif all(overwritten_with(write.value) is MISSING for write in writes):
            yield _are_alike(guesser._step(history, parent, at, channel, before).value, stored)


def _short_snapshot(history: Reader, line: list[Checkpoint], channel: str) -> list[Checkpoint]:
    """Return the newest snapshot if it has fewer items than it had writes, as after trimming."""

    def counters(at: Checkpoint | None) -> list[int]:
        all_of_them = history.record(at).meta.counters_since_delta_snapshot if at else None
        own = all_of_them.get(channel) if isinstance(all_of_them, dict) else None
        is_sound = isinstance(own, list) and [*map(type, own)] == [int, int]
        return own if is_sound and own else [0, 0]

    branch = history.branch(line[-1])
    for at in branch[-counters(line[-1])[1] - 2 :][:3]:
        if channel in (record := history.record(at)).held:
            items = without_snapshot_wrapper(record.cell(channel).value)
            if isinstance(items, list) and len(items) < counters(history.parent(at))[0]:
                return [at]
    return []


def _are_alike(one: Value, other: Value) -> bool:
    """Whether two values differ only in what the usual reducers add or drop.

    Those give ids to messages, and drop the files that a write deletes.
    """
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_says_the_same, one, other))
    if isinstance(one, dict) and isinstance(other, dict) and (files := files_in(one)):
        return {file.path for file in files} == {file.path for file in files_in(other) or ()}
    return same(one, other)


def _says_the_same(one: Value, other: Value) -> bool:
    if same(one, other):  # It compares bytes, and so spares opening thousands of messages.
        return True
    first, second = as_message(one), as_message(other)
    return bool(first and second and (first.role, first.text) == (second.role, second.text))


def _writes(history: Reader, start: Checkpoint, channel: str) -> list[Cell]:
    rows = [row for row in history.write_rows(start) if row.channel == channel]
    rows.sort(key=lambda row: (row.path, row.task, row.idx))
    return [Cell(row.type, row.value) for row in rows]


def _holds_messages(history: Reader, at: Checkpoint, channel: str, before: Cell) -> bool:
    """Whether a channel holds messages or plain text, by what is there or is first added to it."""
    if isinstance(before, Grown) and before.length:
        return as_message(before.by_position[before.length - 1]) is not None
    for _ in range(_STEPS_TO_A_REPLY):
        if writes := _writes(history, at, channel):
            return any(messages_in(writes[0].value))
        if not (children := history.children(at)):
            break
        at = children[0]
    return False


def _pointers(cell: Cell, before: Cell) -> int:
    """Return the bytes of a value's own list or map. Its items are shared with its neighbours."""
    if isinstance(cell, Grown):
        return 0 if _shares(cell, before) else 64 * cell.length
    return 32 * len(cell.value) if cell is not before and isinstance(cell.value, dict) else 0


def _shares(one: Cell, other: Cell | None) -> bool:
    return isinstance(one, Grown) and isinstance(other, Grown) and one.shelf is other.shelf


def _goes_on(record: Record, channel: str) -> bool:
    return channel in record.versions and channel not in record.held


def _was_written(record: Record, parent: Record, channel: str) -> bool:
    return record.source == "loop" and record.versions.get(channel) != parent.versions.get(channel)


def _first_value(
    history: Reader, checkpoint: Checkpoint, channel: str, like: Cell | None
) -> Cell | None:
    """Return what a DeltaChannel is rebuilt from; None where that lies further back."""
    record = history.record(checkpoint)
    if channel in record.held:
        stored = record.cell(channel)
        return rebuilt_from(without_snapshot_wrapper(stored.value), stored.size, like)
    if not record.readable:
        return Cell.of(Unreadable(f"an earlier checkpoint cannot be read ({record.problem})"))
    if channel not in record.versions:
        return Cell.of(MISSING)
    if history.parent(checkpoint):
        return None
    return Cell.of(PRUNED if history.complete else Unreadable("loading"))


def _is_delta(history: Reader, checkpoint: Checkpoint, channel: str) -> bool | None:
    """Whether a channel is a DeltaChannel.

    For a channel with a version and no value, where the metadata has no counters. Some releases'
    `update_state` writes none. Any other such channel was cleared or is untracked, so the step that
    gave it its version stored no write to it. None if that step cannot tell.
    """
    line, version = history.branch(checkpoint), history.record(checkpoint).versions[channel]
    since = bisect_left(
        line, True, key=lambda c: history.record(c).versions.get(channel) == version
    )
    updated = (c for c in reversed(line) if history.record(c).source != "update")
    for witness in (next(updated, line[0]), *line[max(since - 1, 0) : since + 1]):
        record = history.record(witness)
        if channel in record.held:
            if record.cell(channel).is_snapshot():
                return True
        elif channel in record.deltas():
            return True
    if not since or history.edits(line[since]):
        return None
    before, after = (history.record(c) for c in line[since - 1 : since + 1])
    if channel in before.held:
        return False
    if not after.follows(before):
        return None
    return any(
        isinstance(write.value, list | dict) for write in _writes(history, line[since - 1], channel)
    )
