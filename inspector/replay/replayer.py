"""Everything that writes to a database or runs the user's code, behind one object."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from inspector.history import Checkpoint, History
from inspector.protocol.requests import (
    Describe,
    ReadState,
)
from inspector.protocol.rows import Place
from inspector.protocol.tracing import LineListener
from inspector.replay.calls import rebuilding
from inspector.replay.calls.rebuilding import Rebuilt
from inspector.replay.cancel import Cancel
from inspector.replay.events import OnCheckpoint, OnEvent, ignore
from inspector.replay.forks.selection import select
from inspector.replay.hosting import host_of
from inspector.replay.planning import Plan, plan_new, plan_start
from inspector.replay.process.graphs import Code, ExactState, GraphInfo
from inspector.replay.process.launcher import Launcher
from inspector.replay.process.project import describe_target
from inspector.replay.requests import RunOptions, Start, Variant, Where
from inspector.replay.runs import adopting, pytest_file, starting, trials, verifying
from inspector.replay.runs.recorded import RecordedTask
from inspector.replay.runs.run import Outcome
from inspector.replay.runs.starting import Fork
from inspector.replay.runs.trials import Experiment, Trial
from inspector.replay.runs.verifying import Verdict
from inspector.storage import Address
from inspector.values import Cell
from inspector.values import Path as ValuePath

_DEFAULTS = RunOptions()
_BESIDE = Where()
_UNCHANGED = Variant()


class Replayer(Launcher):
    """Each method blocks, may be called from any thread, and raises `Refusal` with nothing stored.

    Only `find` and the plans run none of the user's code. That code runs in a child process,
    which stays warm until `close`. While a run is paused, other calls get a child of their own.
    Callbacks are called on the calling thread.

    A `cancel` ends just the call that it is given to.
    """

    def describe(
        self,
        subject: History | Address,
        on_event: OnEvent = ignore,
        *,
        cancel: Cancel | None = None,
    ) -> GraphInfo:
        """Load the graph, unless it is loaded. Raises `LoadFailure` if its import raises."""
        with self.code(subject, on_event, cancel) as code:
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
        with self.code(subject, on_event, cancel, fresh=True) as code:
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
        with self.code(history, on_event, cancel, at=checkpoint) as code:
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
        if host := host_of(start):
            return host.plan(start, options)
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
        if host := host_of(start):
            return host.fork(start, on_event)
        return starting.fork(self, start, options, on_event, cancel)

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
        if host := host_of(start):
            return host.resume(start, options, on_event, on_checkpoint, cancel or Cancel())
        return starting.resume(self, start, options, on_event, on_checkpoint, cancel)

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
        return starting.run(self, subject, options, where, on_event, on_checkpoint, cancel)

    def verify(
        self,
        task: RecordedTask,
        options: RunOptions = _DEFAULTS,
        on_event: OnEvent = ignore,
        *,
        variant: Variant = _UNCHANGED,
        ignored: Sequence[ValuePath] = (),
        prompt: Callable[[str], str | None] | None = None,
        lines: LineListener | None = None,
        cancel: Cancel | None = None,
    ) -> Verdict:
        """Run one recorded task again, alone and in memory, and compare what it writes.

        With `prompt`, Python's debugger stops at the node's first line. It prints through
        `on_event`, and `prompt` reads its commands: None, like `q`, raises `Stopped`.
        With `lines`, our tracer stops there, and that commands it.
        """
        return verifying.verify(
            self, task, options, on_event, variant, ignored, prompt, cancel, lines
        )

    def trials(
        self,
        experiment: Experiment,
        on_trial: Callable[[Trial], None] = lambda _: None,
        on_event: OnEvent = ignore,
        *,
        prompt: Callable[[str], str | None] | None = None,
        cancel: Cancel | None = None,
    ) -> list[Trial]:
        """`verify`, many times. `on_trial` gets each as it ends; the result is by task and number.

        After a stop it holds those that had finished. `prompt` is for one job only.
        """
        return trials.run_trials(self, experiment, on_trial, on_event, cancel, prompt)

    def fork_trial(
        self,
        verdict: Verdict,
        where: Where = _BESIDE,
        on_event: OnEvent = ignore,
        *,
        cancel: Cancel | None = None,
    ) -> Outcome:
        """A fork that stands just after a trial's step, with its edits, changes and writes.

        Of the other tasks in that step, only one that had not finished is run.
        """
        return adopting.fork_trial(self, verdict, where, on_event, cancel)

    def rebuild(
        self,
        task: RecordedTask,
        options: RunOptions = _DEFAULTS,
        on_event: OnEvent = ignore,
        *,
        cancel: Cancel | None = None,
    ) -> Rebuilt:
        """Run a task up to its last known model call, and send nothing. Its other code is real."""
        return rebuilding.rebuild(self, task, options, on_event, cancel)

    def rebuild_all(
        self,
        history: History,
        nodes: Sequence[str] = (),
        at: Checkpoint | None = None,
        options: RunOptions = _DEFAULTS,
        on_event: OnEvent = ignore,
        *,
        cancel: Cancel | None = None,
    ) -> Iterator[Rebuilt]:
        """For the tasks that `calls_of` looks at, if their node is named or has a model."""
        return rebuilding.rebuild_all(self, history, nodes, at, options, on_event, cancel)

    def write_test(self, verdicts: Sequence[Verdict], file: Path, *, accept: bool = False) -> Path:
        """Write a pytest file for these tasks of one thread. Returns the database beside it.

        It expects the recorded writes; today's with `accept`, or where the recorded task failed.
        """
        return pytest_file.write_test(verdicts, file, self.python, accept=accept)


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
