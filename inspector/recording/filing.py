"""Which thread of the recording each row belongs to.

The app's names will not do: every test has a thread `1`, and without a saver there are none. So a
row goes where its parent went, and a first checkpoint begins a thread.
"""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from inspector.history.forks import MARKER, MARKER_VERSION
from inspector.protocol.rows import Json
from inspector.protocol.sightings import TEST_VARIABLE, CheckpointSeen, RunSeen, WritesSeen
from inspector.storage import SqliteAddress, WriteRow
from inspector.storage.writing import FullRow, NameTaken
from inspector.values.secrets import without_secrets

_Key = tuple[str, str]
"""The app's name for a thread, and a checkpoint's id."""


class Filing:
    def __init__(self, address: SqliteAddress) -> None:
        self._address, self._writer = address, address.writer()
        self._homes: dict[_Key, str] = {}
        # LangGraph saves on several threads, so a row may come before the one that it hangs on.
        self._early: dict[_Key, list[CheckpointSeen | WritesSeen]] = defaultdict(list)
        self._last_number: dict[str, int] = {}
        self._ready: dict[str, tuple[list[FullRow], list[WriteRow]]] = {}
        self.threads: set[str] = set()
        self.checkpoints = 0
        # A test that the whole recording runs in tells no thread from another.
        self._enclosing_test = os.environ.get(TEST_VARIABLE)

    def store(self, seen: Sequence[CheckpointSeen | WritesSeen]) -> None:
        for each in seen:
            self._file(each)
        ready, self._ready = self._ready, {}
        for thread, (checkpoints, writes) in ready.items():
            self._writer.append(thread, checkpoints, writes)

    def thread_of(self, name: str, checkpoint: str) -> str:
        """`name` is the app's, which also stands where the checkpoints are in its own saver."""
        return self._homes.get((name, checkpoint), name)

    def close(self) -> None:
        self._writer.close()

    def _file(self, seen: CheckpointSeen | WritesSeen) -> None:
        waiting = [seen]
        while waiting:
            seen = waiting.pop(0)
            if isinstance(seen, CheckpointSeen) and not seen.row.ns:
                thread = self._homes.get((seen.thread, seen.row.parent or "")) or self._begin(seen)
            elif (thread := self._homes.get(key := _hangs_on(seen), "")) == "":
                self._early[key].append(seen)
                continue
            checkpoints, writes = self._ready.setdefault(thread, ([], []))
            if isinstance(seen, WritesSeen):
                writes += seen.rows
                continue
            checkpoints.append(self._marked(seen))
            self._homes[seen.thread, seen.row.id] = thread
            self.checkpoints += 1
            waiting += self._early.pop((seen.thread, seen.row.id), ())

    def _begin(self, seen: CheckpointSeen) -> str:
        thread = self._earlier_recording(seen) or self._claim(seen)
        self.threads.add(thread)
        return thread

    def _earlier_recording(self, seen: CheckpointSeen) -> str | None:
        """`langgraph dev` keeps its threads from one start to the next."""
        if not (seen.row.parent and self._address.exists()):
            return None
        with self._address.open() as db:
            if not any(db.checkpoints([(seen.thread, "", seen.row.parent)])):
                return None
        self._homes[seen.thread, seen.row.parent] = seen.thread
        for early in self._early.pop((seen.thread, seen.row.parent), ()):
            self._file(early)
        return seen.thread

    def _claim(self, seen: CheckpointSeen) -> str:
        test = seen.run.test if seen.run and seen.run.test != self._enclosing_test else ""
        test = test.rpartition("::")[2].rpartition(" (")[0]
        stem = "/".join(filter(None, [test, seen.thread]))
        while True:
            number = self._last_number[stem] = self._last_number.get(stem, 0) + 1
            name = stem if stem and number == 1 else f"{stem or 'run'}-{number}"
            with suppress(NameTaken):
                self._writer.create_thread(name, [self._marked(seen)], [])
                return name

    def _marked(self, seen: CheckpointSeen) -> FullRow:
        metadata = without_secrets(seen.row.read_metadata())
        if seen.run:
            run = run_note(seen.run, self._address.file.parent)
            metadata[MARKER] = {"v": MARKER_VERSION, "run": run}
        return seen.row.with_metadata(metadata)


def _hangs_on(seen: CheckpointSeen | WritesSeen) -> _Key:
    if isinstance(seen, WritesSeen):
        return seen.rows[0].thread, seen.rows[0].checkpoint
    return seen.thread, seen.row.read_metadata().get("parents", {}).get("") or seen.row.parent or ""


def run_note(run: RunSeen, home: Path | None) -> Json:
    """The graph's file is named from the recording's folder, so that the two can move together."""
    note: Json = without_secrets({key: given for key, given in run.given.items() if given})
    if run.place:
        file = Path(os.path.realpath(run.place.file))
        shown = file.relative_to(home) if home and file.is_relative_to(home) else file
        note |= {"graph": f"{shown.as_posix()}:{run.place.name}", "python": run.place.python}
    return note
