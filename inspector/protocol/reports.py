"""What the child tells while it works, and the ways in which a request ends."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .refusal import Remedy
from .rows import Returned
from .seal import Effect


class Notice(NamedTuple):
    """Something that the user should know, and that stops nothing."""

    text: str
    remedies: tuple[Remedy, ...] = ()


class Output(NamedTuple):
    """Text as the user's code gave it: make it `printable` before showing it."""

    stream: str
    """`stdout`, `stderr` or `log`, by the line; `token`, in pieces; `debugger`."""
    text: str
    node: str | None
    """`outer/inner` in a subgraph. None outside any node, and for another process's output."""


class Started(NamedTuple):
    node: str


class Frame(NamedTuple):
    file: str
    line: int
    function: str
    code: str
    users: bool
    """Whether it is in the user's project, and not in a library."""


class Whereabouts(NamedTuple):
    """Where a slow request stands in the user's code: a line for each thread and coroutine."""

    frames: Sequence[Frame]


Report = Notice | Output | Started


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
    ours: bool = False
    """Whether the inspector's own code raised it."""
    effect: Effect | None = None
    """Set where nothing was raised: the seal stopped the task before this act."""

    @property
    def summary(self) -> str:
        if self.effect:
            return self.message
        return f"{self.type}: {self.message}" if self.message else self.type

    @property
    def users_frame(self) -> Frame | None:
        """The innermost line of the user's own."""
        return next((frame for frame in reversed(self.frames) if frame.users), None)

    def lines(self) -> Iterator[str]:
        """Yield the traceback from the user's first line on, without LangGraph's machinery."""
        if self.ours:
            yield "This is a fault in the inspector, not in your graph or its checkpoints."
            yield from self.traceback.splitlines()
            return
        first = next((i for i, frame in enumerate(self.frames) if frame.users), None)
        if first is not None:
            yield "Traceback (most recent call last):"
            for frame in self.frames[first:]:
                yield f'  File "{frame.file}", line {frame.line}, in {frame.function}'
                yield f"    {frame.code}"
        yield self.summary
        yield from (f"caused by {cause}" for cause in self.causes)


def stopped_by(effect: Effect, node: str | None = None) -> Failure:
    """Return how a task or a run ends when the seal stops it."""
    return Failure("Stopped", f"It {effect.phrase}.", node, effect=effect._replace(node=node))


class Result(NamedTuple):
    to: str
    value: Returned


class Misspelling(NamedTuple):
    wrong: str
    known: Sequence[str]


class Refused(NamedTuple):
    cause: str
    way_out: str
    remedies: tuple[Remedy, ...]
    loading: bool = False
    misspelt: Misspelling | None = None
    """For the parent to say which name may have been meant."""


class Broken(NamedTuple):
    failure: Failure
    loading: bool = False


Ending = Result | Refused | Broken
