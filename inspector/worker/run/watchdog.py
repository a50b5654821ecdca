"""Telling the parent at which of the user's lines a slow request stands, in case it is stopped."""

import asyncio
import contextlib
import linecache
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

from ...protocol.reports import Frame, Whereabouts
from ..graph.loading import LOOP
from ..graph.ownership import is_users
from ..link import Link

_SECONDS = 0.25
_MOST_PLACES = 5


@contextlib.contextmanager
def telling_whereabouts(link: Link) -> Iterator[None]:
    ended, ending = threading.Event(), threading.Lock()

    def watch() -> None:
        told: list[Frame] = []
        while not ended.wait(_SECONDS):
            places = list(dict.fromkeys(_places()))[:_MOST_PLACES]
            with ending:
                if places != told and not ended.is_set():
                    link.send(Whereabouts(told := places))

    threading.Thread(target=watch, name="inspector-watchdog", daemon=True).start()
    try:
        yield
    finally:
        with ending:
            ended.set()


def _places() -> Iterator[Frame]:
    """Yield the user's innermost line in each thread and coroutine that works for the graph."""
    stacks = []
    for thread, frame in sys._current_frames().items():
        stack = list(_callers(frame))
        files = (each.f_code.co_filename for each in stack)
        is_graphs = any("langgraph" in file or "langchain" in file for file in files)
        if is_graphs or thread == threading.main_thread().ident:
            stacks.append(stack)
    with contextlib.suppress(RuntimeError):  # The loop may add a task meanwhile.
        stacks += [list(_awaited(task.get_coro()))[::-1] for task in asyncio.all_tasks(LOOP)]
    for stack in stacks:
        if own := next((each for each in stack if is_users(each.f_code.co_filename)), None):
            file, line = own.f_code.co_filename, own.f_lineno or 0
            yield Frame(file, line, own.f_code.co_name, linecache.getline(file, line).strip(), True)


def _callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _awaited(coroutine: Any) -> Iterator[FrameType]:
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await
