"""Turning what graphs do into rows and notes for the spool."""

import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

from langgraph.checkpoint.base import WRITES_IDX_MAP, get_checkpoint_metadata
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphBubbleUp

from ...protocol.calls import Begun, Ended
from ...protocol.channels import ERROR
from ...protocol.refusal import Refusal
from ...protocol.rows import FullRow, Json, WriteRow
from ...protocol.sightings import (
    TEST_VARIABLE,
    CallSeen,
    CheckpointSeen,
    FailureSeen,
    LangGraphSeen,
    RunBegan,
    RunSeen,
    SaverKind,
    WritesSeen,
)
from ..internals import Write, needs
from ..internals.loops import Loop, blocking_allowed, watch_loops
from ..run.failures import failure
from ..values import inert
from ..values.inert import ABSENT, is_a
from ..values.serializing import SettingsAsJson, dump, dump_copy, inert_copy
from . import provenance

if TYPE_CHECKING:
    from .spool import Spool

_OF_ENCRYPTION = re.compile("crypt|cipher|fernet|(^|_)aes", re.IGNORECASE)
_OF_SAVING = re.compile("serde|serializer|saver|checkpointer|inner|wrapped|delegate")


@dataclass(eq=False)
class _WatchedRun:
    """One call of a graph or a subgraph."""

    thread: str
    saver: SaverKind
    given: RunSeen | None = None
    """None in a subgraph."""
    newest: str | None = None
    began: int = field(default_factory=lambda: time.time_ns() // 10**6)
    too_large: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    """By channel, a version that was past the limit and its mark, so as not to walk it again."""


class GraphWatcher:
    def __init__(self, spool: "Spool") -> None:
        self._spool = spool
        self._runs: WeakKeyDictionary[Any, _WatchedRun] = WeakKeyDictionary()
        self._by_saver: WeakValueDictionary[tuple[int, str], _WatchedRun] = WeakValueDictionary()
        self._encrypting: WeakSet[_WatchedRun] = WeakSet()

    def install(self) -> Callable[[], None]:
        """Begin to watch, and return the undoing."""
        with ExitStack() as undo:
            undo.callback(watch_loops(self, self._guarded))
            try:
                needs.require(needs.Feature.MODELS)
                from ..calls.capturing import capture_calls

                undo.callback(capture_calls(partial(self._guarded, self._model_called)))
            except Refusal as refusal:
                self._spool.send(LangGraphSeen(without_calls=refusal.cause))
            else:
                self._spool.send(LangGraphSeen())
            return undo.pop_all().close

    def _guarded(self, watch: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
        if self._spool.closed:
            return
        with blocking_allowed():
            try:
                watch(*args, **kwargs)
            except Exception as error:  # A recording with a silent gap would mislead.
                self._spool.give_up(f"it met {inert.error_text(error, repr)}")

    def compiled(self, graph: Any) -> None:
        if graph.nodes:
            provenance.note_makers(graph)

    def began(self, loop: Loop, graph: Any) -> None:
        run = _WatchedRun(_thread(loop.config), self._saver_kind(loop))
        if run.saver == "encrypting":
            self._encrypting.add(run)
        elif loop.is_root:
            run.given = _given(loop, graph)
        self._runs[loop.identity] = run
        if loop.is_root:
            self._by_saver[id(loop.saver), run.thread] = run
        else:
            self._by_saver.setdefault((id(loop.saver), run.thread), run)

    def _saver_kind(self, loop: Loop) -> SaverKind:
        if loop.saver is not None and _encrypts(loop.saver):
            return "encrypting"
        if caller := None if loop.is_root else self._run_of(loop.calling_task):
            has_other = loop.saver is not None and caller.saver == "none"
            if not has_other:
                return caller.saver
        # A node may run a graph on a thread of its own, where nothing says whose it is.
        elif loop.saver is None and self._encrypting:
            return "encrypting"
        if loop.saver is None:
            return "none"
        return "memory" if is_a(loop.saver, InMemorySaver) else "own"

    def _loop_of(self, task: str | None) -> Any:
        loops = filter(None, (reference() for reference in self._runs.keyrefs()))
        return next((loop for loop in loops if Loop.has_task(loop, task)), None)

    def _run_of(self, task: str | None) -> _WatchedRun | None:
        return self._runs[loop] if (loop := self._loop_of(task)) else None

    def made_checkpoint(self, loop: Loop) -> None:
        run = self._runs.get(loop.identity)
        if run is None or run.newest == loop.checkpoint_id:
            return
        parent, run.newest = run.newest, loop.checkpoint_id
        if loop.is_root and parent is None:
            thread = "" if run.saver == "encrypting" else run.thread
            given = run.given if run.saver == "own" else None
            self._spool.send(RunBegan(thread, loop.checkpoint_id, run.saver, given))
        if run.saver == "none":
            checkpoint = _with_text_versions(loop.checkpoint(_is_users_channel, ABSENT))
            self._send_checkpoint(loop.config, parent, checkpoint, loop.metadata, run, "")

    def wrote(self, loop: Loop, task_id: str, writes: list[Write]) -> None:
        run = self._runs.get(loop.identity)
        if run is None or run.saver == "encrypting":
            return
        if run.saver == "none":
            tracked = [write for write in writes if loop.is_tracked(write[0])]
            path = loop.task_path(task_id)
            self._send_writes(loop.config, loop.checkpoint_id, tracked, task_id, path)
        for channel, error in writes:
            if channel == ERROR and is_a(error, Exception):
                self._send_failure(loop, run, task_id, error)

    def ended(self, loop: Loop, error: BaseException | None) -> None:
        if (run := self._runs.get(loop.identity)) is None:
            return
        self._encrypting.discard(run)
        failed = is_a(error, Exception) and not is_a(error, GraphBubbleUp)
        if error is not None and failed and run.saver != "encrypting":
            self._send_failure(loop, run, None, error)

    def _send_failure(
        self, loop: Loop, run: _WatchedRun, task: str | None, error: BaseException
    ) -> None:
        found = failure(inert.inert_error(error), loop.task_name(task) if task else None)
        seen = FailureSeen(run.thread, loop.checkpoint_id, task, found, run.saver == "own")
        self._spool.send(seen)

    def _model_called(self, _: str, begun: Begun, ended: Ended) -> None:
        if not ((caller := begun.caller) and (loop := self._loop_of(caller.task))):
            return
        if (run := self._runs[loop]).saver != "encrypting":
            task, node = Loop.node_of(loop, caller.task)
            begun = begun._replace(
                caller=caller._replace(task=task, path=(*caller.path[:-1], node))
            )
            self._spool.send(CallSeen(run.thread, run.began, begun, ended, run.saver == "own"))

    def saver_put(self, saver: Any, config: Any, checkpoint: Any, metadata: Any) -> None:
        run = self._by_saver.get((id(saver), _thread(config)))
        if self._keeps(saver, run):
            parent, name = config["configurable"].get("checkpoint_id"), f"{os.getpid()}-{id(saver)}"
            self._send_checkpoint(config, parent, checkpoint, metadata, run, name)

    def saver_wrote(
        self, saver: Any, config: Any, writes: Sequence[Write], task_id: str, task_path: str
    ) -> None:
        if self._keeps(saver, self._by_saver.get((id(saver), _thread(config)))):
            at = config["configurable"]["checkpoint_id"]
            self._send_writes(config, at, writes, task_id, task_path)

    def _keeps(self, saver: Any, run: _WatchedRun | None) -> bool:
        # Without a run, the saver in memory may stand behind one of the program's that encrypts.
        return run.saver != "encrypting" if run else not (self._encrypting or _encrypts(saver))

    def _send_checkpoint(
        self,
        config: Any,
        parent: str | None,
        checkpoint: Json,
        metadata: Any,
        run: _WatchedRun | None,
        saver: str,
    ) -> None:
        too_large, values = run.too_large if run else {}, {}
        for name, value in checkpoint["channel_values"].items():
            version = _ns(config), checkpoint["channel_versions"].get(name)
            if name in too_large and too_large[name][0] == version:
                values[name] = too_large[name][1]
                continue
            values[name], is_within = inert_copy(value)
            if not is_within:
                too_large[name] = version, values[name]
        envelope = inert_copy({**checkpoint, "channel_values": None})[0]
        blob = dump_copy({**envelope, "channel_values": values})
        row = FullRow(_ns(config), checkpoint["id"], parent, *blob, b"")
        plain = {part: _plain_settings(config.get(part)) for part in ("metadata", "configurable")}
        noted = get_checkpoint_metadata(plain, metadata)  # type: ignore[arg-type]
        row = row.with_metadata(SettingsAsJson().fields(noted, []))
        given = run.given if run and not row.ns else None
        self._spool.send(CheckpointSeen(_thread(config), row, given, saver))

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


def _encrypts(holder: Any, depth: int = 0) -> bool:
    """Return whether a saver, its serializer or one that it wraps is plainly about encryption."""
    held = inert.own_values_reader(type(holder))(holder)
    names = [*map(inert.name_of, inert.mro_of(type(holder))), *(n for n in held if type(n) is str)]
    inner = {"serde", *filter(_OF_SAVING.search, names)} if depth < 3 else ()
    return any(map(_OF_ENCRYPTION.search, names)) or any(
        _encrypts(part, depth + 1)
        for part in (inert.stored(holder, name) for name in inner)
        if part is not ABSENT
    )


def _is_users_channel(channel: Any) -> bool:
    return inert.is_users_method(type(channel), "checkpoint") or (
        inert.is_users_class(type(channel)) and inert.is_users_method(type(channel), "get")
    )


def _plain_settings(settings: Any) -> Json:
    """Return the texts and numbers, which LangGraph would find by `isinstance`."""
    return {key: value for key, value in (settings or {}).items() if _is_plain(value)}


def _is_plain(value: Any) -> bool:
    return issubclass(type(value), (str, int, float))


def _thread(config: Any) -> str:
    thread = config["configurable"].get("thread_id")
    return "" if thread is None else str(thread)


def _ns(config: Any) -> str:
    return str(config["configurable"].get("checkpoint_ns") or "")


def _given(loop: Loop, graph: Any) -> RunSeen:
    # Texts and numbers are in the metadata already.
    own = {
        key: value
        for key, value in loop.settings.items()
        if not _is_plain(value)
        and not key.startswith(("__", "checkpoint_", "langgraph_", "thread_id", "run_id"))
    }
    settings = SettingsAsJson()
    given = {
        "context": settings.fields(loop.context, ["context"]),
        "config": settings.fields(own, ["config"]),
        "recursion_limit": loop.config.get("recursion_limit"),
    }
    return RunSeen(
        os.environ.get(TEST_VARIABLE, ""),
        {key: value for key, value in given.items() if value is not ABSENT},
        None if graph is None else provenance.place_of(graph),
        settings.unrecorded,
        settings.secret,
    )


def _with_text_versions(checkpoint: Json) -> Json:
    """Count as the SQLite saver does, so that the app could go on from the recording."""

    def as_text(versions: Json) -> Json:
        return {channel: f"{number:032}.0.0" for channel, number in versions.items()}

    return {
        **checkpoint,
        "channel_versions": as_text(checkpoint["channel_versions"]),
        "versions_seen": {
            node: as_text(seen) for node, seen in checkpoint["versions_seen"].items()
        },
    }
