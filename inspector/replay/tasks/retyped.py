"""The differences that JSON hides: a date that is now a text, say, or another secret."""

from collections.abc import Iterator

from inspector.analysis.diff.values import Change
from inspector.values import Path, Secret, Value, format_path, opened
from inspector.values.model import Items, Text
from inspector.values.secrets import WITHHELD


def hidden_changes(old: Value, new: Value, path: Path = (), *, types: bool) -> Iterator[Change]:
    """Yield the changes between two values that have the same JSON.

    Without `types`, the old one is from a source that keeps none.
    """
    old, new = opened(old), opened(new)
    if isinstance(old, Secret) and isinstance(new, Secret):
        if old != new and WITHHELD not in str(old.hidden):
            yield Change("changed", path, path, old, new)
    elif types and _kind(old) != _kind(new):
        yield Change("changed", path, path, old, new)
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in (key for key in old if key in new):
            yield from hidden_changes(old[key], new[key], (*path, key), types=types)
    elif isinstance(old, list) and isinstance(new, list):
        for index, pair in enumerate(zip(old, new, strict=False)):
            yield from hidden_changes(*pair, (*path, index), types=types)


def hidden_change_sentence(change: Change) -> str:
    place, then, now = format_path(change.path), _kind(change.old), _kind(change.new)
    if then == now:
        return f"{place} is another secret."
    return f"The type of {place} was {then}, and is now {now}."


def _kind(value: Value) -> str:
    if isinstance(value, Text | Items):
        return value.type
    if isinstance(value, dict):
        keys = {_kind(key) for key in value} - {"str"}
        return f"dict with keys of {', '.join(sorted(keys))}" if keys else "dict"
    if isinstance(value, int | float) and not isinstance(value, bool):
        return "number"
    return "list" if isinstance(value, list) else type(value).__name__
