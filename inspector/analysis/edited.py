"""What the user changed in making a fork, in a few words."""

from inspector.history import Checkpoint, History


def edited_at(history: History, checkpoint: Checkpoint) -> list[str]:
    """Return what a fork edited here: paths, then such as `the system prompt`.

    Not yet printable.
    """
    paths = [edit.path for edit in history.edits(checkpoint)]
    if history.origin and history.origin.checkpoint == checkpoint.id:
        from inspector.analysis.calls.changes import noted_changes  # Slow, and only for forks.

        notes = noted_changes(history)
        paths += [note.changes.summary for note in notes if note.at == checkpoint.id]
    return list(dict.fromkeys(filter(None, paths)))


def edited_in(history: History) -> list[str]:
    """Return what was edited where the thread was forked. Empty if it is no fork."""
    point = history.by_id.get(history.origin.checkpoint) if history.origin else None
    return edited_at(history, point) if point else []
