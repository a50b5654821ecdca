"""Which channels are DeltaChannels, and their values, from the writes since a snapshot."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import TYPE_CHECKING

from inspector.history.cache import SizedCache
from inspector.history.channels import is_internal
from inspector.history.deltas import Rebuilt, without_snapshot_wrapper
from inspector.history.record import Record
from inspector.history.tree import Checkpoint, graph_path
from inspector.values import MISSING, Cell, Unreadable, Value

if TYPE_CHECKING:
    from inspector.history.history import History

PRUNED = Unreadable("its earlier steps are missing")

_ENTRY_OVERHEAD = 400


class Rebuilder:
    def __init__(self) -> None:
        self._rebuilt: SizedCache[Rebuilt] = SizedCache(16 << 20)
        self._verdicts: dict[tuple[tuple[str, ...], str], bool] = {}

    def deltas(self, history: "History", checkpoint: Checkpoint) -> list[str]:
        record = history.record(checkpoint)
        if record.meta.counters_since_delta_snapshot or record.v < 4:
            return record.deltas()
        found = []
        for channel in record.versions:
            if channel not in record.held and not is_internal(channel):
                key = graph_path(checkpoint.ns), channel
                if key not in self._verdicts or record.source != "loop":
                    self._verdicts[key] = _is_delta(history, checkpoint, channel)
                if self._verdicts[key]:
                    found.append(channel)
        return found

    def cell(self, history: "History", checkpoint: Checkpoint, channel: str) -> Cell:
        line = []
        for at in history.walk(self._back_to_rebuilt(history, checkpoint, channel)):
            line.append(at)
            if known := self._rebuilt.get((at.id, channel)) or _first_value(history, at, channel):
                break
        else:  # Another thread has pushed the rebuilt value out of the cache.
            return self.cell(history, checkpoint, channel)
        line.reverse()
        for parent, child in zip(line, history.walk(line[1:], writes=True), strict=False):
            if writes := _writes(history, parent, channel):
                known = known.after(writes)
            elif _was_written(history.record(child), history.record(parent), channel):
                known = Rebuilt.of(PRUNED)
            self._rebuilt.put((child.id, channel), known, _ENTRY_OVERHEAD + known.size)
        return Cell.of([]) if known.cell.value is MISSING else known.cell

    def _back_to_rebuilt(
        self, history: "History", start: Checkpoint, channel: str
    ) -> Iterator[Checkpoint]:
        at: Checkpoint | None = start
        while at:
            yield at
            at = None if (at.id, channel) in self._rebuilt else history.parent(at)


def _writes(history: "History", start: Checkpoint, channel: str) -> list[Value]:
    rows = [row for row in history.write_rows(start) if row.channel == channel]
    rows.sort(key=lambda row: (row.path, row.task, row.idx))
    return [Cell(row.type, row.value).value for row in rows]


def _was_written(record: Record, parent: Record, channel: str) -> bool:
    return record.source == "loop" and record.versions.get(channel) != parent.versions.get(channel)


def _first_value(history: "History", checkpoint: Checkpoint, channel: str) -> Rebuilt | None:
    """What a DeltaChannel is rebuilt from; None where that lies further back."""
    record = history.record(checkpoint)
    if channel in record.held:
        return Rebuilt.of(without_snapshot_wrapper(record.cell(channel).value))
    if not record.readable:
        return Rebuilt.of(Unreadable(f"an earlier checkpoint cannot be read ({record.problem})"))
    if channel not in record.versions:
        return Rebuilt.of(MISSING)
    if history.parent(checkpoint):
        return None
    return Rebuilt.of(PRUNED if history.complete else Unreadable("loading"))


def _is_delta(history: "History", checkpoint: Checkpoint, channel: str) -> bool:
    """For a channel with a version and no value, where the metadata has no counters.

    Some releases' `update_state` writes none. Any other such channel was cleared or is untracked,
    so the step that gave it its version stored no write to it.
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
                return not history.edits(line[since])
        elif channel in record.deltas():
            return True
    if not since or history.edits(line[since]):
        return False
    before, after = (history.record(c) for c in line[since - 1 : since + 1])
    if channel in before.held or not after.follows(before):
        return False
    return any(
        isinstance(write, list | dict) for write in _writes(history, line[since - 1], channel)
    )
