"""Rows from any saver, by its own `list`. Nothing else of it is called."""

import json
from collections import Counter
from collections.abc import Callable
from typing import Any

import ormsgpack
from langgraph.checkpoint.base import WRITES_IDX_MAP, BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.pregel import Pregel

from ..protocol.code import Setup, Target
from ..protocol.losses import UNKNOWN
from ..protocol.refusal import Refusal
from ..protocol.rows import Blob, BlobRow, FullRow, WriteRow
from ..protocol.savers import Counted, ListThreads, ReadThread, SavedThread
from .graph import loading
from .link import Link
from .seal import guards

_WRITER = JsonPlusSerializer(pickle_fallback=True)
_savers: dict[Target, loading.Loaded] = {}


def list_threads(link: Link, request: ListThreads) -> list[Counted]:
    found: dict[str, Counted] = {}

    def count(saved: CheckpointTuple) -> None:
        thread, ns, id = _key(saved)
        was = found.get(thread) or Counted(thread, None, None, 0, 0)
        ends = was[1:3] if ns else (max(id, was.head or id), min(id, was.first or id))
        writes = was.writes + len(saved.pending_writes or ())
        found[thread] = Counted(thread, *ends, was.checkpoints + 1, writes)

    _visit(request.setup, None, count)
    return list(found.values())


def read_thread(link: Link, request: ReadThread) -> SavedThread:
    checkpoints: list[tuple[FullRow, Any]] = []
    writes: list[WriteRow] = []

    def keep(saved: CheckpointTuple) -> None:
        if _key(saved)[0] == request.thread:
            sends: Any = saved.checkpoint.get("pending_sends") or ()
            checkpoints.append((_row(saved), [_blob(send) for send in sends]))
            writes.extend(_writes(saved))

    _visit(request.setup, {"configurable": {"thread_id": request.thread}}, keep)
    return SavedThread(checkpoints, writes)


@guards.loading(sealed=False)
def _visit(setup: Setup, config: Any, take: Callable[[CheckpointTuple], None]) -> None:
    """Give `take` each checkpoint, to the listing's end: a saver may hold a lock until then."""
    loaded = _saver(setup)
    saver = loaded.graph

    async def awaited() -> None:
        async for saved in saver.alist(config):
            take(saved)

    # An async saver's `list` waits for its loop, which would not be running.
    is_async = getattr(saver, "loop", None) is not None or loaded.made_asynchronously
    has_list = type(saver).list is not BaseCheckpointSaver.list
    has_alist = type(saver).alist is not BaseCheckpointSaver.alist
    if not (has_list or has_alist):
        raise Refusal(f"{type(saver).__name__} has no `list`, so its checkpoints cannot be read.")
    if has_alist and (is_async or not has_list):
        loading.LOOP.run_until_complete(awaited())
    else:
        for saved in saver.list(config):
            take(saved)


def _saver(setup: Setup) -> loading.Loaded:
    assert setup.graph
    if setup.graph not in _savers:
        try:
            loaded, name = loading.loaded_object(setup.graph, setup, (BaseCheckpointSaver, Pregel))
        except (Exception, SystemExit) as error:
            raise loading.LoadFailed(error) from None
        if isinstance(loaded.graph, Pregel):
            loaded.graph = loaded.graph.checkpointer
        if not isinstance(loaded.graph, BaseCheckpointSaver):
            raise Refusal(
                f"{name} gives a {type(loaded.graph).__name__}, which is no saver.",
                "Name a saver, a graph that has one, or a function that returns either.",
            )
        _keep_objects_packed(loaded.graph)
        _savers[setup.graph] = loaded
    return _savers[setup.graph]


def _keep_objects_packed(saver: Any) -> None:
    """Keep the saver from rebuilding objects, which calls whatever a blob names."""
    holder = saver.serde if isinstance(saver.serde, EncryptedSerializer) else saver
    if type(holder.serde) is JsonPlusSerializer:
        holder.serde = JsonPlusSerializer(
            pickle_fallback=holder.serde.pickle_fallback, __unpack_ext_hook__=ormsgpack.Ext
        )


def _key(saved: CheckpointTuple) -> tuple[str, str, str]:
    place = saved.config["configurable"]
    return str(place["thread_id"]), place.get("checkpoint_ns") or "", saved.checkpoint["id"]


def _blob(value: Any) -> Blob:
    try:
        return Blob(*_WRITER.dumps_typed(value))
    except Exception:  # Whatever the user's own serializer made.
        return Blob(f"{UNKNOWN}the saver gave a {type(value).__name__}, which cannot be sent", b"")


def _row(saved: CheckpointTuple) -> FullRow:
    _, ns, id = _key(saved)
    versions = saved.checkpoint["channel_versions"]
    blobs = [
        BlobRow(name, str(versions.get(name, "")), kind, len(data), data)
        for name, value in saved.checkpoint.get("channel_values", {}).items()
        for kind, data in [_blob(value)]
    ]
    envelope = {k: v for k, v in saved.checkpoint.items() if k != "pending_sends"}
    encoded = json.dumps({**envelope, "channel_values": {}}, default=str).encode()
    parent = (saved.parent_config or {}).get("configurable", {}).get("checkpoint_id")
    row = FullRow(ns, id, parent or None, "json", encoded, b"", blobs)
    return row.with_metadata(dict(saved.metadata or {}))


def _writes(saved: CheckpointTuple) -> list[WriteRow]:
    """Return a checkpoint's writes, numbered by their order, since `list` gives no index."""
    rows, counts = [], Counter[str]()
    for task, channel, value in saved.pending_writes or ():
        idx = WRITES_IDX_MAP.get(channel, counts[task])
        counts[task] += idx >= 0
        rows.append(WriteRow(*_key(saved), str(task), "", idx, channel, *_blob(value)))
    return rows
