"""The changes between two values, down to the path."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from inspector.analysis.diff.alignment import align
from inspector.values import (
    MAX_DEPTH,
    MISSING,
    Obj,
    Packed,
    Path,
    Value,
    format_path,
    lookup,
    opened,
    same,
    to_json,
)
from inspector.values.messages import as_message
from inspector.values.sameness import essence

Kind = Literal["added", "removed", "changed", "moved"]


class Change(NamedTuple):
    """One difference between two values.

    `old` is MISSING for what was added, and `new` for what was removed.
    """

    kind: Kind
    old_path: Path
    """Its place in the old value. For what was added, only the container's part holds."""
    new_path: Path
    """Its place in the new value. For what was removed, only the container's part holds."""
    old: Value
    new: Value
    in_list: bool = False
    by: tuple[str, ...] = ()
    within: Value = MISSING
    """The new map that it is a field of, if that has `content`, as a file and a todo have."""

    @property
    def path(self) -> Path:
        return self.old_path if self.kind == "removed" else self.new_path

    def reversed(self) -> "Change":
        opposites: dict[Kind, Kind] = {"added": "removed", "removed": "added"}
        kind = opposites.get(self.kind, self.kind)
        return self._replace(
            kind=kind, old_path=self.new_path, new_path=self.old_path, old=self.new, new=self.old
        )


def diff_values(old: Value, new: Value, path: Path = ()) -> list[Change]:
    """Return the changes from `old` to `new`, both at `path`.

    A message in a list changes as a whole.
    """
    return list(_changes(old, new, path, path, in_list=False))


def diff_essences(channel: str, old: Value, new: Value) -> list[Change]:
    """Return the changes that are no mere ids, usage or streaming, each with the values as stored.

    The inside of a message has other paths than its essence, so there the essence is given.
    """
    before, after = (essence({channel: each}).get(channel) for each in (old, new))
    return [
        change._replace(
            old=_stored(old, change.old_path[1:], change.old),
            new=_stored(new, change.new_path[1:], change.new),
        )
        for change in diff_values(before, after, (channel,))
    ]


def _stored(value: Value, path: Path, seen: Value) -> Value:
    for part in path:
        value = MISSING if as_message(value) else lookup(value, (part,))
    return seen if seen is MISSING or value is MISSING else opened(value)


def change_document(change: Change) -> dict[str, Any]:
    document = {
        "path": format_path(change.path),
        "kind": change.kind,
        "old": to_json(change.old),
        "new": to_json(change.new),
        "by": change.by,
    }
    if change.kind == "moved":
        document["moved_from"] = format_path(change.old_path)
    return document


def _changes(old: Value, new: Value, was: Path, now: Path, *, in_list: bool) -> Iterator[Change]:
    if old is new or (type(old) is Packed and old == new):
        return
    old, new = opened(old), opened(new)
    if old is MISSING or new is MISSING:
        yield Change("added" if old is MISSING else "removed", was, now, old, new, in_list)
    elif len(now) >= MAX_DEPTH or not _has_parts_alike(old, new) or (in_list and as_message(new)):
        if not same(old, new, len(now)):
            yield Change("changed", was, now, old, new, in_list)
    elif isinstance(old, dict):
        for key in {**old, **new}:
            before, after = old.get(key, MISSING), new.get(key, MISSING)
            for change in _changes(before, after, (*was, key), (*now, key), in_list=False):
                is_field = "content" in new and len(change.path) == len(now) + 1
                yield change._replace(within=new) if is_field else change
    else:
        yield from _item_changes(old, new, was, now)


def _has_parts_alike(old: Value, new: Value) -> bool:
    if isinstance(old, Obj) and isinstance(new, Obj):
        return old.type == new.type
    return any(isinstance(old, kind) and isinstance(new, kind) for kind in (dict, list))


def _item_changes(old: list[Value], new: list[Value], was: Path, now: Path) -> Iterator[Change]:
    for i, j, moved in align(old, new).pairs:
        before, after = (MISSING if i is None else old[i]), (MISSING if j is None else new[j])
        source, target = (*was, j if i is None else i), (*now, i if j is None else j)
        if moved:
            yield Change("moved", source, target, opened(before), opened(after), in_list=True)
        yield from _changes(before, after, source, target, in_list=True)
