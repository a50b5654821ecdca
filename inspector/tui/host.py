"""What panes and dialogs may ask of the application that holds them."""

from typing import NamedTuple, Protocol

from inspector.analysis.shape import Node
from inspector.debugger.jobs import Jobs
from inspector.debugger.saved import Breakpoint
from inspector.debugger.thread_list import FoundThreads


class GoTo(NamedTuple):
    thread: str
    checkpoint: str | None


class OpenThread(NamedTuple):
    """Open a thread that was picked in the list."""

    thread: str


class ListOnly(NamedTuple):
    """Filter the threads by a search."""

    found: FoundThreads


class FocusTimeline(NamedTuple):
    pass


class VisitNode(NamedTuple):
    node: Node


class SelectNode(NamedTuple):
    name: str


class EditWatch(NamedTuple):
    source: str | None


class ToggleEnabled(NamedTuple):
    point: Breakpoint


class ConsoleLine(NamedTuple):
    text: str


class Perform(NamedTuple):
    """Carry out the action that has this name in the table."""

    action: str


PaneRequest = (
    GoTo
    | OpenThread
    | ListOnly
    | FocusTimeline
    | VisitNode
    | SelectNode
    | EditWatch
    | ToggleEnabled
    | ConsoleLine
    | Perform
)
"""A pane changes nothing in the session itself: a control does, when it is asked to."""


class Host(Protocol):
    jobs: Jobs

    def request(self, request: PaneRequest) -> None: ...

    def rebuild(self) -> None:
        """Build the visible panes again."""

    def update_bars(self) -> None: ...

    def say(self, text: str, role: str = "") -> None: ...

    def report(self, error: Exception) -> None: ...
