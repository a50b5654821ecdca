"""Stepping a graph that is really running: when to pause it, and how to let it go on."""

from collections.abc import Callable, Iterable
from queue import SimpleQueue
from typing import TYPE_CHECKING, Literal, NamedTuple

from inspector.debugger.breakpoints import BreakpointSet
from inspector.debugger.saved import Breakpoint
from inspector.history import History, graph_path
from inspector.storage import Database

if TYPE_CHECKING:
    from inspector.replay import StepStored


class Goal(NamedTuple):
    """How far to run. All but `end` also stop at breakpoints."""

    kind: Literal["over", "into", "out", "continue", "node", "end"]
    ns: str = ""
    """The namespace that the step starts in."""
    node: str = ""

    def reached(self, stored: "StepStored") -> bool:
        above = len(stored.path) < len(graph_path(self.ns))
        if self.kind == "node":
            return any(self.node in (n, "/".join([*stored.path, n])) for n in stored.next)
        if self.kind == "over":
            return above or stored.ns == self.ns
        return above if self.kind == "out" else self.kind == "into"


class Pacer:
    """The hook of one run. It blocks the run's thread while paused; any other thread steers it."""

    def __init__(
        self,
        goal: Goal,
        breakpoints: Callable[[], Iterable[Breakpoint]],
        arrived: Callable[["StepStored", str | None], None],
    ) -> None:
        """`arrived` hears of each step: with why it pauses there, or None if it goes on."""
        self._goal = goal
        self._breakpoints = breakpoints
        self._arrived = arrived
        self._orders: SimpleQueue[Goal | None] = SimpleQueue()
        self.db: Database | None = None
        """Where the run is stored, once it has begun."""
        self._pause_asked = self._ended = False

    def on_checkpoint(self, stored: "StepStored") -> bool:
        finished = not stored.next and not stored.path
        if self._ended or stored.source == "input" or finished:
            return not self._ended
        reason = "you paused it" if self._pause_asked else self._breakpoint_hit(stored)
        if reason is None and not self._goal.reached(stored):
            self._arrived(stored, None)
            return True
        self._pause_asked = False
        self._arrived(stored, reason or "")
        if goal := self._orders.get():
            self._goal = goal
        return goal is not None

    def _breakpoint_hit(self, stored: "StepStored") -> str | None:
        active = BreakpointSet(self._breakpoints())
        if self._goal.kind == "end" or not active.points or not self.db:
            return None
        history = History(self.db, stored.thread, newest=3)
        if history.rebuilt(history.by_id[stored.id]):
            history = History(self.db, stored.thread)
        return active.reason(history, history.by_id[stored.id])

    def proceed(self, goal: Goal) -> None:
        self._orders.put(goal)

    def pause(self) -> None:
        self._pause_asked = True

    def end(self) -> None:
        """Let the run stop at its next checkpoint, or at once if it is paused."""
        self._ended = True
        self._orders.put(None)
