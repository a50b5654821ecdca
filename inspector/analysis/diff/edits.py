"""A fork's checkpoint as it was before the user edited it."""

from contextlib import suppress
from copy import copy

from inspector.errors import Refusal
from inspector.history import Checkpoint, ForkEdit, History
from inspector.values import (
    MISSING,
    Obj,
    Path,
    Unknown,
    Value,
    lookup,
    opened,
    parse_path,
    same,
    to_json,
)
from inspector.values.paths import key_text


def edited_paths(history: History, checkpoint: Checkpoint) -> list[Path]:
    return [path for path, _ in _edits(history, checkpoint)]


def before_edits(history: History, checkpoint: Checkpoint) -> dict[str, Value]:
    """Return the channels that were edited, each with the value that the step itself left, or
    MISSING.
    """
    values: dict[str, Value] = {}
    for path, edit in reversed(_edits(history, checkpoint)):
        if path[0] not in values:
            values[path[0]] = history.value_at(checkpoint, path[:1])
        old = _old_value(history, checkpoint, path, edit)
        values[path[0]] = _restored(values[path[0]], path[1:], old, edit.new is MISSING)
    return values


def _edits(history: History, checkpoint: Checkpoint) -> list[tuple[Path, ForkEdit]]:
    found = []
    for edit in history.edits(checkpoint):
        with suppress(Refusal):  # Metadata is anyone's to write.
            found.append((parse_path(edit.path), edit))
    return found


def _old_value(history: History, checkpoint: Checkpoint, path: Path, edit: ForkEdit) -> Value:
    """Return what a path held before an edit.

    The note is JSON, which loses detail. If the step left it alone, the parent has it whole.
    """
    noted, parent = _from_json(edit.old), history.parent(checkpoint)
    if noted is MISSING or parent is None:
        return noted
    earlier = history.value_at(parent, path)
    if isinstance(noted, Unknown):  # An encrypted thread's note holds no values.
        is_intact = all(row.channel != path[0] for row in history.write_rows(parent))
    else:
        is_intact = same(to_json(earlier), edit.old)
    return earlier if is_intact and earlier is not MISSING else noted


def _restored(value: Value, path: Path, old: Value, was_unset: bool) -> Value:
    if not path:
        return old
    value, key, is_last = copy(opened(value)), path[0], len(path) == 1
    if isinstance(value, dict):
        key = next((own for own in value if key_text(own) == key_text(key)), key)
    elif not isinstance(value, list) or type(key) is not int:
        return value
    if is_last and was_unset and isinstance(value, list):
        value.insert(key if key >= 0 else len(value) + 1 + key, old)
    elif is_last and was_unset:
        value[key] = old
    elif lookup(value, (key,)) is MISSING:
        return value
    elif is_last and old is MISSING:
        del value[key]
    else:
        value[key] = _restored(value[key], path[1:], old, was_unset)
    return value


def _from_json(value: Value) -> Value:
    if isinstance(value, list):
        return [_from_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"$unknown"}:
        return Unknown(str(value["$unknown"]))
    fields = {key: _from_json(item) for key, item in value.items() if key != "$type"}
    return Obj(str(value["$type"]), fields) if "$type" in value else fields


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
