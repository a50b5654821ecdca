"""The parent's side of a run: storing what the child makes, and telling it when to stop."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import NamedTuple

from inspector.errors import Refusal, Remedy
from inspector.history import History, Interrupt, Origin, Status
from inspector.history.channels import START
from inspector.protocol.questions import (
    Go,
    Listener,
    Ready,
    RecordedWrites,
    Reuse,
    StepMade,
    Writes,
)
from inspector.protocol.reports import Report
from inspector.protocol.requests import RowChanges, RunRequest, RunResult
from inspector.protocol.rows import Blob
from inspector.replay.calls.keeping import RunModels
from inspector.replay.events import (
    Began,
    Failure,
    Notice,
    OnCheckpoint,
    Reused,
    Stopped,
    Stored,
)
from inspector.replay.planning import Plan
from inspector.replay.process.graphs import Code
from inspector.replay.requests import RunOptions
from inspector.replay.runs.reuse import Reusable
from inspector.replay.runs.storing import RunStore
from inspector.storage import Address, WriteRow
from inspector.storage.writing import DatabaseLost, ThreadLost, Writer
from inspector.values import Cell, Value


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
    calls: RunModels
    recording: Reusable | None = None
    earlier: Sequence[WriteRow] = ()
    """The writes that it starts from."""
    shared: bool = False
    """Whether the thread is the app's, and no fork or new thread."""

    def __post_init__(self) -> None:
        self.on_event, self.models = self.code.on_event, self.calls
        self._encrypted = False
        self._store: RunStore | None = None
        self._steps = 0
        self._stopped = False
        self._ran: list[str] = []
        self._reused: list[Reused] = []

    def go(self, request: RunRequest) -> Outcome:
        self._encrypted = request.rows.encrypted
        try:
            with closing(self.calls):
                result = self._run_and_store(request)
        except Refusal as refusal:
            if self._store is None:
                raise
            self._stopped = isinstance(refusal, Stopped)
            failure = None if self._stopped else Failure("Aborted", self._aborted(refusal))
            return self._outcome(failure, self._ran, None)
        return self._outcome(result.failure, result.ran, result.values)

    def _run_and_store(self, request: RunRequest) -> RunResult:
        try:
            result = self.code.call(request, self)
        except (ThreadLost, DatabaseLost):
            raise
        except BaseException as error:  # Also on ctrl+C, finished tasks are not to act twice.
            if self._store:
                with suppress(Refusal):
                    self._store.finish(stopped=isinstance(error, Stopped))
                    self.calls.finish(whole=False)
            raise
        assert self._store
        self._store.finish(stopped=self._stopped)
        self.calls.finish(whole=not (self._stopped or result.failure))
        return result

    def _aborted(self, refusal: Refusal) -> str:
        assert self._store
        steps = {0: "no step", 1: "1 step"}.get(self._steps, f"{self._steps} steps")
        nodes = f" (up to {self._ran[-1]})" if self._ran else ""
        place = f"thread {self._store.thread!r} of {self.plan.destination.label}"
        stored = f"Until then, this run had stored {steps}{nodes} in {place}."
        return " ".join(filter(None, [refusal.cause, stored, refusal.way_out]))

    def tell(self, report: Report) -> None:
        self.on_event(report)

    def ready(self, ready: Ready) -> Go:
        self.code.cancel.check()
        thread = self.store_start(ready.changes)
        self._store = RunStore(self.writer, thread, self.earlier, shared=self.shared)
        self.calls.start(self.plan.destination, thread, encrypted=self._encrypted)
        self.on_event(Began(thread, self.plan.destination))
        if self._is_until(ready.next):
            self._stopped = True
            self.on_event(
                Notice(
                    f"{self.options.until} is next already. Run one step.", (Remedy("steps", "1"),)
                )
            )
        return Go(thread, not self._stopped)

    def writes(self, writes: Writes) -> None:
        assert self._store
        self._store.add_writes(writes.rows)

    def step_made(self, step: StepMade) -> bool:
        assert self._store
        row = step.row
        self._store.add_checkpoint(row)
        if "+" in row.type:
            self.calls.note_encryption()
        metadata = row.read_metadata()
        stored = Stored(
            thread=self._store.thread,
            ns=row.ns,
            id=row.id,
            step=metadata["step"],
            source=metadata["source"],
            path=step.path,
            ran=step.ran,
            next=step.next,
        )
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
        assert self._store and self.recording
        with self.plan.destination.open() as db:
            match = self.recording.match(History(db, self._store.thread), task)
        if match is None:
            return None
        self._reused.append(match.reused)
        self.on_event(match.reused)
        return match.reply

    def _outcome(
        self, failure: Failure | None, ran: list[str], exact: dict[str, Blob] | None
    ) -> Outcome:
        assert self._store
        values = {name: Cell(*sent).value for name, sent in (exact or {}).items()}
        status = Status("pending")
        try:
            with self.plan.destination.open() as db:
                if db.links(
                    self._store.thread, 1
                ):  # A new thread can end before its first checkpoint.
                    history = History(db, self._store.thread, newest=None if exact is None else 2)
                    status = history.status()
                    values = history.values(history.head) if exact is None else values
        except Refusal as refusal:  # Something is stored, so this is no refusal of the run.
            failure = failure or Failure("Aborted", self._aborted(refusal))
        name = "error" if failure else status.name
        if failure:
            self.on_event(failure)
        elif name == "error" and self._stopped:
            name = "pending"
        elif name == "pending" and not self._stopped:
            self.on_event(Notice("The graph stopped at a breakpoint of its own. Resume to go on."))
        return Outcome(
            thread=self._store.thread,
            destination=self.plan.destination,
            origin=self.plan.origin,
            status=name,
            ran=ran,
            next=list(status.next),
            values=values,
            interrupts=list(status.interrupts),
            failure=failure,
            reused=self._reused,
            stopped=self._stopped and name != "done",
        )
