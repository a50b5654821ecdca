"""Putting each call of a run to the parent, which may change, answer or stop it."""

import contextlib
import itertools
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache, partial
from typing import NoReturn

from ...protocol.calls import Begun, Caller, Decision, Ended, HttpRequest, Outgoing, Ruling, Sent
from ...protocol.questions import CallBegun, CallEnded, CallReady, StopWouldBeCaught
from ..internals import StartingTask
from ..internals.models import ChatCall, forget_cached_replies, lane, origin
from ..link import Link
from . import changing
from .capturing import Observation, describe, purpose_of, watch_calls
from .catching import would_be_caught
from .clients import keep_to_watched_clients
from .holding import as_if_leaving, hold
from .threads import inherited
from .wire import Leaving, Route, unsent_request

_caller: ContextVar[Caller | None] = ContextVar("caller", default=None)
_inherited_caller = inherited(_caller)


class CallStopped(BaseException):
    """Ends a task at a model call.

    It is no `Exception`, so that no retry, fallback or `except Exception` acts on it.
    """


class NoRecordedReply(CallStopped):
    pass


class ChangeRefused(CallStopped):
    pass


class RunCalls:
    """The calls of one run."""

    newest: "RunCalls | None" = None

    def __init__(self, link: Link) -> None:
        self._link = link
        self._numbers = itertools.count()
        self._enclosing: dict[Caller, Caller | None] = {}
        self._open = False
        self.stop: CallStopped | None = None

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        _install()
        RunCalls.newest, self._open = self, True
        try:
            yield
        finally:
            self._open = False

    @contextlib.contextmanager
    def made_by(self, task: StartingTask, *, top: bool = False) -> Iterator[None]:
        """Positions are counted from the root graph, or else from a `top` task."""
        if top:
            forget_cached_replies()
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
        """Return the task that is making a model call, if that can be told.

        A thread that outlives the task which started it does not know whom it serves.
        """
        running = dict(self._enclosing)
        if (caller := _inherited_caller()) and (_caller.get() or caller in running):
            return caller
        innermost = running.keys() - running.values()
        return innermost.pop() if len(innermost) == 1 else None

    def _is_watching(self) -> bool:
        left_over = threading.current_thread() is not threading.main_thread()
        if self.stop and (self._open or left_over):
            raise self.stop
        return self._open

    def _begin(self, call: ChatCall | None, kind: str | None = None) -> tuple[Begun, Decision]:
        agent, purpose = origin(call)
        sent = describe(call) if call else None
        begun = Begun(
            next(self._numbers), self._find_caller(), agent, kind or purpose, sent, lane()
        )
        return begun, self._link.ask(CallBegun(begun))

    def _rule(self, outgoing: Outgoing) -> Ruling:
        ruling = self._link.ask(CallReady(outgoing))
        if ruling.stop is not None:
            self._halt(NoRecordedReply(ruling.stop))
        if ruling.refusal is not None:
            self._halt(ChangeRefused(ruling.refusal))
        return ruling

    def _halt(self, stop: CallStopped) -> NoReturn:
        self.stop = stop
        if would_be_caught():
            self._link.ask(StopWouldBeCaught(str(stop)))
        raise stop

    def _observe(self, begun: Begun, call: ChatCall | None, changed: Sent | None) -> Observation:
        def report(ended: Ended) -> None:
            if self._open:
                self._link.ask(CallEnded(ended._replace(sent=changed, http=None)))

        return Observation(begun.number, call, report)

    @contextlib.contextmanager
    def around(self, call: ChatCall) -> Iterator[None]:
        """Watch the call of a LangChain model."""
        if not self._is_watching():
            yield
            return
        begun, decision = self._begin(call)
        changed = self._change(call, decision)
        ruling, has_request = None, True
        if not decision.sends:
            has_request = (http := _request_of(call)) is not None
            ruling = self._rule(Outgoing(begun.number, changed, http))
        if ruling and ruling.hold and not has_request:
            hold(begun.number, as_if_leaving(call), self._rule)
        seen = self._observe(begun, call, changed)

        def on_request(leaving: Leaving) -> Route | None:
            if not self._is_watching():  # Its thread has outlived the run.
                return None
            ruled = ruling or self._rule(Outgoing(begun.number, changed, leaving.http))
            return self._route(begun, seen, leaving, ruled)

        try:
            with seen.lasting(on_request):
                if ruling and ruling.reply is not None:
                    assert begun.sent
                    changing.give_reply(call, begun.sent, ruling.reply, ruling.choices)
                yield
        except Exception:
            if self.stop:  # LangChain makes another error of one that is raised inside it.
                raise self.stop from None
            raise

    def _change(self, call: ChatCall, decision: Decision) -> Sent | None:
        call.uncached = decision.uncached
        if decision.system is not None:
            changing.replace_system(call, decision.system)
        try:
            changing.set_parameters(call, decision.parameters or {})
        except ValueError as error:
            self._halt(ChangeRefused(changing.invalid_parameters(call, error)))
        return describe(call) if decision.system is not None or decision.parameters else None

    def own_request(self, leaving: Leaving) -> Route | None:
        """Watch a request that no LangChain chat model makes."""
        if not self._is_watching():
            return None
        begun, _ = self._begin(None, purpose_of(leaving))
        ruling = self._rule(Outgoing(begun.number, None, leaving.http))
        return self._route(begun, self._observe(begun, None, None), leaving, ruling)

    def _route(self, begun: Begun, seen: Observation, leaving: Leaving, ruling: Ruling) -> Route:
        held = partial(hold, begun.number, leaving, self._rule) if ruling.hold else None
        route = seen.watch(leaving)
        return route._replace(request=ruling.request, response=ruling.response, hold=held)


def _request_of(call: ChatCall) -> HttpRequest | None:
    """Return the request that a call would send. A model in this process would really run."""
    if not call.has_http_client():
        return None
    streams = call.streams or getattr(call.model, "streaming", None) is True
    # A client may refuse one way, as Anthropic's does a long reply that is not streamed.
    ways = (partial(call.ask_provider, streams=way) for way in (streams, not streams))
    return next(filter(None, map(unsent_request, ways)), None)


@cache
def _install() -> None:
    def newest() -> RunCalls:
        assert RunCalls.newest
        return RunCalls.newest

    watch_calls(lambda call: newest().around(call), lambda leaving: newest().own_request(leaving))
    keep_to_watched_clients()
