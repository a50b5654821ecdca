"""From MongoDBSaver's documents to rows. Values keep their bytes."""

import json
from contextlib import suppress
from typing import Any

import msgspec

from inspector.storage import CheckpointRow, Key, WriteRow
from inspector.storage.database import UNKNOWN
from inspector.values import Unreadable, to_json
from inspector.values.decode import decode, decrypt

Document = dict[str, Any]


def key_of(document: Document) -> Key:
    return str(document["thread_id"]), document["checkpoint_ns"], document["checkpoint_id"]


def checkpoint_row(document: Document) -> CheckpointRow:
    return CheckpointRow(*key_of(document), *_blob(document, "checkpoint"), metadata_of(document))


def write_row(document: Document) -> WriteRow:
    task, path, channel = (str(document.get(f) or "") for f in ("task_id", "task_path", "channel"))
    idx = int(idx) if isinstance(idx := document.get("idx"), int | float) else 0
    return WriteRow(*key_of(document), task, path, idx, channel, *_blob(document, "value"))


def _blob(document: Document, field: str) -> tuple[str, bytes]:
    tag, data = document.get("type"), document.get(field)
    if isinstance(tag, str) and isinstance(data, bytes):
        return tag, bytes(data)
    return f"{UNKNOWN}its document is not as MongoDBSaver writes it", b""


def metadata_of(document: Document) -> bytes:
    """Return a document's metadata as JSON.

    Python's saver serializes each leaf by itself, and that of LangGraph.js the whole.
    """
    stored = document.get("metadata")
    if isinstance(stored, bytes):
        return bytes(stored)
    plain = _plain(stored or {})
    try:
        return msgspec.json.encode(plain)
    except UnicodeEncodeError:
        return json.dumps(plain).encode()


def _plain(stored: Any) -> Any:
    if isinstance(stored, dict):
        return {key: _plain(item) for key, item in stored.items()}
    match stored:
        case ["msgpack", bytes(data)]:
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                return _scalar(data)
            return to_json(decode("msgpack", data))
        case [str(tag), bytes(data)]:
            blob = decrypt(tag, data) if "+" in tag else (tag, data)
            return None if isinstance(blob, Unreadable) else to_json(decode(*blob))
        case bytes():  # Of a saver before 0.2.
            return to_json(decode("json", stored))
    return stored if isinstance(stored, str | int | float) else None


_scalar = msgspec.msgpack.Decoder(str | int).decode
