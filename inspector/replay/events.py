"""What a run reports while it goes."""

from collections.abc import Callable
from typing import NamedTuple

from inspector.cancel import Stopped as Stopped
from inspector.errors import Refusal, Remedy
from inspector.protocol.reports import Failure as Failure
from inspector.protocol.reports import Frame as Frame
from inspector.protocol.reports import Notice as Notice
from inspector.protocol.reports import Output as Output
from inspector.protocol.reports import Started as Started
from inspector.protocol.seal import Effect
from inspector.storage import Address


class Began(NamedTuple):
    """All checks are passed, and the fork, if there is one, is stored."""

    thread: str
    address: Address


class StepStored(NamedTuple):
    """A checkpoint, at any depth, is in the database, with the writes that made it."""

    thread: str
    ns: str
    id: str
    step: int
    source: str
    """`input` or `loop`."""
    path: tuple[str, ...]
    """The nodes that enclose its graph; empty in the root graph."""
    ran: list[str]
    next: list[str]


class Reused(NamedTuple):
    """A node was not run: it took the writes of the task at this recorded checkpoint."""

    node: str
    step: int | None
    checkpoint: str


Event = Notice | Output | Began | Started | StepStored | Reused | Failure | Effect
"""An `Effect` is an act that a task was stopped before, and that the user may want to allow."""
OnEvent = Callable[[Event], None]
OnCheckpoint = Callable[[StepStored], bool]
"""The run waits for as long as this takes, and goes on if it returns True."""


NOTHING_NEXT = Notice(
    "Nothing is next here. Go back, or start a new turn.", (Remedy("at"), Remedy("input"))
)


def ignore(event: Event) -> None:
    pass


class LoadFailure(Refusal):
    """The user's code raised, or has a syntax error, before it gave a graph."""

    def __init__(self, failure: Failure, python: str) -> None:
        frame = failure.users_frame
        place = f" at {frame.file}:{frame.line}" if frame else ""
        missing = failure.type == "ModuleNotFoundError"
        super().__init__(
            f"The graph did not load{place}: {failure.summary}",
            f"It ran under {python}: name another interpreter." if missing else "",
            *([Remedy("python")] if missing else []),
        )
        self.failure = failure


class Broke(Refusal):
    """The child raised outside any run. The text says whose code it was."""

    def __init__(self, failure: Failure) -> None:
        if failure.ours:
            cause = "\n".join(failure.lines())
        elif frame := failure.users_frame:
            cause = f"The graph's code raised at {frame.file}:{frame.line}: {failure.summary}"
        else:
            cause = f"LangGraph cannot use this checkpoint: {failure.summary}"
        super().__init__(cause)
        self.failure = failure


class NeedsContext(Refusal):
    """The graph's context has required fields, and none was given."""


class NeedsSends(Refusal):
    """Pending Sends may have been worked out from an edited value, and no router sent them."""
