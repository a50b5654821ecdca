"""Stopping inside a node: under Python's debugger, or under our tracer. The parent commands."""

import contextlib
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from types import CodeType, FrameType
from typing import Any

from ...protocol.questions import Prompt, TracerRunning, TracerStopped
from ...protocol.reports import Output
from ..graph.loading import LOOP
from ..graph.ownership import is_users
from ..link import Link
from ..trace.tracer import Tracer

_NO_STOP = "The node ran none of your code, so the debugger did not stop."


class _Terminal:
    """Pdb's input and output. A line not yet ended is the prompt of the next read."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._unended = ""

    def write(self, text: str) -> None:
        lines, newline, self._unended = (self._unended + text).rpartition("\n")
        if newline:
            self._link.send(Output("debugger", lines + newline, None))

    def flush(self) -> None:
        pass

    def readline(self) -> str:
        prompt, self._unended = self._unended, ""
        line = self._link.ask(Prompt(prompt))
        return "" if line is None else f"{line}\n"


class Debugger:
    def __init__(self, link: Link) -> None:
        import pdb

        terminal: Any = _Terminal(link)
        self._pdb = pdb.Pdb(stdin=terminal, stdout=terminal, nosigint=True)
        self._link = link
        self._entered = False
        self.abandoned = False

    @contextlib.contextmanager
    def stopping_in(self, code: CodeType | None) -> Iterator[None]:
        """Stop at the first line of `code`; where that is a library's, of the user's next call."""
        from bdb import BdbQuit

        own = code if code and is_users(code.co_filename) else None

        def wait(frame: FrameType, event: str, arg: Any) -> Any:
            called = frame.f_code
            if self._entered or not (called is own if own else is_users(called.co_filename)):
                return None
            self._entered = True
            self._pdb.set_trace(frame)
            return frame.f_trace

        _start_new_threads()
        threading.settrace(wait)
        sys.settrace(wait)
        try:
            yield
        except BdbQuit:
            self.abandoned = True
            raise
        finally:
            sys.settrace(None)
            threading.settrace(None)
            _start_new_threads()
            if not self._entered:
                self._link.notice(_NO_STOP)


class Stepper:
    def __init__(self, link: Link) -> None:
        self._link = link
        self.tracer = Tracer(
            lambda answer: link.ask(TracerStopped(answer)), lambda: link.ask(TracerRunning())
        )

    @contextlib.contextmanager
    def stopping_in(self, code: CodeType | None) -> Iterator[None]:
        _start_new_threads()
        try:
            with self.tracer.following(code):
                yield
        finally:
            _start_new_threads()

    def finish(self, error: BaseException | None) -> None:
        """End the stepping, after a last stop at `error` if one has left the node."""
        if self.tracer.lost:
            self._link.notice("Python switched tracing off on the way, so some lines ran unseen.")
        if error:
            self.tracer.failed(error)
        if not self.tracer.lines:
            self._link.notice(_NO_STOP)


def _start_new_threads() -> None:
    """Replace the loop's pool, which calls plain nodes, since only a new thread is traced."""
    LOOP.set_default_executor(ThreadPoolExecutor())
