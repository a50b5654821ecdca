"""`unstored`: a value could not be serialised, and the nodes after it ran with no checkpoint."""

from bisect import bisect_left
from collections.abc import Iterator

from inspector.analysis.problems.model import Finding, Problem, Severity, listed
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep
from inspector.history import Checkpoint, History, is_internal
from inspector.history.channels import CONTROL_WRITES, edge_target
from inspector.history.task_ids import PULL
from inspector.history.wording import counted, located
from inspector.storage import WriteRow


def _steps_that_left_nothing(page: Page) -> list[StoredStep]:
    """Return the steps after which a task may have stored no row, though one beside it did."""
    return [
        step
        for step in page
        if (step.head or not step.writes)
        and (step.record.v < 3 or any(map(is_internal, step.record.held)))
        and not any(write.channel in CONTROL_WRITES for write in step.writes)
    ]


def _gaps(history: History) -> dict[Checkpoint, list[WriteRow]]:
    """Return the writes under missing checkpoints, by the step whose silent task led there."""
    gaps: dict[Checkpoint, list[WriteRow]] = {}
    if not (strays := history.db.stray_writes(history.thread)):
        return {}
    stored: dict[str, list[Checkpoint]] = {}
    for checkpoint in history.checkpoints:
        stored.setdefault(checkpoint.ns, []).append(checkpoint)
    for row in sorted(strays, key=lambda row: row.checkpoint):
        if place := bisect_left(stored.get(row.ns, ()), row.checkpoint, key=lambda c: c.id):
            gaps.setdefault(stored[row.ns][place - 1], []).append(row)
    return {last: rows for last, rows in gaps.items() if _silent_nodes(history, last)}


def _silent_nodes(history: History, at: Checkpoint) -> list[str]:
    if any(history.record(child).source == "loop" for child in history.children(at)):
        return []
    return list(dict.fromkeys(t.name for t in history.tasks(at) if t.due and not t.rows))


def lost_checkpoints(history: History) -> set[str]:
    """Return the checkpoints that were never stored, as opposed to lost since."""
    return {row.checkpoint for rows in _gaps(history).values() for row in rows}


def _nodes_in(rows: list[WriteRow]) -> list[str]:
    """Return the nodes that wrote rows, by their paths, or in older tables by their edges."""
    named = [row.path.partition(f"~{PULL}, ")[2] for row in rows]
    targets = [edge_target(row.channel) for row in rows if row.checkpoint != rows[-1].checkpoint]
    return list(dict.fromkeys(filter(None, named if any(named) else targets)))


def _unstored(subject: Subject, _: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    for last, rows in _gaps(history).items():
        # A live run stores a step's writes and its checkpoint in either order.
        if rows[-1].checkpoint > history.checkpoints[-1].id and not subject.has_stopped():
            continue
        culprits, ran = _silent_nodes(history, last), _nodes_in(rows)
        who = listed([located(last, node) for node in culprits])
        said = f"What {who} returned was never stored, though the run went on"
        steps = counted(len({row.checkpoint for row in rows}), "step")
        detail = f"{f' through {listed(ran)}' if ran else ''} for {steps} with no checkpoint."
        mend = "Most likely it cannot be serialised. Keep clients, locks and files out of the"
        mend += " state: pass them in the run's context, or make the channel an UntrackedValue."
        mend += " Running on from here repeats those steps."
        severity: Severity = "error" if subject.in_latest_turn(last) else "warning"
        found = Finding("unstored", severity, said, mend, detail)
        yield subject.report(last, found, [*culprits, *ran])


DIAGNOSIS = Diagnosis(("unstored",), "steps", _steps_that_left_nothing, _unstored)
