"""All that the debugger knows, as one frozen value, and the board on which it changes."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from inspector.debugger.jobs import Jobs
from inspector.debugger.position import Position
from inspector.debugger.saved import Saved
from inspector.debugger.thread_list import Listing, ThreadFilter
from inspector.debugger.timeline import Timeline
from inspector.errors import Refusal
from inspector.history import History
from inspector.history.task_ids import is_javascript
from inspector.protocol.abilities import OF_NODE_WORKER, Ability
from inspector.storage import Address, Database

if TYPE_CHECKING:
    from inspector.analysis.why.explanation import Explanation, Spent
    from inspector.debugger.calls import RebuiltCalls
    from inspector.protocol.tracing import LineBreak, Stand
    from inspector.replay import Event, GraphInfo, RecordedTask, Trial, Verdict
    from inspector.replay.later_turns import LaterTurns, ReplayedChat, ReplayedTurn
    from inspector.replay.why.explaining import Inquiry


class SessionSettings(NamedTuple):
    """What a session starts with. The first four are as the commands' options."""

    graph: str | None = None
    python: str | None = None
    into: Address | None = None
    write: bool = False
    load_code: bool = False
    """Import the graph unasked, as naming one does."""
    keep_marks: bool = True
    """Read and write the file of marks. An editor keeps its own."""
    allow: tuple[str, ...] = ()
    """What the seal lets through."""


@dataclass(frozen=True)
class Recorded:
    """The mode in which nothing runs, and a step moves through the recording."""


@dataclass(frozen=True)
class Paused:
    """The live mode, in which a step executes the graph from this thread and checkpoint."""

    place: tuple[str, str]
    reason: str = ""
    """The breakpoint or request that paused it. Empty at the end of a step."""


@dataclass(frozen=True)
class Running:
    before: Recorded | Paused
    what: Literal["graph", "task", "debugger", "lines"] = "graph"
    """The graph stores its steps and can be paused. The others run in memory."""
    node: str = ""
    """The one that started last."""


Mode = Recorded | Paused | Running


class Visit(NamedTuple):
    """A task that is being stepped through."""

    task: "RecordedTask"
    stand: "Stand | None"
    """Its latest stop. None until the first."""
    moving: bool
    sources: Mapping[str, bytes] = {}
    """Its files as they were when it began, since a save does not change what it runs."""


class Arm(NamedTuple):
    """One way of running the step."""

    label: str
    task: "RecordedTask"
    edits: str = ""
    """What the user changed, in short."""
    trials: "tuple[Trial, ...]" = ()
    """Those that have finished."""


class TrialTally(NamedTuple):
    """The trials of a step, so far."""

    arms: tuple[Arm, ...]
    repeat: int
    """How often each arm was to run."""
    expect: str = ""
    notices: tuple[str, ...] = ()
    """Each once, though every trial may give it."""


class ChatSoFar(NamedTuple):
    """The later turns that have run on a fork, and once it is known, how that ended."""

    turns: "Sequence[ReplayedTurn]" = ()
    ended: "ReplayedChat | None" = None


class Asking(NamedTuple):
    """The latest question of why, and its answer so far."""

    inquiry: "Inquiry"
    explanation: "Explanation"
    spent: "Spent | None" = None
    """While its proof runs."""


class Mend(NamedTuple):
    """A step behind the cursor that today's code was seen to do differently."""

    place: tuple[str, str]
    """Where the cursor stood, just after that step."""
    verdicts: "Sequence[Verdict]"
    generation: int
    """Of the code that made them."""


@dataclass(frozen=True)
class State:
    db: Database
    """The source, with those of its forks that are stored elsewhere."""
    revision: int = 0
    """Grows whenever the database is known to have changed."""
    lost: Refusal | None = None
    """Why the database cannot be reached."""
    notices: Sequence[str] = ()
    """What the user should know of the database, such as that rows are hidden from them."""
    listing: Listing = field(default_factory=Listing)
    forks: Mapping[str, Sequence[str]] = field(default_factory=dict)
    thread_filter: ThreadFilter = field(default_factory=ThreadFilter)

    position: Position | None = None
    timeline: Timeline | None = None
    """Of the root graph: the open thread, its origins and its forks."""
    node: str | None = None
    """The node that the user picked at this step."""
    base: Position | None = None
    """The checkpoint that is marked for diffing against."""
    internal: bool = False
    """Whether LangGraph's own channels are shown."""
    unfolded: bool = False
    """Whether steps that changed nothing are shown, and stepped on."""
    saved: Saved = field(default_factory=Saved)

    graph: "GraphInfo | None" = None
    code: Literal["ready", "loading", "broken"] = "ready"
    """`broken`: what is saved does not load, and `graph` is from before."""
    mode: Mode = Recorded()
    waited: frozenset[str] = frozenset()
    """The checkpoints at which a live run waited for the user."""
    rebuilt: "RebuiltCalls" = field(default_factory=dict)
    """The model calls that the loaded code was seen to make."""
    trials: TrialTally | None = None
    why: Asking | None = None
    mend: Mend | None = None
    later_turns: "LaterTurns | None" = None
    chat: ChatSoFar = field(default_factory=ChatSoFar)
    inside: Visit | None = None
    line_breaks: "tuple[LineBreak, ...]" = ()
    """Where stepping through a node stops. Lines move, so these are not saved."""

    @property
    def here(self) -> Position:
        if self.position is None:
            raise Refusal("No thread is open yet.")
        return self.position

    def can(self, ability: Ability) -> bool:
        """Return whether the open thread's worker declares an ability, or will once it starts."""
        if self.graph:
            return ability in self.graph.takes
        at = self.position
        return ability in OF_NODE_WORKER or not (
            at and is_javascript(at.history.record(at.checkpoint))
        )

    @property
    def mend_here(self) -> Mend | None:
        """The mended step that a run from the cursor would go on from."""
        is_here = self.mend and self.position and self.mend.place == self.position.place
        return self.mend if is_here else None

    @property
    def offers_later_turns(self) -> bool:
        """Whether the cursor stands where the user was offered a chat's later turns."""
        return bool(
            self.later_turns and self.position and self.later_turns.place == self.position.place
        )

    @property
    def family(self) -> Sequence[History]:
        return self.timeline.family if self.timeline else []

    @property
    def is_running(self) -> bool:
        return isinstance(self.mode, Running)

    @property
    def is_debugging(self) -> bool:
        return isinstance(self.mode, Running) and self.mode.what == "debugger"

    @property
    def is_live(self) -> bool:
        """Whether a step executes the graph, now or once what runs has paused."""
        return isinstance(self.mode.before if isinstance(self.mode, Running) else self.mode, Paused)


class Changed(NamedTuple):
    old: State
    new: State


class Reloaded(NamedTuple):
    """The code was saved, and has been read anew."""

    graph: "GraphInfo"


class Trouble(NamedTuple):
    """An error in work that no caller waits for."""

    error: Exception


News: TypeAlias = "Changed | Reloaded | Trouble | Event"
NewsListener = Callable[[News], None]


class Chore(Enum):
    """The lanes of a session's own background work."""

    FOLLOW = auto()
    SAVES = auto()
    THREADS = auto()
    REREAD = auto()
    LEAD = auto()
    LOAD = auto()
    RELOAD = auto()
    SETTLE = auto()
    PLAN = auto()
    RUN = auto()
    CHECK = auto()


class StateHolder:
    """What the parts of a session share: the state, its listeners and the background."""

    def __init__(self, db: Database) -> None:
        self.state = State(db)
        self.listeners: list[NewsListener] = []
        self.lock = threading.RLock()
        """Hold it from reading the state to changing it, and never while waiting."""
        self.jobs = Jobs(lambda call: call(), lambda e: self.tell(Trouble(e)), [Chore.THREADS])

    def update(self, change: Callable[[State], State]) -> None:
        with self.lock:
            old = self.state
            self.state = change(old)
            if self.state is not old:
                self.tell(Changed(old, self.state))

    def set_mode(self, mode: Mode) -> None:
        self.update(lambda state: replace(state, mode=mode))

    def tell(self, news: News) -> None:
        for listener in self.listeners:
            listener(news)
