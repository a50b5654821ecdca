"""What a fork notes in its metadata, under the key `inspector`."""

from typing import Any, NamedTuple

from inspector.history.record import Metadata
from inspector.values import MISSING, Value

MARKER = "inspector"
MARKER_VERSION = 1
USER = "user"
"""Who an edit is credited to, in place of a node."""


class Origin(NamedTuple):
    thread: str
    checkpoint: str


class ForkEdit(NamedTuple):
    """`old` and `new` are JSON values, or MISSING."""

    path: str
    old: Value
    new: Value


def origin_of(meta: Metadata | None) -> Origin | None:
    origin = _marker(meta).get("origin")
    if not isinstance(origin, dict):
        return None
    thread, checkpoint = origin.get("thread"), origin.get("checkpoint")
    if isinstance(thread, str) and isinstance(checkpoint, str):
        return Origin(thread, checkpoint)
    return None


def edits_of(meta: Metadata) -> list[ForkEdit]:
    edits = _marker(meta).get("edits")
    return [
        ForkEdit(edit["path"], edit.get("old", MISSING), edit.get("new", MISSING))
        for edit in (edits if isinstance(edits, list) else ())
        if isinstance(edit, dict) and isinstance(edit.get("path"), str)
    ]


def _marker(meta: Metadata | None) -> dict[str, Any]:
    marker = meta.inspector if meta else None
    return marker if isinstance(marker, dict) and marker.get("v") == MARKER_VERSION else {}
