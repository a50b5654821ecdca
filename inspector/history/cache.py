"""A cache bounded by the bytes that it holds."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

V = TypeVar("V")


class SizedCache(Generic[V]):
    """Drops what was put longest ago, but keeps a step and its parent however large they are."""

    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._values: dict[Hashable, V] = {}
        self._sizes: OrderedDict[Hashable, int] = OrderedDict()
        self._lock = threading.Lock()
        # A scan asks a dozen times at each step, so this takes no lock and notes no use.
        self.get: Callable[[Hashable], V | None] = self._values.get

    def __contains__(self, key: Hashable) -> bool:
        return key in self._values

    def put(self, key: Hashable, value: V, size: int) -> None:
        sizes = self._sizes
        with self._lock:
            self._room += sizes.pop(key, 0) - size
            self._values[key], sizes[key] = value, size
            while self._room < 0 and len(sizes) > 3:
                oldest, freed = sizes.popitem(last=False)
                del self._values[oldest]
                self._room += freed
