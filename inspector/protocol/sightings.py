"""What the recorder, inside the user's own program, tells the inspector through its spool."""

from collections.abc import Sequence
from typing import NamedTuple

from .calls import Begun, Ended
from .reports import Failure
from .rows import FullRow, Json, WriteRow

SPOOL_VARIABLE = "INSPECTOR_RECORD_SPOOL"
TEST_VARIABLE = "PYTEST_CURRENT_TEST"


class GraphPlace(NamedTuple):
    file: str
    name: str
    python: str


class RunSeen(NamedTuple):
    """One call of a root graph."""

    test: str
    """What pytest says that it is running, if anything."""
    given: Json
    """Its `context`, `config` and `recursion_limit`."""
    place: GraphPlace | None


class PythonSeen(NamedTuple):
    has_langgraph: bool


class CheckpointSeen(NamedTuple):
    thread: str
    """As the app names it. Several savers may use one name, and without a saver it may be empty."""
    row: FullRow
    run: RunSeen | None


class WritesSeen(NamedTuple):
    rows: Sequence[WriteRow]


class SavedRunSeen(NamedTuple):
    """A run whose checkpoints go to a saver, and the first that it made."""

    checkpoint: str
    run: RunSeen


class FailureSeen(NamedTuple):
    id: str
    """Of the task that raised, or of the checkpoint at which the run ended."""
    failure: Failure


class CallSeen(NamedTuple):
    thread: str
    run: int
    """When its graph was called, in milliseconds."""
    begun: Begun
    ended: Ended


Sighting = PythonSeen | CheckpointSeen | WritesSeen | SavedRunSeen | FailureSeen | CallSeen
