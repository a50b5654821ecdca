"""What a run reports while it goes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from inspector.errors import Refusal


class Notice(NamedTuple):
    """Something that the user should know, and that stops nothing."""

    text: str


class Output(NamedTuple):
    """Text as the user's code gave it: make it `printable` before showing it."""

    stream: str
    """`stdout`, `stderr` or `log`, by the line; `token`, in pieces; `debugger`."""
    text: str
    node: str | None
    """`outer/inner` in a subgraph. None outside any node, and for another process's output."""


class Began(NamedTuple):
    """All checks are passed, and the fork, if there is one, is stored."""

    thread: str
    target: str
    """For `open_database`. It may hold a password: show `label`."""
    label: str


class Started(NamedTuple):
    node: str


class Stored(NamedTuple):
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


class Frame(NamedTuple):
    file: str
    line: int
    function: str
    code: str
    users: bool
    """Whether it is in the user's project, and not in a library."""


class Failure(NamedTuple):
    type: str
    message: str
    node: str | None = None
    traceback: str = ""
    """As Python prints it, with its causes. Empty where the process died."""
    frames: Sequence[Frame] = ()
    """Outermost first."""
    causes: Sequence[str] = ()
    """The exceptions that it was raised from, or while handling."""

    @classmethod
    def read(cls, sent: dict[str, Any]) -> "Failure":
        return cls(**{**sent, "frames": [Frame(**frame) for frame in sent["frames"]]})

    @property
    def summary(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type

    @property
    def users_frame(self) -> Frame | None:
        """The innermost line of the user's own."""
        return next((frame for frame in reversed(self.frames) if frame.users), None)

    def lines(self) -> Iterator[str]:
        """A traceback from the user's first line on. What leads there is LangGraph's machinery."""
        first = next((i for i, frame in enumerate(self.frames) if frame.users), None)
        if first is not None:
            yield "Traceback (most recent call last):"
            for frame in self.frames[first:]:
                yield f'  File "{frame.file}", line {frame.line}, in {frame.function}'
                yield f"    {frame.code}"
        yield self.summary
        yield from (f"caused by {cause}" for cause in self.causes)


Event = Notice | Output | Began | Started | Stored | Reused | Failure
OnEvent = Callable[[Event], None]
OnCheckpoint = Callable[[Stored], bool]
"""The run waits for as long as this takes, and goes on if it returns True."""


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
            f"It ran under {python}: name another with --python." if missing else "",
        )
        self.failure = failure


class NeedsContext(Refusal):
    """The graph's context has required fields, and none was given."""


class Stopped(Refusal):
    """`Replayer.stop` ended the work, or the user quit the debugger."""

    def __init__(self) -> None:
        super().__init__("Stopped.")
