"""Storing a fork: the selected rows, with the edits and a note of their origin."""

import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

from inspector.analysis.calls.captured import copy_calls
from inspector.analysis.calls.changes import NOTES, Noted, note_of, noted_changes
from inspector.errors import Refusal, Remedy
from inspector.history import Checkpoint, History, Origin, Task
from inspector.history.channels import JOIN, SENDS, edge_target
from inspector.history.forks import MARKER, MARKER_VERSION
from inspector.protocol.code import Given
from inspector.protocol.requests import Departure, DueTask, Edit, EditMade, Routing, RowChanges
from inspector.protocol.rows import Json, Place
from inspector.replay.events import Notice, OnEvent
from inspector.replay.forks.packing import joined, split
from inspector.replay.forks.selection import Selection, read_rows, read_writes, whole_past
from inspector.replay.job import Start
from inspector.replay.planning import Plan, choose_name
from inspector.storage import Address
from inspector.storage.writing import FullRow, NameTaken, Writer, write_key
from inspector.values import MISSING, Cell, Secret, Value, format_path, opened, to_json
from inspector.values.secrets import always_masked, masked
from inspector.values.traces import TRACES

_RAN = "ran"
"""In a fork's marker, when a step that had asked was last run."""


def replaced_channels(start: Start) -> list[str]:
    """Return the channels that the edits set whole, so that their old value does not matter."""
    return [] if start.as_node else [edit.path[0] for edit in start.edits if len(edit.path) == 1]


def departure(start: Start, rows: Selection) -> Departure:
    at = start.at or start.history.head
    _refuse_masks(start)
    edits = [
        Edit(
            tuple(part if isinstance(part, int | float | None) else str(part) for part in path),
            format_path(path),
            None if value is MISSING else Given(value),
            merge=bool(start.as_node),
        )
        for path, value in start.edits
    ]
    last_step = [_routing(task) for task in _last_step(start.history, at)]
    tasks = [DueTask(t.id, t.name, t.due.send) for t in start.history.tasks(at) if t.due]
    place = Place(at.ns, at.id)
    return Departure(place, list(rows.live), edits, start.as_node, last_step, tasks, start.resent)


def _refuse_masks(start: Start) -> None:
    """Refuse a value that was copied from a view, with the mask where its secret had been."""
    for path, value in start.edits:
        if Secret.MASK in str(value):
            old = start.history.value_at(start.checkpoint, path)
            if Secret.MASK in str(masked(to_json(old))) and Secret.MASK not in _texts_of(old):
                raise Refusal(
                    f"The new {format_path(path)} has {Secret.MASK} in place of a secret.",
                    "Edit a part beside the secret, or take the value from a view that shows it.",
                    Remedy("reveal"),
                )


def _texts_of(value: Value) -> str:
    value = opened(value)
    if isinstance(value, dict | list):
        return " ".join(map(_texts_of, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""


def asked_at(start: Start, rows: Selection) -> float | None:
    """Return when the stored questions were last asked.

    That is at their checkpoint, or when a run of ours last took that checkpoint up.
    """
    history = start.history
    records = [history.record(checkpoint) for checkpoint in rows.live.values()]
    markers = [record.metadata.get(MARKER) for record in records]
    ran = [marker.get(_RAN) for marker in markers if isinstance(marker, dict)]
    made = [datetime.fromisoformat(record.time).timestamp() for record in records if record.time]
    return max([*made, *(each for each in ran if isinstance(each, float))], default=None)


def _last_step(history: History, checkpoint: Checkpoint) -> list[Task]:
    """Return the tasks that made a checkpoint. None are known where the recording skips steps."""
    parent = history.parent(checkpoint)
    follows = parent and history.record(checkpoint).follows(history.record(parent))
    return history.makers(checkpoint) if follows else []


def _routing(task: Task) -> Routing:
    def routes(channel: str) -> bool:
        return channel == SENDS or bool(edge_target(channel) and not channel.startswith(JOIN))

    return Routing(task.name, [row for row in task.rows if routes(row.channel)])


def store(
    start: Start,
    plan: Plan,
    rows: Selection,
    changes: RowChanges,
    writer: Writer,
    on_event: OnEvent,
    *,
    runs: bool = False,
    given: Json | None = None,
) -> str:
    """Store a new fork, or the edits to a thread in place, and return the thread's name.

    `runs` says that a run is about to go on from it, and `given` is what to keep of that run.
    """
    history = start.history
    changed = {row.id: row for row in changes.checkpoints}
    written, dropped = changes.writes, changes.dropped
    at = (start.at or history.head).id
    with always_masked():
        note = _note_of_edits(changes.edits, hide=rows.encrypted)
    has_asked = any(task.interrupts for task in history.tasks(start.checkpoint))
    if runs and has_asked and (plan.origin or history.origin):
        changed[at] = _marked(changed.get(at, rows.checkpoints[at]), **{_RAN: time.time()})
    if given and not rows.encrypted and (plan.origin or history.origin):
        root = history.stack(start.checkpoint)[0].id
        changed[root] = with_run(changed.get(root, rows.checkpoints[root]), given)
    if plan.origin is None:
        if changes.restarted:
            raise Refusal(
                "The edit starts a subgraph again, whose stored steps cannot be taken back.",
                "Run it on a fork, or edit the value at the subgraph's own checkpoint.",
            )
        if note:
            changed[at] = _marked(changed[at], edits=note)
        in_place = list(in_form(changed.values(), writer))
        writer.change(plan.thread, in_place, written, [*rows.forgotten, *dropped])
        return plan.thread

    restarted = set(changes.restarted)
    checkpoints = {id: r for id, r in (rows.checkpoints | changed).items() if r.ns not in restarted}
    writes = {**rows.writes, **{write_key(write): write for write in written}}
    kept = [write for key, write in writes.items() if key not in dropped]
    past = []
    if plan.keep and plan.destination != history.db.address:
        ends = [end for ns, end in rows.live.items() if ns not in restarted]
        past = [c for c in whole_past(history, ends) if c.id not in checkpoints]
    oldest = min(
        [c.id for c in past if not c.ns] + [r.id for r in checkpoints.values() if not r.ns]
    )
    origin = plan.origin
    noted = [
        *noted_changes(history, start.at),
        *([Noted(at, start.models)] if start.models else []),
    ]
    models = {NOTES: [note_of(each, encrypted=rows.encrypted) for each in noted]}

    def marked(row: FullRow) -> FullRow:
        if row.id == at:
            return _marked(
                row, origin=origin._asdict(), edits=note, as_node=start.as_node, **models
            )
        return with_origin(row, origin) if row.id == oldest else row

    name = plan.thread
    while True:
        every = map(marked, chain(checkpoints.values(), read_rows(history, past)))
        try:
            writer.create_thread(
                name, in_form(every, writer), chain(kept, read_writes(history, past))
            )
        except NameTaken:
            if start.where.name is not None:
                raise
            name = choose_name(plan.destination, None, history.thread)
        else:
            writer.hold(name, max(r.id for r in checkpoints.values() if not r.ns))
            break

    if not plan.keep:
        return name
    # A task that starts again makes its calls again. The rest of the past stays with the origin.
    tasks, whole = {(write.checkpoint, write.task) for write in kept}, {each.id for each in past}
    try:
        copy_calls(
            history,
            plan.destination,
            name,
            lambda call: call.checkpoint in whole or (call.checkpoint, call.task) in tasks,
        )
    except Refusal as refusal:
        on_event(Notice(f"{refusal.cause} So the fork lacks its earlier model calls."))
    return name


def in_form(rows: Iterable[FullRow], writer: Writer) -> Iterator[FullRow]:
    return map(split if writer.keeps_values_apart else joined, rows)


def _note_of_edits(edits: Sequence[EditMade], *, hide: bool) -> list[Json]:
    """Return the edits as a fork's marker lists them.

    Metadata is never encrypted, so for an encrypted thread it must not hold the values.
    """
    return [
        {"path": format_path(edit.path)}
        | {
            side: {"$unknown": "encrypted"} if hide else to_json(Cell(*blob).value)
            for side, blob in (("old", edit.old), ("new", edit.new))
            if blob
        }
        for edit in edits
    ]


def with_origin(row: FullRow, origin: Origin) -> FullRow:
    return _marked(row, origin=origin._asdict())


def with_run(row: FullRow, given: Json) -> FullRow:
    return _marked(row, run=given)


def with_traces_of(row: FullRow, given: Json) -> FullRow:
    """Any checkpoint may quote the run's secrets, and may be the only one that a view reads."""
    return _marked(row, **{TRACES: given[TRACES]}) if TRACES in given else row


def holds_encrypted_threads(destination: Address) -> bool:
    """Whether a database's newest thread is encrypted, so that a new one should be too."""
    if not destination.exists():
        return False
    with destination.open() as db:
        firsts = [(key.thread, "", key.first) for key in db.recent_thread_keys(1) if key.first]
        return any("+" in write.type for write in db.writes(firsts))


def _marked(row: FullRow, **notes: Any) -> FullRow:
    metadata = row.read_metadata()
    earlier = metadata.get(MARKER)
    marker = dict(earlier) if isinstance(earlier, dict) else {}
    # A fork of a fork keeps the edits that are already in this checkpoint.
    notes["edits"] = [*marker.get("edits", ()), *notes.get("edits", ())]
    marker.update({"v": MARKER_VERSION, **{key: note for key, note in notes.items() if note}})
    return row.with_metadata({**metadata, MARKER: marker})
