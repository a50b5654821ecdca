"""`unreadable`: rows that cannot be decoded, or that are gone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from inspector.analysis.problems.diagnoses.unstored import lost_checkpoints
from inspector.analysis.problems.model import Finding, Problem, listed
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep
from inspector.history import Checkpoint, History, Record, is_internal
from inspector.history.wording import counted
from inspector.storage import WriteRow
from inspector.values import Cell
from inspector.values.damage import damage_in, first_reason, parses
from inspector.values.decode import UNSERIALIZED, Bytes


@dataclass
class _Spoilt:
    first_at: Checkpoint
    reason: str
    checkpoints: int = 0
    writes: int = 0
    channels: dict[str, None] = field(default_factory=dict)


def _damaged(page: Page) -> list[StoredStep]:
    """Return the steps that may be damaged.

    Each value is opened where it is written, and at the head: not at every step between.
    """
    values: list[tuple[str, Bytes]]
    values = [(w.type, w.value) for step in page for w in step.writes if w.type != "null"]
    heads = (step.record for step in page if step.head)
    values += [record.cell(name).payload or ("", b"") for record in heads for name in record.held]
    # As the items of one msgpack array, they take half the time to parse.
    packed = [data for tag, data in values if tag == "msgpack"]
    sound = len(packed) == len(values) and parses(
        b"".join([b"\xdd", len(packed).to_bytes(4), *packed])
    )
    return [
        step
        for step in page
        if step.record.problem
        or (step.parent and not step.before)
        or (not sound and _spoilt_writes(step.writes))
        or (not sound and step.head and _spoilt_channels(step.record))
    ]


def _lost_parent(history: History, checkpoint: Checkpoint) -> str | None:
    if not (reason := history.parent_problem(checkpoint)) or not checkpoint.parent:
        return None
    if checkpoint.parent in history.by_id:
        return reason
    # Pruning, forks and exit durability leave a parent out on purpose, and its writes with it.
    left_behind = history.db.writes([(checkpoint.owner, checkpoint.ns, checkpoint.parent)])
    is_lost = any(left_behind) and checkpoint.parent not in lost_checkpoints(history)
    return reason if is_lost else None


def _by_reason(history: History, leads: list[Checkpoint]) -> Iterable[_Spoilt]:
    found: dict[str, _Spoilt] = {}

    def rows(checkpoint: Checkpoint, reason: str) -> _Spoilt:
        """Return a reason's tally. Its details in brackets differ by row: the first are kept."""
        return found.setdefault(reason.partition(" (")[0], _Spoilt(checkpoint, reason))

    for checkpoint in history.walk(leads, writes=True):
        record = history.record(checkpoint)
        if reason := record.problem or _lost_parent(history, checkpoint):
            rows(checkpoint, reason).checkpoints += 1
        elif checkpoint is history.head:
            spoilt = _spoilt_channels(record)
            for why in set(spoilt.values()):
                rows(checkpoint, why).checkpoints += 1
            for channel, why in spoilt.items():
                rows(checkpoint, why).channels[channel] = None
        for channel, why in _spoilt_writes(history.write_rows(checkpoint)):
            rows(checkpoint, why).writes += 1
            rows(checkpoint, why).channels[channel] = None
    return found.values()


def _unreadable(subject: Subject, leads: list[Checkpoint]) -> Iterator[Problem]:
    for rows in _by_reason(subject.history, leads):
        counts = {"checkpoint": rows.checkpoints, "write": rows.writes}
        what = listed([counted(number, noun) for noun, number in counts.items() if number])
        channels = [name for name in rows.channels if not is_internal(name)]
        where = f" ({listed(channels)})" if channels else ""
        said = f"{what} cannot be read in full{where}: {rows.reason}"
        cause = f"Rows cannot be read in full: {rows.reason.partition(' (')[0]}."
        found = Finding("unreadable", "warning", said, _mend(rows.reason), cause=cause)
        yield subject.report(rows.first_at, found, (), *channels)


def _mend(reason: str) -> str:
    if reason == UNSERIALIZED.reason:
        return (
            "A BigInt anywhere in the state does that, and so does a toJSON that throws. Store it"
            " as text. The thread cannot be resumed from these checkpoints."
        )
    if reason.startswith("encrypted"):
        return "Until then, only metadata can be shown and checked."
    return "The other rows are not affected. If this is a copy, copy it again."


def _spoilt_channels(record: Record) -> dict[str, str]:
    """Return why each channel that cannot be read cannot."""
    return {name: why for name in record.held if (why := damage_in(record.cell(name)))}


def _spoilt_writes(writes: Iterable[WriteRow]) -> list[tuple[str, str]]:
    """Return the channel of each write that cannot be read, and why."""
    odd = (w for w in writes if w.type != "null" and not (w.type == "msgpack" and parses(w.value)))
    return [(w.channel, why) for w in odd if (why := first_reason(Cell(w.type, w.value).value))]


DIAGNOSIS = Diagnosis(("unreadable",), "steps", _damaged, _unreadable)
