"""Everything that writes to a database or runs the user's code, behind one object."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from inspector.errors import Remedy
from inspector.history import Checkpoint, History, Origin
from inspector.replay.cancel import Cancel
from inspector.replay.events import Notice, OnCheckpoint, OnEvent, ignore
from inspector.replay.forks import forking
from inspector.replay.forks.selection import select
from inspector.replay.planning import Plan, plan_new, plan_start, recorded_settings
from inspector.replay.process.graphs import Code, ExactState, GraphInfo, choose_graph
from inspector.replay.process.pool import Pool
from inspector.replay.process.project import Launch, NoGraph, Project, describe_target, find_project
from inspector.replay.requests import RunOptions, Start, Where
from inspector.replay.runs import pytest_file, verifying
from inspector.replay.runs.answering import match_answers
from inspector.replay.runs.recorded import RecordedTask
from inspector.replay.runs.reuse import Recording
from inspector.replay.runs.run import Outcome, Run
from inspector.replay.runs.verifying import Verdict
from inspector.storage import Address
from inspector.values import MISSING, Cell
from inspector.values import Path as ValuePath
from inspector.worker.protocol.code import Given
from inspector.worker.protocol.requests import (
    Describe,
    EditRequest,
    ReadState,
    RowChanges,
    Rows,
    RunRequest,
)
from inspector.worker.protocol.rows import Place

_DEFAULTS = RunOptions()
_BESIDE = Where()


class Fork(NamedTuple):
    thread: str
    destination: Address
    origin: Origin
    next: Sequence[str]


class Replayer:
    """Each method blocks, may be called from any thread, and raises `Refusal` with nothing stored.

    Only `find` and the plans run none of the user's code. That code runs in a child process,
    which stays warm until `close`. While a run is paused, other calls get a child of their own.
    Callbacks are called on the calling thread.

    A `cancel` ends just the call that it is given to.

    `graph` and `python` name the code and its interpreter; `folder` stands for the current one.
    """

    def __init__(
        self, graph: str | None = None, python: str | None = None, folder: Path | None = None
    ) -> None:
        self.graph, self.python = graph, python
        self.folder = Path(os.path.abspath(folder or ""))
        self._pool = Pool()
        self._missed: set[Path] = set()

    def find(self, subject: History | Address) -> Project:
        """The code for a thread, or for a new thread in the database at that address."""
        file = _address_of(subject).file
        settings = {} if isinstance(subject, Address) else recorded_settings(subject, subject.head)
        return find_project(self.graph, self.python, self.folder, file, settings)

    def describe(
        self,
        subject: History | Address,
        on_event: OnEvent = ignore,
        *,
        cancel: Cancel | None = None,
    ) -> GraphInfo:
        """Load the graph, unless it is loaded. Raises `LoadFailure` if its import raises."""
        with self._code(subject, on_event, cancel) as code:
            return _described(code)

    def reload(
        self,
        subject: History | Address,
        on_event: OnEvent = ignore,
        *,
        cancel: Cancel | None = None,
    ) -> GraphInfo:
        """Read the code anew. After a `LoadFailure` the earlier code stays loaded.

        A paused run keeps its code: end it, and resume its fork.
        """
        with self._code(subject, on_event, cancel, fresh=True) as code:
            return _described(code)

    def state(
        self,
        history: History,
        checkpoint: Checkpoint,
        on_event: OnEvent = ignore,
        *,
        cancel: Cancel | None = None,
    ) -> ExactState:
        """A checkpoint as the graph reads it, with its own reducers and defaults."""
        rows = select(history, checkpoint, keep_results=False)
        with self._code(history, on_event, cancel, at=checkpoint) as code:
            at = Place(checkpoint.ns, checkpoint.id)
            state = code.call(ReadState(code.setup(_DEFAULTS), rows.for_child(history.thread), at))
        return ExactState(
            {name: Cell(*blob).value for name, blob in state.values.items()}, state.next
        )

    def settle(
        self, history: History, checkpoint: Checkpoint, *, cancel: Cancel | None = None
    ) -> bool:
        """Make `history` give exact values there. Says whether any was only rebuilt before."""
        if doubtful := bool(history.rebuilt(checkpoint)):
            history.settle(checkpoint, self.state(history, checkpoint, cancel=cancel).values)
        return doubtful

    def plan(self, start: Start, options: RunOptions = _DEFAULTS) -> Plan:
        """What `resume` would run first, and where it would store it."""
        return plan_start(start, options)

    def plan_run(self, address: Address, options: RunOptions, where: Where = _BESIDE) -> Plan:
        return plan_new(address, options, where)

    def fork(
        self,
        start: Start,
        options: RunOptions = _DEFAULTS,
        on_event: OnEvent = ignore,
        *,
        cancel: Cancel | None = None,
    ) -> Fork:
        """Store a new thread and run no node. Of `options`, routers get the context and config."""
        history = start.history
        plan = plan_start(start, None)
        rows = select(history, start.at or history.head, keep_results=start.at is None)
        changes = RowChanges()
        if start.as_node:
            rows.forget_failures(history, errors_too=False)
        if start.edits or start.as_node:
            with self._code(
                history, on_event, cancel, at=start.at, optional=not start.as_node
            ) as code:
                departure = forking.departure(start, rows)
                changes = code.call(
                    EditRequest(
                        code.setup(options),
                        rows.for_child(plan.thread, forking.replaced_channels(start)),
                        departure,
                    )
                )
        if cancel:
            cancel.check()
        with plan.destination.writer() as writer:
            thread = forking.store(start, plan, rows, changes, writer)
            with plan.destination.open() as db:
                stored = History(db, thread, newest=2)
                ns = start.at.ns if start.at else ""
                tip = max(checkpoint for checkpoint in stored.checkpoints if checkpoint.ns == ns)
                upcoming = stored.status(tip).next
        assert plan.origin
        return Fork(thread, plan.destination, plan.origin, upcoming)

    def resume(
        self,
        start: Start,
        options: RunOptions = _DEFAULTS,
        on_event: OnEvent = ignore,
        on_checkpoint: OnCheckpoint | None = None,
        *,
        cancel: Cancel | None = None,
    ) -> Outcome:
        """Run on until the graph ends, asks or fails, or until `on_checkpoint` returns False.

        That hook is called after each checkpoint is stored, in subgraphs too, and the graph waits
        for it: to step, block in it. Subgraphs that run in parallel call it one at a time.
        A failure of the graph is no exception, but part of the outcome.
        """
        history = start.history
        plan = plan_start(start, options)
        asked = match_answers(start, options)
        askers = asked.answers.askers if asked.answers else ()
        ours = bool(plan.origin or history.origin)
        recording = Recording(_origin_of(start, plan), options.reuse) if options.reuse else None
        _warn_of_idle_run(start, options, on_event)
        with (
            plan.destination.writer() as out,
            self._code(history, on_event, cancel, at=start.at) as code,
        ):
            if not plan.origin:
                out.hold(plan.thread, history.head.id)
            rows = select(history, asked.tip, keep_results=start.at is None, asking=askers)
            if plan.origin or options.input is MISSING:
                rows.forget_failures(history, errors_too=ours)
            request = RunRequest(
                setup=code.setup(options),
                rows=rows.for_child(plan.thread, forking.replaced_channels(start)),
                departure=forking.departure(start, rows),
                given=asked.answers if options.input is MISSING else Given(options.input),
                until=options.until,
                reuse=options.reuse,
                recorded_nodes=sorted({call.node for call in history.all_calls}),
            )
            return Run(
                code,
                plan,
                out,
                options,
                on_checkpoint,
                lambda changes: forking.store(start, plan, rows, changes, out),
                recording,
                earlier=list(rows.writes.values()),
                shared=not ours,
            ).go(request)

    def run(
        self,
        subject: History | Address,
        options: RunOptions,
        where: Where = _BESIDE,
        on_event: OnEvent = ignore,
        on_checkpoint: OnCheckpoint | None = None,
        *,
        cancel: Cancel | None = None,
    ) -> Outcome:
        """Start a new thread from `options.input`, in a database or beside a thread of one.

        That thread's graph is then the one that runs. Otherwise as `resume`.
        """
        plan = plan_new(_address_of(subject), options, where)
        with self._code(subject, on_event, cancel) as code, plan.destination.writer() as out:
            request = RunRequest(
                setup=code.setup(options),
                rows=Rows(plan.thread, forking.holds_encrypted_threads(plan.destination)),
                departure=None,
                given=Given(options.input),
                until=options.until,
                reuse=(),
            )

            def claim_name(_: RowChanges) -> str:
                out.create_thread(plan.thread, (), ())
                out.hold(plan.thread, None)
                return plan.thread

            return Run(code, plan, out, options, on_checkpoint, claim_name).go(request)

    def verify(
        self,
        task: RecordedTask,
        options: RunOptions = _DEFAULTS,
        on_event: OnEvent = ignore,
        *,
        ignored: Sequence[ValuePath] = (),
        prompt: Callable[[str], str | None] | None = None,
        cancel: Cancel | None = None,
    ) -> Verdict:
        """Run one recorded task again, alone and in memory, and compare what it writes.

        With `prompt`, Python's debugger stops at the node's first line. It prints through
        `on_event`, and `prompt` reads its commands: None, like `q`, raises `Stopped`.
        """
        rows = select(task.history, task.checkpoint, keep_results=False)
        with self._code(task.history, on_event, cancel, at=task.checkpoint) as code:
            return verifying.verify(code, task, rows, options, ignored, prompt)

    def write_test(self, verdicts: Sequence[Verdict], file: Path, *, accept: bool = False) -> Path:
        """Write a pytest file for these tasks of one thread. Returns the database beside it.

        It expects the recorded writes; today's with `accept`, or where the recorded task failed.
        """
        return pytest_file.write_test(verdicts, file, self.python, accept=accept)

    def stop(self) -> None:
        """End whatever is running, even a node that hangs. Stored steps stay.

        A run returns an outcome that is `stopped`, once its hook has returned. Other calls raise
        `Stopped`. The next call starts a new child.
        """
        self._pool.stop()

    def close(self) -> None:
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _code(
        self,
        subject: History | Address,
        on_event: OnEvent,
        cancel: Cancel | None,
        *,
        at: Checkpoint | None = None,
        fresh: bool = False,
        optional: bool = False,
    ) -> Iterator[Code]:
        history = None if isinstance(subject, Address) else subject
        settings = recorded_settings(history, at or history.head) if history else {}
        try:
            project = self.find(subject)
        except NoGraph:
            if not optional:
                raise
            project = None
            on_event(
                Notice(
                    "No graph was found, so nothing checked the edit. Name one.", (Remedy("graph"),)
                )
            )
        for file in project.settings_files if project else ():
            if file not in self._missed and not file.exists():
                self._missed.add(file)
                on_event(Notice(f"langgraph.json names {file} as its env, which is not there."))
        launch = project.launch if project else Launch(sys.executable, str(self.folder))
        with self._pool.child(launch, fresh=fresh) as child:
            code = Code(child, on_event, cancel or Cancel(), project, None, settings)
            yield replace(code, name=choose_graph(code, history)) if project else code


def _address_of(subject: History | Address) -> Address:
    return subject if isinstance(subject, Address) else subject.db.address


def _described(code: Code) -> GraphInfo:
    assert code.project and code.name
    described = code.call(Describe(code.setup(_DEFAULTS)))
    return GraphInfo(
        label=describe_target(code.project.graphs[code.name]),
        python=code.project.python,
        langgraph=described.langgraph,
        shape=described.shape,
        input_schema=described.input_schema,
        context_schema=described.context_schema,
        files=[*map(Path, described.files), *code.project.settings_files],
    )


def _origin_of(start: Start, plan: Plan) -> History:
    """The recording that a run departs from."""
    history, origin = start.history, start.history.origin
    if origin and not plan.origin and history.db.links(origin.thread, 1):
        return History(history.db, origin.thread)
    return history


def _warn_of_idle_run(start: Start, options: RunOptions, on_event: OnEvent) -> None:
    status = start.history.status(start.at)
    if options.input is not MISSING:
        if status.next and not start.at:
            on_event(Notice(f"The new turn drops what was next: {', '.join(status.next)}."))
    elif status.name == "done" and not start.as_node and not (start.at and start.at.ns):
        remedies = Remedy("at"), Remedy("input")
        on_event(Notice("Nothing is next here. Go back, or start a new turn.", remedies))
