"""What a write has to offer to a reducer, and the changes that no write accounts for."""

from collections.abc import Hashable, Iterator, Sequence

from inspector.analysis.diff.alignment import item_key
from inspector.history.deltas import overwritten_with
from inspector.values import MISSING, Path, Unreadable, Value, opened, same
from inspector.values.messages import as_message, message_object


def offered_items(write: Value) -> list[Value]:
    """Return the items of a write. A reducer may take a list of items or a single one."""
    if not isinstance(write, list):
        return [write]
    return [*write, write] if len(write) == 2 and message_object(write) else write


def signs(item: Value) -> Iterator[Hashable]:
    """Yield what an item may be recognised by, surest first. A reducer gives a message its id."""
    item = opened(item)
    message = as_message(message_object(item) or item)
    if message and message.role == "remove":
        yield "remove", message.id
        return
    yield item_key(item)
    if message:
        calls = [(call.name, call.id) for call in message.tool_calls]
        yield "said", message.role, message.text, message.answers, *calls
    elif isinstance(item, str):
        yield "said", "human", item, None


class Offers:
    """One step's writes to a value, beside what the value became.

    Reducers are not stored. So a part counts as unwritten only where all that was written is
    there as it was written, which shows a reducer that adds nothing of its own.
    """

    def __init__(self, writes: Sequence[Value], new: Value) -> None:
        self._writes = [_unwrapped(write) for write in writes]
        self._new = opened(new)
        self._inner: dict[Value, Offers] = {}
        self._items: list[Value] | None = None
        self._signs: set[Hashable] | None = None
        self._all_kept: bool | None = None

    def lacks(self, path: Path) -> bool:
        """Whether the new value has, at this path or on the way to it, what no write has."""
        if not path or any(isinstance(write, Unreadable) for write in self._writes):
            return False
        key, new = path[0], self._new
        if isinstance(new, list) and type(key) is int and -len(new) <= key < len(new):
            return not self._is_offered(key % len(new)) and self._keeps_all()
        if not isinstance(new, dict) or key not in new:
            return False
        if not all(isinstance(write, dict) for write in self._writes):
            return False
        if key not in self._inner:
            self._inner[key] = Offers([w[key] for w in self._writes if key in w], new[key])
        inner = self._inner[key]
        return inner.lacks(path[1:]) if inner._writes else self._keeps_all()

    def _offered(self) -> list[Value]:
        if self._items is None:
            self._items = [item for write in self._writes for item in offered_items(write)]
        return self._items

    def _is_offered(self, position: int) -> bool:
        offered, item = self._offered(), self._new[position]
        from_end = len(self._new) - position
        if from_end <= len(offered) and same(offered[-from_end], item):
            return True
        if self._signs is None:
            self._signs = {sign for each in offered for sign in signs(each)}
        return not self._signs.isdisjoint(signs(item))

    def _keeps_all(self) -> bool:
        if self._all_kept is None:
            new = self._new
            if isinstance(new, dict):
                self._all_kept = all(
                    same(item, new.get(key, MISSING))
                    for w in self._writes
                    for key, item in w.items()
                )
            else:
                held = {sign for item in new for sign in signs(item)}
                self._all_kept = all(not held.isdisjoint(signs(each)) for each in self._offered())
        return self._all_kept


def _unwrapped(write: Value) -> Value:
    write = opened(write)
    replacement = overwritten_with(write)
    return write if replacement is MISSING else replacement
