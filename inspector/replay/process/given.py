"""What a run was given that LangGraph does not store, where its source has kept it."""

from typing import Any, NamedTuple

from inspector.history import Checkpoint, History
from inspector.worker.protocol.rows import Json


class KeptRun(NamedTuple):
    context: Any = None
    config: Json = {}
    """The `configurable` values that are no text, number or boolean."""
    recursion_limit: int | None = None


def kept_run(history: History, tip: Checkpoint) -> KeptRun:
    """The newest before `tip`: an update has none, and nor has a step that we ran."""
    at: Checkpoint | None = history.stack(tip)[0]
    # Most sources keep none, and a long thread is not read through to learn that.
    if _kept_at(history, history.checkpoints[0]) is None:
        return _kept_at(history, history.stack(tip)[0]) or KeptRun()
    while at and _kept_at(history, at) is None:
        at = history.parent(at)
    return (at and _kept_at(history, at)) or KeptRun()


def _kept_at(history: History, checkpoint: Checkpoint) -> KeptRun | None:
    ours = history.record(checkpoint).metadata.get("inspector")
    if not (isinstance(ours, dict) and isinstance(run := ours.get("run"), dict)):
        return None
    return KeptRun(run.get("context"), run.get("config") or {}, run.get("recursion_limit"))
