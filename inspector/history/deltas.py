"""Rebuilding a DeltaChannel from its writes. Its reducer is not stored, so this is a reading."""

from collections.abc import Iterable, Iterator

from inspector.values import MISSING, Obj, Unknown, Unreadable, Value, opened
from inspector.values.messages import REMOVE_ALL, as_message, message_object
from inspector.values.objects import SNAPSHOT

NEEDS_REDUCER = Unknown("only the graph's reducer can tell this DeltaChannel's value")


def without_snapshot_wrapper(value: Value) -> Value:
    return opened(value["value"]) if isinstance(value, Obj) and value.type == SNAPSHOT else value


def overwritten_with(write: Value) -> Value:
    """The value that an Overwrite sets, or MISSING for any other write."""
    if isinstance(write, Obj) and write.type == "Overwrite":
        return opened(write.get("value"))
    if isinstance(write, dict) and len(write) == 1:
        return opened(write.get("__overwrite__", MISSING))
    if isinstance(write, dict) and write.get("type") == "__overwrite__":
        return opened(write.get("value"))
    return MISSING


def message_ids(value: Value) -> Iterator[str]:
    for item in map(opened, value if isinstance(value, list) else ()):
        if isinstance(item, dict) and isinstance(item.get("id"), str):
            yield item["id"]


def apply_writes(value: Value, writes: Iterable[Value], ids: set[str]) -> Value:
    """Lists are appended, messages replaced or removed by id, and maps merged.

    `ids` holds at least the `message_ids` of `value`, and grows with it. It spares a plain append
    the search through all earlier messages.
    """
    for write in writes:
        if (replacement := overwritten_with(write)) is not MISSING:
            value = replacement
            ids.update(message_ids(value))
        elif isinstance(value, Unreadable) or isinstance(write, Unreadable):
            value = value if isinstance(value, Unreadable) else write
        elif isinstance(value, list) or (
            value is MISSING and (isinstance(write, list) or as_message(write))
        ):
            held = value if isinstance(value, list) else []
            value = _extended(held, write if isinstance(write, list) else [write], ids)
        elif type(write) is dict and (value is MISSING or type(value) is dict):
            value = write if value is MISSING else {**value, **write}
        else:
            value = NEEDS_REDUCER
    return value


def _is_message_object(item: Value) -> bool:
    """Beside one of these, or with an id, a map is taken for the shorthand of a message."""
    message = as_message(item)
    return message is not None and (isinstance(message.fields, Obj) or message.id is not None)


def _extended(held: list[Value], added: list[Value], ids: set[str]) -> list[Value]:
    added = [opened(item) for item in added]
    if any(_is_message_object(item) for item in (*held[-1:], *added)):
        added = [message_object(item) or item for item in added]
    added_ids = list(message_ids(added))
    all_new = ids.isdisjoint(added_ids) and len(set(added_ids)) == len(added_ids)
    ids.update(added_ids)
    messages = list(filter(None, map(as_message, added)))
    if not messages or (all_new and all(message.role != "remove" for message in messages)):
        return held + added
    items = dict(enumerate(map(opened, held)))
    places = {
        item["id"]: place
        for place, item in items.items()
        if isinstance(item, dict) and isinstance(item.get("id"), str)
    }
    for end, item in enumerate(added, len(held)):
        message = as_message(item)
        if message is None or message.id is None:
            items[end] = item
        elif message.role != "remove":
            items[places.setdefault(message.id, end)] = item
        elif message.id == REMOVE_ALL:
            items, places = {}, {}
        else:
            items.pop(places.pop(message.id, -1), None)
    return list(items.values())
