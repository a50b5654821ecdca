"""Keeping what LangGraph does not: model calls, tracebacks and what a run was given."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import groupby
from typing import Any

from inspector.analysis.calls.captured import CallKeeper
from inspector.history.notes import FAILURE, RUN, failure_note
from inspector.protocol.sightings import CallSeen, FailureSeen, SavedRunSeen, Sighting
from inspector.recording.filing import run_note
from inspector.storage import SqliteAddress
from inspector.storage.sql.call_file import NoteRow
from inspector.storage.sql.call_places import open_for_writing


class Keeping:
    def __init__(self, address: SqliteAddress, thread_of: Callable[[str, str], str]) -> None:
        self._address, self._thread_of = address, thread_of
        self.saved_runs = 0

    def store(self, batch: Sequence[Sighting]) -> None:
        notes: list[tuple[str, str, Any]] = []
        for seen in batch:
            if isinstance(seen, FailureSeen):
                notes.append((FAILURE, seen.id, failure_note(seen.failure)))
            elif isinstance(seen, SavedRunSeen):
                notes.append((RUN, seen.checkpoint, run_note(seen.run, None)))
                self.saved_runs += 1
        if notes:
            with open_for_writing(self._address) as file, file.changing():
                for kind, id, note in notes:
                    file.add_note(NoteRow(kind, id, json.dumps(note)))
        self._store_calls([seen for seen in batch if isinstance(seen, CallSeen)])

    def _store_calls(self, calls: Sequence[CallSeen]) -> None:
        for (thread, run), own in groupby(calls, lambda call: (self._thread(call), call.run)):
            keeper = CallKeeper(self._address, thread, run, encrypted=False)
            with closing(keeper):
                for call in own:
                    keeper.keep(call.begun, call.ended)

    def _thread(self, call: CallSeen) -> str:
        assert call.begun.caller
        return self._thread_of(call.thread, call.begun.caller.checkpoint)
