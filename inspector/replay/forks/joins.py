"""Taking the future out of a stored join.

By default LangGraph serializes a checkpoint while the next step runs. A quick node can then be
stored as having arrived at a join before it ran, and a run from there never starts the join's node.
"""

from msgspec import msgpack

from inspector.history import Checkpoint, History
from inspector.history.channels import JOIN
from inspector.history.task_ids import is_javascript
from inspector.history.wiring import is_deferred
from inspector.replay.forks.packing import with_value
from inspector.storage.writing import FullRow
from inspector.values import opened


def repair_joins(history: History, checkpoint: Checkpoint, row: FullRow) -> FullRow:
    record = history.record(checkpoint)
    for channel in record.held:
        if not channel.startswith(JOIN) or row.type.startswith("pickle"):
            continue
        stored = _arrived(history, checkpoint, channel)
        true = [node for node in stored if _has_arrived(history, checkpoint, channel, node)]
        if true != stored:
            a_set = msgpack.Ext(0, msgpack.encode(["builtins", "set", true]))
            names = true if is_javascript(record) else a_set
            deferred = is_deferred(record.cell(channel).value)
            row = with_value(row, channel, [names, False] if deferred else names)
    return row


def _arrived(history: History, checkpoint: Checkpoint, channel: str) -> list[str]:
    record = history.record(checkpoint)
    value = record.cell(channel).value if channel in record.held else []
    names = opened(value[0]) if is_deferred(value) else value
    return list(names) if isinstance(names, list) else []


def _has_arrived(history: History, checkpoint: Checkpoint, channel: str, node: str) -> bool:
    """Whether the node ran since the join was last used up. In doubt, the stored value stands."""
    sources, _, target = channel.removeprefix(JOIN).rpartition(":")
    while parent := history.parent(checkpoint):
        step = history.step(checkpoint)
        if step.source != "loop" or not history.record(checkpoint).follows(history.record(parent)):
            return True
        if node in step.ran:
            return True
        earlier = _arrived(history, parent, channel)
        if node not in earlier or (target in step.ran and len("+".join(earlier)) == len(sources)):
            return False
        checkpoint = parent
    return True
