"""A cache bounded by the bytes that it holds."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

V = TypeVar("V")


class SizedCache(Generic[V]):
    """Drops what was used longest ago, but keeps a step and its parent however large they are."""

    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._entries: OrderedDict[Hashable, tuple[V, int]] = OrderedDict()
        self._lock = threading.Lock()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def get(self, key: Hashable) -> V | None:
        # With no lock, which would cost more than all else here: each call is atomic.
        if (entry := self._entries.get(key)) is None:
            return None
        try:  # noqa: SIM105
            self._entries.move_to_end(key)
        except KeyError:
            pass
        return entry[0]

    def put(self, key: Hashable, value: V, size: int) -> None:
        with self._lock:
            if key in self._entries:
                self._room += self._entries.pop(key)[1]
            self._entries[key] = value, size
            self._room -= size
            while self._room < 0 and len(self._entries) > 3:
                self._room += self._entries.popitem(last=False)[1][1]
