"""One recording: a spool that programs write to, and the thread that stores what arrives there."""

import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from inspector.errors import Refusal
from inspector.protocol.sightings import (
    SPOOL_VARIABLE,
    CheckpointSeen,
    PythonSeen,
    Sighting,
    WritesSeen,
)
from inspector.recording.filing import Filing
from inspector.recording.keeping import Keeping
from inspector.recording.spool import SpoolReader
from inspector.storage import SqliteAddress

_PAUSE_SECONDS = 0.1
_BOOT = Path(__file__).parents[1] / "worker" / "recorder" / "boot"


class Recording:
    """`on_trouble` is told once if rows cannot be stored. The program goes on all the same."""

    def __init__(self, address: SqliteAddress, on_trouble: Callable[[str], None]) -> None:
        address.check_destination()
        self.address, self._on_trouble = address, on_trouble
        self.spool = Path(tempfile.mkdtemp(prefix="inspector-record-"))
        self._pythons: set[PythonSeen] = set()
        self._failed = False
        self._ending = threading.Event()
        self._filing = Filing(address)
        self._keeping = Keeping(address, self._filing.thread_of)
        self._thread = threading.Thread(target=self._work, name="inspector-record", daemon=True)
        self._thread.start()

    def environment(self) -> dict[str, str]:
        """For a program whose every Python process is to be watched."""
        path = os.pathsep.join(filter(None, [str(_BOOT), os.environ.get("PYTHONPATH")]))
        return {**os.environ, "PYTHONPATH": path, SPOOL_VARIABLE: str(self.spool)}

    def _work(self) -> None:
        reader, last = SpoolReader(self.spool), False
        while not last:
            last = self._ending.wait(_PAUSE_SECONDS)
            try:
                for batch in reader.batches():
                    self._store([] if self._failed else batch)
            except Exception as error:
                if not self._failed:
                    self._on_trouble(f"Recording has stopped: {_reason(error)}")
                self._failed = True
        self._filing.close()

    def _store(self, batch: Sequence[Sighting]) -> None:
        self._pythons.update(seen for seen in batch if isinstance(seen, PythonSeen))
        self._filing.store([s for s in batch if isinstance(s, CheckpointSeen | WritesSeen)])
        self._keeping.store(batch)

    def close(self) -> None:
        """Store what is left."""
        self._ending.set()
        self._thread.join()
        shutil.rmtree(self.spool, ignore_errors=True)

    def summary(self) -> str:
        """What was recorded, or why nothing was."""
        threads, saved = len(self._filing.threads), self._keeping.saved_runs
        if threads:
            ending = ", until that trouble" if self._failed else ""
            steps = _counted(self._filing.checkpoints, "checkpoint")
            return (
                f"Recorded {_counted(threads, 'thread')}, {steps}, in {self.address.label}{ending}."
            )
        if saved and not self._failed:
            return (
                f"The checkpoints of {_counted(saved, 'run')} went to the program's own saver."
                " Their model calls, tracebacks and context are kept, and shown with that database."
            )
        return f"Nothing was recorded: {self._why_nothing()}"

    def _why_nothing(self) -> str:
        if self._failed:
            return f"{self.address.label} could not be written."
        if not self._pythons:
            return (
                "no Python 3.10 or newer started with the recorder. `python -I` or `-E`, a cleared"
                " environment, a container and a kernel that is already running all leave it out."
                " Call inspector.api.record() in the program instead."
            )
        if PythonSeen(has_langgraph=True) not in self._pythons:
            return "the program never imported LangGraph."
        return "no graph ran."

    @property
    def has_threads(self) -> bool:
        return bool(self._filing.threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _reason(error: Exception) -> str:
    return error.cause if isinstance(error, Refusal) else repr(error)


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
