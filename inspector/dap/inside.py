"""The step commands while a node's own lines are being stepped through."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING

from inspector.dap.loop import Answer, Handler, Later, explain
from inspector.dap.running import RunControl
from inspector.dap.stack import Stack
from inspector.dap.stage import Stage
from inspector.dap.wire import Arguments, Json
from inspector.protocol.tracing import Stand, Way
from inspector.values import printable

if TYPE_CHECKING:
    from inspector.debugger.inside import Arrival
    from inspector.replay import RecordedTask, Verdict

_WAYS: dict[str, Way] = {
    "next": "over",
    "stepIn": "into",
    "stepOut": "out",
    "stepBack": "back",
    "continue": "continue",
    "reverseContinue": "reverse",
}


class NodeStepping:
    def __init__(self, stage: Stage, stack: Stack, running: RunControl) -> None:
        self._stage, self._session = stage, stage.session
        self._stack, self._running = stack, running
        stage.on_stop.append(self._leave_if_elsewhere)

    def taking_over(self, outside: Mapping[str, Handler]) -> dict[str, Handler]:
        """Return handlers that act inside an entered node, and otherwise call those outside."""

        def either(inside: Handler, otherwise: Handler, arguments: Arguments) -> Answer:
            return (inside if self._session.state.inside else otherwise)(arguments)

        own: dict[str, Handler] = {
            **{name: partial(self._move, way) for name, way in _WAYS.items()},
            **{name: partial(self._after_leaving, outside[name]) for name in ("goto", "restart")},
            "restartFrame": partial(self._restart_frame, outside["restartFrame"]),
            "exceptionInfo": partial(self._exception_info, outside["exceptionInfo"]),
            "stepInTargets": lambda _: {"targets": []},
        }
        return {name: partial(either, handler, outside[name]) for name, handler in own.items()}

    @property
    def can_enter(self) -> bool:
        """Whether Step Into may run a node's code. If not, it keeps to the recording."""
        launch, state = self._stage.launch, self._session.state
        return state.can("lines") and bool(state.graph or launch.allow_run or launch.dialogs)

    def enter(self, task: "RecordedTask") -> Answer:
        is_free = self._stage.launch.recorded_replies is not False
        begin = partial(self._session.inside.enter, task, is_free)
        return self._running.start(begin, self._arrived, is_step=True)

    def _move(self, way: Way, _: Arguments) -> Json:
        self._follow(partial(self._session.inside.move, way))
        return {"allThreadsContinued": True}

    def _follow(self, begin: Callable[[], "Future[Arrival]"]) -> None:
        def failed(error: Exception) -> None:
            stage.wire.say(explain(error), "important")
            stage.stop("pause")

        stage = self._stage
        stage.require_rest()
        future = begin()
        stage.resume(self._session.inside.pause)
        stage.loop.background(future.result, self._arrived, failed)

    def _arrived(self, arrival: "Arrival") -> None:
        stage = self._stage
        if arrival is None:
            stage.stop("step", "Back in the recording")
        elif not isinstance(arrival, Stand):
            self._finished(arrival)
        elif arrival.reason == "exception":
            # VS Code leaves out its red box when the stop also opens the file.
            stage.wire.say(printable(arrival.error, lines=True), "stderr")
            stage.stop("exception", arrival.note or arrival.error, text=printable(arrival.error))
        else:
            past = "" if arrival.live or arrival.reason == "pause" else "In the past, read-only"
            stage.stop(arrival.reason, ". ".join(filter(None, [arrival.note, past])))
            if arrival.note and ("kept" in arrival.note or arrival.reason == "breakpoint"):
                stage.announce(printable(f"{arrival.note}."))

    def _finished(self, verdict: "Verdict") -> None:
        from inspector.replay.calls.steering import NO_REPLY
        from inspector.views.verdict import verdict_line

        self._running.say_verdicts([verdict])
        if verdict.failure and verdict.failure.type == NO_REPLY:
            self._stage.announce('To ask the model, launch with "recordedReplies": false.')
        self._stage.stop("step", verdict_line(verdict))
        self._running.offer_to_allow(partial(self.enter, verdict.task))

    def _restart_frame(self, outside: Handler, arguments: Arguments) -> Answer:
        row, visit = self._stack.row(arguments["frameId"]), self._session.state.inside
        if visit and row.frame.position.checkpoint == visit.task.checkpoint:
            self._follow(self._session.inside.restart)
            return None
        return self._after_leaving(outside, arguments)

    def _after_leaving(self, handler: Handler, arguments: Arguments) -> Later:
        self._stage.require_rest()
        left = self._session.inside.leave()
        return Later(lambda _: left.exception(), lambda _: handler(arguments))

    def _leave_if_elsewhere(self) -> None:
        if self._session.state.inside and not self._stack.visit:
            self._session.inside.leave()

    def _exception_info(self, outside: Handler, arguments: Arguments) -> Answer:
        visit = self._stack.visit
        if not (visit and visit.stand and visit.stand.error):
            return outside(arguments)
        name, _, text = printable(visit.stand.error, lines=True).partition(": ")
        return {"exceptionId": name, "description": text, "breakMode": "unhandled"}
