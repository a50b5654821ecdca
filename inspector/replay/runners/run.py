"""The parent's side of a run: storing what the child makes, and telling it when to stop."""

from collections.abc import Callable, Collection, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace

from inspector.errors import Refusal, Remedy, suggest
from inspector.history import History, Status
from inspector.history.channels import ERROR, HANDLED, INTERRUPT, START
from inspector.protocol.questions import (
    Listener,
    NewWrites,
    Ready,
    RecordedWrites,
    Reuse,
    RunPermission,
    StepMade,
)
from inspector.protocol.reports import Refused, Report
from inspector.protocol.requests import RowChanges, RunRequest, RunResult
from inspector.protocol.rows import Blob, Json
from inspector.replay.calls.keeping import RunModels
from inspector.replay.events import (
    Began,
    Failure,
    Notice,
    Reused,
    StepStored,
    Stopped,
)
from inspector.replay.forks.forking import in_form, with_run, with_traces_of
from inspector.replay.job import Steps
from inspector.replay.planning import Plan
from inspector.replay.process.graphs import CodeInChild
from inspector.replay.process.sealing import ActNotAllowed
from inspector.replay.results import Outcome
from inspector.replay.runners.reuse import Reusable
from inspector.storage import WriteRow
from inspector.storage.writing import DatabaseLost, FullRow, ThreadLost, WriteKey, Writer, write_key
from inspector.values import Cell

_ERROR_INDEX = -1


@dataclass
class GraphRun(Listener):
    """One call of the graph, from the child's checks to its outcome."""

    code: CodeInChild
    plan: Plan
    writer: Writer
    reach: Steps
    store_start: Callable[[RowChanges], str]
    """Takes the child's changes to the rows, stores them, and returns the thread's name."""
    calls: RunModels
    recording: Reusable | None = None
    earlier: Sequence[WriteRow] = ()
    """The writes that it starts from."""
    shared: bool = False
    """Whether the thread is the app's, and no fork or new thread."""
    given: Json | None = None
    """What is kept of the run, by a new thread's first checkpoint or a fork's."""
    named: Sequence[str] = ()
    """The nodes that the user has named, besides the one to stop at."""
    callers: Collection[str] = ()
    """The nodes that ran a subgraph in the recording."""

    def __post_init__(self) -> None:
        self.on_event, self.models = self.code.on_event, self.calls
        self._names = [*filter(None, [self.reach.until]), *self.named]
        self._encrypted = False
        self._store: RunStore | None = None
        self._steps = 0
        self._stopped = self._asks = False
        self._ran: list[str] = []
        self._reused: list[Reused] = []

    def go(self, request: RunRequest) -> Outcome:
        self._encrypted = request.rows.encrypted
        request = replace(request, named_nodes=[p for name in self._names for p in name.split("/")])
        try:
            with closing(self.calls):
                result = self._run_and_store(request)
        except Refusal as refusal:
            if self._store is None:
                raise
            if isinstance(refusal, ActNotAllowed):
                return self._outcome(refusal.failure, self._ran, None)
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
                    self._store.finish(stopped=isinstance(error, Stopped | ActNotAllowed))
                    self.calls.finish(whole=False)
            raise
        assert self._store
        self._store.finish(stopped=self._stopped or bool(result.failure and result.failure.effect))
        whole = not (self._stopped or result.failure)
        self.calls.finish(whole=whole, skipped=self.code.sealing.skipped_tasks, asks=self._asks)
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

    def ready(self, ready: Ready) -> RunPermission | Refused:
        self.code.cancel.check()
        if refused := self._check_names(ready):
            return refused
        thread = self.store_start(ready.changes)
        self._store = RunStore(self.writer, thread, self.earlier, shared=self.shared)
        self.calls.start(
            self.plan.destination, thread, encrypted=self._encrypted, keep=self.plan.keep
        )
        self.on_event(Began(thread, self.plan.destination))
        if self._is_until(ready.next):
            self._stopped = True
            self.on_event(
                Notice(
                    f"{self.reach.until} is next already. Run one step.", (Remedy("steps", "1"),)
                )
            )
        return RunPermission(thread, not self._stopped)

    def _check_names(self, ready: Ready) -> Refused | None:
        """Refuse a name that is no node's. One in a subgraph may be given as `outer/inner`."""
        known = dict.fromkeys(n for n in (*ready.nodes, *sorted(self.callers)) if n != START)
        for name in self._names:
            if name in known or not (strangers := set(name.split("/")) - known.keys()):
                continue
            # A graph that only a tool refers to cannot be told from one that is never called.
            if not strangers <= set(ready.other_nodes):
                return Refused(f"The graph has no node {name!r}.", suggest(name, known), ())
            text = f"{name} belongs to another graph in this code."
            self.on_event(Notice(f"{text} It counts only if a node calls it."))
        return None

    def writes(self, writes: NewWrites) -> None:
        assert self._store
        self._store.add_writes(writes.rows)
        self._asks |= any(row.channel == INTERRUPT for row in writes.rows)

    def step_made(self, step: StepMade) -> bool:
        assert self._store
        row = step.row
        if self.given and "+" not in row.type:
            row = (with_traces_of if row.ns or row.parent else with_run)(row, self.given)
        self._store.add_checkpoint(row)
        if "+" in row.type:
            self.calls.note_encryption()
        metadata = row.read_metadata()
        stored = StepStored(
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
        if self._steps == self.reach.count or self._is_until(upcoming):
            self._stopped = True
        if not self._stopped and self.reach.on_checkpoint:
            self._stopped = not self.reach.on_checkpoint(stored)
        return not self._stopped

    def _is_until(self, paths: Sequence[Sequence[str]]) -> bool:
        return any(self.reach.until in (path[-1], "/".join(path)) for path in paths)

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
        if failure and failure.effect:
            name = "stopped"
            self.code.sealing.report(failure)
        elif failure:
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
            tokens=self.calls.tokens,
            steps=self._steps,
            answered=self.code.sealing.answers,
        )


class RunStore:
    """Stores a run's rows, for as long as nobody else touches the thread.

    The app knows nothing of that. So in a thread that is `shared` with it, a task's writes wait for
    their checkpoint or the run's end: a step that loses the race leaves nothing behind.
    """

    def __init__(
        self, writer: Writer, thread: str, earlier: Sequence[WriteRow], *, shared: bool
    ) -> None:
        self._writer, self.thread, self._shared = writer, thread, shared
        self._waiting: list[WriteRow] = []
        self._advanced: set[str] = set()
        marks = () if shared else (w for w in earlier if w.channel in (ERROR, INTERRUPT))
        self._stale = {write_key(write): write for write in marks}

    def add_writes(self, rows: Sequence[WriteRow]) -> None:
        for row in rows:
            self._stale.pop(write_key(row), None)
        self._waiting += rows
        if not self._shared:
            self._store()

    def add_checkpoint(self, row: FullRow) -> None:
        self._store(row)
        self._advanced.add(row.ns)

    def finish(self, *, stopped: bool) -> None:
        self._store()
        # Questions and errors, as repeated above a subgraph that has since got past them.
        passed = [
            key
            for key, write in self._stale.items()
            if stopped and any(write.task in ns for ns in self._advanced)
        ]
        if passed:
            self._writer.change(self.thread, dropped=passed)

    def _store(self, row: FullRow | None = None) -> None:
        due: list[WriteRow] = []
        waiting, self._waiting = self._waiting, []
        for write in waiting:
            is_due = row is None or write.ns.startswith(row.ns)
            (due if is_due else self._waiting).append(write)
        if row or due:
            checkpoints = list(in_form([row] if row else [], self._writer))
            self._writer.change(self.thread, checkpoints, due, self._old_errors(due))

    def _old_errors(self, rows: Sequence[WriteRow]) -> list[WriteKey]:
        """Return the keys of the errors that these writes replace.

        Only the order of rows tells a task's last attempt, and a replaced row keeps its place.

        Beside its old error, a task's new question would not count as open either.
        """
        handled = {row.task for row in rows if row.channel == HANDLED}
        return [
            (row.ns, row.checkpoint, row.task, _ERROR_INDEX)
            for row in rows
            if row.channel == ERROR
            or (row.channel == INTERRUPT and not self._shared and row.task not in handled)
        ]
