"""A fork's checkpoint as it was before the user edited it."""

from copy import copy

from inspector.errors import Refusal
from inspector.history import Checkpoint, History
from inspector.values import MISSING, Obj, Path, Value, lookup, opened, parse_path, same, to_json
from inspector.values.paths import key_text


def before_edits(history: History, checkpoint: Checkpoint) -> dict[str, Value]:
    """The channels that were edited, each with the value that the step itself left, or MISSING."""
    values: dict[str, Value] = {}
    for edit in reversed(history.edits(checkpoint)):
        try:
            path = parse_path(edit.path)
        except Refusal:
            continue
        if path[0] not in values:
            values[path[0]] = history.value_at(checkpoint, path[:1])
        # The note is JSON, which loses detail. If the step left it alone, the parent has it whole.
        parent = history.parent(checkpoint)
        old = history.value_at(parent, path) if parent else MISSING
        if old is MISSING or edit.old is MISSING or not same(to_json(old), edit.old):
            old = _from_json(edit.old)
        values[path[0]] = _restored(values[path[0]], path[1:], old, edit.new is MISSING)
    return values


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
    fields = {key: _from_json(item) for key, item in value.items() if key != "$type"}
    return Obj(str(value["$type"]), fields) if "$type" in value else fields
