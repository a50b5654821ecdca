"""Which keys each thread has. Redis has no index of key names, so they are scanned."""

import re
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import msgspec

from inspector.sources.mirror import Place
from inspector.storage import Key
from inspector.storage.database import PAGE_ROWS

if TYPE_CHECKING:
    from inspector.sources.redis.address import RedisAddress

# As the saver names its arguments.
CHECKPOINTS, WRITES = "checkpoint_prefix", "checkpoint_write_prefix"
_ROOT = "__empty__"
_IN_ROOT = rf"(?s)(.*):{_ROOT}:([0-9a-f-]{{36}})"
_NAMES = {CHECKPOINTS: re.compile(_IN_ROOT), WRITES: re.compile(rf"{_IN_ROOT}:[^:]*:-?\d+")}
_SCAN_PAGE = 5000
# So that scanning takes at most a tenth of the server's time.
_REST_FOR_EACH_SECOND = 10


@dataclass
class ThreadKeys:
    checkpoints: dict[Place, bytes] = field(default_factory=dict)
    writes: dict[Place, list[bytes]] = field(default_factory=lambda: defaultdict(list))

    def roots(self) -> list[str]:
        return [id for ns, id in self.checkpoints if not ns]


class Keyspace:
    def __init__(self, address: "RedisAddress") -> None:
        self._address, self._prefixes = address, address.prefixes
        self._client: Any = address.connect()
        self._lock = threading.Lock()
        self._threads: dict[str, ThreadKeys] = {}
        self._rested_at = float("-inf")
        self._asked: dict[bytes, Key | None] = {}
        self.foreign = 0
        """How many keys of the last scan had a saver's prefix, and were not its documents."""

    def threads(self) -> dict[str, ThreadKeys]:
        with self._lock:
            if (began := time.monotonic()) >= self._rested_at:
                self._threads, now = self._scan(None), time.monotonic()
                self._rested_at = now + (now - began) * _REST_FOR_EACH_SECOND
            return self._threads

    def of(self, thread: str) -> ThreadKeys:
        return self.threads().get(thread) or ThreadKeys()

    def catch_up(self, thread: str) -> None:
        """Scan for a thread now, if the saver's pointer says that it has a newer head."""
        held = self.of(thread)
        with self._address.refusing():
            head = self._client.get(f"{self._prefixes[CHECKPOINTS]}_latest:{thread}:{_ROOT}")
        if head and head not in held.checkpoints.values():
            with self._lock:
                self._threads = self._threads | self._scan(thread)

    def _scan(self, only: str | None) -> dict[str, ThreadKeys]:
        threads: dict[str, ThreadKeys] = defaultdict(ThreadKeys)
        asked: dict[bytes, Key | None] = {}
        # In this order, no step that has ended is missing its writes.
        for kind in (CHECKPOINTS, WRITES):
            for name, (thread, ns, id) in self._identified(kind, only, asked):
                if only not in (None, thread):
                    continue
                if kind == CHECKPOINTS:
                    threads[thread].checkpoints[ns, id] = name
                else:
                    threads[thread].writes[ns, id].append(name)
        self._asked = asked if only is None else self._asked | asked
        self.foreign = sum(key is None for key in self._asked.values())
        return dict(threads)

    def _identified(
        self, kind: str, only: str | None, asked: dict[bytes, Key | None]
    ) -> Iterator[tuple[bytes, Key]]:
        """Threads and namespaces have colons, so outside the root only a document tells its key."""
        prefix = f"{self._prefixes[kind]}:"
        pattern = re.sub(r"[][*?\\]", r"\\\g<0>", prefix if only is None else f"{prefix}{only}:")
        with self._address.refusing():
            names = sorted(set(self._client.scan_iter(f"{pattern}*", _SCAN_PAGE)))
        unclear = []
        for name in names:
            if found := _NAMES[kind].fullmatch(name.decode(errors="replace"), len(prefix)):
                yield name, (found[1], "", found[2])
            else:
                unclear.append(name)
        new = [name for name in unclear if name not in self._asked]
        fields = [self.fields(new, f) for f in ("thread_id", "checkpoint_ns", "checkpoint_id")]
        told = {name: _key(*parts) for name, *parts in zip(new, *fields, strict=True)}
        for name in unclear:
            asked[name] = told[name] if name in told else self._asked[name]
            if key := asked[name]:
                yield name, key

    def fields(self, names: Sequence[bytes], field: str) -> list[Any]:
        pages = (names[start : start + PAGE_ROWS] for start in range(0, len(names), PAGE_ROWS))
        return [value for page in pages for value in self.read(page, f".{field}")[0]]

    def read(self, names: Sequence[bytes], path: str = ".") -> tuple[list[Any], int]:
        """Return the documents of these keys, and their size in all.

        A key that is gone, or is no document, gives None. A path that starts with a dot gives the
        value itself, where `$` gives a list of matches.
        """
        if not names:
            return [], 0
        with self._address.refusing():
            texts = self._client.execute_command("JSON.MGET", *names, path)
            found = [msgspec.json.decode(text) if text else None for text in texts]
        return found, sum(map(len, filter(None, texts)))

    def close(self) -> None:
        self._client.close()


def _key(thread: object, ns: object, id: object) -> Key | None:
    if isinstance(thread, str) and isinstance(ns, str) and isinstance(id, str):
        return thread, "" if ns == _ROOT else ns, id
    return None
