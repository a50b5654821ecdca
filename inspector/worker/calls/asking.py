"""Putting each call of a run to the parent, which may change, answer or stop it."""

import contextlib
import itertools
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache

from ...protocol.calls import Begun, Caller, Ended
from ...protocol.questions import CallBegun, CallEnded, Cornered
from ..internals import Task
from ..internals.models import ChatCall, watch_models
from ..link import Link
from . import changing
from .capturing import describe, reporting_end
from .catching import would_be_caught

_caller: ContextVar[Caller | None] = ContextVar("caller", default=None)


class NoRecordedReply(BaseException):
    """No `Exception`, so that no retry, fallback or `except Exception` acts on it."""


class RunCalls:
    """The calls of one run."""

    newest: "RunCalls | None" = None

    def __init__(self, link: Link) -> None:
        self._link = link
        self._numbers = itertools.count()
        self._enclosing: dict[Caller, Caller | None] = {}
        self._open = False
        self.stop: NoRecordedReply | None = None

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        _install()
        RunCalls.newest, self._open = self, True
        try:
            yield
        finally:
            self._open = False

    @contextlib.contextmanager
    def made_by(self, task: Task, *, top: bool = False) -> Iterator[None]:
        """Positions are counted from the root graph, or else from a `top` task."""
        outer = _caller.get()
        above = outer.position if outer else ()
        position = () if top else (*above, (task.name, task.send_index))
        caller = Caller(task.checkpoint, task.id, tuple(task.path), position)
        self._enclosing[caller] = outer
        token = _caller.set(caller)
        try:
            yield
        finally:
            _caller.reset(token)
            self._enclosing.pop(caller, None)

    def _find_caller(self) -> Caller | None:
        """A thread that the user's code started does not know its task."""
        if caller := _caller.get():
            return caller
        running = dict(self._enclosing)
        innermost = running.keys() - running.values()
        return innermost.pop() if len(innermost) == 1 else None

    @contextlib.contextmanager
    def around(self, call: ChatCall) -> Iterator[None]:
        left_over = threading.current_thread() is not threading.main_thread()
        if self.stop and (self._open or left_over):
            raise self.stop
        if not self._open:
            yield
            return
        number, sent = next(self._numbers), describe(call)
        begun = Begun(number, self._find_caller(), *call.origin(), sent)
        decision = self._link.ask(CallBegun(begun))
        if decision.stop is not None:
            self.stop = NoRecordedReply(decision.stop)
            if would_be_caught():
                self._link.ask(Cornered(decision.stop))
            raise self.stop
        if decision.system is not None:
            changing.replace_system(call, decision.system)
        for name, value in (decision.parameters or {}).items():
            changing.set_parameter(call, name, value)
        changed = describe(call) if decision.system is not None or decision.parameters else None

        def report(ended: Ended) -> None:
            if self._open:
                self._link.ask(CallEnded(ended._replace(sent=changed)))

        with reporting_end(call, number, report):
            if decision.reply is not None:
                changing.give_reply(call, sent, decision.reply)
            yield


@cache
def _install() -> None:
    watch_models(lambda call: RunCalls.newest.around(call))  # type: ignore[union-attr]
