"""What `record` noted beside the checkpoints, and LangGraph does not keep."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from inspector.errors import Refusal
from inspector.storage import Address, Database
from inspector.storage.sql.call_file import CallFile
from inspector.storage.sql.call_places import call_files
from inspector.values.secrets import masked, masked_error
from inspector.values.traces import EXPECTED, TRACES

if TYPE_CHECKING:
    from inspector.protocol.reports import Failure

FAILURE, RUN, BOOKMARK = "failure", "run", "bookmark"

_FRESH_SECONDS = 1  # A recording may still be under way.
_traced: "WeakKeyDictionary[Database, tuple[float, dict[str, dict[str, Any]]]]" = (
    WeakKeyDictionary()
)


class Notes:
    """Finds notes by the id of a task or a checkpoint, which no other run has."""

    def __init__(self, address: Address) -> None:
        self._files = call_files(address)

    def failure(self, id: str) -> "Failure | None":
        """Return the last exception of a task, or the one that ended a run at a checkpoint."""
        try:
            noted = self._find(FAILURE, [id])
        except Refusal:  # The stored error is still shown, and `calls` names the file.
            return None
        if noted is None:
            return None
        from inspector.protocol.reports import Failure, Frame  # Most reading needs none of it.

        for text in (noted["message"], *noted["causes"], *(f["code"] for f in noted["frames"])):
            masked_error(text)
        noted = masked(noted)
        return Failure(**{**noted, "frames": [Frame(**frame) for frame in noted["frames"]]})

    def run(self, checkpoint_ids: Iterable[str]) -> Any:
        """Return what a run was given, for the first of these checkpoints that began one."""
        return self._find(RUN, list(checkpoint_ids)) if self._files else None

    def traced_runs(self) -> Iterator[tuple[str, Any]]:
        """Yield the thread and the note of each run in these files that has traces of secrets."""
        for path in self._files:
            with suppress(Refusal), CallFile(path) as file:
                yield from (
                    (n.thread or "", json.loads(n.json))
                    for n in file.notes(RUN)
                    if TRACES in n.json
                )

    def bookmarks(self) -> list[tuple[str, str, str]]:
        """Return those that came with an export: each one's thread, checkpoint and text."""
        if not self._files:
            return []
        with CallFile(self._files[0]) as file:
            notes = file.notes(BOOKMARK)
        return [(n.thread or "", n.checkpoint or "", str(json.loads(n.json))) for n in notes]

    def _find(self, kind: str, ids: Sequence[str]) -> Any:
        for path in self._files:
            with CallFile(path) as file:
                if text := next(filter(None, (file.note(kind, id) for id in ids)), None):
                    return json.loads(text)
        return None


def expect_secrets(db: Database, thread: str, marker: object) -> None:
    """Look out for the secrets that a thread's runs were given, and that their notes lack."""
    if isinstance(marker, dict):
        EXPECTED.add(marker.get(RUN, marker))
    until, by_thread = _traced.get(db) or (0, {})
    if until < time.monotonic():
        by_thread = {}
        for owner, note in Notes(db.address).traced_runs():
            by_thread.setdefault(owner, {})[str(note.get(TRACES))] = note
            EXPECTED.add(note)  # A fork quotes what its origin was given.
        _traced[db] = time.monotonic() + _FRESH_SECONDS, by_thread
    for note in by_thread[thread].values() if thread in by_thread else ():
        EXPECTED.add(note)


def failure_note(failure: "Failure") -> dict[str, Any]:
    return {**failure._asdict(), "frames": [frame._asdict() for frame in failure.frames]}
