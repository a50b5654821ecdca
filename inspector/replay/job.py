"""What a caller asks of a runner: where to start, what to change, how far to go, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from inspector.analysis.calls import ModelChanges
from inspector.cancel import Cancel
from inspector.history import Checkpoint, History
from inspector.protocol.rows import Blob, WriteRow
from inspector.replay.events import OnCheckpoint, OnEvent, ignore
from inspector.replay.results import Outcome
from inspector.storage import Address
from inspector.values import MISSING, Path

R = TypeVar("R")


class Assignment(NamedTuple):
    """Set `path` to a JSON value, which takes the type that the schema has there.

    Without a value, remove it. An object may name its class in `$type`, as `to_json` writes it.
    """

    path: Path
    value: Any = MISSING


@dataclass(frozen=True)
class Where:
    """Where a new thread goes. By default: beside its origin, or from a server to a local file."""

    name: str | None = None
    into: Address | None = None
    write: bool = False
    """Whether a server may be written to."""


@dataclass(frozen=True)
class Start:
    """The checkpoint that a fork or a run starts from, and what is changed there."""

    history: History
    at: Checkpoint | None = None
    """Run this checkpoint's step again. None continues the head, with its finished tasks kept."""
    edits: Sequence[Assignment] = ()
    as_node: str | None = None
    """Decide what is next again, as if this node had just produced the edited state.

    A whole channel that is set then passes through its reducer, as the node's output would.
    """
    where: Where = Where()
    in_place: bool = False
    """Change the thread itself, though it is no fork."""
    models: ModelChanges = field(default_factory=ModelChanges)
    """A fork notes these, and they hold whenever it is resumed."""
    settings_from: tuple[History, Checkpoint] | None = None
    """Run with the config and context that were recorded there, and not with this thread's."""
    resent: Sequence[WriteRow] = ()
    """The Sends that are due after the edits. A runner finds them if it has to."""

    @property
    def checkpoint(self) -> Checkpoint:
        return self.at or self.history.head

    @property
    def continues_a_fork(self) -> bool:
        """Whether it is the unchanged head of a fork, which needs no fork of its own."""
        changed = self.edits or self.as_node or self.models
        return bool(self.history.origin) and not (self.at or changed)


class Reach(Generic[R]):
    """How far an attempt runs: `Steps` or `OneTask`. `R` is the type of its result."""


@dataclass(frozen=True)
class Steps(Reach[Outcome]):
    """Run until the graph ends, asks or fails, or until one of these limits stops it."""

    count: int | None = None
    """Stop after this many steps of the root graph."""
    until: str | None = None
    """Stop when this node is next: `name`, or `outer/name` inside a subgraph."""
    on_checkpoint: OnCheckpoint | None = None
    """Called after each checkpoint is stored, in subgraphs too. To step, block in it."""


TO_THE_END = Steps()


@dataclass(frozen=True)
class Attempt(Generic[R]):
    """One way to run from one checkpoint."""

    start: Start
    reach: Reach[R]
    keep: bool = True
    """False runs it in memory, and stores nothing. One task is never kept."""


@dataclass(frozen=True)
class RunOptions:
    """What a run is given, and how it treats nodes and models.

    Values are JSON. MISSING is "not given", since None is an answer too.
    """

    answer: Any = MISSING
    """To the only question."""
    answers: Mapping[str, Any] = field(default_factory=dict)
    """By interrupt id, or its unambiguous start."""
    input: Any = MISSING
    stored_input: Blob | None = None
    """That input as a recording has it, with its classes, for a runner that can load those."""
    context: Any = MISSING
    config: Mapping[str, Any] = field(default_factory=dict)
    """`configurable` values, over those that the recording kept."""
    recursion_limit: int | None = None
    reuse: Sequence[str] = ()
    """Nodes that take their recorded writes wherever they get their recorded input."""
    awaited: bool | None = None
    """Whether to run it as `ainvoke` would. None leaves that to what the graph is made of."""
    recorded_replies: bool = False
    """Answer each model call from the recording, and send nothing."""
    allow: Sequence[str] = ()
    """The hosts, files, folders and programs that the seal lets through, or `all`."""
    tokens: bool = False
    """Report the text of chat models as `Output`: as it comes, where they stream."""


@dataclass(frozen=True)
class Job:
    """How to run, who hears of it and what stops it. One job can serve many attempts."""

    options: RunOptions = RunOptions()
    on_event: OnEvent = ignore
    """Called on the thread that asked for the work."""
    cancel: Cancel = field(default_factory=Cancel)
