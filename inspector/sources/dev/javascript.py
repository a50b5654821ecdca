"""The JSON files of the JavaScript server: a MemorySaver's two maps, the runs and the store."""

import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

from msgspec import Raw, Struct
from msgspec.json import decode

from inspector.sources.dev.feed import DevFeed, DevThread
from inspector.sources.dev.files import JAVASCRIPT_FILES, SavedFile
from inspector.sources.mirror import Place, ThreadRows
from inspector.sources.runs import Runs
from inspector.storage import CheckpointRow, Key, WriteRow
from inspector.storage.store import HeldStore, ItemRow, Store

T = TypeVar("T")


class _File(Struct, Generic[T]):
    """A file as superjson writes it. Bytes are in base64, and a Map is a list of pairs."""

    json: T


class _JavaScriptWrite(Struct, array_like=True):
    task: str
    channel: str
    value: bytes
    path: str | None = None


class _Saver(Struct):
    storage: dict[str, dict[str, dict[str, tuple[bytes, bytes, str | None]]]] = {}
    writes: dict[str, dict[str, _JavaScriptWrite]] = {}


class _JavaScriptItem(Struct, rename="camel"):
    namespace: list[str]
    value: Raw
    created_at: str | None = None
    updated_at: str | None = None


class _Store(Struct):
    data: list[tuple[str, list[tuple[str, _JavaScriptItem]]]]


_Writes = dict[str, dict[Place, list[WriteRow]]]


def _read_saver(data: bytes) -> tuple[_Saver, _Writes]:
    saver = decode(data, type=_File[_Saver]).json
    by_thread: _Writes = defaultdict(dict)
    for text, writes in saver.writes.items():
        key = decode(text, type=Key)
        by_thread[key[0]][key[1:]] = [
            WriteRow(
                *key, w.task, w.path or "", int(name.rpartition(",")[2]), w.channel, "json", w.value
            )
            for name, w in writes.items()
        ]
    return saver, by_thread


def saver_file(folder: Path, label: str) -> SavedFile[tuple[_Saver, _Writes]]:
    return SavedFile(folder / JAVASCRIPT_FILES[0], label, _read_saver, (_Saver(), {}))


def _read_runs(data: bytes) -> Runs:
    ops = json.loads(data)["json"]
    return Runs(ops["runs"].values(), ops["threads"].values())


def _read_store(data: bytes) -> Store:
    return HeldStore(
        ItemRow(".".join(it.namespace), key, bytes(it.value), it.created_at, it.updated_at, None)
        for _, items in decode(data, type=_File[_Store]).json.data
        for key, it in items
    )


class JavaScriptFeed(DevFeed):
    def __init__(self, folder: Path, label: str) -> None:
        _, runs, store = (folder / name for name in JAVASCRIPT_FILES)
        self._saver = saver_file(folder, label)
        super().__init__(
            folder,
            label,
            [self._saver],
            SavedFile(runs, label, _read_runs, Runs()),
            SavedFile[Store | None](store, label, _read_store, None),
        )

    def threads(self) -> Iterable[str]:
        return self._saver.content[0].storage

    def _has_checkpoints(self, thread: str) -> bool:
        return any(self._saver.content[0].storage.get(thread, {}).values())

    def pull(self, thread: str) -> ThreadRows:
        with self._lock:
            return JavaScriptThread(thread, self._saver, self._runs.content)


class JavaScriptThread(DevThread):
    def __init__(self, thread: str, file: SavedFile[tuple[_Saver, _Writes]], runs: Runs) -> None:
        saver, writes = file.content
        super().__init__(thread, file, runs, saver.storage.get(thread, {}))
        self._saved_writes = writes.get(thread, {})

    def written(self) -> Iterable[Place]:
        return self._saved_writes

    def _writes(self, place: Place) -> list[WriteRow]:
        return list(self._saved_writes.get(place, ()))

    def _checkpoint(self, place: Place, entry: Any) -> CheckpointRow:
        checkpoint, metadata, _ = entry
        with suppress(ValueError, RecursionError):  # Damage is for the reader of rows to name.
            metadata = self._with_run(decode(metadata, type=dict[str, Any]))
        return CheckpointRow(self.thread, *place, "json", checkpoint, metadata)
