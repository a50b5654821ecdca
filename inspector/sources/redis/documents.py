"""From RedisSaver's JSON to rows in LangGraph's usual encoding, which can be run from."""

from base64 import b64decode
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import msgpack

from inspector.history.channels import ERROR
from inspector.history.task_ids import is_javascript_time
from inspector.sources import objects
from inspector.storage import BlobRow, CheckpointRow, Key, WriteRow
from inspector.storage.database import UNKNOWN
from inspector.values.model import DAMAGE, lost

Document = dict[str, Any]

_NO_ID = "00000000-0000-0000-0000-000000000000"
_FOREIGN = f"{UNKNOWN}its document is not as RedisSaver writes it"
# LangChain's JSON names its classes by where they once were.
_MOVED = {
    "langchain.schema.document": "langchain_core.documents",
    "langchain.schema.agent": "langchain_core.agents",
}
_UNDEFINED = {"lc": 2, "type": "undefined"}
_LIBRARIES = ("langchain", "langgraph", "builtins", "pydantic")
_MESSAGES = ("langchain.schema.messages", "langchain_core.messages")


def parent_of(stored: object, id: str) -> str | None:
    """Older savers gave a first checkpoint itself for a parent."""
    return stored if isinstance(stored, str) and stored not in ("", _NO_ID, id) else None


def _is_javascript(document: Document) -> bool:
    return is_javascript_time(str(document["checkpoint"].get("ts")))


def values_kept_apart(key: Key, document: Document) -> dict[str, bytes]:
    """Return the Redis key of each channel that the checkpoint's own document leaves out.

    LangGraph.js's saver puts there only the channels that the last step wrote.
    """
    match document:
        case {"checkpoint": {"channel_values": dict(held), "channel_versions": dict(versions)}}:
            return {
                name: f"checkpoint_blob:{key[0]}:{key[1]}:{name}:{version}".encode(errors="replace")
                for name, version in versions.items()
                if name not in held and _is_javascript(document)
            }
    return {}


def _as_json(value: Any) -> tuple[str, bytes]:
    return "json", msgspec.json.encode(value)


def checkpoint_row(key: Key, document: Document, sends: Sequence[WriteRow]) -> CheckpointRow:
    metadata = document.get("metadata") or "{}"
    metadata = metadata.encode() if isinstance(metadata, str) else msgspec.json.encode(metadata)
    try:
        envelope = {k: v for k, v in document["checkpoint"].items() if k != "type"}
        blobs = []
        for name, value in envelope["channel_values"].items():
            version = str(envelope["channel_versions"].get(name, ""))
            is_json = _is_javascript(document)
            tag, data = _as_json(value) if is_json else _packed(value, f"{name} {version}")
            blobs.append(BlobRow(name, version, tag, len(data), data))
    except DAMAGE:
        return CheckpointRow(*key, _FOREIGN, b"", metadata)
    envelope.pop("pending_sends", None)  # The saver empties it.
    encoded = msgspec.json.encode(envelope | {"channel_values": {}})
    return CheckpointRow(*key, "json", encoded, metadata, blobs, [send.blob for send in sends])


def write_row(key: Key, document: Document) -> WriteRow:
    task, path, channel = (str(document.get(f) or "") for f in ("task_id", "task_path", "channel"))
    idx = idx if isinstance(idx := document.get("idx"), int) else 0
    if "global_idx" in document or "value" in document:  # LangGraph.js's saver wrote it.
        return WriteRow(
            *key, task, path, idx, channel, *_as_json(document.get("value", _UNDEFINED))
        )
    try:
        tag, data = str(document["type"]), b64decode(document["blob"], validate=True)
        if tag == "json":
            value = msgspec.json.decode(data)
            tag, data = _packed(_error(value) if channel == ERROR else value, f"{task} {idx}")
    except (*DAMAGE, RecursionError):
        tag, data = _FOREIGN, b""
    return WriteRow(*key, task, path, idx, channel, tag, data)


def own_classes(value: Any) -> Iterator[str]:
    """Yield the name of each object in a document whose class is the app's, and no library's."""
    match value:
        case {"lc": 2, "id": [str(package), *_, str(name)], "kwargs": fields} if fields:
            yield from () if package.startswith(_LIBRARIES) else (name,)
    for item in value.values() if isinstance(value, dict) else value:
        yield from own_classes(item) if isinstance(item, dict | list) else ()


def _error(value: Any) -> Any:
    """Other savers keep its `repr`."""
    match value:
        case {"lc": 2, "id": [*_, name]}:
            return f"{name} (RedisSaver keeps no message)"
    return value


def _packed(value: Any, origin: str) -> tuple[str, bytes]:
    try:
        return "msgpack", msgpack.encode(_revived(value, origin))
    except (*DAMAGE, RecursionError):
        return _FOREIGN, b""


def _revived(value: Any, origin: str) -> Any:
    if isinstance(value, list):
        return [_revived(item, origin) for item in value]
    if not isinstance(value, dict):
        return value
    value = {key: _revived(item, origin) for key, item in value.items()}
    match value:
        case {"lc": 1 | 2, "type": str(), "id": [*module, str(name)]}:
            return _constructed(".".join(module), name, value, origin)
        case {"__bytes__": str(text), **rest} if not rest:
            return b64decode(text)
        case {"__send__": True, "node": node, "arg": argument, **rest} if not rest:
            return objects.send(node, argument)
        case {"__delta_snapshot__": True, "value": held, **rest} if not rest:
            return objects.snapshot(held)
        case {"__interrupt__": True, "value": _}:
            return objects.question({k: v for k, v in value.items() if k != "__interrupt__"})
    return value


def _constructed(module: str, name: str, stored: Document, origin: str) -> Any:
    arguments, fields = stored.get("args"), stored.get("kwargs")
    match fields:
        case {"_secret_value": only} | {"__set_items__": only}:
            arguments = [only]
    # Of any other object the saver keeps `__dict__`, and a Decimal or a deque has none.
    if stored["type"] != "constructor" or not (arguments or fields):
        return lost(f"RedisSaver keeps nothing of a {name}", f"{origin} {name}")
    if arguments:
        return objects.with_arguments(module, name, arguments)
    if module.startswith(_MESSAGES):
        return objects.message(name, stored["kwargs"])
    return objects.with_fields(_MOVED.get(module, module), name, stored["kwargs"])
