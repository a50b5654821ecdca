"""Judging an act: whether the user allowed it, whether it is housekeeping, and whose line it is."""

import asyncio
import contextlib
import os
import sys
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ...protocol.seal import Allowed, Kind
from ..graph.ownership import is_users

# Each of these counts only between the act and the user's own line.
_FREE = (
    "importlib._bootstrap.",  # A library's own import is ordinary, however late it comes.
    "_frozen_importlib.",
    "platform.",
    "uuid.",
    "ctypes.util.",
    "multiprocessing.resource_tracker.",
    "tiktoken.load.",
    "huggingface_hub.file_download.",
    # Upkeep of connections.
    "pymongo.periodic_executor.",
    "psycopg_pool.",
    # Fetching a token, as a model's client does before its request.
    "azure.identity.",
    "botocore.credentials.",
    "botocore.tokens.",
    "google.auth._default.",
    "google.auth.compute_engine.",
    "google.oauth2.",
)
_FREE_WITH_FILES = ("logging.", "loguru.", "structlog.", "tempfile.")
_EXPORTERS = (
    "ddtrace.internal.writer.",
    "langfuse._task_manager.",
    "langsmith._internal._background_thread.",
    "mlflow.tracing.export.",
    "opentelemetry.exporter.",
    "posthog.request.",
    "sentry_sdk.transport.",
)
_WITH_TOOLS = ("langchain", "deepagents")
_STORAGE = ("langgraph.checkpoint.", "langgraph.store.")
_OPENING_STORAGE = ("from_conn_string", "setup", "asetup")

FileLine = tuple[str, int]
_starters: "WeakKeyDictionary[asyncio.Task[object], FileLine]" = WeakKeyDictionary()


class CallStack(NamedTuple):
    libraries: list[FrameType]
    """The frames between an act and the user's line, innermost first."""
    users: FrameType | None

    @classmethod
    def here(cls) -> "CallStack":
        libraries = []
        frame: FrameType | None = sys._getframe(1)
        while frame and not is_users(frame.f_code.co_filename):
            libraries.append(frame)
            frame = frame.f_back
        return cls(libraries, frame)

    def passes_through(self, modules: tuple[str, ...]) -> bool:
        return any(f"{_module(frame)}.".startswith(modules) for frame in self.libraries)

    def is_housekeeping(self, kind: Kind) -> bool:
        return self.passes_through(_FREE + _FREE_WITH_FILES if kind == "file" else _FREE) or any(
            frame.f_code.co_name in _OPENING_STORAGE and _module(frame).startswith(_STORAGE)
            for frame in self.libraries
        )

    def is_telemetry(self) -> bool:
        return self.passes_through(_EXPORTERS)

    def own_line(self) -> FileLine | None:
        """Return the user's line, or else a library tool's, or the one that started this task."""
        tools = (frame for frame in self.libraries if _module(frame).startswith(_WITH_TOOLS))
        if frame := self.users or next(tools, None):
            return frame.f_code.co_filename, frame.f_lineno
        with contextlib.suppress(RuntimeError):  # No event loop runs on this thread.
            if task := asyncio.current_task():
                return _starters.get(task)
        return None

    def line(self) -> FileLine | tuple[None, None]:
        """Return the line that does the act, or else one of the user's that may wait for it."""
        frames = (frame for frame in _waiting_frames() if is_users(frame.f_code.co_filename))
        waiting = ((frame.f_code.co_filename, frame.f_lineno) for frame in frames)
        return self.own_line() or next(waiting, None) or (None, None)


def note_starter(task: "asyncio.Task[object]") -> None:
    """Keep the line that starts an asyncio task. A client's coroutine has none of its own."""
    if line := CallStack.here().own_line():
        _starters[task] = line


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _waiting_frames() -> Iterator[FrameType]:
    """Yield the frames of all threads and asyncio tasks, to find the user's line in.

    A queue's thread, or an asyncio task of a client's own, has no line of the node.
    """
    loops = []
    for innermost in sys._current_frames().values():
        for frame, _ in traceback.walk_stack(innermost):
            yield frame
            if frame.f_code.co_name == "run_forever" and _module(frame).startswith("asyncio"):
                loops.append(frame.f_locals["self"])
    for task in (task for loop in loops for task in asyncio.all_tasks(loop)):
        chain = []
        waiting: object = task.get_coro()
        while awaiting := getattr(waiting, "cr_frame", None):
            chain.append(awaiting)
            waiting = getattr(waiting, "cr_await", None)
        yield from reversed(chain)


temporary_paths: set[str] = set()
"""Those that the code made itself. Not the whole temporary folder, where a project may lie."""


def is_allowed(allowed: Allowed, kind: Kind, name: str) -> bool:
    if not os.path.isabs(name):
        return name.lower() in allowed.names or name.lower().endswith(tuple(allowed.endings))
    return any(
        path in allowed.paths or (kind != "process" and path in temporary_paths)
        for path in _lineage(os.path.realpath(name))
    )


def _lineage(path: str) -> Iterator[str]:
    yield path
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)
