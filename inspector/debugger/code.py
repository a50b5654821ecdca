"""The user's code: loading it, and seeing that what runs is what is saved."""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from inspector.cancel import Cancel, Stopped
from inspector.debugger.follow import file_events
from inspector.debugger.position import Position
from inspector.debugger.state import Chore, Reloaded, SessionSettings, StateHolder, Trouble
from inspector.errors import Refusal, suggest

if TYPE_CHECKING:
    from inspector.history import History
    from inspector.replay import GraphInfo, LocalRunner
    from inspector.storage import Address

_Stamp = tuple[int, int]
"""A file's time of change, and its size."""

_ABSENT = (0, -1)
_CANCEL_SECONDS = 0.05


class CodeLoader:
    def __init__(self, board: StateHolder, settings: SessionSettings) -> None:
        self._board = board
        self.graph_name, self.python = settings.graph, settings.python
        self.allow = settings.allow
        """What the seal lets through, as a recorded script loads too."""
        self.generation = 0
        """Grows with each reload."""
        self._wanted = settings.load_code or settings.graph is not None
        self._runner: LocalRunner | None = None
        self._loading = threading.Lock()
        self._read_at: int | None = None
        """No child's code is older than this. None while there has been no child."""
        self._stamps: dict[Path, _Stamp | None] = {}
        """Each file as the children read it. None if it changed in the meantime."""
        self._watched: set[Path] = set()
        self._loaded_for: str | None = None
        self._settled: Position | None = None

    @property
    def runner(self) -> "LocalRunner":
        """The session's runner. Call `bring_up_to_date` before running anything with it."""
        from inspector.replay import LocalRunner

        with self._board.lock:
            self._runner = self._runner or LocalRunner(self.graph_name, self.python)
            return self._runner

    @property
    def subject(self) -> "History | Address":
        state = self._board.state
        return state.position.history if state.position else state.db.address

    def close(self) -> None:
        if self._runner:
            self._runner.close()

    def choose(self, graph: str | None, python: str | None) -> None:
        """Use another graph or interpreter from now on. Whatever runs is ended."""
        self.close()
        with self._exclusively(None):
            self.graph_name, self.python = graph, python
            self._runner, self._read_at, self._stamps = None, None, {}
            self._next_generation()
            self._show(None, "ready")

    def pick(self, name: str) -> None:
        """Use this one of the project's graphs for the open thread, after `SeveralGraphs`."""
        if name not in (known := self.runner.find(self.subject).graphs):
            raise Refusal(f"The project has no graph {name!r}.", suggest(name, known))
        self.runner.choose(self.subject, name)

    def load(self, cancel: Cancel | None = None) -> "GraphInfo":
        """Import the user's code as it is saved, and return the open thread's graph."""
        with self._exclusively(cancel):
            return self._fetch(cancel, anew=self.is_stale())

    def reload(self) -> "GraphInfo":
        with self._exclusively(None):
            return self._fetch(None, anew=True)

    def is_stale(self) -> bool:
        return any(_stamp(file) != stamp for file, stamp in self._stamps.items())

    def bring_up_to_date(self, cancel: Cancel | None = None) -> None:
        """Wait for a reload that is under way, and reload if a save has gone unnoticed so far."""
        with self._exclusively(cancel):
            if not self._stamps:
                with suppress(Refusal):  # What is about to run will say why, if it fails too.
                    self._fetch(cancel, anew=False)
            if self.is_stale():
                self._fetch(cancel, anew=True)

    def keep_up(self) -> None:
        """Have the code describe the cursor's place, in the background, if the user wants that.

        Another thread may be another graph's, and the graph makes doubtful values exact.
        """
        state = self._board.state
        if not (position := state.position):
            return
        if self._wanted and self._loaded_for != position.thread:
            self.load_quietly()
        elif state.graph and self._settled != position:
            self._settled = position
            self._board.jobs.start(Chore.SETTLE, lambda: self._settle(position))

    def load_quietly(self) -> None:
        """Load the code in the background. Say nothing if no graph was named and none is found."""
        position = self._board.state.position
        self._loaded_for = position.thread if position else None

        def failed(error: Exception) -> None:
            if self.graph_name or not isinstance(error, Refusal):
                self._board.tell(Trouble(error))

        self._board.jobs.start(Chore.LOAD, self.load, failed=failed)

    @contextmanager
    def _exclusively(self, cancel: Cancel | None) -> Iterator[None]:
        while not self._loading.acquire(timeout=_CANCEL_SECONDS):
            if cancel:
                cancel.check()
        try:
            yield
        finally:
            self._loading.release()

    def _fetch(self, cancel: Cancel | None, *, anew: bool) -> "GraphInfo":
        from inspector.replay import Job, RunOptions

        before, began = self._board.state, time.time_ns()
        stamps = {file: _stamp(file) for file in self._stamps} if anew else self._stamps
        self._read_at = self._read_at or began
        self._show(before.graph, "loading")
        try:
            job = Job(RunOptions(allow=self.allow), self._board.tell, cancel or Cancel())
            graph = self.runner.describe(self.subject, job, fresh=anew)
        except Stopped:
            self._show(before.graph, before.code)
            raise
        except Exception:
            self._show(before.graph if anew else None, "broken" if anew else "ready")
            raise
        if anew:
            self._read_at = began
            self._next_generation()
        self._stamps = {**_unchanged_since(self._read_at, graph.files), **stamps}
        self._wanted, self._settled = True, None
        self._loaded_for = before.position.thread if before.position else None
        self._show(graph, "ready")
        self._watch()
        if anew:
            self._board.tell(Reloaded(graph))
        return graph

    def _next_generation(self) -> None:
        self.generation += 1
        self._board.update(lambda state: replace(state, rebuilt={}))

    def _show(self, graph: "GraphInfo | None", code: Literal["ready", "loading", "broken"]) -> None:
        self._board.update(lambda state: replace(state, graph=graph, code=code))

    def _watch(self) -> None:
        if self._stamps.keys() <= self._watched:
            return
        self._watched = set(self._stamps)
        names = {os.path.realpath(file) for file in self._watched}

        def saves(stop: Cancel) -> Iterator[None]:
            folders = [f for f in {Path(name).parent for name in names} if f.is_dir()]
            for number, changed in enumerate(file_events(folders, stop)):
                # A save may have come before the watch began.
                if not number or not names.isdisjoint(changed):
                    yield None

        def saved(_: object) -> None:
            self._board.jobs.start(Chore.RELOAD, self.bring_up_to_date)

        self._board.jobs.stream(Chore.SAVES, saves, saved)

    def _settle(self, position: Position) -> None:
        history, checkpoint = position
        both_sides = filter(None, (checkpoint, history.parent(checkpoint)))
        with suppress(Refusal):  # The value keeps its mark as rebuilt.
            if True in [self.runner.settle(history, side) for side in both_sides]:
                self._board.update(lambda state: replace(state, revision=state.revision + 1))


def _stamp(file: Path) -> _Stamp:
    try:
        status = file.stat()
    except OSError:
        return _ABSENT
    return status.st_mtime_ns, status.st_size


def _unchanged_since(moment: int, files: Iterable[Path]) -> dict[Path, _Stamp | None]:
    stamps = {file: _stamp(file) for file in files}
    return {file: stamp if stamp[0] < moment else None for file, stamp in stamps.items()}
