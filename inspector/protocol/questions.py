"""What the child asks while it works, each with the type of its reply. It waits for that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from .calls import Begun, Decision, Ended, ModelListener, Outgoing, Ruling
from .code import GraphOutline
from .memory import Memory, Remembered
from .reports import Refused, Report
from .requests import DueTask, RowChanges
from .rows import FullRow, Json, Returned, WriteKey, WriteRow
from .seal import AskedCall, Effect
from .tracing import Answer, Command, LineListener, PauseSettings

R = TypeVar("R")


class Question(Generic[R]):
    def put_to(self, listener: "Listener") -> R:
        raise NotImplementedError


class OpenQuestion(NamedTuple):
    """A question on the wire. Its `Reply` has the same ticket."""

    ticket: int
    question: Question[Any]


class Reply(NamedTuple):
    ticket: int
    to: str
    value: Returned


class RunPermission(NamedTuple):
    """The name under which the rows were stored, and whether to run on from them."""

    thread: str
    run: bool


@dataclass(frozen=True)
class Ready(Question[RunPermission | Refused]):
    """All checks are passed: store these rows, and say under which name."""

    changes: RowChanges
    next: Sequence[Sequence[str]]
    """The path of each node that is next, where the run has a node to stop at."""
    nodes: Sequence[str]
    """Those of the graph and its subgraphs, where the request has `named_nodes`."""
    other_nodes: Sequence[str]
    """Those of the process's other graphs, where one that is named is not among the `nodes`."""

    def put_to(self, listener: "Listener") -> RunPermission | Refused:
        return listener.ready(self)


@dataclass(frozen=True)
class Fitting(Question[Refused | None]):
    """Do these graphs fit the rows? Each is given by the namespace that it is to run in."""

    graphs: Mapping[str, GraphOutline]

    def put_to(self, listener: "Listener") -> Refused | None:
        return listener.checks.fitting(self.graphs)


class Restart(NamedTuple):
    """What to forget, so that the work of a step starts again."""

    dropped: Sequence[WriteKey]
    namespaces: Sequence[str]


@dataclass(frozen=True)
class Edited(Question[Restart | Refused]):
    """The state has been edited: which work of the step that is under way would not see that?"""

    writes: Sequence[WriteRow]
    """Those at the edited checkpoint."""
    replaced: Sequence[str]
    """The edited channels that a write replaces, having no reducer."""
    readers: Sequence[str]
    """The nodes that have an edited channel in their input."""
    sends_before: Sequence[str]
    """For each Send, a text that tells it from any other."""
    sends_after: Sequence[str]

    def put_to(self, listener: "Listener") -> Restart | Refused:
        return listener.checks.edited(self)


class Carried(NamedTuple):
    """The work that is to outlast routing again, which LangGraph's own update would drop."""

    writes: Sequence[WriteRow]
    tasks: Sequence[DueTask]
    """They have not run, and stay due."""


@dataclass(frozen=True)
class Rerouting(Question[Carried | Refused]):
    """The departure's node is about to be routed from again: what else is to be kept?"""

    has_edges: bool
    """Whether an edge or a router leads from it to another node."""
    writes: Sequence[WriteRow]
    """Those at the departure's checkpoint."""

    def put_to(self, listener: "Listener") -> Carried | Refused:
        return listener.checks.rerouting(self)


@dataclass(frozen=True)
class Aligning(Question[Sequence[Json] | Refused]):
    """These are the fields of edited messages, before and after: what are they to be stored as?"""

    messages: Sequence[tuple[Json, Json]]

    def put_to(self, listener: "Listener") -> Sequence[Json] | Refused:
        return listener.checks.aligning(self)


class Mismatched(NamedTuple):
    """What to do if a task's question with this `number` is the stored one, or if it is not."""

    number: int
    is_stored: bool
    on_new_code: bool
    """Whether it holds only if one of the user's files is newer than the stored question."""
    words: str | None
    """Why the answers are dropped. With None, the stored question's answer is moved here."""
    is_doubt: bool = False
    """Whether the answers are kept, and the words are only said."""


@dataclass(frozen=True)
class Answering(Question[Sequence[Mismatched]]):
    """This task starts with answers: which of its questions must not simply take the next?

    It is asked beforehand, since `interrupt` cannot wait in JavaScript.
    """

    node: str
    answers: int
    place: int
    """How many questions the task had asked before the stored one."""
    runs_several_tools: bool

    def put_to(self, listener: "Listener") -> Sequence[Mismatched]:
        return listener.checks.answering(self)


class CheckListener:
    """The parent's side of the checks that it makes for a worker."""

    def fitting(self, graphs: Mapping[str, GraphOutline]) -> Refused | None:
        raise NotImplementedError

    def edited(self, edited: Edited) -> Restart | Refused:
        raise NotImplementedError

    def rerouting(self, asked: Rerouting) -> Carried | Refused:
        raise NotImplementedError

    def aligning(self, asked: Aligning) -> Sequence[Json] | Refused:
        raise NotImplementedError

    def answering(self, asked: Answering) -> Sequence[Mismatched]:
        raise NotImplementedError


class NewWrites(NamedTuple):
    """The rows that one task has written. They need no reply."""

    rows: Sequence[WriteRow]


@dataclass(frozen=True)
class StepMade(Question[bool]):
    """Store this checkpoint, and say whether to go on."""

    row: FullRow
    path: tuple[str, ...]
    ran: list[str]
    next: list[str]

    def put_to(self, listener: "Listener") -> bool:
        return listener.step_made(self)


class RecordedWrites(NamedTuple):
    writes: Sequence[WriteRow]
    ids: Mapping[str, str]
    """This run's id for each that the recorded input had."""


@dataclass(frozen=True)
class Reuse(Question[RecordedWrites | None]):
    """This task is about to start: does the recording have its result?"""

    checkpoint: str
    path: tuple[str, ...]
    send_index: int | None
    reads: Sequence[str] | None

    def put_to(self, listener: "Listener") -> RecordedWrites | None:
        return listener.reuse(self)


@dataclass(frozen=True)
class Prompt(Question[str | None]):
    """Python's debugger wants a line. The reply None quits it."""

    text: str

    def put_to(self, listener: "Listener") -> str | None:
        return listener.prompt(self)


@dataclass(frozen=True)
class TracerStopped(Question[Command]):
    """The tracer stands at a line, and has this answer to the last command."""

    answer: Answer

    def put_to(self, listener: "Listener") -> Command:
        return listener.lines.standing(self.answer)


class TracerRunning(Question[PauseSettings]):
    """The tracer asks this now and then, while the node runs."""

    def put_to(self, listener: "Listener") -> PauseSettings:
        return listener.lines.underway()


@dataclass(frozen=True)
class Recall(Question[Sequence[Remembered] | None]):
    """Which items does the database's long-term memory have here?"""

    namespace: tuple[str, ...]
    key: str | None

    def put_to(self, listener: "Listener") -> Sequence[Remembered] | None:
        return listener.memory.items(self.namespace, self.key)


class Namespaces(Question[Sequence[tuple[str, ...]]]):
    def put_to(self, listener: "Listener") -> Sequence[tuple[str, ...]]:
        return listener.memory.namespaces()


@dataclass(frozen=True)
class CallBegun(Question[Decision]):
    """A model is about to be called."""

    call: Begun

    def put_to(self, listener: "Listener") -> Decision:
        return listener.models.begun(self.call)


@dataclass(frozen=True)
class CallReady(Question[Ruling]):
    """This is a call's request: may it leave?"""

    call: Outgoing

    def put_to(self, listener: "Listener") -> Ruling:
        return listener.models.ready(self.call)


@dataclass(frozen=True)
class CallEnded(Question[None]):
    call: Ended

    def put_to(self, listener: "Listener") -> None:
        listener.models.ended(self.call)


@dataclass(frozen=True)
class StopWouldBeCaught(Question[None]):
    """The user's code would catch the exception that stops a call, so the child must be ended."""

    reason: str

    def put_to(self, listener: "Listener") -> None:
        listener.models.stop_would_be_caught(self.reason)


@dataclass(frozen=True)
class Acting(Question[None]):
    """The user's code is about to act, and waits. There is no reply: the parent ends the child."""

    effect: Effect
    replayable: Sequence[str]
    """For `Permit.answered`: the tool calls that may be acting, and have a recorded result."""
    loading: bool
    left_over: bool
    """Whether no task of this request has begun, so that it is a thread of an earlier one."""
    doubtful: bool = False
    """Whether it may be work that an earlier request's task left behind. A new child will tell."""


@dataclass(frozen=True)
class RecordedResult(Question[RecordedWrites | None]):
    """These tool calls were stopped: which writes hold their recorded results?"""

    path: tuple[str, ...]
    calls: Sequence[AskedCall]
    whole_task: bool
    """Whether they are to be all the writes of the task at `path`."""

    def put_to(self, listener: "Listener") -> RecordedWrites | None:
        return listener.tools.recorded_result(self)


@dataclass(frozen=True)
class Answered(Question[None]):
    """These tool calls would have acted, and took their recorded results."""

    node: str
    calls: Sequence[AskedCall]
    effect: Effect

    @property
    def sentence(self) -> str:
        names = ", ".join(dict.fromkeys(call.name for call in self.calls))
        return f"{names} {self.effect.phrase}, so it was given its recorded result."

    def put_to(self, listener: "Listener") -> None:
        listener.tools.answered(self)


class ToolListener:
    """The parent's side of stopped tool calls. This one has no recording."""

    def recorded_result(self, asked: RecordedResult) -> RecordedWrites | None:
        return None

    def answered(self, answered: Answered) -> None:
        pass


class Listener:
    """The parent's side of one request. It overrides what that request can bring."""

    checks: CheckListener = CheckListener()
    memory: Memory = Memory()
    models: ModelListener = ModelListener()
    lines: LineListener = LineListener()
    tools: ToolListener = ToolListener()

    def tell(self, report: Report) -> None:
        raise NotImplementedError

    def writes(self, writes: NewWrites) -> None:
        raise NotImplementedError

    def ready(self, ready: Ready) -> RunPermission | Refused:
        raise NotImplementedError

    def step_made(self, step: StepMade) -> bool:
        raise NotImplementedError

    def reuse(self, task: Reuse) -> RecordedWrites | None:
        raise NotImplementedError

    def prompt(self, prompt: Prompt) -> str | None:
        raise NotImplementedError
