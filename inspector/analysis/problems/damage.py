"""`unreadable`: rows that cannot be decoded, or that are gone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from inspector.analysis.problems.model import Problem, counted, listed, problem_at
from inspector.history import Checkpoint, History, Record
from inspector.storage import WriteRow
from inspector.values import Cell, Packed, Unreadable, Value, opened


@dataclass
class _Rows:
    first_at: Checkpoint
    reason: str
    checkpoints: int = 0
    writes: int = 0
    channels: dict[str, None] = field(default_factory=dict)


class Damage:
    """Each value is opened where it is written, and at the head: not at every step between."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._found: dict[str, _Rows] = {}

    def visit(self, checkpoint: Checkpoint, record: Record, writes: Sequence[WriteRow]) -> None:
        history = self._history
        if reason := record.problem or self._lost_parent(checkpoint):
            self._rows(checkpoint, reason).checkpoints += 1
        elif checkpoint == history.head:
            spoilt = {c: why for c in record.held if (why := _damage_in(record.cell(c).value))}
            for why in set(spoilt.values()):
                self._rows(checkpoint, why).checkpoints += 1
            for channel, why in spoilt.items():
                self._rows(checkpoint, why).channels[channel] = None
        for write in writes:
            if write.type != "null" and (why := _damage_in(Cell(write.type, write.value).value)):
                rows = self._rows(checkpoint, why)
                rows.writes += 1
                rows.channels[write.channel] = None

    def _lost_parent(self, checkpoint: Checkpoint) -> str | None:
        history = self._history
        if not checkpoint.parent or not (reason := history.parent_problem(checkpoint)):
            return None
        if checkpoint.parent in history.by_id:
            return reason
        # Pruning, forks and exit durability leave a parent out on purpose, and its writes with it.
        left_behind = history.db.writes([(checkpoint.owner, checkpoint.ns, checkpoint.parent)])
        return reason if any(left_behind) else None

    def _rows(self, checkpoint: Checkpoint, reason: str) -> _Rows:
        """The details in brackets differ from row to row; the first row's are kept."""
        return self._found.setdefault(reason.partition(" (")[0], _Rows(checkpoint, reason))

    def problems(self) -> Iterator[Problem]:
        for rows in self._found.values():
            counts = {"checkpoint": rows.checkpoints, "write": rows.writes}
            what = listed([counted(number, noun) for noun, number in counts.items() if number])
            channels = [name for name in rows.channels if ":" not in name and name != "__start__"]
            where = f" ({listed(channels)})" if channels else ""
            encrypted = rows.reason.startswith("encrypted")
            yield problem_at(
                self._history,
                rows.first_at,
                "unreadable",
                "warning",
                f"{what} cannot be read in full{where}: {rows.reason}.",
                "Until then, only metadata can be shown and checked."
                if encrypted
                else "The other rows are not affected. If this is a copy, copy it again.",
                channels=channels,
            )


def _damage_in(value: Value) -> str | None:
    if isinstance(value, Unreadable):
        return value.reason
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    for item in items:
        if type(item) is Packed:
            item = opened(item)
        if isinstance(item, Unreadable):
            return item.reason
    return None
