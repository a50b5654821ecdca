"""Rows and values in the form in which they pass to and from the child."""

import json

from inspector.replay.forks.packing import joined, with_metadata
from inspector.replay.wire import Json
from inspector.storage import WriteRow
from inspector.storage.writing import FullRow
from inspector.values import Cell, Value


def send_checkpoint(row: FullRow) -> Json:
    row = joined(row)
    place = {"ns": row.ns, "id": row.id, "parent": row.parent}
    return {**place, "metadata": json.loads(row.metadata), "type": row.type, "data": row.checkpoint}


def receive_checkpoint(sent: Json) -> FullRow:
    row = FullRow(sent["ns"], sent["id"], sent["parent"], sent["type"], sent["data"], b"")
    return with_metadata(row, sent["metadata"])


def send_write(write: WriteRow) -> Json:
    sent = write._asdict()
    sent["data"] = sent.pop("value")
    return sent


def receive_write(sent: Json) -> WriteRow:
    fields = (sent[name] for name in ("ns", "checkpoint", "task", "path", "idx", "channel", "type"))
    return WriteRow._make(("", *fields, sent["data"]))


def receive_value(sent: Json) -> Value:
    return Cell(sent["type"], sent["data"]).value
