"""What the recorder, inside the user's own program, tells the inspector through its spool."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from .calls import Begun, Ended
from .reports import Failure
from .rows import FullRow, Json, WriteRow

TEST_VARIABLE = "PYTEST_CURRENT_TEST"

SaverKind = Literal["none", "memory", "own", "encrypting"]
"""`own` is a saver that lasts, and keeps the checkpoints. Of `encrypting`, nothing is recorded."""


class GraphPlace(NamedTuple):
    file: str
    name: str
    python: str
    digest: str = ""
    """The SHA-256 of the file, in hex."""
    imported: bool = False
    """Whether the file is known to be a module that the program imported, and not the program."""


class RunSeen(NamedTuple):
    """One call of a root graph."""

    test: str
    """What pytest says that it is running, if anything."""
    given: Json
    """Its `context`, `config` and `recursion_limit`."""
    place: GraphPlace | None
    unrecorded: Sequence[Sequence[str]] = ()
    """The paths into `given` of the values that JSON cannot hold, which are left out."""
    secret: Sequence[Sequence[str]] = ()
    """The paths of the values whose type marks them as secrets."""


class LangGraphSeen(NamedTuple):
    """A process has imported LangGraph."""

    without_calls: str | None = None
    """Why its model calls cannot be watched."""
    language: str = "Python"


class RunBegan(NamedTuple):
    """A root graph has made its first checkpoint."""

    thread: str
    checkpoint: str
    saver: SaverKind
    run: RunSeen | None
    """Only with a saver of the program's own. Otherwise it comes with each checkpoint."""


class CheckpointSeen(NamedTuple):
    thread: str
    """As the app names it. Several savers may use one name, and without a saver it may be empty."""
    row: FullRow
    run: RunSeen | None
    saver: str = ""
    """Tells the program's savers in memory from each other."""


class WritesSeen(NamedTuple):
    rows: Sequence[WriteRow]


class FailureSeen(NamedTuple):
    thread: str
    checkpoint: str
    task: str | None
    """None for the error that ended the run at that checkpoint."""
    failure: Failure
    elsewhere: bool = False
    """Whether the checkpoint goes to a saver of the program's own."""


class CallSeen(NamedTuple):
    thread: str
    run: int
    """When its graph was called, in milliseconds."""
    begun: Begun
    ended: Ended
    elsewhere: bool = False


Sighting = LangGraphSeen | RunBegan | CheckpointSeen | WritesSeen | FailureSeen | CallSeen
