"""Recording the graphs of this very process, as in a notebook."""

import atexit
import sys
from contextlib import ExitStack
from typing import Self

from inspector.recording.recording import Recording
from inspector.recording.spool import SpoolFolder
from inspector.storage import SqliteAddress
from inspector.worker.recorder.spool import Spool, start_watching


class Recorder:
    """Records the graphs that run in this process, as in a notebook.

    It records until `close`, the end of its `with`, or the next recorder: a cell runs twice.
    """

    _current: "Recorder | None" = None

    def __init__(self, address: SqliteAddress) -> None:
        if Recorder._current:
            Recorder._current.close()
        self._undo = ExitStack()
        address.check_destination()
        folder = SpoolFolder()
        recording = Recording(address, folder, _say)
        self._undo.callback(_say_if_empty, recording)
        self._undo.callback(recording.close)
        spool = Spool(str(folder.path))
        self._undo.callback(spool.close)
        self._undo.callback(start_watching(spool))
        atexit.register(self.close)
        Recorder._current = self

    def close(self) -> None:
        """Stop watching, and store what is left."""
        atexit.unregister(self.close)
        self._undo.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _say_if_empty(recording: Recording) -> None:
    for line in () if recording.has_threads else recording.summary():
        _say(line)


def _say(text: str) -> None:
    print(f"inspector: {text}", file=sys.stderr)
