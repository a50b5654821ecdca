"""The rows of a JavaScript dev server's thread, from the folder in which that server saves them.

Its answers cannot be run from. They have `{}` for a Set or a Map, and no type tells of the loss.
"""

import json
import math
import os
import threading
import time
from collections.abc import Hashable
from pathlib import Path

from inspector.history.forks import MARKER, MARKER_VERSION
from inspector.history.task_ids import is_javascript_time
from inspector.history.times import parse_time
from inspector.sources.dev.address import FOLDER
from inspector.sources.dev.javascript import JavaScriptThread, saver_file
from inspector.sources.mirror import HeldRows
from inspector.sources.runs import Runs
from inspector.sources.server.answers import Listed

_SAVED_WITHIN_SECONDS = 3.5
"""The server saves three seconds after its checkpoints were last read or written."""


class SavedThreads:
    """The threads that a JavaScript dev server has saved in the current folder."""

    def __init__(self) -> None:
        self._file = saver_file(Path(os.path.abspath(FOLDER)), FOLDER)
        self._lock = threading.Lock()

    def change_token(self) -> Hashable:
        with self._lock:
            self._file.refresh()
            return self._file.digest

    def wait_for(self, listed: Listed) -> None:
        """Give the server the time to save a thread that has only just run."""
        deadline = min(_changed(listed), time.time()) + _SAVED_WITHIN_SECONDS
        # Only JavaScript ends a time so.
        is_due = listed.stamp and is_javascript_time(listed.updated_at)
        while is_due and self._file.path.parent.is_dir() and time.time() < deadline:
            self.change_token()
            if self._file.written >= _changed(listed):
                return
            time.sleep(0.1)

    def rows(self, listed: Listed, head: str, runs: Runs) -> HeldRows | None:
        """Return a thread's rows, if they were saved since it last changed and end at `head`."""
        with self._lock:
            self._file.refresh()
            if not listed.stamp or self._file.written < _changed(listed):
                return None
            saved = JavaScriptThread(listed.thread_id, self._file, runs)
        roots = [id for id, ns, _ in saved.links if not ns]
        if max(roots, default=None) != head:
            return None
        checkpoints = []
        for id, ns, parent in saved.links:
            row = saved.checkpoint((ns, id))
            assert row
            if listed.origin and id == min(roots):
                metadata = json.loads(row.metadata)
                marker = {"v": MARKER_VERSION, "origin": listed.origin._asdict()}
                metadata[MARKER] = metadata.get(MARKER, {}) | marker
                row = row._replace(metadata=json.dumps(metadata).encode())
            checkpoints.append((row, parent))
        return HeldRows(
            checkpoints, [w for id, ns, _ in saved.links for w in saved.writes((ns, id))]
        )


def _changed(listed: Listed) -> float:
    changed = parse_time(listed.updated_at)
    return changed.timestamp() if changed else math.inf
