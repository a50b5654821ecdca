"""The private names by which the recorder watches LangGraph's loop. Each is pinned by a test."""

import asyncio
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from langgraph._internal import _constants as constants
from langgraph._internal._typing import MISSING
from langgraph.channels import UntrackedValue
from langgraph.pregel import Pregel, _algo, _loop

from ...protocol.rows import Json
from . import Write, delta_snapshot, is_delta_channel


class Loop:
    """One call of a graph or subgraph, as it stands now."""

    def __init__(self, loop: Any) -> None:
        self.identity = loop
        self.config = loop.config
        self.settings = loop.config["configurable"]
        self.is_root: bool = not loop.is_nested
        self.saver = loop.checkpointer
        self.has_saver = bool(self.saver or self.settings.get(constants.CONFIG_KEY_CHECKPOINTER))
        """Also where only an enclosing graph has one."""

    @property
    def checkpoint_id(self) -> str:
        return str(self.identity.checkpoint["id"])

    @property
    def metadata(self) -> Any:
        return self.identity.checkpoint_metadata

    @property
    def context(self) -> Any:
        return getattr(self.settings.get(constants.CONFIG_KEY_RUNTIME), "context", None)

    def checkpoint(self) -> Json:
        """With the values, which LangGraph leaves out where there is no saver."""
        checkpoint, values = self.identity.checkpoint, {}
        for name, channel in self.identity.channels.items():
            if name in checkpoint["channel_versions"]:
                value = delta_snapshot(channel.get()) if is_delta_channel(channel) else None
                if (value := channel.checkpoint() if value is None else value) is not MISSING:
                    values[name] = value
        return {**checkpoint, "channel_values": values}

    def is_tracked(self, channel: str) -> bool:
        return not isinstance(self.identity.specs.get(channel), UntrackedValue)

    def task_path(self, task_id: str) -> str:
        task = getattr(self.identity, "tasks", {}).get(task_id)
        return _algo.task_path_str(task.path) if task else ""

    def has_task(self, task_id: str) -> bool:
        return task_id in getattr(self.identity, "tasks", ())

    def task_name(self, task_id: str) -> str | None:
        return getattr(getattr(self.identity, "tasks", {}).get(task_id), "name", None)


class LoopWatcher(Protocol):
    def compiled(self, graph: Any) -> None: ...

    def began(self, loop: Loop, graph: Any) -> None: ...

    def made_checkpoint(self, loop: Loop) -> None: ...

    def wrote(self, loop: Loop, task_id: str, writes: list[Write]) -> None: ...

    def ended(self, loop: Loop, error: BaseException | None) -> None: ...


After = Callable[[Any, str, Callable[..., None]], None]
"""Has a class's method followed by a function of the same arguments."""


def watch_loops(watcher: LoopWatcher, after: After) -> None:
    def began(loop: Any, *_: Any, **__: Any) -> None:
        watcher.began(Loop(loop), _calling_graph())

    def made_checkpoint(loop: Any, metadata: Any) -> None:
        watcher.made_checkpoint(Loop(loop))

    def wrote(loop: Any, task_id: str, writes: Any, **_: Any) -> None:
        watcher.wrote(Loop(loop), task_id, list(writes))

    def ended(loop: Any, kind: Any, error: BaseException | None, traceback: Any) -> None:
        watcher.ended(Loop(loop), error)

    after(Pregel, "validate", watcher.compiled)
    after(_loop.PregelLoop, "__init__", began)
    after(_loop.PregelLoop, "_put_checkpoint", made_checkpoint)
    after(_loop.PregelLoop, "put_writes", wrote)
    after(_loop.PregelLoop, "_suppress_interrupt", ended)


@contextmanager
def before_any_graph_runs(check: Callable[[Any], None]) -> Iterator[None]:
    """`check` gets the graph. It may raise, and that has then stored nothing."""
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
    """`langgraph dev` raises at any call on its event loop that touches a file. Hide the loop."""
    running = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio._set_running_loop(running)
