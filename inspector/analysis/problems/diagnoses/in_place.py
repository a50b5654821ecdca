"""`unwritten`: each change of a channel beside its write. One with none was made in place."""

from collections.abc import Iterator, Sequence

from msgspec import Raw

from inspector.analysis.problems.ends import runs_straight_on
from inspector.analysis.problems.model import Finding, Problem
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep
from inspector.history import Checkpoint, Record, is_internal
from inspector.history.channels import START
from inspector.history.wording import located
from inspector.storage import WriteRow
from inspector.values import Cell, preview
from inspector.values.generated import no_ids
from inspector.values.sameness import alike


def _changed(record: Record, before: Record, rows: Sequence[WriteRow]) -> list[tuple[str, Cell]]:
    """Return each channel whose bytes are not those last written, and what it should hold."""
    found = []
    for name, raw in record.held.items():
        if type(raw) is not Raw or (old := before.held.get(name)) == raw:
            continue
        if old is not None and record.versions.get(name) == before.versions.get(name):
            found.append((name, before.cell(name)))
        elif old is None and len(raw) > 1 and name not in before.versions and not is_internal(name):
            # A saver that works in the background may see a list as the next node has left it.
            own = [row for row in rows if row.channel == name]
            start = own[0].value if len(own) == 1 else b""
            if b"\x90" <= start < b"\xa0" and len(raw) > len(start) and start[1:] in bytes(raw):
                found.append((name, Cell(own[0].type, start)))
    return found


def _with_changes(page: Page) -> list[StoredStep]:
    return [s for s in page if s.before and s.made_by and _changed(s.record, s.before, s.made_by)]


def _unwritten(subject: Subject, leads: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    for at in history.walk(leads, writes=True):
        start, record, end = history.parent(at), history.record(at), subject.run_of(at)[-1]
        if not start or not runs_straight_on(record, history.record(start)):
            continue
        for name, due in _changed(record, history.record(start), history.write_rows(start)):
            is_saved = history.record(end).versions.get(name) != record.versions.get(name)
            if not is_saved and not alike(due.value, value := record.cell(name).value, no_ids):
                nodes = [n for n in (*history.ran(at), *history.step(at).next) if n != START]
                who = located(at, " or ".join(dict.fromkeys(nodes)))
                said = f"{who} changed {name} in place, and no node returned it"
                mend = "Leave the state alone in nodes and routers, and return the new value. No"
                mend += " stream shows such a change, and a saver such as PostgreSQL's loses it."
                found = Finding("unwritten", "warning", said, mend, f": {preview(value, 80)}")
                yield subject.report(at, found, nodes, name)


DIAGNOSIS = Diagnosis(("unwritten",), "steps", _with_changes, _unwritten)
