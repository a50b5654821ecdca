"""The seal's state, and `act`, which every guard calls before the user's code acts.

An act is stopped by an exception where it is on a task's own stack, so that the child can serve
the next task. The verdict never depends on that exception, which code may swallow: the act is
noted in its scope. Anywhere else, and if the scope does not end soon, the parent ends the child.
"""

import logging
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NoReturn

from ...protocol.questions import Acting
from ...protocol.seal import Effect, Kind, Permit
from ..calls.threads import inherited
from ..link import Link
from .judging import CallStack, is_allowed
from .passes import has_pass, passing

_UNWINDING_SECONDS = 1.0


class ActStopped(BaseException):
    """Ends a task that is about to act.

    It is no `Exception`, so that no retry, fallback or `except Exception` acts on it.
    """


def is_no_stop(record: logging.LogRecord) -> bool:
    """Filter out what asyncio logs of a stopped task that nobody awaited."""
    error = record.exc_info[1] if record.exc_info else None
    return not any(isinstance(each, ActStopped) for each in getattr(error, "exceptions", [error]))


class SealedScope:
    """A task or a tool call that is running."""

    def __init__(self, replayable: Callable[[], str | None]) -> None:
        self.outer = _current_scope()
        self.effect: Effect | None = None
        """What was stopped inside it. Its result is then not to be used."""
        self.replayable = replayable
        """Returns its key in `Permit.answered`, if the recording has its result."""
        self.deadline: threading.Timer | None = None

    def outwards(self) -> Iterator["SealedScope"]:
        yield self
        if self.outer:
            yield from self.outer.outwards()


_scope: ContextVar[SealedScope | None] = ContextVar("scope", default=None)
_inherited_scope = inherited(_scope)
_closing: ContextVar[object] = ContextVar("closing", default=None)


def _current_scope() -> SealedScope | None:
    """Return the sealed scope in which a stop can be raised on this thread, if any.

    A pool hands its job's exception to the task. Any other thread would just die of it.
    """
    if (scope := _scope.get()) or not _inherited_scope():
        return scope
    modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    return _inherited_scope() if "concurrent.futures.thread" in modules else None


class Seal:
    def __init__(self) -> None:
        self.closed = False
        self.loading = False
        self.has_run_a_script = False
        self.patient = False
        """Whether a scope may take any time to end, as under a debugger."""
        self.permit = Permit()
        self.opened_files = True
        """Whether a file may have been opened for writing since the open ones were guarded."""
        self._link: Link | None = None
        self._running: list[SealedScope] = []
        self._exempt: Callable[[threading.Thread], bool] = lambda _: False
        self._has_acted = False
        self._is_serving = False
        self._has_begun = False
        self._for_good = False
        self._had_tasks_before = False

    @contextmanager
    def serving(self, link: Link, permit: Permit) -> Iterator[None]:
        """Hold a request's permit. Once a task has run sealed, the seal stays closed after it."""
        assert not (permit.acts and self._for_good), "a sealed child was asked for a real run"
        self._link, self.permit = link, permit
        self._has_acted |= permit.acts
        self._had_tasks_before = self._for_good
        self.closed &= not permit.acts
        self.patient, self._is_serving = False, True
        try:
            yield
        finally:
            # What a script has started stays sealed, until the user asks for a real run.
            self.closed = self._for_good or (self.has_run_a_script and not self._has_acted)
            self._has_begun = self._is_serving = False

    def close(self) -> None:
        if not self.closed:
            self.opened_files = True
            # What a real run left running is real too.
            earlier = set(threading.enumerate()[1:] if self._has_acted else ())
            _closing.set(own := object())  # One of those threads may be given work of ours.
            self._exempt = lambda thread: thread in earlier and _closing.get() is not own
        self.closed = True

    @contextmanager
    def importing(self) -> Iterator[None]:
        """Let an import or a factory act, with the threads that it starts."""
        exempt, earlier = self._exempt, set(threading.enumerate())
        self._exempt = lambda thread: thread not in earlier or exempt(thread)
        try:
            with passing():
                yield
        finally:
            self._exempt = exempt

    @contextmanager
    def scope(self, replayable: Callable[[], str | None]) -> Iterator[SealedScope]:
        scope = SealedScope(replayable)
        self._has_begun = self._for_good = True  # Threads outlive their task.
        self._running.append(scope)
        token = _scope.set(scope)
        try:
            yield scope
        finally:
            _scope.reset(token)
            self._running.remove(scope)
            if scope.deadline:
                scope.deadline.cancel()

    def notice(self, text: str) -> None:
        if self._link:
            self._link.notice(text)

    def is_in_scope(self) -> bool:
        return _scope.get() is not None

    def act(self, kind: Kind, *names: str, unwinds: bool = True) -> None:
        """Return if the act may happen. `names` are its target's, the usual one first.

        Without `unwinds`, an exception would break something that later tasks use.
        """
        if not self.closed:
            return
        scope = _current_scope()
        scope = scope if scope in self._running else None
        passes = has_pass() and not (scope and scope.effect)
        if passes or self._exempt(threading.current_thread()):
            self.opened_files |= kind in ("file", "process")
            return
        stack = CallStack.here()
        if kind == "network" and stack.is_telemetry():
            raise ConnectionRefusedError("The inspector sends no telemetry from an experiment.")
        allowed = self.permit.allowed
        if allowed.everything or stack.is_housekeeping(kind):
            return
        if any(is_allowed(allowed, kind, name) for name in names):
            return
        effect = Effect(kind, names[0], *stack.line())
        if scope is None or not unwinds:
            self._end_child(effect, scope)
        self.stop(scope, effect)
        raise ActStopped(f"The inspector stopped this: it {effect.phrase}.")

    def stop(self, scope: SealedScope, effect: Effect) -> None:
        """Note that a scope was stopped, and give it a moment to end."""
        if scope.effect is None:
            scope.effect = effect
            if not self.patient:
                scope.deadline = threading.Timer(
                    _UNWINDING_SECONDS, self._end_child, (effect, scope)
                )
                scope.deadline.daemon = True
                scope.deadline.start()

    def _end_child(self, effect: Effect, scope: SealedScope | None) -> NoReturn:
        assert self._link
        running = list(self._running)
        outer = {id(each.outer) for each in running}
        suspects = [scope] if scope else [each for each in running if id(each) not in outer]
        keys = (
            next(filter(None, (each.replayable() for each in suspect.outwards())), None)
            for suspect in suspects
        )
        is_early = self._for_good and not (self._has_begun or self.loading)
        left_over = is_early or not self._is_serving
        is_own = scope or _inherited_scope() in running or self.patient
        doubtful = self._had_tasks_before and not is_own
        self._link.ask(Acting(effect, list(filter(None, keys)), self.loading, left_over, doubtful))
        raise AssertionError("the parent ends the child, and gives no reply")


SEAL = Seal()
act = SEAL.act
