"""The parent's side of a run: storing what the child makes, and telling it when to stop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from inspector.errors import Refusal, Remedy
from inspector.history import History, Interrupt, Origin
from inspector.history.channels import ERROR, HANDLED, INTERRUPT, START
from inspector.replay.events import (
    Began,
    Failure,
    Notice,
    OnCheckpoint,
    Reused,
    Stopped,
    Stored,
)
from inspector.replay.forks.forking import in_form
from inspector.replay.planning import Plan
from inspector.replay.process.graphs import Code
from inspector.replay.requests import RunOptions
from inspector.replay.runs.reuse import Recording
from inspector.storage import Address, WriteRow
from inspector.storage.writing import WriteKey, Writer, write_key
from inspector.values import Cell, Value
from inspector.worker.protocol.questions import (
    Go,
    Listener,
    Ready,
    RecordedWrites,
    Reuse,
    StepMade,
    Writes,
)
from inspector.worker.protocol.reports import Report
from inspector.worker.protocol.requests import RowChanges, RunRequest
from inspector.worker.protocol.rows import Blob

_ERROR_INDEX = -1


class Outcome(NamedTuple):
    thread: str
    destination: Address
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
class Run(Listener):
    """One call of the graph, from the child's checks to its outcome."""

    code: Code
    plan: Plan
    writer: Writer
    options: RunOptions
    on_checkpoint: OnCheckpoint | None
    store_start: Callable[[RowChanges], str]
    """Takes the child's changes to the rows, stores them, and returns the thread's name."""
    recording: Recording | None = None
    earlier: Sequence[WriteRow] = ()
    """The writes that it starts from, where the thread is a fork and so ours to tidy."""

    def __post_init__(self) -> None:
        self.on_event = self.code.on_event
        self._thread: str | None = None
        self._steps = 0
        self._stopped = False
        self._ran: list[str] = []
        self._reused: list[Reused] = []
        self._advanced: set[str] = set()
        self._stale = {write_key(w): w for w in self.earlier if w.channel in (ERROR, INTERRUPT)}

    def go(self, request: RunRequest) -> Outcome:
        try:
            result = self.code.call(request, self)
        except Refusal as refusal:
            if self._thread is None:
                raise
            self._stopped = isinstance(refusal, Stopped)
            failure = None if self._stopped else Failure("Aborted", str(refusal))
            return self._outcome(failure, self._ran, None)
        return self._outcome(result.failure, result.ran, result.values)

    def tell(self, report: Report) -> None:
        self.on_event(report)

    def ready(self, ready: Ready) -> Go:
        self.code.cancel.check()
        self._thread = self.store_start(ready.changes)
        self.on_event(Began(self._thread, self.plan.destination))
        if self._is_until(ready.next):
            self._stopped = True
            self.on_event(
                Notice(
                    f"{self.options.until} is next already. Run one step.", (Remedy("steps", "1"),)
                )
            )
        return Go(self._thread, not self._stopped)

    def writes(self, writes: Writes) -> None:
        assert self._thread
        rows = writes.rows
        channels = {row.channel for row in rows}
        for row in rows:
            self._stale.pop(write_key(row), None)
        # Beside its old error, a task's new question would not count as open.
        asks_again = self.earlier and INTERRUPT in channels and HANDLED not in channels
        old_error = [(*write_key(rows[0])[:3], _ERROR_INDEX)] if asks_again else []
        self.writer.change(self._thread, writes=rows, dropped=old_error)

    def step_made(self, step: StepMade) -> bool:
        assert self._thread
        row = step.row
        head = None if row.ns else row.parent
        self.writer.change(self._thread, list(in_form([row], self.writer)), head=head)
        metadata = row.read_metadata()
        stored = Stored(
            thread=self._thread,
            ns=row.ns,
            id=row.id,
            step=metadata["step"],
            source=metadata["source"],
            path=step.path,
            ran=step.ran,
            next=step.next,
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

    def _is_until(self, paths: Sequence[Sequence[str]]) -> bool:
        return any(self.options.until in (path[-1], "/".join(path)) for path in paths)

    def reuse(self, task: Reuse) -> RecordedWrites | None:
        assert self._thread and self.recording
        with self.plan.destination.open() as db:
            match = self.recording.match(History(db, self._thread), task)
        if match is None:
            return None
        self._reused.append(match.reused)
        self.on_event(match.reused)
        return match.reply

    def _outcome(
        self, failure: Failure | None, ran: list[str], exact: dict[str, Blob] | None
    ) -> Outcome:
        assert self._thread
        if self._stopped and (passed := self._passed()):
            self.writer.change(self._thread, dropped=passed)
        values = {name: Cell(*sent).value for name, sent in (exact or {}).items()}
        name, upcoming, interrupts = "pending", list[str](), list[Interrupt]()
        with self.plan.destination.open() as db:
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
