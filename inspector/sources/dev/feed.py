"""What the folders of the Python and the JavaScript server have in common."""

import os
import threading
import time
from abc import abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from inspector.errors import Refusal
from inspector.history.channels import ERROR
from inspector.sources.dev.files import MALFORMED, SavedFile
from inspector.sources.mirror import Feed, Place, ThreadRows
from inspector.sources.runs import Runs, error_write
from inspector.storage import CheckpointRow, WriteRow
from inspector.storage.store import Store

_SAVING_SECONDS = 3.0
# The files are saved one after another, and their times may be coarse.
_SLACK_SECONDS = 2.0


class DevThread(ThreadRows):
    """A thread's entries in the files, made into rows as they are asked for."""

    def __init__(
        self, thread: str, file: SavedFile[Any], runs: Runs, saved: dict[str, dict[str, Any]]
    ) -> None:
        self.thread, self._file, self._runs, self._saved = thread, file, runs, saved
        self.links = [(id, ns, entry[2]) for ns in saved for id, entry in saved[ns].items()]

    @abstractmethod
    def _checkpoint(self, place: Place, entry: Any) -> CheckpointRow: ...

    @abstractmethod
    def _writes(self, place: Place) -> list[WriteRow]: ...

    def checkpoint(self, place: Place) -> CheckpointRow | None:
        entry = self._saved.get(place[0], {}).get(place[1])
        with reading(self._file):
            return entry and self._checkpoint(place, entry)

    def writes(self, place: Place) -> Sequence[WriteRow]:
        writes = self._writes(place)
        error = self._runs.error(self.thread)
        if error and self._failed_at(place) and all(write.channel != ERROR for write in writes):
            writes.append(error_write((self.thread, *place), error))
        return writes

    def _failed_at(self, place: Place) -> bool:
        """Whether the thread's failed run stopped at this checkpoint.

        That is the head, unless it was saved before the run ended.
        """
        if self._runs.changed.get(self.thread, 0) > self._file.written + _SLACK_SECONDS:
            return False
        return place == ("", max(self._saved.get("", ()), default=None))

    def _with_run(self, metadata: dict[str, Any]) -> bytes:
        return msgspec.json.encode(self._runs.marker(metadata.get("run_id")) | metadata)


class DevFeed(Feed):
    """The threads in the files that a dev server saves.

    Without the files of `rows` nothing can be shown. The other two only add to them.
    """

    keeps_write_order = True
    fresh_seconds = 0.05

    def __init__(
        self,
        folder: Path,
        label: str,
        rows: Sequence[SavedFile[Any]],
        runs: SavedFile[Runs],
        store: SavedFile[Store | None],
    ) -> None:
        self._folder, self._label = folder, label
        self._rows, self._runs, self._store = rows, runs, store
        self._lock = threading.Lock()  # Several mirrors share a feed.

    @abstractmethod
    def _has_checkpoints(self, thread: str) -> bool: ...

    def change_token(self) -> Hashable:
        if not os.path.isdir(self._folder):
            raise Refusal(f"The folder {self._label} is gone.", "Run `langgraph dev` again.")
        with self._lock:
            self._read_one_save()
            self._runs.refresh()
            self._store.refresh()
            for file in self._rows:
                if file.problem:
                    raise file.problem.with_traceback(None)
            digests = [file.digest for file in (*self._rows, self._runs, self._store)]
            return *digests, len(self._unsaved())

    def _read_one_save(self) -> None:
        """Read the files until none has changed, since a save replaces them one after another."""
        deadline = time.monotonic() + _SAVING_SECONDS
        while time.monotonic() < deadline:
            if sum(file.refresh() for file in self._rows) == 0:
                return
            while any(f.is_being_replaced() for f in self._rows) and time.monotonic() < deadline:
                time.sleep(0.02)

    def memory(self) -> Store | None:
        return self._store.content

    def _unsaved(self) -> list[str]:
        """Return the threads that have run since the checkpoints were last saved."""
        runs, saved = self._runs.content, self._rows[0].written + _SLACK_SECONDS
        return [
            thread
            for thread, changed in runs.changed.items()
            if changed > saved or (not self._has_checkpoints(thread) and runs.succeeded(thread))
        ]

    def notices(self) -> list[str]:
        found = [
            f"{file.problem.cause} {loss}"
            for file, loss in (
                (
                    self._runs,
                    "The runs' contexts, and errors that only the server saw, are unknown.",
                ),
                (self._store, "The store is left out."),
            )
            if file.problem
        ]
        if unsaved := self._unsaved():
            server = self._runs.content.server(unsaved[-1]) or "the server's address"
            count = "1 thread has" if len(unsaved) == 1 else f"{len(unsaved):,} threads have"
            found.append(
                f"{self._label} is stale: {count} run since its checkpoints were saved."
                f" Stop or reload `langgraph dev` to have it save, or open {server} for live rows."
            )
        elif not any(map(self._has_checkpoints, self.threads())):
            found.append(
                f"`langgraph dev` has saved no thread in {self._label} yet."
                " It saves at the latest when it stops, unless it cannot pickle a state."
                " `inspector record -- langgraph dev` keeps each step at once."
            )
        return found

    @abstractmethod
    def threads(self) -> Iterable[str]: ...


@contextmanager
def reading(file: SavedFile[Any]) -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        raise file.damaged(error) from None
