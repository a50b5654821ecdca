"""What the parent asks of the child, each with the type of its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from .code import Description, Given, Setup, Target
from .reports import Failure
from .rows import Blob, FullRow, Place, WriteKey, WriteRow

R = TypeVar("R")


@dataclass(frozen=True)
class Request(Generic[R]):
    setup: Setup


class Unapplied(NamedTuple):
    """A step whose tasks all finished, and whose writes LangGraph could not apply."""

    at: Place
    nodes: Mapping[str, str]
    """By task id."""
    half_applied: bool
    """Whether the checkpoint was saved after the failure, as exit durability does."""
    spent: Sequence[str]
    """The triggers of the nodes that the checkpoint already has as run."""
    early: Sequence[str]
    """The channels that already hold the step's writes."""
    sent: bool
    """Whether any of its tasks is a Send."""
    redo_all: bool


class Rows(NamedTuple):
    """What the child gets of a thread."""

    thread: str
    encrypted: bool
    checkpoints: Sequence[FullRow] = ()
    writes: Sequence[WriteRow] = ()
    unapplied: Sequence[Unapplied] = ()


@dataclass(frozen=True)
class Choose(Request[dict[str, float]]):
    """Return, for each graph that loads, its share of the recorded nodes and channels."""

    graphs: Mapping[str, Target]
    recorded: Sequence[str]


@dataclass(frozen=True)
class Describe(Request[Description]):
    """Load the graph, and say what it is made of."""


class StateAt(NamedTuple):
    values: dict[str, Blob]
    next: list[str]


@dataclass(frozen=True)
class ReadState(Request[StateAt]):
    """Return a checkpoint as the graph reads it."""

    rows: Rows
    at: Place


class Edit(NamedTuple):
    path: tuple[Any, ...]
    label: str
    value: Given | None
    """None removes what is there."""
    merge: bool


class Routing(NamedTuple):
    """A node that made a checkpoint, and the writes by which it chose what is next."""

    node: str
    writes: Sequence[WriteRow]


class DueTask(NamedTuple):
    """A task of the step that starts at a checkpoint."""

    id: str
    node: str
    send_index: int | None


class Departure(NamedTuple):
    """Where a fork or a run starts, and what is changed there."""

    at: Place
    live: Sequence[str]
    """The namespaces of the graphs that are under way."""
    edits: Sequence[Edit]
    as_node: str | None
    last_step: Sequence[Routing]
    tasks: Sequence[DueTask] = ()
    resent: Sequence[WriteRow] = ()
    """The Sends that are due after the edits, where only the nodes that sent them could tell."""


class EditMade(NamedTuple):
    path: tuple[Any, ...]
    old: Blob | None
    new: Blob | None


class RowChanges(NamedTuple):
    edits: Sequence[EditMade] = ()
    checkpoints: Sequence[FullRow] = ()
    writes: Sequence[WriteRow] = ()
    dropped: Sequence[WriteKey] = ()
    restarted: Sequence[str] = ()
    """The namespaces of the subgraphs that an edit starts again. Their rows are left out."""


@dataclass(frozen=True)
class EditRequest(Request[RowChanges]):
    """Make edits to the rows, and run no node."""

    rows: Rows
    departure: Departure


class Answers(NamedTuple):
    """The user's answers to a graph's questions."""

    by_id: Mapping[str, Any]
    askers: Mapping[str, str]
    """The tasks that asked: the namespace of each, by its id."""
    answered_before: Sequence[str]


class RunResult(NamedTuple):
    failure: Failure | None
    ran: list[str]
    values: dict[str, Blob] | None
    """None where the graph cannot tell them."""


@dataclass(frozen=True)
class RunRequest(Request[RunResult]):
    """Edit the rows, have the parent store them, and run the graph on from there."""

    rows: Rows
    departure: Departure | None
    """None for a new thread."""
    given: Given | Answers | None
    """An input, answers, or nothing."""
    until: str | None
    reuse: Sequence[str]
    named_nodes: Sequence[str] = ()
    """The nodes that the user has named, for the parent to check."""
    stored_input: Blob | None = None
    """The given input as a recording has it. It goes before the JSON."""
    asked_at: float | None = None
    """In seconds since 1970, when the stored questions were asked. None trusts their order."""
    changes_models: bool = False


class WantedTask(NamedTuple):
    at: Place
    name: str
    send_index: int | None
    caller_at: Place | None = None
    """Of a task that handed off: where its caller started, which stores what it gives."""


class RecordedAnswers(NamedTuple):
    """The answers that one task was given, which its path, step and Send identify."""

    path: tuple[str, ...]
    step: int
    send_index: int | None
    given: WriteRow | None
    last: Sequence[WriteRow]
    call: str | None = None
    """The id of a `@task` call, which nothing else identifies."""


class Written(NamedTuple):
    channel: str
    blob: Blob


class Questioned(NamedTuple):
    """What a task that was given recorded answers asks today."""

    asker: int
    """Its place among the request's `answers`."""
    answers: int
    """How many it was given."""
    questions: Sequence[Blob]
    numbered: bool
    """Whether this LangGraph gives each of a task's questions an id of its own."""


class TaskResult(NamedTuple):
    recorded: Sequence[Written]
    """The recorded writes as today's classes would store them, so that only values differ."""
    writes: Sequence[Written] = ()
    failure: Failure | None = None
    abandoned: bool = False
    """Whether the user quit the debugger."""
    skipped: bool = False
    """Whether it was not run, since its code refers to no model."""
    rows: Sequence[WriteRow] = ()
    """Its own writes, as the thread would store them."""
    seconds: float = 0
    by_hand: Sequence[str] = ()
    """What the user set or executed while stepping through it."""
    questioned: Sequence[Questioned] = ()


@dataclass(frozen=True)
class Verify(Request[TaskResult]):
    """Run one recorded task again, alone and in memory."""

    rows: Rows
    task: WantedTask
    recorded: Sequence[WriteRow]
    answers: Sequence[RecordedAnswers]
    pdb: bool
    edited: Departure | None = None
    only_a_model: bool = False
    traced: bool = False
