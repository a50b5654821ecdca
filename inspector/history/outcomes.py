"""How a step ended, where its rows alone would mislead.

A task whose router raised has an error and writes, and so has one whose retry succeeded. A step
whose reducer raised has every task's writes and no error, and so has one that is being saved now.
"""

from collections.abc import Hashable, Sequence
from datetime import UTC, datetime, timedelta
from time import sleep
from typing import Any
from weakref import WeakKeyDictionary

from inspector.history.channels import ERROR, INTERRUPT, RESUME, SENDS
from inspector.history.record import Record
from inspector.history.tasks import CALL, Task
from inspector.history.times import parse_time
from inspector.storage import Database, Key

# Writes have no time, so a step that began this recently may have ended just now.
_LONGEST_STEP = timedelta(hours=1)
_SECONDS_TO_SAVE = 0.15

_seen_at_rest: WeakKeyDictionary[Database, Hashable] = WeakKeyDictionary()


def mark_failures(
    db: Database, key: Key, record: Record, tasks: Sequence[Task], *, has_child: bool = False
) -> None:
    """Settle `failed` and `failed_last` for the tasks that have an error beside other rows."""
    doubtful = [t for t in tasks if t.has(ERROR) and (t.wrote or t.has(INTERRUPT))]
    if not doubtful:
        return
    order = db.write_order(key)
    is_stuck = not has_child and _all_wrote(tasks) and stays_last(db, key, record)
    for task in doubtful:
        task.failed_last = _error_is_last(task, order)
        if task.wrote:
            # A retry that fails in its router cannot replace the earlier error's row.
            hint = is_stuck if task.failed_last is None else is_stuck and not task.routed
            task.failed = bool(task.failed_last) or task.handled or hint


def _error_is_last(task: Task, order: dict[tuple[str, int], int]) -> bool | None:
    rival = task.writes[0].channel if task.wrote else INTERRUPT
    places = {row.channel: order.get((row.task, row.idx)) for row in task.rows}
    error, other = places[ERROR], places[rival]
    return None if error is None or other is None or error == other else error > other


def _all_wrote(tasks: Sequence[Task]) -> bool:
    mended = {task.handles for task in tasks if task.finished}
    due = [task for task in tasks if task.due]
    return bool(due) and all(t.id in mended if t.handled else t.wrote for t in due)


def is_unapplied(
    db: Database, key: Key, record: Record, tasks: Sequence[Task], *, abandoned: bool = False
) -> bool:
    """Whether every task finished, and still no checkpoint came of their writes.

    `abandoned` says that a new turn has begun from the checkpoint, so no run is still saving it.
    """
    if any(task.due and task.due.spent for task in tasks):
        return True
    return (
        _all_wrote(tasks)
        and not any(_stopped_the_step(task) for task in tasks if task.name != CALL)
        # LangGraph's own channels refuse nothing, so without others the run was only stopped.
        and any(not write.internal for task in tasks for write in task.writes)
        and (abandoned or stays_last(db, key, record))
    )


def _stopped_the_step(task: Task) -> bool:
    return not task.finished and not task.handled and (task.failed or task.has(INTERRUPT))


def stays_last(db: Database, key: Key, record: Record) -> bool:
    """Whether a checkpoint has no child, even after a run in progress has had time to save one."""
    if _has_child(db, key):
        return False
    began = parse_time(record.time)
    if began and datetime.now(UTC) - began < _LONGEST_STEP:
        token = db.change_token()
        if _seen_at_rest.get(db) != token:
            sleep(_SECONDS_TO_SAVE)
            _seen_at_rest[db] = token
        return not _has_child(db, key)
    return True


def _has_child(db: Database, key: Key) -> bool:
    thread, _, id = key
    newest = db.links(thread, 1)
    links = newest if any(link[0] == id for link in newest) else db.links(thread)
    return any(parent == id for _, _, parent in links)


def may_have_handed_off(task: Task) -> bool:
    """Whether a task's rows are those that a handoff to the parent graph leaves.

    Python stores no row for a handoff, and JavaScript an error.
    """
    if task.has(ERROR):
        return not task.wrote and str(task.error).startswith("ParentCommand")
    return not task.wrote and (not task.has(INTERRUPT) or task.has(RESUME))


def applied_early(record: Record, tasks: Sequence[Task]) -> list[str]:
    """Return the channels that already hold an unapplied step's writes.

    Exit durability saves the state as the failure left it, with the step half applied.
    """
    began = [
        version
        for task in tasks
        if task.wrote and task.due
        for version in _trigger_versions(record, task)
    ]
    written = {
        w.channel: None for task in tasks for w in task.writes if w.channel in record.versions
    }
    return [name for name in written if began and max(began) < record.versions[name]]


def _trigger_versions(record: Record, task: Task) -> list[Any]:
    assert task.due
    versions = record.seen[task.name] if task.due.spent else record.versions
    return [versions[name] for name in task.due.triggers or (SENDS,) if versions.get(name)]
