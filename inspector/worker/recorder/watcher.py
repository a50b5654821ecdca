"""Turning what graphs do into rows and notes for the spool."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from langgraph.checkpoint.base import WRITES_IDX_MAP, get_checkpoint_metadata
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.errors import GraphBubbleUp

from ...protocol.calls import Begun, Ended
from ...protocol.channels import ERROR
from ...protocol.rows import FullRow, Json, WriteRow
from ...protocol.sightings import (
    TEST_VARIABLE,
    CallSeen,
    CheckpointSeen,
    FailureSeen,
    RunSeen,
    SavedRunSeen,
    WritesSeen,
)
from ..calls.capturing import capture_calls
from ..internals import Write
from ..internals.loops import Loop, blocking_allowed, watch_loops
from ..run.failures import failure
from . import provenance
from .serializing import dump, plain_fields
from .spool import Spool


@dataclass(eq=False)
class _Call:
    run: RunSeen | None
    """None in a subgraph."""
    newest: str | None = None
    began: int = field(default_factory=lambda: time.time_ns() // 10**6)


class Watcher:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._calls: WeakKeyDictionary[Any, _Call] = WeakKeyDictionary()
        self._by_thread: WeakValueDictionary[str, _Call] = WeakValueDictionary()
        self._undo: list[Callable[[], None]] = []

    def install(self) -> None:
        watch_loops(self, self._after)
        self._after(InMemorySaver, "put", self._saver_put)
        self._after(InMemorySaver, "put_writes", self._saver_put_writes)
        self._undo.append(capture_calls(partial(self._guarded, self._model_called)))

    def remove(self) -> None:
        while self._undo:
            self._undo.pop()()

    def _after(self, owner: Any, name: str, watch: Callable[..., None]) -> None:
        original = getattr(owner, name)

        @wraps(original)
        def watched(*args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            self._guarded(watch, *args, **kwargs)
            return result

        setattr(owner, name, watched)
        self._undo.append(lambda: setattr(owner, name, original))

    def _guarded(self, watch: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
        if self._spool.closed:
            return
        with blocking_allowed():
            try:
                watch(*args, **kwargs)
            except Exception as error:  # A recording with a silent gap would mislead.
                self._spool.give_up(f"it met {error!r}")

    def compiled(self, graph: Any) -> None:
        if graph.nodes:
            provenance.note_makers(graph)

    def began(self, loop: Loop, graph: Any) -> None:
        if _encrypts(loop.saver):
            return
        call = self._calls[loop.identity] = _Call(_run(loop, graph) if loop.is_root else None)
        if loop.is_root:
            self._by_thread[_thread(loop.config)] = call

    def made_checkpoint(self, loop: Loop) -> None:
        call = self._calls.get(loop.identity)
        if call is None or call.newest == loop.checkpoint_id:
            return
        parent, call.newest = call.newest, loop.checkpoint_id
        if not loop.has_saver:
            checkpoint = _with_text_versions(loop.checkpoint())
            self._send_checkpoint(loop.config, parent, checkpoint, loop.metadata, call.run)
        elif call.run and parent is None:
            self._spool.send(SavedRunSeen(loop.checkpoint_id, call.run))

    def wrote(self, loop: Loop, task_id: str, writes: list[Write]) -> None:
        if loop.identity not in self._calls:
            return
        for channel, error in writes:
            if channel == ERROR and isinstance(error, Exception):
                self._spool.send(FailureSeen(task_id, failure(error, loop.task_name(task_id))))
        if not loop.has_saver:
            tracked = [write for write in writes if loop.is_tracked(write[0])]
            path = loop.task_path(task_id)
            self._send_writes(loop.config, loop.checkpoint_id, tracked, task_id, path)

    def ended(self, loop: Loop, error: BaseException | None) -> None:
        failed = isinstance(error, Exception) and not isinstance(error, GraphBubbleUp)
        if error and failed and loop.identity in self._calls:
            self._spool.send(FailureSeen(loop.checkpoint_id, failure(error)))

    def _model_called(self, thread: str, begun: Begun, ended: Ended) -> None:
        for loop in filter(None, (ref() for ref in self._calls.keyrefs())):
            if begun.caller and Loop(loop).has_task(begun.caller.task):
                self._spool.send(CallSeen(thread, self._calls[loop].began, begun, ended))

    def _saver_put(
        self, saver: Any, config: Any, checkpoint: Any, metadata: Any, new_versions: Any
    ) -> None:
        call = self._by_thread.get(_thread(config))
        parent = config["configurable"].get("checkpoint_id")
        if not _encrypts(saver):
            self._send_checkpoint(config, parent, checkpoint, metadata, call.run if call else None)

    def _saver_put_writes(
        self, saver: Any, config: Any, writes: Sequence[Write], task_id: str, task_path: str = ""
    ) -> None:
        at = config["configurable"]["checkpoint_id"]
        if not _encrypts(saver):
            self._send_writes(config, at, writes, task_id, task_path)

    def _send_checkpoint(
        self, config: Any, parent: str | None, checkpoint: Json, metadata: Any, run: RunSeen | None
    ) -> None:
        row = FullRow(_ns(config), checkpoint["id"], parent, *dump(checkpoint), b"")
        row = row.with_metadata(dict(get_checkpoint_metadata(config, metadata)))
        self._spool.send(CheckpointSeen(_thread(config), row, None if row.ns else run))

    def _send_writes(
        self, config: Any, checkpoint: str, writes: Sequence[Write], task_id: str, path: str
    ) -> None:
        task = _thread(config), _ns(config), checkpoint, task_id, path
        rows = [
            WriteRow(*task, WRITES_IDX_MAP.get(channel, at), channel, *dump(value))
            for at, (channel, value) in enumerate(writes)
        ]
        if rows:
            self._spool.send(WritesSeen(rows))


def _encrypts(saver: Any) -> bool:
    """What the app encrypts is not to lie about in the clear."""
    return isinstance(getattr(saver, "serde", None), EncryptedSerializer)


def _thread(config: Any) -> str:
    return str(config["configurable"].get("thread_id") or "")


def _ns(config: Any) -> str:
    return str(config["configurable"].get("checkpoint_ns") or "")


def _run(loop: Loop, graph: Any) -> RunSeen:
    place = provenance.place_of(graph) if graph else None
    # Texts and numbers are in the metadata already.
    own = {
        key: value
        for key, value in loop.settings.items()
        if isinstance(value, (dict, list))
        and not key.startswith(("__", "checkpoint_", "langgraph_"))
    }
    given = {
        "context": None if loop.context is None else plain_fields(loop.context),
        "config": plain_fields(own),
        "recursion_limit": loop.config.get("recursion_limit"),
    }
    return RunSeen(os.environ.get(TEST_VARIABLE, ""), given, place)


def _with_text_versions(checkpoint: Json) -> Json:
    """As the SQLite saver counts, so that the app could go on from the recording."""

    def as_text(versions: Json) -> Json:
        return {channel: f"{number:032}.0.0" for channel, number in versions.items()}

    return {
        **checkpoint,
        "channel_versions": as_text(checkpoint["channel_versions"]),
        "versions_seen": {
            node: as_text(seen) for node, seen in checkpoint["versions_seen"].items()
        },
    }
