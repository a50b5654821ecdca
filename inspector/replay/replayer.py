"""Everything that writes to a database or runs the user's code, behind one object."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from inspector.history import Checkpoint, History, Origin
from inspector.replay.events import Notice, OnCheckpoint, OnEvent, ignore
from inspector.replay.forks import forking
from inspector.replay.forks.selection import Selection, select
from inspector.replay.planning import Plan, plan_new, plan_start, recorded_settings
from inspector.replay.process.graphs import Code, ExactState, GraphInfo, Shape, choose_graph
from inspector.replay.process.pool import Pool
from inspector.replay.process.project import Launch, NoGraph, Project, describe_target, find_project
from inspector.replay.requests import RunOptions, Start, Where
from inspector.replay.runs import pytest_file, verifying
from inspector.replay.runs.answering import match_answers
from inspector.replay.runs.recorded import RecordedTask
from inspector.replay.runs.reuse import Recording
from inspector.replay.runs.run import Outcome, Run
from inspector.replay.runs.verifying import Verdict
from inspector.replay.sending import receive_value
from inspector.replay.wire import Json
from inspector.storage import file_name, is_postgres, open_database
from inspector.storage.destination import Destination
from inspector.values import MISSING
from inspector.values import Path as ValuePath

_DEFAULTS = RunOptions()
_BESIDE = Where()


class Fork(NamedTuple):
    thread: str
    destination: Destination
    origin: Origin
    next: Sequence[str]


class Replayer:
    """Each method blocks, may be called from any thread, and raises `Refusal` with nothing stored.

    Only `find` and the plans run none of the user's code. That code runs in a child process,
    which stays warm until `close`. While a run is paused, other calls get a child of their own.
    Callbacks are called on the calling thread.

    `graph` and `python` are as `--graph` and `--python`; `folder` stands for the current one.
    """

    def __init__(
        self, graph: str | None = None, python: str | None = None, folder: Path | None = None
    ) -> None:
        self.graph, self.python = graph, python
        self.folder = Path(os.path.abspath(folder or ""))
        self._pool = Pool()
        self._missed: set[Path] = set()

    def find(self, subject: History | str) -> Project:
        """The code for a thread, or for a new thread in the database with that target."""
        target = subject if isinstance(subject, str) else subject.db.target
        file = None if is_postgres(target) else Path(file_name(target)).absolute()
        settings = {} if isinstance(subject, str) else recorded_settings(subject, subject.head)
        return find_project(self.graph, self.python, self.folder, file, settings)

    def describe(self, subject: History | str, on_event: OnEvent = ignore) -> GraphInfo:
        """Load the graph, unless it is loaded. Raises `LoadFailure` if its import raises."""
        with self._code(subject, on_event) as code:
            return _described(code, on_event)

    def reload(self, subject: History | str, on_event: OnEvent = ignore) -> GraphInfo:
        """Read the code anew. After a `LoadFailure` the earlier code stays loaded.

        A paused run keeps its code: end it, and resume its fork.
        """
        with self._code(subject, on_event, fresh=True) as code:
            return _described(code, on_event)

    def state(
        self, history: History, checkpoint: Checkpoint, on_event: OnEvent = ignore
    ) -> ExactState:
        """A checkpoint as the graph reads it, with its own reducers and defaults."""
        rows = select(history, checkpoint, keep_results=False)
        with self._code(history, on_event, at=checkpoint) as code:
            request = code.scene(history.thread, rows, _DEFAULTS)
            request["at"] = [checkpoint.ns, checkpoint.id]
            state = code.child.call("state", request, on_event)
        values = {name: receive_value(sent) for name, sent in state["values"].items()}
        return ExactState(values, state["next"])

    def settle(self, history: History, checkpoint: Checkpoint) -> bool:
        """Make `history` give exact values there. Says whether any was only rebuilt before."""
        if doubtful := bool(history.rebuilt(checkpoint)):
            history.settle(checkpoint, self.state(history, checkpoint).values)
        return doubtful

    def plan(self, start: Start, options: RunOptions = _DEFAULTS) -> Plan:
        """What `resume` would run first, and where it would store it."""
        return plan_start(start, options)

    def plan_run(self, target: str, options: RunOptions, where: Where = _BESIDE) -> Plan:
        return plan_new(target, options, where)

    def fork(
        self, start: Start, options: RunOptions = _DEFAULTS, on_event: OnEvent = ignore
    ) -> Fork:
        """Store a new thread and run no node. Of `options`, routers get the context and config."""
        history = start.history
        plan = plan_start(start, None)
        rows = select(history, start.at or history.head, keep_results=start.at is None)
        changes = forking.NO_CHANGES
        if start.edits or start.as_node:
            with self._code(history, on_event, at=start.at, optional=not start.as_node) as code:
                request = code.scene(plan.thread, rows, options) | forking.edit_request(start, rows)
                changes = code.child.call("fork", request | {"run": None}, on_event)
        with plan.destination.writer() as writer:
            thread = forking.store(start, plan, rows, changes, writer)
            with open_database(plan.destination.target) as db:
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
    ) -> Outcome:
        """Run on until the graph ends, asks or fails, or until `on_checkpoint` returns False.

        That hook is called after each checkpoint is stored, in subgraphs too, and the graph waits
        for it: to step, block in it. Subgraphs that run in parallel call it one at a time.
        A failure of the graph is no exception, but part of the outcome.
        """
        history = start.history
        plan = plan_start(start, options)
        asked = match_answers(start, options)
        rows = select(history, asked.tip, keep_results=start.at is None, asking=asked.askers)
        if plan.origin:
            forking.forget_failures(history, rows)
        recording = Recording(_origin_of(start, plan), options.reuse) if options.reuse else None
        _warn_of_idle_run(start, options, on_event)
        with self._code(history, on_event, at=start.at) as code, plan.destination.writer() as out:
            request = code.scene(plan.thread, rows, options) | forking.edit_request(start, rows)
            request["run"] = _run_request(options) | {
                "answers": asked.answers,
                "askers": asked.askers,
                "answered_before": asked.answered_before,
            }
            return Run(
                *(code, plan, out, options, on_event, on_checkpoint),
                lambda changes: forking.store(start, plan, rows, changes, out),
                recording,
                earlier=list(rows.writes.values()) if plan.origin or history.origin else (),
            ).go(request)

    def run(
        self,
        subject: History | str,
        options: RunOptions,
        where: Where = _BESIDE,
        on_event: OnEvent = ignore,
        on_checkpoint: OnCheckpoint | None = None,
    ) -> Outcome:
        """Start a new thread from `options.input`, in a database or beside a thread of one.

        That thread's graph is then the one that runs. Otherwise as `resume`.
        """
        plan = plan_new(subject if isinstance(subject, str) else subject.db.target, options, where)
        with self._code(subject, on_event) as code, plan.destination.writer() as out:
            request = code.scene(plan.thread, Selection(), options) | forking.NOTHING_TO_EDIT
            request["run"] = _run_request(options)
            request["encrypted"] = forking.holds_encrypted_threads(plan.destination)

            def claim_name(_: Json) -> str:
                out.create_thread(plan.thread, (), ())
                return plan.thread

            return Run(code, plan, out, options, on_event, on_checkpoint, claim_name).go(request)

    def verify(
        self,
        task: RecordedTask,
        options: RunOptions = _DEFAULTS,
        on_event: OnEvent = ignore,
        *,
        ignored: Sequence[ValuePath] = (),
        prompt: Callable[[str], str | None] | None = None,
    ) -> Verdict:
        """Run one recorded task again, alone and in memory, and compare what it writes.

        With `prompt`, Python's debugger stops at the node's first line. It prints through
        `on_event`, and `prompt` reads its commands: None, like `q`, raises `Stopped`.
        """
        rows = select(task.history, task.checkpoint, keep_results=False)
        with self._code(task.history, on_event, at=task.checkpoint) as code:
            return verifying.verify(code, task, rows, options, ignored, prompt, on_event)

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
        subject: History | str,
        on_event: OnEvent,
        *,
        at: Checkpoint | None = None,
        fresh: bool = False,
        optional: bool = False,
    ) -> Iterator[Code]:
        history = None if isinstance(subject, str) else subject
        settings = recorded_settings(history, at or history.head) if history else {}
        try:
            project = self.find(subject)
        except NoGraph:
            if not optional:
                raise
            project = None
            on_event(Notice("No graph was found, so nothing checked the edit. See --graph."))
        for file in project.settings_files if project else ():
            if file not in self._missed and not file.exists():
                self._missed.add(file)
                on_event(Notice(f"langgraph.json names {file} as its env, which is not there."))
        launch = project.launch if project else Launch(sys.executable, str(self.folder))
        with self._pool.child(launch, fresh=fresh) as child:
            code = Code(child, project, None, settings)
            yield replace(code, name=choose_graph(code, history, on_event)) if project else code


def _described(code: Code, on_event: OnEvent) -> GraphInfo:
    assert code.project and code.name
    sent = code.child.call("describe", code.request(_DEFAULTS), on_event)
    return GraphInfo(
        *(describe_target(code.project.graphs[code.name]), code.project.python, sent["langgraph"]),
        *(Shape.read(sent["shape"]), sent["input_schema"], sent["context_schema"]),
        [*map(Path, sent["files"]), *code.project.settings_files],
    )


def _run_request(options: RunOptions) -> Json:
    given = {} if options.input is MISSING else {"input": options.input}
    return {"until": options.until, "reuse": options.reuse, "answers": {}, **given}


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
        on_event(Notice("Nothing is next here. Go back with --at, or start a turn with --input."))
