"""What panes and dialogs may ask of the application that holds them."""

from typing import TYPE_CHECKING, NamedTuple, Protocol

from inspector.analysis.shape import Node
from inspector.debugger.jobs import Jobs
from inspector.debugger.saved import Breakpoint

if TYPE_CHECKING:
    from inspector.tui.panes.pane import Pane


class Go(NamedTuple):
    thread: str
    checkpoint: str | None


class OpenThread(NamedTuple):
    """From the list of threads."""

    thread: str


class FocusTimeline(NamedTuple):
    pass


class Visit(NamedTuple):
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
    """The name of an action in the table."""

    action: str


Request = (
    Go
    | OpenThread
    | FocusTimeline
    | Visit
    | SelectNode
    | EditWatch
    | ToggleEnabled
    | ConsoleLine
    | Perform
)
"""A pane changes nothing in the session itself: a control does, when it is asked to."""


class Host(Protocol):
    jobs: Jobs

    def request(self, request: Request) -> None: ...

    def rebuild(self) -> None:
        """Build the visible panes again."""

    def show(self, pane: "Pane", *, focus: bool = False) -> None: ...

    def say(self, text: str, role: str = "") -> None: ...

    def report(self, error: Exception) -> None: ...
