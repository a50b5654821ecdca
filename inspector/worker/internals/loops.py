"""The private names by which the recorder watches LangGraph's loop. Each is pinned by a test."""

import asyncio
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any, Protocol

from langgraph._internal import _constants as constants
from langgraph._internal._typing import MISSING
from langgraph.channels import UntrackedValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel, _algo, _loop

from ...protocol.rows import Json
from . import Write, delta_snapshot, is_delta_channel

SNAPSHOT_CLASS = "langgraph.checkpoint.serde.types", "_DeltaSnapshot"


def is_savers_pointer(cls: tuple[str, str]) -> bool:
    """Return whether a class, by its module and name, stands for data that only a saver has."""
    return cls[0] == SNAPSHOT_CLASS[0] and cls[1].startswith("_Transcript")


class Loop:
    """One call of a graph or subgraph, as it stands now."""

    def __init__(self, loop: Any) -> None:
        self.identity = loop
        self.config = loop.config
        self.settings = loop.config["configurable"]
        self.is_root: bool = not loop.is_nested
        self.saver = loop.checkpointer

    @property
    def calling_task(self) -> str | None:
        """The id of the task that runs it, if it is a subgraph."""
        task: str | None = self.settings.get(constants.CONFIG_KEY_TASK_ID)
        return task

    @property
    def checkpoint_id(self) -> str:
        return str(self.identity.checkpoint["id"])

    @property
    def metadata(self) -> Any:
        return self.identity.checkpoint_metadata

    @property
    def context(self) -> Any:
        return getattr(self.settings.get(constants.CONFIG_KEY_RUNTIME), "context", None)

    def checkpoint(self, must_not_ask: Callable[[Any], bool], unknown: Any) -> Json:
        """Return the checkpoint with the values, which LangGraph leaves out without a saver."""
        checkpoint, values = self.identity.checkpoint, {}
        for name, channel in self.identity.channels.items():
            if name in checkpoint["channel_versions"] and must_not_ask(channel):
                values[name] = unknown
            elif name in checkpoint["channel_versions"]:
                value = delta_snapshot(channel.get()) if is_delta_channel(channel) else None
                if (value := channel.checkpoint() if value is None else value) is not MISSING:
                    values[name] = value
        return {**checkpoint, "channel_values": values}

    def is_tracked(self, channel: str) -> bool:
        return not isinstance(self.identity.specs.get(channel), UntrackedValue)

    def task_path(self, task_id: str) -> str:
        task = getattr(self.identity, "tasks", {}).get(task_id)
        return _algo.task_path_str(task.path) if task else ""

    @staticmethod
    def has_task(identity: Any, task_id: str | None) -> bool:
        return task_id in getattr(identity, "tasks", ())

    @staticmethod
    def node_of(identity: Any, task_id: str) -> tuple[str, str]:
        """Return the id and the name of a task, or of the node that called that `@task`."""
        tasks = dict(identity.tasks)
        task = tasks[task_id]
        path = task.path
        while path[0] == constants.PUSH and isinstance(path[1], tuple):
            path = path[1]
        if path is not task.path:
            task = next((each for each in tasks.values() if each.path == path), task)
        return task.id, task.name

    def task_name(self, task_id: str) -> str | None:
        return getattr(getattr(self.identity, "tasks", {}).get(task_id), "name", None)


class LoopWatcher(Protocol):
    def compiled(self, graph: Any) -> None: ...

    def began(self, loop: Loop, graph: Any) -> None: ...

    def made_checkpoint(self, loop: Loop) -> None: ...

    def wrote(self, loop: Loop, task_id: str, writes: list[Write]) -> None: ...

    def ended(self, loop: Loop, error: BaseException | None) -> None: ...

    def saver_put(self, saver: Any, config: Any, checkpoint: Any, metadata: Any) -> None: ...

    def saver_wrote(
        self, saver: Any, config: Any, writes: Sequence[Write], task_id: str, task_path: str
    ) -> None: ...


def watch_loops(watcher: LoopWatcher, guard: Callable[..., None]) -> Callable[[], None]:
    """Tell the watcher what graphs and savers in memory do, and return the undoing.

    `guard` is given each function and its arguments to call, and must let no error out.
    """
    undo = ExitStack()

    def after(owner: Any, name: str, watch: Callable[..., None]) -> None:
        original = getattr(owner, name)

        @wraps(original)
        def watched(*args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            guard(watch, *args, **kwargs)
            return result

        setattr(owner, name, watched)
        undo.callback(setattr, owner, name, original)

    def began(loop: Any, *_: Any, **__: Any) -> None:
        watcher.began(Loop(loop), _calling_graph())

    def made_checkpoint(loop: Any, *_: Any, **__: Any) -> None:
        watcher.made_checkpoint(Loop(loop))

    def wrote(loop: Any, task_id: str, writes: Any, **_: Any) -> None:
        watcher.wrote(Loop(loop), task_id, list(writes))

    def ended(loop: Any, kind: Any, error: BaseException | None, traceback: Any) -> None:
        watcher.ended(Loop(loop), error)

    def put(saver: Any, config: Any, checkpoint: Any, metadata: Any, *_: Any, **__: Any) -> None:
        watcher.saver_put(saver, config, checkpoint, metadata)

    def put_writes(saver: Any, config: Any, writes: Any, task_id: str, task_path: str = "") -> None:
        watcher.saver_wrote(saver, config, writes, task_id, task_path)

    loops = _loop.PregelLoop
    # LangGraph has announced this new name.
    on_exit = "_on_loop_exit" if hasattr(loops, "_on_loop_exit") else "_suppress_interrupt"
    after(Pregel, "validate", watcher.compiled)
    after(loops, "__init__", began)
    after(loops, "_put_checkpoint", made_checkpoint)
    after(loops, "put_writes", wrote)
    after(loops, on_exit, ended)
    after(InMemorySaver, "put", put)
    after(InMemorySaver, "put_writes", put_writes)
    return undo.close


@contextmanager
def before_any_graph_runs(check: Callable[[Any], None]) -> Iterator[None]:
    """Call `check` with each graph that is about to run. If it raises, nothing is stored."""
    loops: Any = _loop.PregelLoop
    begin = loops.__init__

    def checked(*args: Any, **kwargs: Any) -> None:
        check(_calling_graph())
        begin(*args, **kwargs)

    loops.__init__ = checked
    try:
        yield
    finally:
        loops.__init__ = begin


def _calling_graph() -> Any:
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name not in ("stream", "astream"):
        frame = frame.f_back
    graph = frame and frame.f_locals.get("self")
    return graph if isinstance(graph, Pregel) else None


@contextmanager
def blocking_allowed() -> Iterator[None]:
    """Hide the event loop, on which `langgraph dev` raises at any call that touches a file."""
    running = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio._set_running_loop(running)
