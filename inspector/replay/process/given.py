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
    while at:
        record = history.record(at)
        ours = record.metadata.get("inspector")
        if isinstance(ours, dict) and isinstance(run := ours.get("run"), dict):
            return KeptRun(run.get("context"), run.get("config") or {}, run.get("recursion_limit"))
        if record.source == "input" and not history.origin:
            break
        at = history.parent(at)
    return KeptRun()
