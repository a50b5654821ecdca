"""The debugger as one object, which knows no screen. A front end only translates."""

from enum import Enum
from typing import TYPE_CHECKING, NamedTuple, Self

from inspector.debugger.catalogue import Catalogue
from inspector.debugger.code import CodeLoader
from inspector.debugger.cursor import Cursor
from inspector.debugger.marks import Marks
from inspector.debugger.state import (
    Chore,
    NewsListener,
    Paused,
    SessionSettings,
    State,
    StateHolder,
)
from inspector.storage import Database
from inspector.values import Value

if TYPE_CHECKING:
    from inspector.debugger.checks import StepChecks
    from inspector.debugger.engine import Engine
    from inspector.debugger.inside import Inside
    from inspector.debugger.models import Models
    from inspector.debugger.runs import GraphRuns
    from inspector.debugger.trials import Trials
    from inspector.debugger.why import Why

_DEFAULTS = SessionSettings()


class _Running(NamedTuple):
    engine: "Engine"
    runs: "GraphRuns"
    checks: "StepChecks"
    models: "Models"
    trials: "Trials"
    inside: "Inside"
    why: "Why"


class Session:
    """The debugger's state and all that changes it, with no screen.

    Any thread may call it. A method blocks, and raises `Refusal`, unless it says otherwise.

    Whatever runs a node gives a future instead, which raises `NeedsConsent`, `NoGraph`,
    `NeedsContext` or `LoadFailure` if it cannot begin: supply what is missing, and call again.
    """

    def __init__(self, db: Database, settings: SessionSettings = _DEFAULTS) -> None:
        """Open `db` with `open_source(..., live=True)`, so that it shows the forks made here."""
        self._board = StateHolder(db)
        self._settings = settings
        self.cursor = Cursor(self._board)
        self.catalogue = Catalogue(self._board, self.cursor)
        self.marks = Marks(self._board, keep=settings.keep_marks)
        self.code = CodeLoader(self._board, settings)
        self._running: _Running | None = None

    @property
    def state(self) -> State:
        return self._board.state

    def subscribe(self, listener: NewsListener) -> None:
        """Add a listener.

        It is called on whichever thread has the news, and must not wait for another.
        """
        self._board.listeners.append(listener)

    def start(
        self, thread: str | None = None, ref: str | None = None, *, quickly: bool = False
    ) -> None:
        """Open a thread, or else the newest. `quickly` leaves its older steps to `keep_up`."""
        self.marks.load()
        newest = self.catalogue.list_newest().threads
        if thread is not None or newest:
            self.cursor.open(newest[0].id if thread is None else thread, ref, quickly=quickly)

    def keep_up(self) -> None:
        """Start the background work for where the cursor is. Call it once a move is shown."""
        self.catalogue.follow()
        self.cursor.fill_in()
        self.code.keep_up()

    def evaluate(self, source: str) -> Value:
        from inspector.analysis.expressions.expression import Expression

        return Expression(source).evaluate(*self.state.here)

    @property
    def engine(self) -> "Engine":
        return self._parts_that_run().engine

    @property
    def runs(self) -> "GraphRuns":
        return self._parts_that_run().runs

    @property
    def checks(self) -> "StepChecks":
        return self._parts_that_run().checks

    @property
    def models(self) -> "Models":
        return self._parts_that_run().models

    @property
    def trials(self) -> "Trials":
        return self._parts_that_run().trials

    @property
    def inside(self) -> "Inside":
        return self._parts_that_run().inside

    @property
    def why(self) -> "Why":
        return self._parts_that_run().why

    def _parts_that_run(self) -> _Running:
        """Return the parts that run code. They import `replay`, which reading need not pay for."""
        from inspector.debugger.checks import StepChecks
        from inspector.debugger.engine import Engine
        from inspector.debugger.inside import Inside
        from inspector.debugger.models import Models
        from inspector.debugger.runs import GraphRuns
        from inspector.debugger.trials import Trials
        from inspector.debugger.why import Why

        board, code = self._board, self.code
        with board.lock:
            if self._running is None:
                engine = Engine(board, code)
                runs = GraphRuns(board, self._settings, self.cursor, self.catalogue, code, engine)
                checks, trials = StepChecks(board, code, engine), Trials(board, code, engine)
                models = Models(board, code, engine, runs)
                inside = Inside(board, self.cursor, code, engine)
                why = Why(board, code, engine)
                self._running = _Running(engine, runs, checks, models, trials, inside, why)
            return self._running

    def chores(self) -> set[Enum]:
        """Return the background work that will end by itself."""
        mode = self.state.mode
        waiting = {Chore.FOLLOW, Chore.SAVES, *([Chore.RUN] if isinstance(mode, Paused) else [])}
        if (visit := self.state.inside) and not visit.moving:
            waiting.add(Chore.CHECK)
        return self._board.jobs.busy_lanes() - waiting

    def close(self) -> None:
        """End the user's code and the background work. The first database is the caller's."""
        self._board.listeners.clear()
        if self._running:
            self._running.engine.stop()
            self._running.runs.close()
        self.code.close()
        self._board.jobs.close()
        if not self._board.jobs.busy_lanes():  # Closing would wait for a long query.
            self.catalogue.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
