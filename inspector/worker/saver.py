"""A checkpointer that holds one thread as raw rows of its own, and reports each new row."""

import random
import threading
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    CheckpointTuple,
    get_checkpoint_metadata,
)

from ..protocol.requests import EditMade, RowChanges, Rows
from ..protocol.rows import FullRow, WriteRow, write_key
from . import internals
from .held_rows import RowCache

_Place = tuple[str, str]


class RowListener:
    """Is told of each row as it is stored."""

    def checkpoint(self, row: FullRow, checkpoint: Any) -> None:
        pass

    def task_writes(self, rows: list[WriteRow]) -> None:
        pass


class RowSaver(BaseCheckpointSaver[Any]):
    def __init__(self, serde: Any, thread: str, rows: RowCache | None = None) -> None:
        super().__init__(serde=serde)
        self.thread = thread
        self.listener = RowListener()
        self.rows = RowCache() if rows is None else rows
        self._newest: dict[str, str] = {}
        self._lock = threading.RLock()
        self._strangers: dict[str, RowSaver] = {}
        self._numbered = False

    def add(self, checkpoints: Sequence[FullRow] = (), writes: Sequence[WriteRow] = ()) -> None:
        with self._lock:
            self.rows.add(checkpoints, writes)
            for row in checkpoints:
                self._newest[row.ns] = max(row.id, self._newest.get(row.ns, ""))

    def replace(self, place: _Place, checkpoint: Any) -> None:
        self.add([self.rows[place].holding(self.serde.dumps_typed(checkpoint))])

    def parents(self, ns: str) -> dict[str, str]:
        """Return the checkpoint at which each enclosing graph started this subgraph."""
        return dict(self.rows[ns, self._newest[ns]].read_metadata().get("parents", {}))

    def newest(self) -> dict[str, str]:
        """Return the id of each namespace's newest checkpoint."""
        return dict(self._newest)

    def holds(self, ns: str) -> bool:
        return ns in self._newest

    def writes_at(self, place: _Place) -> list[WriteRow]:
        with self._lock:
            return sorted(self.rows.writes(place), key=lambda row: (row.path, row.task, row.idx))

    def drop(self, write: WriteRow) -> None:
        self.rows.drop(write)

    def forget(self, ns: str) -> None:
        """Remove a subgraph's rows, so that it starts afresh."""
        self.rows.forget(ns)
        del self._newest[ns]

    def changes_from(self, seed: Rows, edits: Sequence[EditMade]) -> RowChanges:
        """Return the rows that `seed` lacks, and the keys of its writes that are gone."""
        checkpoints = {(row.ns, row.id): row for row in seed.checkpoints}
        writes = {write_key(row): row for row in seed.writes}
        held = {write_key(row): row for row in self.rows.writes()}
        return RowChanges(
            edits,
            [row for place, row in self.rows.items() if row != checkpoints.get(place)],
            [row for key, row in held.items() if row != writes.get(key)],
            [key for key in writes if key not in held],
            sorted({row.ns for row in seed.checkpoints} - self._newest.keys()),
        )

    def value(self, row: FullRow | WriteRow) -> Any:
        return self.serde.loads_typed(row.blob)

    def at(self, ns: str, checkpoint_id: str) -> Any:
        row = self.rows[ns, checkpoint_id]
        checkpoint = self.value(row)
        if versions := checkpoint["channel_versions"]:
            self._numbered = not isinstance(next(iter(versions.values())), str)
        return CheckpointTuple(
            self._config(ns, checkpoint_id),
            checkpoint,
            row.read_metadata(),  # type: ignore[arg-type]
            self._config(ns, row.parent) if row.parent else None,
            [(w.task, w.channel, self.value(w)) for w in self.writes_at((ns, row.id))],
        )

    def _config(self, ns: str, checkpoint_id: str) -> Any:
        place = {"checkpoint_ns": ns, "checkpoint_id": checkpoint_id}
        return {"configurable": {"thread_id": self.thread, **place}}

    def _owner(self, config: Any) -> "RowSaver":
        """Return the saver of the config's thread. A node may run a graph under another id."""
        thread = str(config["configurable"]["thread_id"])
        if thread == self.thread:
            return self
        stranger = RowSaver(self.serde, thread, self.rows.beside(thread))
        return self._strangers.setdefault(thread, stranger)

    def with_allowlist(self, extra_allowlist: Any) -> "RowSaver":
        # A copy, which the base class makes in strict mode, would miss a change of listener.
        self.serde = super().with_allowlist(extra_allowlist).serde
        return self

    def get_tuple(self, config: Any) -> CheckpointTuple | None:
        owner, settings = self._owner(config), config["configurable"]
        ns = settings.get("checkpoint_ns", "")
        checkpoint_id = settings.get("checkpoint_id") or owner._newest.get(ns, "")
        if (row := owner.rows.get((ns, checkpoint_id))) is None:
            return None
        # A subgraph with checkpointer=True finds its earlier visit here. If the run has only just
        # resumed, LangGraph would take that for this visit, and skip the subgraph.
        if ns and row.read_metadata().get("parents") != settings.get("checkpoint_map"):
            internals.start_afresh(config)
        found: CheckpointTuple = owner.at(ns, checkpoint_id)
        return found

    def list(
        self, config: Any, *, filter: Any = None, before: Any = None, limit: int | None = None
    ) -> Iterator[CheckpointTuple]:
        owner = self._owner(config) if config else self
        wanted = config["configurable"] if config else {}
        places = [
            (row.ns, row.id)
            for row in owner.rows.outlines()
            if wanted.get("checkpoint_ns", row.ns) == row.ns
            and wanted.get("checkpoint_id") in (None, row.id)
            and (not before or row.id < before["configurable"]["checkpoint_id"])
            and all(row.read_metadata().get(key) == item for key, item in (filter or {}).items())
        ]
        places.sort(key=lambda place: place[1], reverse=True)
        return (owner.at(*place) for place in places[:limit])

    def put(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        owner, settings = self._owner(config), config["configurable"]
        ns, parent = settings.get("checkpoint_ns", ""), settings.get("checkpoint_id")
        kind, data = self.serde.dumps_typed(checkpoint)
        row = FullRow(ns, checkpoint["id"], parent, kind, data, b"").with_metadata(
            dict(get_checkpoint_metadata(config, metadata))
        )
        owner.add([row])
        owner.listener.checkpoint(row, checkpoint)
        return owner._config(row.ns, row.id)

    def put_writes(
        self, config: Any, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        owner, settings = self._owner(config), config["configurable"]
        ns, checkpoint_id = settings.get("checkpoint_ns", ""), settings["checkpoint_id"]
        task = owner.thread, ns, checkpoint_id, task_id, task_path
        rows = [
            WriteRow(*task, WRITES_IDX_MAP.get(name, at), name, *self.serde.dumps_typed(value))
            for at, (name, value) in enumerate(writes)
        ]
        # A task's output is stored once, as by LangGraph's savers. They lose the last answer of
        # a task that asked twice, which `verify` needs: here an answer is always replaced.
        rows = [row for row in rows if row.idx < 0 or not owner.rows.has(row)]
        owner.add(writes=rows)
        owner.listener.task_writes(rows)

    def get_next_version(self, current: Any, channel: None = None) -> Any:
        """Count on in the thread's own kind of version, which LangGraph will compare."""
        if isinstance(current, (int, float)) or (current is None and self._numbered):
            return (current or 0) + 1
        number = 0 if current is None else int(current.partition(".")[0])
        return f"{number + 1:032}.{_versions.random():016}"

    async def aget_tuple(self, config: Any) -> CheckpointTuple | None:
        return self.get_tuple(config)

    async def alist(self, config: Any, **options: Any) -> AsyncIterator[CheckpointTuple]:
        for found in self.list(config, **options):
            yield found

    async def aput(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        return self.put(config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self, config: Any, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        self.put_writes(config, writes, task_id, task_path)


# Its own generator: the user's code may seed the shared one, and expect its sequence.
_versions = random.Random()
