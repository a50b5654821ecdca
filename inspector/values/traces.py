"""Knowing a secret again that was left out of a run's note, where a checkpoint quotes it.

Of such a secret the note has a trace: its first bytes, its length and a short digest.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from inspector.protocol.rows import Json
from inspector.values.secrets import remember, secret_parts

TRACES = "traces"
"""Their key in a run's note."""

_START = 4
_SHORTEST = 12  # The digest would confirm a guess at a shorter one.


def setting_at(given: Any, path: Iterable[str]) -> Any:
    """Return the part at a path of what a run was given, or an empty map if there is none."""
    for key in path:
        given = given.get(key, {}) if isinstance(given, dict) else {}
    return given


def withheld_texts(given: Json, paths: Iterable[Iterable[str]]) -> Iterator[str]:
    """Yield the texts at these paths of what a run was given, and the secret parts of each."""
    for path in paths:
        waiting = [setting_at(given, path)]
        for item in waiting:  # Grows as it goes.
            if isinstance(item, str):
                yield from (item, *secret_parts("value", item))
            elif isinstance(item, dict | list):
                waiting += item.values() if isinstance(item, dict) else item


def with_traces(note: Json, given: Json) -> Json:
    """Return a run's note with a trace of each secret that it lacks."""
    texts = sorted(set(withheld_texts(given, note.get("withheld", ()))))
    secrets = [text.encode(errors="replace") for text in texts if len(text) >= _SHORTEST]
    traces = [[secret[:_START].hex(), len(secret), _digest(secret)] for secret in secrets]
    return {**note, TRACES: traces} if traces else note


def _digest(secret: bytes) -> str:
    from hashlib import sha256  # Most reading needs none, and it is slow to import.

    return sha256(secret).hexdigest()[:8]


class Traces:
    """The traces of withheld secrets, from any number of runs."""

    def __init__(self, most: int | None = None) -> None:
        """Beyond `most`, those that were added longest ago are dropped."""
        self._most = most
        self._digests: dict[tuple[bytes, int], frozenset[str]] = {}

    def __bool__(self) -> bool:
        return bool(self._digests)

    def add(self, note: object) -> None:
        traces = note.get(TRACES) if isinstance(note, dict) else None
        for trace in traces if isinstance(traces, list) else ():
            match trace:
                case [str(start), int(length), str(digest)] if _is_start(start):
                    key = bytes.fromhex(start), length
                    self._digests[key] = self._digests.pop(key, frozenset()) | {digest}
        for oldest in list(self._digests)[: -self._most] if self._most else ():
            self._digests.pop(oldest, None)

    def remember_those_in(self, data: bytes) -> None:
        for (start, length), digests in list(self._digests.items()):
            at = -1
            while (at := data.find(start, at + 1)) >= 0:
                if _digest(found := data[at : at + length]) in digests:
                    remember([found.decode(errors="replace")])


def _is_start(text: str) -> bool:
    return len(text) == 2 * _START and not text.strip("0123456789abcdef")


EXPECTED = Traces(most=64)
"""Those of the threads that were read last. They are looked for in whatever is decoded."""
