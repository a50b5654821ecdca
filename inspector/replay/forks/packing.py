"""A checkpoint in SQLite's form, one blob, and in PostgreSQL's, with its values apart.

Values move as the bytes that they are, so no class is needed and none is lost.
"""

import json
import math
from typing import Any

import msgspec
from msgspec import Raw, msgpack

from inspector.errors import Refusal
from inspector.history.task_ids import is_javascript_time
from inspector.storage import BlobRow, CheckpointRow, Database
from inspector.storage.writing import FullRow
from inspector.values import Unreadable
from inspector.values.decode import decrypt, encrypt

_SNAPSHOT_CODE = 7
_parts = msgpack.Decoder(dict[str, Raw]).decode
_json_parts = msgspec.json.Decoder(dict[str, Raw]).decode


def full_row(db: Database, row: CheckpointRow, parent: str | None) -> FullRow:
    """Return a checkpoint's row with every value fetched."""
    blobs = None
    if row.blobs is not None:
        blobs = [blob._replace(data=db.blob(row.thread, row.ns, blob)) for blob in row.blobs]
        blobs += [BlobRow(_OLD_SENDS, "", kind, len(data), data) for kind, data in row.sends]
    return FullRow(row.ns, row.id, parent, row.type, row.checkpoint, row.metadata, blobs)


_OLD_SENDS = ""
"""Stands for the channel of the Sends that formats before 4 keep outside the channels."""


def joined(row: FullRow) -> FullRow:
    if row.blobs is None:
        return row
    checkpoint = json.loads(row.checkpoint)
    plain = [(blob.channel, *_plain(blob.type, blob.data or b"")) for blob in row.blobs]
    javascript = is_javascript_time(checkpoint.get("ts", ""))
    tags = {tag for _, tag, _ in plain}
    kind = "json" if "json" in tags or (javascript and "msgpack" not in tags) else "msgpack"
    values = checkpoint.setdefault("channel_values", {})
    for channel, tag, data in plain:
        if channel == _OLD_SENDS:
            checkpoint.setdefault("pending_sends", []).append(_embedded(kind, tag, data, "a Send"))
        else:
            values[channel] = _embedded(kind, tag, data, channel)
    data = msgspec.json.encode(checkpoint) if kind == "json" else msgpack.encode(checkpoint)
    if any("+" in blob.type for blob in row.blobs):
        kind, data = encrypt(kind, data)
    return row._replace(type=kind, checkpoint=data, blobs=None)


def _embedded(kind: str, tag: str, data: bytes, channel: str) -> Any:
    if tag == kind:
        return Raw(data)
    if tag == "null":
        return None
    if tag in ("bytes", "bytearray"):
        as_javascript = {"lc": 2, "type": "constructor", "id": ["Uint8Array"], "method": "from"}
        return data if kind == "msgpack" else {**as_javascript, "args": [list(data)]}
    raise Refusal(
        f"{channel} is stored as {tag}, which cannot be put into a {kind} checkpoint.",
        "Start from a checkpoint without that value.",
    )


def split(row: FullRow) -> FullRow:
    if row.blobs is not None:
        return row
    if row.type == "json":
        return _split_json(row)
    parts, values = _opened(row)
    checkpoint = {
        key: msgpack.decode(part) for key, part in parts.items() if key != "channel_values"
    }
    inline = checkpoint["channel_values"] = {}
    blobs = []
    for channel, raw in values.items():
        value = msgpack.decode(raw)
        if _fits_jsonb(value):
            inline[channel] = value
            continue
        if isinstance(value, msgpack.Ext) and value.code == _SNAPSHOT_CODE:
            inline[channel] = True  # How PostgresSaver finds a DeltaChannel's snapshot.
        kind, data = "msgpack", bytes(raw)
        if "+" in row.type:
            kind, data = encrypt(kind, data)
        version = str(checkpoint["channel_versions"][channel])
        blobs.append(BlobRow(channel, version, kind, len(data), data))
    return row._replace(type="json", checkpoint=msgspec.json.encode(checkpoint), blobs=blobs)


def _split_json(row: FullRow) -> FullRow:
    """Return a JSON checkpoint with its values moved out into blobs.

    The saver of LangGraph.js reads no value from the checkpoint's own row.
    """
    parts = _json_parts(row.checkpoint)
    values, versions = _json_parts(parts["channel_values"]), _json_parts(parts["channel_versions"])
    blobs = [
        BlobRow(channel, bytes(versions[channel]).decode().strip('"'), "json", len(raw), bytes(raw))
        for channel, raw in values.items()
        if channel in versions
    ]
    return row._replace(
        checkpoint=msgspec.json.encode({**parts, "channel_values": {}}), blobs=blobs
    )


def _fits_jsonb(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value) and abs(value) < 1e15  # jsonb writes 1e15 as an integer.
    return value is None or isinstance(value, int) or (isinstance(value, str) and "\0" not in value)


def with_value(row: FullRow, channel: str, value: Any) -> FullRow:
    """Return the row with a channel set to something that msgspec can encode."""
    row = joined(row)
    if row.type == "json":
        parts = _json_parts(row.checkpoint)
        values = {**_json_parts(parts["channel_values"]), channel: value}
        return row._replace(checkpoint=msgspec.json.encode({**parts, "channel_values": values}))
    parts, values = _opened(row)
    kind = "msgpack"
    data = msgpack.encode({**parts, "channel_values": {**values, channel: value}})
    if "+" in row.type:
        kind, data = encrypt(kind, data)
    return row._replace(type=kind, checkpoint=data)


def _opened(row: FullRow) -> tuple[dict[str, Raw], dict[str, Raw]]:
    tag, data = _plain(row.type, row.checkpoint)
    if tag != "msgpack":
        raise Refusal(
            f"Checkpoint {row.id} is one {tag} blob, which cannot be taken apart.",
            "Keep this thread in a SQLite file.",
        )
    try:
        parts = _parts(data)
        return parts, _parts(parts["channel_values"])
    except (msgspec.DecodeError, KeyError) as error:
        raise Refusal(f"Checkpoint {row.id} is damaged ({error}).") from None


def _plain(tag: str, data: bytes) -> tuple[str, bytes]:
    plain = decrypt(tag, data) if "+" in tag else (tag, data)
    if isinstance(plain, Unreadable):
        raise Refusal(f"A value is {plain.reason}.")
    return plain
