"""Python's trace events, as the lines, returns and raises of the user's calls."""

import dis
import inspect
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FrameType, TracebackType
from typing import Any, Protocol

from ..graph.ownership import is_users
from .past import FunctionCall

# A comprehension is part of its line, as Python itself has it from 3.12 on.
_PARTS = frozenset({"<genexpr>", "<listcomp>", "<setcomp>", "<dictcomp>", "<module>"})
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Follower(Protocol):
    def line(self, call: FunctionCall, frame: FrameType) -> None: ...

    def returned(self, call: FunctionCall, frame: FrameType, value: Any) -> None: ...

    def unwound(self, call: FunctionCall) -> None: ...

    def raised(self, call: FunctionCall, frame: FrameType, error: BaseException) -> None: ...


_follower: Follower | None = None
_deaf = False


@contextmanager
def followed_by(follower: Follower) -> Iterator[None]:
    """Report lines to a follower, on this thread and on those that start meanwhile."""
    global _follower
    _follower = follower
    threading.settrace(_called)
    sys.settrace(_called)
    try:
        yield
    finally:
        sys.settrace(None)
        threading.settrace(None)
        _follower = None


def is_followed() -> bool:
    """Python drops a trace function that raises, as any does at the limit of recursion."""
    return sys.gettrace() is _called


@contextmanager
def deaf() -> Iterator[None]:
    """Report no lines during the block.

    What an expression calls on other threads must not wait for the stop that it is part of.
    """
    global _deaf
    _deaf = True
    try:
        yield
    finally:
        _deaf = False


def is_stepped(code: CodeType) -> bool:
    return is_users(code.co_filename) and code.co_name not in _PARTS


def users_frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        if type(frame.f_trace) is _Traced:
            yield frame
        frame = frame.f_back


def frames_of(traceback: TracebackType | None) -> list[tuple[FrameType, int, FunctionCall]]:
    """Return the user's frames of a traceback with their lines, the outermost first."""
    found = []
    while traceback:
        frame = traceback.tb_frame
        if is_stepped(frame.f_code):
            call = (
                frame.f_trace
                if isinstance(frame.f_trace, FunctionCall)
                else FunctionCall(frame.f_code)
            )
            found.append((frame, traceback.tb_lineno, call))
        traceback = traceback.tb_next
    return found


def _called(frame: FrameType, event: str, arg: Any) -> Any:
    """Begin to trace a function that is called, or a generator or coroutine that goes on."""
    if not (is_stepped(frame.f_code) and _follower):
        return None
    call = frame.f_trace
    if not (isinstance(call, _Traced) and call.follower is _follower):
        if _deaf:
            return None
        call = _Traced(frame.f_code, _follower)
    outer = next(users_frames(frame.f_back), None)
    call.caller = outer.f_trace if outer else None  # type: ignore[assignment]
    return call


class _Traced(FunctionCall):
    def __init__(self, code: CodeType, follower: Follower) -> None:
        super().__init__(code)
        self.follower = follower
        self._is_raising = False

    def __call__(self, frame: FrameType, event: str, arg: Any) -> Any:
        if (follower := self.follower) is not _follower:
            return self
        if event == "line":
            self._is_raising = False
            follower.line(self, frame)
        elif event == "exception":
            # An `await` and a `for` end with these.
            self._is_raising = not issubclass(arg[0], (StopIteration, StopAsyncIteration))
            if self._is_raising and not _has_passed_a_call(arg[2] and arg[2].tb_next):
                follower.raised(self, frame, arg[1])
        elif _instruction(frame).startswith("RETURN_"):
            follower.returned(self, frame, arg)
        elif self._is_raising or not _is_suspended(frame):
            follower.unwound(self)
        if sys.version_info < (3, 13) and (self.code.co_cellvars or self.code.co_freevars):
            # Python writes `f_locals` back now, which would undo what other threads have set.
            frame.f_locals  # noqa: B018
        return self


def _has_passed_a_call(traceback: TracebackType | None) -> bool:
    while traceback and not is_stepped(traceback.tb_frame.f_code):
        traceback = traceback.tb_next
    return traceback is not None


def _instruction(frame: FrameType, ahead: int = 0) -> str:
    code, at = frame.f_code.co_code, frame.f_lasti + 2 * ahead
    return dis.opname[code[at]] if 0 <= at < len(code) else ""


def _is_suspended(frame: FrameType) -> bool:
    """Whether a frame has yielded or awaited, and not returned.

    A `yield` and an `await` are reported as returns. Versions differ in where they stand.
    """
    return bool(frame.f_code.co_flags & _SUSPENDS) and (
        _instruction(frame) in ("YIELD_VALUE", "RESUME") or _instruction(frame, 1) == "YIELD_FROM"
    )


def _forget() -> None:
    global _follower
    _follower = None


if sys.platform != "win32":  # A process that the node forks has nobody to ask.
    os.register_at_fork(after_in_child=_forget)
