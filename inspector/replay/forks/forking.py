"""Storing a fork: the selected rows, with the edits and a note of their origin."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from inspector.history import Checkpoint, History, Origin, Task
from inspector.history.channels import ERROR, JOIN, SENDS, edge_target
from inspector.history.forks import MARKER, MARKER_VERSION
from inspector.replay.forks.packing import joined, split, with_metadata
from inspector.replay.forks.selection import Selection, read_rows, read_writes, whole_past
from inspector.replay.planning import Plan, choose_name
from inspector.replay.requests import Start
from inspector.replay.sending import receive_checkpoint, receive_value, receive_write, send_write
from inspector.replay.wire import Json
from inspector.storage import open_database
from inspector.storage.destination import Destination
from inspector.storage.writing import FullRow, NameTaken, Writer, write_key
from inspector.values import MISSING, format_path, to_json
from inspector.values.secrets import always_masked

NO_CHANGES: Json = {"edits": [], "checkpoints": [], "writes": [], "dropped": []}
NOTHING_TO_EDIT: Json = {"live": [], "edits": [], "as_node": None, "recorded_nodes": []}


def edit_request(start: Start, rows: Selection) -> Json:
    """The part of a request that has the child check and edit the rows."""
    history = start.history
    at = start.at or history.head
    edits = [
        {"path": edit.path, "label": format_path(edit.path), "merge": edit.merge}
        | ({} if edit.value is MISSING else {"value": edit.value})
        for edit in start.edits
    ]
    return {
        "at": [at.ns, at.id],
        "live": list(rows.live),
        "ran": [task.name for task in _last_step(history, at)],
        "edits": edits,
        "as_node": start.as_node,
        "last_step": list(_routing_into(history, at)) if start.as_node else [],
        "recorded_nodes": sorted({call.node for call in history.all_calls}),
    }


def _last_step(history: History, checkpoint: Checkpoint) -> list[Task]:
    """None are known where the recording skips steps, as with `durability="exit"`."""
    parent = history.parent(checkpoint)
    follows = parent and history.record(checkpoint).follows(history.record(parent))
    return history.makers(checkpoint) if follows else []


def _routing_into(history: History, checkpoint: Checkpoint) -> Iterator[Json]:
    """The nodes that made a checkpoint, each with the writes by which it chose what is next."""
    for task in _last_step(history, checkpoint):
        yield {"node": task.name, "channel": "", "type": "null", "data": b""}
        for row in task.rows:
            is_goto = edge_target(row.channel) and not row.channel.startswith(JOIN)
            if is_goto or row.channel == SENDS:
                yield {"node": task.name, **send_write(row)}


def forget_failures(history: History, rows: Selection) -> None:
    """The tasks that failed are about to run again, and in the fork they have not failed yet."""
    for checkpoint in rows.live.values():
        for task in history.tasks(checkpoint):
            for row in task.rows:
                if row.channel == ERROR and not task.handled:
                    rows.writes.pop(write_key(row), None)


def store(start: Start, plan: Plan, rows: Selection, changes: Json, writer: Writer) -> str:
    """Store a new fork, or the edits to a thread in place. Returns the thread's name."""
    history = start.history
    changed = {sent["id"]: receive_checkpoint(sent) for sent in changes["checkpoints"]}
    written = [receive_write(sent) for sent in changes["writes"]]
    dropped = [tuple(key) for key in changes["dropped"]]
    at = (start.at or history.head).id
    with always_masked():
        note = _note_of_edits(changes["edits"], hide=rows.encrypted)
    if plan.origin is None:
        if note:
            changed[at] = _marked(changed[at], edits=note)
        in_place = list(in_form(changed.values(), writer))
        writer.change(plan.thread, in_place, written, dropped, head=at)
        return plan.thread

    checkpoints = {**rows.checkpoints, **changed}
    writes = {**rows.writes, **{write_key(write): write for write in written}}
    kept = [write for key, write in writes.items() if key not in dropped]
    past = []
    if plan.destination.target != history.db.target:
        past = [c for c in whole_past(history, rows.live.values()) if c.id not in checkpoints]
    oldest = min(
        [c.id for c in past if not c.ns] + [r.id for r in checkpoints.values() if not r.ns]
    )
    origin = plan.origin

    def marked(row: FullRow) -> FullRow:
        if row.id == at:
            return _marked(row, origin=origin._asdict(), edits=note, as_node=start.as_node)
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
            name = choose_name(Destination.named(plan.destination.target), None, history.thread)
        else:
            return name


def in_form(rows: Iterable[FullRow], writer: Writer) -> Iterator[FullRow]:
    return map(split if writer.keeps_values_apart else joined, rows)


def _note_of_edits(edits: list[Json], *, hide: bool) -> list[Json]:
    """Metadata is never encrypted, so for an encrypted thread it must not hold the values."""
    return [
        {"path": format_path(tuple(edit["path"]))}
        | {
            side: {"$unknown": "encrypted"} if hide else to_json(receive_value(edit[side]))
            for side in ("old", "new")
            if side in edit
        }
        for edit in edits
    ]


def with_origin(row: FullRow, origin: Origin) -> FullRow:
    return _marked(row, origin=origin._asdict())


def holds_encrypted_threads(destination: Destination) -> bool:
    """Judged by its newest thread. A new thread there should not be the one in the clear."""
    if not destination.exists:
        return False
    with open_database(destination.target) as db:
        firsts = [(key.thread, "", key.first) for key in db.recent_thread_keys(1) if key.first]
        return any("+" in write.type for write in db.writes(firsts))


def _marked(row: FullRow, **notes: Any) -> FullRow:
    metadata = json.loads(row.metadata)
    earlier = metadata.get(MARKER)
    marker = dict(earlier) if isinstance(earlier, dict) else {}
    # A fork of a fork keeps the edits that are already in this checkpoint.
    notes["edits"] = [*marker.get("edits", ()), *notes.get("edits", ())]
    marker.update({"v": MARKER_VERSION, **{key: note for key, note in notes.items() if note}})
    return with_metadata(row, {**metadata, MARKER: marker})
