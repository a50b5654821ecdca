"""A thread's checkpoints as a tree: each subgraph's run under the step that began it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from inspector.analysis.story.subagents import subagent, subagent_document
from inspector.analysis.story.summary import summarize
from inspector.history import Call, Checkpoint, History, Step


class OutlineEntry(NamedTuple):
    checkpoint: Checkpoint
    depth: int
    begins: Call | None
    """The subgraph run whose first checkpoint this is."""


def outline(history: History) -> list[OutlineEntry]:
    """Return every checkpoint once. Runs whose caller is not on record follow by their time."""
    if not history.all_calls:
        return [OutlineEntry(checkpoint, 0, None) for checkpoint in history.checkpoints]
    loose = [call for call in history.all_calls if call.caller not in history.by_id]
    firsts = {call.checkpoints[0].id: call for call in loose}
    entries: dict[str, OutlineEntry] = {}
    for checkpoint in history.checkpoints:
        if checkpoint.ns == history.head.ns:
            _add(history, OutlineEntry(checkpoint, 0, None), entries)
        elif call := firsts.get(checkpoint.id):
            for entry in _members(call, 1):
                _add(history, entry, entries)
    # Only damaged metadata makes runs call each other in a circle.
    rest = (OutlineEntry(c, 1, None) for c in history.checkpoints if c.id not in entries)
    return [*entries.values(), *rest]


def _add(history: History, top: OutlineEntry, entries: dict[str, OutlineEntry]) -> None:
    waiting = [top]
    while waiting:
        entry = waiting.pop()
        if entry.checkpoint.id not in entries:
            entries[entry.checkpoint.id] = entry
            for call in reversed(history.calls(entry.checkpoint)):
                waiting += reversed(list(_members(call, entry.depth + 1)))


def _members(call: Call, depth: int) -> Iterator[OutlineEntry]:
    return (OutlineEntry(c, depth, None if at else call) for at, c in enumerate(call.checkpoints))


def told_document(
    history: History, checkpoint: Checkpoint, step: Step | None = None
) -> dict[str, Any]:
    """Return the keys that `history` adds to a checkpoint's JSON."""
    call = history.call_of(checkpoint)
    begins = call and call.checkpoints[0] == checkpoint
    return {
        "summary": summarize(history, checkpoint, step).text,
        "subagent": subagent_document(subagent(history, call)) if call and begins else None,
    }
