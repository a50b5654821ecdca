"""Running a graph under supervision: every task and every row passes through here."""

import asyncio
import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from langgraph.errors import GraphBubbleUp, GraphInterrupt

from ...protocol.channels import (
    CONTROL_WRITES,
    ERROR,
    HANDLED,
    START,
)
from ...protocol.questions import NewWrites, Reuse, StepMade
from ...protocol.reports import Failure, Started, stopped_by
from ...protocol.requests import RunRequest
from ...protocol.rows import FullRow, WriteRow
from ...protocol.seal import Effect
from .. import internals
from ..calls.asking import RunCalls
from ..graph.fit import triggered_nodes
from ..graph.loading import LOOP
from ..graph.structure import needs_event_loop
from ..internals import StartingTask, needs
from ..saver import RowListener
from ..scene import BoundGraph, Scene
from .capture import Tokens, end_lines, running_node
from .failures import failure
from .questions import guard_answers
from .tool_results import SealedTask, loaded_writes

_LATE_WRITES_SECONDS = 5


class Halt(GraphBubbleUp):
    """Ends a run. LangGraph passes it up through every node, and stores no error for it."""


class _NeedsEventLoop(GraphBubbleUp):
    pass


class Supervisor(RowListener):
    """Runs a graph and stores nothing. Subclasses decide which tasks run and where rows go."""

    current: "Supervisor | None" = None
    top = ""
    """The namespace whose tasks' failures are the run's."""

    def __init__(self, scene: Scene) -> None:
        assert scene.loaded
        self.scene, self.link, self._loaded = scene, scene.link, scene.loaded
        forced = scene.setup.python.awaited
        self._awaited = needs_event_loop(scene.loaded) if forced is None else forced
        self._raised: list[tuple[BaseException, str, StartingTask]] = []
        self._stopped: tuple[Effect, str] | None = None
        self._calls = RunCalls(scene.link)

    def admit(self, task: StartingTask) -> bool:
        """Return whether to call the node of a task of our thread. May raise `Halt`."""
        return True

    def finished(self, task: StartingTask) -> None:
        pass

    def is_top(self, task: StartingTask) -> bool:
        """Return whether this is the one task that the run is for."""
        return False

    @contextlib.contextmanager
    def around(self, task: StartingTask) -> Iterator[bool]:
        ours = task.saver is self.scene.saver and task.thread == self.scene.saver.thread
        if self._stopped:
            raise Halt
        if self._calls.stop:  # Not even an error handler runs because of that.
            raise Halt if ours else self._calls.stop
        wanted = self.admit(task) if ours else True
        name = "/".join(task.path) if ours else running_node.get() or task.name
        token = running_node.set(name)
        try:
            if wanted and ours and task.name != START:
                self.link.send(Started(name))
            is_node = ours and not task.is_call and self._is_stored(task)
            calling = self._calls.made_by(task, top=self.is_top(task))
            with (
                calling if is_node else contextlib.nullcontext(),
                self._sealed(task, name, wanted) as runs,
            ):
                yield runs
        except (GraphBubbleUp, asyncio.CancelledError):
            raise
        except BaseException as error:
            unsupported = isinstance(error, (TypeError, NotImplementedError))
            undecided = not self._awaited and self.scene.setup.python.awaited is None
            if unsupported and undecided and needs.ONLY_ASYNC.search(str(error)):
                raise _NeedsEventLoop(name) from error
            self._raised.append((error, name, task))
            raise
        finally:
            end_lines()
            running_node.reset(token)
        if ours:
            self.finished(task)

    def _is_stored(self, task: StartingTask) -> bool:
        """Return whether the task's graph has checkpoints. A first step may precede its row."""
        return not task.ns or task.step == 0 or self.scene.saver.holds(task.ns)

    @contextlib.contextmanager
    def _sealed(self, task: StartingTask, name: str, wanted: bool) -> Iterator[bool]:
        """Run a task sealed. If it is stopped, it takes its recorded result or halts the run."""
        if self.scene.setup.permit.acts or not wanted:
            yield wanted
            return
        sealed = SealedTask(self.scene, task)
        if sealed.is_answered_already():
            yield False
        else:
            with sealed.running():
                yield True
        if sealed.result is not None:
            task.finish_with(sealed.result)
        elif sealed.stopped_by:
            if sealed.outermost:
                self._stopped = self._stopped or (sealed.stopped_by, name)
            raise Halt

    def execute(self, view: BoundGraph, graph_input: Any) -> Failure | None:
        """Run until the graph stops or is halted. Returns the failure, if there was one."""
        blind = needs.why_off(needs.Feature.MODELS)
        with contextlib.nullcontext() if blind else self._calls.watching():
            failed = self._execute(view, graph_input)
        if self._stopped:
            return stopped_by(*self._stopped)
        if stop := self._calls.stop:
            node = next((name for error, name, _ in self._raised if error is stop), None)
            return Failure(type(stop).__name__, str(stop), node)
        return failed

    def _execute(self, view: BoundGraph, graph_input: Any) -> Failure | None:
        Supervisor.current, self.scene.saver.listener = self, self
        try:
            try:
                self._stream(view, graph_input)
            except _NeedsEventLoop as found:
                self.link.notice(f"{found} turned out to be asynchronous, and starts again.")
                self._awaited = self._loaded.made_asynchronously = True
                self._stream(view, None)
        except GraphInterrupt:  # A subgraph that runs on its own raises its question.
            pass
        except Halt:
            # LangGraph raises only one of a step's exceptions, so a halt can hide a failure.
            hidden = (error for error, _, task in self._raised if self._stays_failed(task))
            return next(map(self._failure, hidden), None)
        except BaseException as error:  # Also sys.exit() in a node.
            return None if error is self._calls.stop else self._failure(error)
        finally:
            Supervisor.current, self.scene.saver.listener = None, RowListener()
        return None

    def _failure(self, error: BaseException) -> Failure:
        return failure(error, next((name for e, name, _ in self._raised if e is error), None))

    def _stays_failed(self, task: StartingTask) -> bool:
        """Return whether neither a handler nor an enclosing node has dealt with its error."""
        writes = self.scene.saver.writes_at((task.ns, task.checkpoint))
        channels = {write.channel for write in writes if write.task == task.id}
        return task.ns == self.top and ERROR in channels and HANDLED not in channels

    def _stream(self, view: BoundGraph, graph_input: Any) -> None:
        config = dict(view.config)
        if self.scene.setup.tokens:
            config["callbacks"] = [Tokens(self.link)]
        # With the default durability, a checkpoint is serialized while the next step changes it.
        options = {"context": self.scene.context, "durability": "sync", "stream_mode": []}

        async def awaited() -> None:
            async for _ in view.graph.astream(graph_input, config, **options):
                pass

        if self._awaited:
            LOOP.run_until_complete(awaited())
        else:
            for _ in view.graph.stream(graph_input, config, **options):
                pass


def around_task(task: StartingTask) -> contextlib.AbstractContextManager[bool]:
    return Supervisor.current.around(task) if Supervisor.current else contextlib.nullcontext(True)


class LiveRun(Supervisor):
    """Hands each row to the parent, and waits at each checkpoint until it is stored."""

    def __init__(self, scene: Scene, request: RunRequest) -> None:
        super().__init__(scene)
        self._request = request
        self._halted_in: list[str] = []
        self._unreported: dict[str, StartingTask] = {}
        self._reported = threading.Condition()
        self._done: dict[str, list[str]] = {}
        self._done_in_root: list[tuple[int, bool, int, str]] = []

    @property
    def ran(self) -> list[str]:
        """The root graph's finished nodes. Within a step, in LangGraph's order."""
        return [name for *_, name in sorted(self._done_in_root) if name != START]

    def admit(self, task: StartingTask) -> bool:
        if self._halted_in and not task.is_call:
            raise Halt
        guard_answers(self.scene, task, self._request)
        if task.is_call or not {task.name, "/".join(task.path)} & set(self._request.reuse):
            return True
        view = self.scene.view(task.ns)
        reads = view.graph.nodes[task.name].channels if view else None
        reads = [reads] if isinstance(reads, str) else reads
        recorded = self.link.ask(Reuse(task.checkpoint, tuple(task.path), task.send_index, reads))
        if recorded is None:
            return True
        task.finish_with(loaded_writes(self.scene, recorded))
        return False

    def finished(self, task: StartingTask) -> None:
        if not task.is_call:
            with self._reported:
                self._unreported[task.id] = task

    def _encloses_halt(self, task_id: str) -> bool:
        return any(task_id in ns for ns in self._halted_in)

    def task_writes(self, rows: list[WriteRow]) -> None:
        if not rows:
            return
        task_id = rows[0].task
        # A node that caught the halt of its subgraph has a result that no real run would have.
        swallowed = self._encloses_halt(task_id)
        if not swallowed:
            self.link.send(NewWrites(rows))
        with self._reported:
            task = self._unreported.pop(task_id, None)
            if task and not swallowed and any(row.channel not in CONTROL_WRITES for row in rows):
                self._done.setdefault(task.checkpoint, []).append(task.name)
                if not task.ns:
                    sent = task.send_index
                    self._done_in_root.append((task.step, sent is None, sent or 0, task.name))
            self._reported.notify_all()

    def checkpoint(self, row: FullRow, checkpoint: Any) -> None:
        ns = row.ns
        if any(inner != ns and inner.startswith(ns) for inner in self._halted_in):
            raise Halt
        with self._reported:
            # Writes are saved on other threads. Whoever sees a step must also see its writes.
            self._reported.wait_for(
                lambda: all(t.checkpoint != row.parent for t in self._unreported.values()),
                _LATE_WRITES_SECONDS,
            )
            ran = self._done.pop(row.parent or "", [])
        step = StepMade(row, tuple(internals.node_path(ns)), ran, triggered_nodes(checkpoint))
        if not self.link.ask(step):
            self._halted_in.append(ns)
            raise Halt
