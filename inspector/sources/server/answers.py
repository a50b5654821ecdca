"""The parts of an Agent Server's answers that are used."""

from typing import Any

from msgspec import Raw, Struct

from inspector.history.forks import MARKER, Origin, origin_of
from inspector.history.record import Metadata

UNFINISHED = "unfinished"
"""In a copy's marker, the checkpoint at which it was left with something still to run."""


class Listed(Struct):
    """A thread, without its values."""

    thread_id: str
    updated_at: str
    status: str = "idle"
    metadata: dict[str, Any] | None = None
    error: Any = None

    @property
    def stamp(self) -> tuple[str, str] | None:
        """Differs once it has changed. None while it runs, which adds steps and leaves the time."""
        return None if self.status == "busy" else (self.updated_at, self.status)

    def goes_on_from(self, head: str) -> bool:
        """Whether the thread has work left at this head.

        A copy says that it is idle, wherever it stands.
        """
        marker = (self.metadata or {}).get(MARKER)
        is_marked = isinstance(marker, dict) and marker.get(UNFINISHED) == head
        return is_marked or self.status in ("busy", "interrupted")

    @property
    def origin(self) -> Origin | None:
        return origin_of(Metadata(inspector=(self.metadata or {}).get(MARKER)))


class Pointer(Struct):
    checkpoint_id: str | None = None
    checkpoint_ns: str | None = None


class ServerTask(Struct):
    id: str
    name: str
    path: list[Any] | None = None
    error: Any = None
    interrupts: list[Any] | None = None
    checkpoint: Pointer | None = None
    """Of its subgraph, where the graph declares one."""
    result: Any = None

    @property
    def send(self) -> int | None:
        kind, index, *_ = [*(self.path or []), None, None]
        return index if kind == "__pregel_push" and isinstance(index, int) else None


class ServerState(Struct):
    checkpoint: Pointer
    values: Raw = Raw(b"null")
    tasks: list[ServerTask] = []
    metadata: dict[str, Any] | None = None
    created_at: str | None = None
    parent_checkpoint: Pointer | None = None

    @property
    def id(self) -> str:
        return self.checkpoint.checkpoint_id or ""

    @property
    def ns(self) -> str:
        return self.checkpoint.checkpoint_ns or ""

    @property
    def parent(self) -> str | None:
        return self.parent_checkpoint.checkpoint_id if self.parent_checkpoint else None

    def noted(self, key: str) -> Any:
        return (self.metadata or {}).get(key)
