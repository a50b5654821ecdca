"""`unreadable`: rows that cannot be decoded, or that are gone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import msgspec

from inspector.analysis.problems.model import Problem, listed, problem_at
from inspector.analysis.sweep import Rows
from inspector.history import Checkpoint, History, Record, is_internal
from inspector.history.wording import counted
from inspector.storage import WriteRow
from inspector.values import Cell, Unreadable, Value, opened
from inspector.values.decode import Bytes

_EXTENSION_CODES = range(8)


@dataclass
class _Spoilt:
    first_at: Checkpoint
    reason: str
    checkpoints: int = 0
    writes: int = 0
    channels: dict[str, None] = field(default_factory=dict)


class Damage:
    """Each value is opened where it is written, and at the head: not at every step between."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._found: dict[str, _Spoilt] = {}

    def visit(self, stored: Rows) -> None:
        checkpoint, record, writes = stored
        history = self._history
        if reason := record.problem or self._lost_parent(checkpoint):
            self._rows(checkpoint, reason).checkpoints += 1
        elif checkpoint is history.head:
            spoilt = spoilt_channels(record)
            for why in set(spoilt.values()):
                self._rows(checkpoint, why).checkpoints += 1
            for channel, why in spoilt.items():
                self._rows(checkpoint, why).channels[channel] = None
        for channel, why in spoilt_writes(writes):
            rows = self._rows(checkpoint, why)
            rows.writes += 1
            rows.channels[channel] = None

    def _lost_parent(self, checkpoint: Checkpoint) -> str | None:
        history = self._history
        if not (reason := history.parent_problem(checkpoint)) or not checkpoint.parent:
            return None
        if checkpoint.parent in history.by_id:
            return reason
        # Pruning, forks and exit durability leave a parent out on purpose, and its writes with it.
        left_behind = history.db.writes([(checkpoint.owner, checkpoint.ns, checkpoint.parent)])
        return reason if any(left_behind) else None

    def _rows(self, checkpoint: Checkpoint, reason: str) -> _Spoilt:
        """The details in brackets differ from row to row; the first row's are kept."""
        return self._found.setdefault(reason.partition(" (")[0], _Spoilt(checkpoint, reason))

    def problems(self) -> Iterator[Problem]:
        for rows in self._found.values():
            counts = {"checkpoint": rows.checkpoints, "write": rows.writes}
            what = listed([counted(number, noun) for noun, number in counts.items() if number])
            channels = [name for name in rows.channels if not is_internal(name)]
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


def spoilt_channels(record: Record) -> dict[str, str]:
    """Why each value that cannot be read cannot."""
    return {name: why for name in record.held if (why := _damage_in(record.cell(name)))}


def spoilt_writes(writes: Iterable[WriteRow]) -> list[tuple[str, str]]:
    """The channel of each write that cannot be read, and why."""
    return [
        (write.channel, why)
        for write in writes
        if write.type != "null"
        and not (write.type == "msgpack" and _parses(write.value))
        and (why := _first_reason(Cell(write.type, write.value).value))
    ]


def _check_object(code: int, data: memoryview) -> None:
    if code not in _EXTENSION_CODES:
        raise ValueError
    _parse_throughout(data)


_parse_throughout = msgspec.msgpack.Decoder(ext_hook=_check_object).decode


def _parses(data: Bytes) -> bool:
    """For msgpack. It is several times quicker than making the objects, and nearly as sure."""
    try:
        _parse_throughout(data)
    except (ValueError, TypeError, RecursionError):
        return False
    return True


def _damage_in(cell: Cell) -> str | None:
    if (payload := cell.payload) and payload[0] == "msgpack" and _parses(payload[1]):
        return None
    return _first_reason(cell.value)


def _first_reason(value: Value) -> str | None:
    waiting = [value]
    seen = set()  # A pickle can contain itself.
    for item in waiting:  # Grows as it goes.
        if isinstance(item := opened(item), Unreadable):
            return item.reason
        if isinstance(item, dict | list) and id(item) not in seen:
            seen.add(id(item))
            waiting.append(item)  # Keeps its id from being used again.
            waiting.extend(item.values() if isinstance(item, dict) else item)
    return None
