"""What a run was given that LangGraph does not store, where its source has kept it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from inspector.errors import Refusal
from inspector.history import Checkpoint, History
from inspector.history.forks import MARKER
from inspector.protocol.rows import Json


class KeptRun(NamedTuple):
    context: Any = None
    config: Json = {}
    """The `configurable` values that are no text, number or boolean."""
    recursion_limit: int | None = None
    graph: str | None = None
    """As `file.py:name`, where the run was recorded."""
    graph_digest: str | None = None
    """The SHA-256 of that file's bytes."""
    graph_place: str | None = None
    """The SHA-256 of its real path."""
    python: str | None = None
    unreadable: str | None = None
    """Why what a recording may have noted is not here."""


def kept_run(history: History, tip: Checkpoint) -> KeptRun:
    """The newest before `tip`: an update has none, and nor has a step that we ran."""
    root = history.stack(tip)[0]
    # Most sources keep none, and a long thread is not read through to learn that.
    line = _back_from(history, root) if _in_metadata(history, history.checkpoints[0]) else [root]
    run = next(filter(None, (_in_metadata(history, at) for at in line)), None)
    try:
        run = run or history.notes.run(at.id for at in _back_from(history, root)) or {}
    except Refusal as refusal:
        return KeptRun(unreadable=refusal.cause)
    return KeptRun(**{name: run[name] for name in KeptRun._fields if run.get(name) is not None})


def _back_from(history: History, at: Checkpoint | None) -> Iterator[Checkpoint]:
    while at:
        yield at
        at = history.parent(at)


def _in_metadata(history: History, checkpoint: Checkpoint) -> Json | None:
    ours = history.record(checkpoint).metadata.get(MARKER)
    run = ours.get("run") if isinstance(ours, dict) else None
    return run if isinstance(run, dict) else None
