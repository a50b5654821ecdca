"""The parent's side of a run: storing what the child makes, and telling it when to stop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from inspector.errors import Refusal
from inspector.history import History, Interrupt, Origin
from inspector.history.channels import ERROR, HANDLED, INTERRUPT, START
from inspector.replay.events import (
    Began,
    Failure,
    Notice,
    OnCheckpoint,
    OnEvent,
    Reused,
    Stopped,
    Stored,
)
from inspector.replay.forks.forking import in_form
from inspector.replay.planning import Plan
from inspector.replay.process.graphs import Code
from inspector.replay.requests import RunOptions
from inspector.replay.runs.reuse import Recording
from inspector.replay.sending import receive_checkpoint, receive_value, receive_write
from inspector.replay.wire import Json
from inspector.storage import WriteRow, open_database
from inspector.storage.destination import Destination
from inspector.storage.writing import WriteKey, Writer, write_key
from inspector.values import Value

_ERROR_INDEX = -1


class Outcome(NamedTuple):
    thread: str
    destination: Destination
    origin: Origin | None
    """Where this call forked from, if it did."""
    status: str
    """`done`, `interrupted`, `error` or `pending`."""
    ran: list[str]
    """The root graph's nodes that this call finished."""
    next: Sequence[str]
    values: dict[str, Value]
    interrupts: Sequence[Interrupt]
    failure: Failure | None
    reused: list[Reused]
    stopped: bool
    """Whether a limit, the pause hook or `stop` ended it."""


@dataclass
class Run:
    """One call of the graph, from the child's checks to its outcome."""

    code: Code
    plan: Plan
    writer: Writer
    options: RunOptions
    on_event: OnEvent
    on_checkpoint: OnCheckpoint | None
    store_start: Callable[[Json], str]
    """Takes the child's changes to the rows, stores them, and returns the thread's name."""
    recording: Recording | None = None
    earlier: Sequence[WriteRow] = ()
    """The writes that it starts from, where the thread is a fork and so ours to tidy."""

    def __post_init__(self) -> None:
        self._thread: str | None = None
        self._steps = 0
        self._stopped = False
        self._ran: list[str] = []
        self._reused: list[Reused] = []
        self._advanced: set[str] = set()
        self._stale = {write_key(w): w for w in self.earlier if w.channel in (ERROR, INTERRUPT)}

    def go(self, request: Json) -> Outcome:
        handlers = {
            "ready": self._ready,
            "writes": self._writes,
            "checkpoint": self._checkpoint,
            "reuse": self._reuse,
        }
        try:
            result = self.code.child.call("fork", request, self.on_event, **handlers)
        except Refusal as refusal:
            if self._thread is None:
                raise
            self._stopped = isinstance(refusal, Stopped)
            failure = None if self._stopped else Failure("Aborted", str(refusal))
            return self._outcome(failure, self._ran, None)
        failure = result["failure"] and Failure.read(result["failure"])
        return self._outcome(failure, result["ran"], result["values"])

    def _ready(self, changes: Json) -> Json:
        self._thread = self.store_start(changes)
        destination = self.plan.destination
        self.on_event(Began(self._thread, destination.target, destination.label))
        if self._is_until(changes["next"]):
            self._stopped = True
            self.on_event(Notice(f"{self.options.until} is next already: --steps 1 runs it."))
        return {"thread": self._thread, "go": not self._stopped}

    def _writes(self, message: Json) -> None:
        assert self._thread
        rows = [receive_write(sent) for sent in message["rows"]]
        channels = {row.channel for row in rows}
        for row in rows:
            self._stale.pop(write_key(row), None)
        # Beside its old error, a task's new question would not count as open.
        asks_again = self.earlier and INTERRUPT in channels and HANDLED not in channels
        old_error = [(*write_key(rows[0])[:3], _ERROR_INDEX)] if asks_again else []
        self.writer.change(self._thread, writes=rows, dropped=old_error)

    def _checkpoint(self, message: Json) -> bool:
        assert self._thread
        row = receive_checkpoint(message["row"])
        head = None if row.ns else row.parent
        self.writer.change(self._thread, list(in_form([row], self.writer)), head=head)
        metadata = message["row"]["metadata"]
        stored = Stored(
            *(self._thread, row.ns, row.id, metadata["step"], metadata["source"]),
            *(tuple(message["path"]), message["ran"], message["next"]),
        )
        self._advanced.add(row.ns)
        if not row.ns and stored.source == "loop" and stored.ran != [START]:
            self._steps += 1
            self._ran += stored.ran
        self.on_event(stored)
        upcoming = [[*stored.path, node] for node in stored.next]
        if self._steps == self.options.steps or self._is_until(upcoming):
            self._stopped = True
        if not self._stopped and self.on_checkpoint:
            self._stopped = not self.on_checkpoint(stored)
        return not self._stopped

    def _is_until(self, paths: list[list[str]]) -> bool:
        return any(self.options.until in (path[-1], "/".join(path)) for path in paths)

    def _reuse(self, message: Json) -> Json | None:
        assert self._thread and self.recording
        with open_database(self.plan.destination.target) as db:
            match = self.recording.match(History(db, self._thread), message)
        if match is None:
            return None
        self._reused.append(match.reused)
        self.on_event(match.reused)
        return match.reply

    def _outcome(self, failure: Failure | None, ran: list[str], exact: Json | None) -> Outcome:
        assert self._thread
        if self._stopped and (passed := self._passed()):
            self.writer.change(self._thread, dropped=passed)
        values = {name: receive_value(sent) for name, sent in (exact or {}).items()}
        name, upcoming, interrupts = "pending", list[str](), list[Interrupt]()
        with open_database(self.plan.destination.target) as db:
            if db.links(self._thread, 1):  # A new thread can end before its first checkpoint.
                history = History(db, self._thread, newest=None if exact is None else 2)
                status = history.status()
                name, upcoming, interrupts = status.name, [*status.next], [*status.interrupts]
                values = history.values(history.head) if exact is None else values
        if failure:
            name = "error"
            self.on_event(failure)
        elif name == "error" and self._stopped:
            name = "pending"
        elif name == "pending" and not self._stopped:
            self.on_event(Notice("The graph stopped at a breakpoint of its own. Resume to go on."))
        return Outcome(
            *(self._thread, self.plan.destination, self.plan.origin, name, ran, upcoming, values),
            *(interrupts, failure, self._reused, self._stopped and name != "done"),
        )

    def _passed(self) -> list[WriteKey]:
        """Questions and errors, as repeated above a subgraph that has since got past them."""
        return [
            key
            for key, write in self._stale.items()
            if any(write.task in ns for ns in self._advanced)
        ]
