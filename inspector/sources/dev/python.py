"""The pickles of the Python server: an InMemorySaver's three maps, the runs and the store."""

import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from inspector.history.channels import SENDS
from inspector.sources.dev.feed import DevFeed, DevThread, reading
from inspector.sources.dev.files import PYTHON_FILES, SavedFile
from inspector.sources.mirror import Place, ThreadRows
from inspector.sources.runs import Runs, utc_time
from inspector.storage import BlobRow, CheckpointRow, Key, WriteRow
from inspector.storage.database import UNKNOWN
from inspector.storage.store import HeldStore, ItemRow, Store
from inspector.values import Cell, to_json
from inspector.values.inert_pickle import Unpickled
from inspector.values.secrets import always_masked

_Blob = tuple[str, bytes]
_Checkpoints = dict[str, dict[str, dict[str, tuple[_Blob, _Blob, str | None]]]]
_Values = dict[tuple[str, str, str, str | int | float], _Blob]
_Writes = dict[str, dict[Place, Any]]

_NOT_SAVED = f"{UNKNOWN}`langgraph dev` has not saved it", b""


class _Write(msgspec.Struct, array_like=True):
    task: str
    channel: str
    value: _Blob
    path: str = ""


def _checked(content: Any, shape: Any) -> Any:
    return msgspec.convert(content, shape, builtin_types=(bytes,))


def _read_checkpoints(data: bytes) -> _Checkpoints:
    # Merely asking the saver about a thread makes an entry for it, under any kind of id.
    used = {id: spaces for id, spaces in Unpickled(data).root.items() if any(spaces.values())}
    checkpoints: _Checkpoints = _checked(used, _Checkpoints)
    return checkpoints


def _read_writes(data: bytes) -> _Writes:
    by_thread: _Writes = defaultdict(dict)
    used = {key: writes for key, writes in Unpickled(data).root.items() if writes}
    for key, writes in _checked(used, dict[Key, Any]).items():
        by_thread[key[0]][key[1:]] = writes
    return by_thread


def _read_values(data: bytes) -> _Values:
    values: _Values = _checked(Unpickled(data).root, _Values)
    return values


def _read_runs(data: bytes) -> Runs:
    ops = Unpickled(data)
    return Runs(ops.root.get("runs", ()), ops.root.get("threads", ()), ops.value)


class _PickledStore(HeldStore):
    """The dev server's store, whose items are made only when one is asked for.

    Making values of all items takes long, and most commands never ask for one.
    """

    def __init__(self, data: bytes) -> None:
        self._pickle = Unpickled(data)
        spaces = self._pickle.root.items()
        self._spaces = {".".join(namespace): items for namespace, items in spaces}
        super().__init__(
            ItemRow(prefix, _checked(key, str), b"", None, None, None)
            for prefix, items in self._spaces.items()
            for key, _ in items.items()
        )

    def items(
        self, prefix: str, *, key: str | None, after: str | None, limit: int
    ) -> list[ItemRow]:
        return list(map(self._filled, super().items(prefix, key=key, after=after, limit=limit)))

    def _filled(self, row: ItemRow) -> ItemRow:
        item = to_json(self._pickle.value(self._spaces[row.prefix][row.key]))
        fields = item if isinstance(item, dict) and "value" in item else {"value": item}
        created, updated = (fields.get(name) for name in ("created_at", "updated_at"))
        value = json.dumps(fields["value"]).encode()
        return row._replace(value=value, created=utc_time(created), updated=utc_time(updated))


class PythonFeed(DevFeed):
    def __init__(self, folder: Path, label: str) -> None:
        checkpoints, writes, values, runs, store = (folder / name for name in PYTHON_FILES)
        self.checkpoints = SavedFile[_Checkpoints](checkpoints, label, _read_checkpoints, {})
        self.writes = SavedFile[_Writes](writes, label, _read_writes, {})
        self.values = SavedFile[_Values](values, label, _read_values, {})
        super().__init__(
            folder,
            label,
            [self.checkpoints, self.writes, self.values],
            SavedFile(runs, label, _read_runs, Runs()),
            SavedFile[Store | None](store, label, _PickledStore, None),
        )

    def threads(self) -> Iterable[str]:
        return self.checkpoints.content

    def _has_checkpoints(self, thread: str) -> bool:
        return thread in self.checkpoints.content

    def pull(self, thread: str) -> ThreadRows:
        with self._lock:
            return _Thread(thread, self, self._runs.content)

    def notices(self) -> list[str]:
        lacking = self.checkpoints.content and self.writes.digest is None
        missing = f"{self.writes.label} is missing, and with it all writes, errors and questions."
        return [*([missing] if lacking else []), *super().notices()]


class _Thread(DevThread):
    def __init__(self, thread: str, feed: PythonFeed, runs: Runs) -> None:
        super().__init__(thread, feed.checkpoints, runs, feed.checkpoints.content.get(thread, {}))
        self._writes_file = feed.writes
        self._saved_writes = feed.writes.content.get(thread, {})
        self._values = feed.values.content

    def written(self) -> Iterable[Place]:
        return self._saved_writes

    def _writes(self, place: Place) -> list[WriteRow]:
        with reading(self._writes_file):
            saved = _checked(self._saved_writes.get(place, {}), dict[tuple[str, int], _Write])
        return [
            WriteRow(self.thread, *place, w.task, w.path, idx, w.channel, *w.value)
            for (_, idx), w in saved.items()
        ]

    def _checkpoint(self, place: Place, entry: Any) -> CheckpointRow:
        """Return a checkpoint as a row in PostgreSQL's form, which also keeps the values apart."""
        stored, stored_metadata, parent = entry
        notes, checkpoint = _as_json(stored_metadata), _as_json(stored)
        metadata = self._with_run(notes) if notes else b""
        versions = checkpoint.get("channel_versions")
        # The oldest savers keep the values inside. Damage is for the reader of rows to name.
        if "channel_values" in checkpoint or not isinstance(versions, dict):
            return CheckpointRow(self.thread, *place, stored[0], stored[1], metadata)
        blobs = []
        for channel, version in sorted(versions.items()):
            tag, data = self._values.get((self.thread, place[0], channel, version), _NOT_SAVED)
            if tag != "empty":
                blobs.append(BlobRow(channel, str(version), tag, len(data), data))
        sends = self._sends((place[0], parent)) if checkpoint.get("v") in (1, 2, 3) else ()
        document = msgspec.json.encode(checkpoint)
        return CheckpointRow(self.thread, *place, "json", document, metadata, blobs, sends)

    def _sends(self, parent: Place) -> list[_Blob]:
        sent = sorted(self._writes(parent), key=lambda write: (write.path, write.task, write.idx))
        return [(write.type, write.value) for write in sent if write.channel == SENDS]


def _as_json(blob: _Blob) -> dict[str, Any]:
    """Empty if it is damaged."""
    if blob[0] == "msgpack":
        with suppress(ValueError, TypeError, RecursionError):
            plain = _plain_map(blob[1])
            msgspec.json.encode(plain)
            return plain
    with always_masked():
        value = Cell(*blob).value
        return to_json(value) if isinstance(value, dict) else {}


_plain_map = msgspec.msgpack.Decoder(dict[str, Any]).decode
