"""One recording: the thread that stores what arrives in a spool, and what to say at the end."""

import shlex
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from inspector.errors import Refusal
from inspector.protocol.sightings import LangGraphSeen, RunBegan, SaverKind, Sighting
from inspector.protocol.spool import BUNDLED, STARTED, STOPPED
from inspector.recording.filing import Filing
from inspector.recording.spool import SpoolFolder
from inspector.sources.discovery import find_sources
from inspector.storage import SqliteAddress
from inspector.storage.sql.call_places import calls_path

_PAUSE_SECONDS = 0.1


class Recording:
    """Stores what a recorded program sends, as it arrives.

    `on_trouble` is told once if rows cannot be stored. The program goes on all the same.
    """

    def __init__(
        self, address: SqliteAddress, spool: SpoolFolder, on_trouble: Callable[[str], None]
    ) -> None:
        self._address, self._spool, self._on_trouble = address, spool, on_trouble
        self._imports: set[LangGraphSeen] = set()
        self._runs = Counter[SaverKind]()
        self._forgetful: dict[str, None] = {}
        """Each `thread_id` that was given to a graph with no saver."""
        self._homes: list[str] = []
        """The databases that the program's own savers were found to have written."""
        self._failed = self._started = self._stopped = self._bundled = False
        self._ending = threading.Event()
        self._filing = Filing(address)
        self._thread = threading.Thread(target=self._work, name="inspector-record", daemon=True)
        self._thread.start()

    def _work(self) -> None:
        last = False
        while not last:
            last = self._ending.wait(_PAUSE_SECONDS)
            try:
                for batch in self._spool.batches():
                    self._store([] if self._failed else batch)
            except Exception as error:
                if not self._failed:
                    self._on_trouble(f"Recording has stopped: {_reason(error)}")
                self._failed = True
        with suppress(Refusal):
            self._find_homes()
        self._filing.close()

    def _store(self, batch: Sequence[Sighting]) -> None:
        for seen in batch:
            if isinstance(seen, LangGraphSeen):
                self._imports.add(seen)
            elif isinstance(seen, RunBegan):
                self._runs[seen.saver] += 1
                if seen.saver == "none" and seen.thread:
                    self._forgetful[seen.thread] = None
        self._filing.store(batch)

    def _find_homes(self) -> None:
        """Look in this folder's databases for the runs that the program's own savers kept."""
        runs = self._filing.elsewhere
        for source in find_sources() if runs else ():
            if isinstance(address := source.address, SqliteAddress):
                with address.open() as db:
                    found = [run for run in runs if any(db.metadata([(run[0], "", run[1])]))]
                if found:
                    self._filing.note_home(found, address)
                    self._homes.append(address.label)
                    runs = sorted(set(runs) - set(found))

    def close(self) -> None:
        """Store what is left, and remove the spool."""
        self._ending.set()
        self._thread.join()
        self._started, self._stopped = self._spool.has(STARTED), self._spool.has(STOPPED)
        self._bundled = self._spool.has(BUNDLED)
        self._spool.remove()

    @property
    def has_threads(self) -> bool:
        return bool(self._filing.stored)

    def summary(self) -> list[str]:
        """Return lines that say what was recorded and what was not, and why."""
        stored, label = self._filing.stored, self._address.label
        lines = []
        if stored:
            steps = _counted(sum(map(len, stored.values())), "checkpoint")
            lines.append(f"Recorded {_counted(len(stored), 'thread')}, {steps}, in {label}.")
        if self._runs["own"] and not self._failed:
            lines.append(self._about_own_savers())
        if not lines:
            return [f"Nothing was recorded: {self._why_nothing()}"]
        if self._failed or self._stopped:
            lines.append("Recording stopped early, so later steps and runs are missing.")
        if encrypted := self._runs["encrypting"]:
            lines.append(f"Nothing is kept of {_counted(encrypted, 'run')}, as a saver encrypts.")
        reasons = {seen.without_calls for seen in self._imports if seen.without_calls}
        lines += [f"No model calls are kept. {reason}" for reason in reasons]
        if self._forgetful:
            lines.append(
                f"A graph was given the thread_id {next(iter(self._forgetful))!r}, but it has no"
                " checkpointer. So it remembers nothing between calls, and each call is a thread"
                f" of its own here. To keep a conversation: builder.compile({self._memory})"
            )
        if to_open := [label] if stored else self._homes:
            lines.append(f"Open it with: inspector open {shlex.quote(to_open[0])}")
        return lines

    @property
    def _memory(self) -> str:
        """How the program's language gives a graph a saver in memory."""
        in_node = any(seen.language == "JavaScript" for seen in self._imports)
        return "{ checkpointer: new MemorySaver() }" if in_node else "InMemorySaver()"

    def _about_own_savers(self) -> str:
        calls = calls_path(self._address)
        folder = "this folder" if calls.parent == Path.cwd() else calls.parent
        saver = ", ".join(self._homes) or "the program's own saver"
        return (
            f"The checkpoints of {_counted(self._runs['own'], 'run')} went to {saver}. Their model"
            f" calls, tracebacks and context are in {calls.name}, and are shown when you open that"
            f" database from {folder}."
        )

    def _why_nothing(self) -> str:
        if self._failed:
            return f"{self._address.label} could not be written."
        if self._stopped:
            return "recording stopped early, for the reason above."
        if self._runs["encrypting"]:
            return "the program's saver encrypts, and a recording would be in the clear."
        if self._runs:
            return "its graphs saved no checkpoint."
        if self._imports:
            return "no graph ran."
        if self._bundled:
            return (
                "a bundler has put LangGraph.js inside the program's own files, where it cannot be"
                " seen. Run the source with tsx, or have the bundler leave `@langchain/*` external."
            )
        if self._started:
            return "the program never imported LangGraph."
        return (
            "no Python 3.10 or newer started with the recorder, and no Node. `python -I` or `-E`,"
            " a cleared environment, a container and a kernel that is already running all leave"
            " it out. In Python, call inspector.api.record() in the program instead."
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _reason(error: Exception) -> str:
    return error.cause if isinstance(error, Refusal) else repr(error)


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
