"""Storing what the recorder has seen, each row in the thread of the recording that it belongs to.

The app's names will not do: every test has a thread `1`, and without a saver there are none. So a
row goes where its parent went, and a first checkpoint begins a thread.
"""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from inspector.analysis.calls.captured import CallKeeper
from inspector.history.notes import FAILURE, RUN, failure_note
from inspector.protocol.rows import Blob
from inspector.protocol.sightings import (
    TEST_VARIABLE,
    CallSeen,
    CheckpointSeen,
    FailureSeen,
    LangGraphSeen,
    RunBegan,
    Sighting,
    WritesSeen,
)
from inspector.recording.withholding import Withholding
from inspector.storage import SqliteAddress, WriteRow
from inspector.storage.sql.call_file import HOME, CallFile, NoteRow
from inspector.storage.sql.call_places import open_for_writing
from inspector.storage.writing import FullRow, NameTaken
from inspector.values.traces import with_traces

_Key = tuple[str, str]
"""The app's name for a thread, and a checkpoint's id."""
_Filed = CheckpointSeen | WritesSeen | FailureSeen | CallSeen

# With `durability="exit"`, most checkpoints never come.
_MOST_AWAITED = 5000


class Filing:
    def __init__(self, address: SqliteAddress) -> None:
        self._address, self._writer = address, address.writer()
        self._withholding = Withholding()
        self._file: CallFile | None = None
        self._homes: dict[_Key, str] = {}
        # LangGraph saves on several threads, so a row may come before the one that it hangs on.
        self._early: dict[_Key, list[_Filed]] = defaultdict(list)
        self._early_subgraphs: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._last_number: dict[str, int] = {}
        self._rows: dict[str, tuple[list[FullRow], list[WriteRow]]] = {}
        self._notes: list[NoteRow] = []
        self._calls: list[tuple[str, CallSeen]] = []
        self.stored: dict[str, set[str]] = defaultdict(set)
        """The ids of the checkpoints that each thread has been given."""
        self.elsewhere: list[_Key] = []
        """The first checkpoint of each run that went to a saver of the program's own."""
        # A test that the whole recording runs in tells no thread from another.
        self._enclosing_test = os.environ.get(TEST_VARIABLE)

    def store(self, batch: Sequence[Sighting]) -> None:
        for seen in batch:
            if isinstance(seen, RunBegan):
                self._note_run(seen)
            elif not isinstance(seen, LangGraphSeen):
                self._place(seen)
        rows, self._rows = self._rows, {}
        for thread, (checkpoints, writes) in rows.items():
            self._writer.append(thread, checkpoints, writes)
            self.stored[thread].update(row.id for row in checkpoints)
        # After the checkpoints: a call whose thread is not there is taken for a deleted one's.
        self._store_calls_and_notes()
        for key in list(self._early)[:-_MOST_AWAITED]:
            del self._early[key]

    def note_home(self, runs: Sequence[_Key], database: SqliteAddress) -> None:
        """Note the file that holds these runs, so that their calls go when it deletes them."""
        home = json.dumps(database.identity)
        self._notes += [NoteRow(HOME, first, home, thread, first) for thread, first in runs]
        self._store_calls_and_notes()

    def close(self) -> None:
        self._writer.close()
        if self._file:
            self._file.close()

    def _note_run(self, began: RunBegan) -> None:
        if began.run:
            thread, first = began.thread, began.checkpoint
            kept = self._withholding.run_note(thread, began.run, None)
            note = json.dumps(with_traces(kept, began.run.given))
            self._notes += [
                NoteRow(k, first, n, thread, first) for k, n in ((RUN, note), (HOME, "null"))
            ]
            self.elsewhere.append((thread, first))

    def _store_calls_and_notes(self) -> None:
        notes, self._notes, calls, self._calls = self._notes, [], self._calls, []
        if not (notes or calls):
            return
        file = self._file = self._file or open_for_writing(self._address)
        with file.changing():
            for note in notes:
                file.add_note(note)
            for thread, call in calls:
                clean = partial(self._withholding.blob, call.thread)
                keeper = CallKeeper(self._address, thread, call.run, encrypted=False, file=file)
                keeper.keep(call.begun, call.ended, clean=clean)

    def _place(self, first: _Filed) -> None:
        waiting = [first]
        for seen in waiting:  # Grows as it goes.
            key = _hangs_on(seen)
            if isinstance(seen, CheckpointSeen) and not seen.row.ns:
                thread = self._homes.get(key) or self._begin(seen, waiting)
                waiting += self._adopt_subgraphs(seen, thread)
            elif key in self._homes:
                thread = self._homes[key]
            elif isinstance(seen, FailureSeen | CallSeen) and seen.elsewhere:
                thread = seen.thread
            else:
                self._early[key].append(seen)
                if isinstance(seen, CheckpointSeen):
                    self._early_subgraphs[seen.saver, seen.thread].add(key[1])
                continue
            self._add(thread, seen, key[1])
            if isinstance(seen, CheckpointSeen):
                self._homes[seen.thread, seen.row.id] = thread
                waiting += self._early.pop((seen.thread, seen.row.id), ())

    def _adopt_subgraphs(self, root: CheckpointSeen, thread: str) -> list[_Filed]:
        """Return the rows of subgraphs that ran from an earlier checkpoint, which was not saved."""
        callers = (
            self._early_subgraphs.get((root.saver, root.thread), set()) if root.saver else set()
        )
        passed = [(root.thread, id) for id in callers if id < root.row.id]
        callers -= {id for _, id in passed}
        self._homes |= {key: thread for key in passed if key not in self._homes}
        early = (seen for key in passed for seen in self._early.pop(key, ()))
        return [seen for seen in early if isinstance(seen, CheckpointSeen)]

    def _add(self, thread: str, seen: _Filed, checkpoint: str) -> None:
        if isinstance(seen, CallSeen):
            self._calls.append((thread, seen))
        elif isinstance(seen, FailureSeen):
            noted = Blob("json", json.dumps(failure_note(seen.failure)).encode())
            text = self._withholding.blob(seen.thread, noted).data.decode()
            self._notes.append(NoteRow(FAILURE, seen.task or checkpoint, text, thread, checkpoint))
        elif isinstance(seen, WritesSeen):
            self._rows.setdefault(thread, ([], []))[1].extend(
                map(self._withholding.write, seen.rows)
            )
        else:
            self._rows.setdefault(thread, ([], []))[0].append(self._storable(seen))

    def _begin(self, seen: CheckpointSeen, waiting: list[_Filed]) -> str:
        if not self._continues_earlier_recording(seen):
            return self._claim(seen)
        self._homes[_hangs_on(seen)] = seen.thread
        waiting += self._early.pop(_hangs_on(seen), ())
        return seen.thread

    def _continues_earlier_recording(self, seen: CheckpointSeen) -> bool:
        """Whether a checkpoint's parent is in the file already.

        `langgraph dev` keeps its threads from one start to the next.
        """
        if not (seen.row.parent and self._address.exists()):
            return False
        with self._address.open() as db:
            return any(db.checkpoints([(seen.thread, "", seen.row.parent)]))

    def _claim(self, seen: CheckpointSeen) -> str:
        test = seen.run.test if seen.run and seen.run.test != self._enclosing_test else ""
        test = test.rpartition("::")[2].rpartition(" (")[0]
        stem = "/".join(filter(None, [test, seen.thread]))
        while True:
            number = self._last_number[stem] = self._last_number.get(stem, 0) + 1
            name = stem if stem and number == 1 else f"{stem or 'run'}-{number}"
            with suppress(NameTaken):
                self._writer.create_thread(name, [self._storable(seen)], [])
                self.stored[name].add(seen.row.id)
                return name

    def _storable(self, seen: CheckpointSeen) -> FullRow:
        home = self._address.file.parent
        run = seen.run and self._withholding.run_note(seen.thread, seen.run, home)
        return self._withholding.row(seen.thread, seen.row, run)


def _hangs_on(seen: _Filed) -> _Key:
    """Return the checkpoint in whose thread a row belongs."""
    if isinstance(seen, WritesSeen):
        return seen.rows[0].thread, seen.rows[0].checkpoint
    if isinstance(seen, FailureSeen):
        return seen.thread, seen.checkpoint
    if isinstance(seen, CallSeen):
        return seen.thread, seen.begun.caller.checkpoint if seen.begun.caller else ""
    caller = seen.row.read_metadata().get("parents", {}).get("") if seen.row.ns else None
    return seen.thread, caller or seen.row.parent or ""
