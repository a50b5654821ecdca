"""Copying a thread to a new SQLite file."""

import os
from collections.abc import Callable, Sequence

from inspector.analysis.calls.captured import copy_calls
from inspector.errors import Refusal
from inspector.history import Checkpoint, History
from inspector.replay.forks.forking import with_origin
from inspector.replay.forks.packing import joined
from inspector.replay.forks.selection import read_rows, read_writes
from inspector.storage import SqliteAddress
from inspector.storage.writing import FullRow


def export(history: History, file: SqliteAddress) -> int:
    """The whole thread, with a fork's past and its model calls. Counts the checkpoints."""
    oldest = next(c for c in history.checkpoints if c.ns == history.head.ns)

    def marked(row: FullRow) -> FullRow:
        # The list of threads reads a fork's origin from its oldest row, which is now another.
        return with_origin(row, history.origin) if history.origin and row.id == oldest.id else row

    copy_rows(history, history.checkpoints, file, marked)
    return len(history.checkpoints)


def copy_rows(
    history: History,
    line: Sequence[Checkpoint],
    file: SqliteAddress,
    change: Callable[[FullRow], FullRow],
) -> None:
    refuse_existing(file.label)
    file.check_destination()
    with file.writer() as writer:
        rows = (joined(change(row)) for row in read_rows(history, line))
        writer.create_thread(history.thread, rows, read_writes(history, line))
    ids = {checkpoint.id for checkpoint in line}
    try:
        copy_calls(history, file, history.thread, lambda call: call.checkpoint in ids)
    except Refusal as refusal:
        file.file.unlink()
        raise Refusal(refusal.cause, "Move that file away to go on without them.") from None


def refuse_existing(file: str) -> None:
    if os.path.lexists(os.path.expanduser(file)):
        raise Refusal(f"{file} exists already, and is never overwritten.", "Give a new name.")
