"""Finding every secret of a thread, also one that was left out of a run's note and is only quoted.

Of such a secret the note has a trace: its first bytes, its length and a short digest.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from inspector.history.channels import ERROR
from inspector.history.forks import MARKER
from inspector.history.history import History
from inspector.history.notes import RUN
from inspector.history.secrets import remember_cell, remember_state
from inspector.protocol.rows import Json
from inspector.values import Cell
from inspector.values.secrets import remember, secret_parts

TRACES = "traces"
"""Their key in a run's note."""

_START = 4
_SHORTEST = 12  # The digest would confirm a guess at a shorter one.


def remember_thread(history: History) -> None:
    """Remember every secret of a thread. Call it before all of the thread is copied or written."""
    traces = Traces()
    for note in history.notes.runs():
        traces.add(note)
    for checkpoint in history.walk(history.checkpoints, writes=True):
        record, rows = history.record(checkpoint), history.write_rows(checkpoint)
        remember_state(record, nested=True, large=True)
        if isinstance(marker := record.metadata.get(MARKER), dict):
            traces.add(marker.get(RUN))
        if traces:  # What a state holds was written before, unless its step left no writes.
            cells = [Cell(*row.blob) for row in rows] or map(record.cell, record.held)
            for _, data in filter(None, (cell.payload for cell in cells)):
                traces.remember_those_in(bytes(data))
        for row in rows:
            remember_cell(Cell(row.type, row.value), row.channel, by_name=True)
            if row.channel == ERROR:
                history.notes.failure(row.task)
        if not history.children(checkpoint):
            history.notes.failure(checkpoint.id)


def withheld_texts(given: Json, paths: Iterable[Iterable[str]]) -> Iterator[str]:
    """Yield the texts at these paths of what a run was given, and the secret parts of each."""
    for path in paths:
        value: Any = given
        for key in path:
            value = value.get(key, {}) if isinstance(value, dict) else {}
        waiting = [value]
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
    return hashlib.sha256(secret).hexdigest()[:8]


class Traces:
    """Those of any number of runs."""

    def __init__(self) -> None:
        self._digests: dict[tuple[bytes, int], set[str]] = defaultdict(set)

    def __bool__(self) -> bool:
        return bool(self._digests)

    def add(self, note: object) -> None:
        traces = note.get(TRACES) if isinstance(note, dict) else None
        for trace in traces if isinstance(traces, list) else ():
            match trace:
                case [str(start), int(length), str(digest)] if _is_start(start):
                    self._digests[bytes.fromhex(start), length].add(digest)

    def remember_those_in(self, data: bytes) -> None:
        for (start, length), digests in self._digests.items():
            at = -1
            while (at := data.find(start, at + 1)) >= 0:
                if _digest(found := data[at : at + length]) in digests:
                    remember([found.decode(errors="replace")])


def _is_start(text: str) -> bool:
    return len(text) == 2 * _START and not text.strip("0123456789abcdef")
