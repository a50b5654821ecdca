"""The life of a debug session, from `initialize` to `disconnect`."""

import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING

from inspector.dap.breakpoints import FILTERS, Breakpoints
from inspector.dap.console import Console
from inspector.dap.extension import ExtensionRequests
from inspector.dap.inside import NodeStepping
from inspector.dap.inspecting import Inspecting
from inspector.dap.launch import LaunchArguments, open_session, read_launch
from inspector.dap.locals import FrameVariables
from inspector.dap.loop import Later, RequestLoop, explain
from inspector.dap.moving import Moving
from inspector.dap.running import RunControl
from inspector.dap.stack import Stack
from inspector.dap.stage import EditorTraits, Stage
from inspector.dap.wire import Arguments, Json, Wire
from inspector.debugger.session import Session
from inspector.debugger.state import Changed, News, Reloaded, State, Trouble
from inspector.errors import Refusal
from inspector.signals import ending_by
from inspector.values import printable

if TYPE_CHECKING:
    from inspector.replay import GraphInfo

_SUPPORTED = (
    *("ConfigurationDoneRequest", "CancelRequest", "RestartRequest", "RestartFrame"),
    *("StepBack", "StepInTargetsRequest", "GotoTargetsRequest", "DelayedStackTraceLoading"),
    *("ConditionalBreakpoints", "FunctionBreakpoints", "DataBreakpoints"),
    *("ExceptionFilterOptions", "ExceptionInfoRequest"),
    *("EvaluateForHovers", "ClipboardContext", "CompletionsRequest"),
    *("SetVariable", "SetExpression"),
)


def serve() -> None:
    """Serve on standard input and output, until the editor disconnects or dies."""
    loop = RequestLoop(Wire.on_standard_streams())
    # A scan on another thread would otherwise hold each request up many times over.
    sys.setswitchinterval(0.001)
    with ExitStack() as resources, ending_by(loop.end):
        adapter = Adapter(loop, resources)
        loop.serve(
            {
                "initialize": adapter.initialize,
                "launch": adapter.launch,
                "configurationDone": adapter.configuration_done,
                "disconnect": lambda _: loop.afterwards(adapter.end),
            }
        )


class Adapter:
    def __init__(self, loop: RequestLoop, resources: ExitStack) -> None:
        self._loop, self._resources = loop, resources
        self._client = EditorTraits()
        self._stage: Stage | None = None
        self._is_launched = self._is_configured = False

    def initialize(self, arguments: Arguments) -> Json:
        if arguments.get("pathFormat", "path") != "path":
            raise Refusal("Files must be named by their paths, not by URIs.")
        self._client = EditorTraits(
            int(arguments.get("linesStartAt1", True)),
            int(arguments.get("columnsStartAt1", True)),
            bool(arguments.get("supportsVariablePaging")),
            bool(arguments.get("supportsInvalidatedEvent")),
        )
        return {f"supports{name}": True for name in _SUPPORTED} | {
            "exceptionBreakpointFilters": FILTERS,
            "completionTriggerCharacters": ["."],
        }

    def launch(self, arguments: Arguments) -> Later:
        if self._is_launched:
            raise Refusal("A database is open already.", "Start another session.")
        launch = read_launch(arguments)

        def work(_: object) -> Stage:
            try:
                session = open_session(launch, self._resources)
            except Exception:
                self._is_launched = False
                raise
            return self._prepare(session, launch)

        self._is_launched = True
        return Later(work, self._opened)

    def _prepare(self, session: Session, launch: LaunchArguments) -> Stage:
        stage = Stage(self._loop, session, launch, self._client)
        stack, running = Stack(stage), RunControl(stage)
        console = Console(stage, running)
        inspecting = Inspecting(stage, stack, running, console)
        breakpoints = Breakpoints(stage, inspecting.variables)
        running.stop_at_hit = breakpoints.stop_at_hit
        session.subscribe(_Follower(stage, running, breakpoints).hear)
        if launch.loads_code:
            stage.wire.say("Importing the graph …")
            running.load_if_possible()
        inside = NodeStepping(stage, stack, running)
        moving = Moving(stage, stack, breakpoints, inside, running)
        for part in (stack, console, inspecting, breakpoints, moving, ExtensionRequests(stage)):
            self._loop.handlers.update(part.handlers)
        for layer in (inside, FrameVariables(stage, stack, inspecting.variables, console)):
            self._loop.handlers.update(layer.taking_over(self._loop.handlers))
        return stage

    def _opened(self, stage: Stage) -> None:
        self._stage = stage
        stage.wire.say(printable(f"Opened {stage.here.thread}. Type `help` for the commands."))
        self._loop.afterwards(lambda: stage.wire.event("initialized"))
        self._begin()

    def configuration_done(self, _: Arguments) -> None:
        if not self._is_configured:
            self._is_configured = True
            self._begin()

    def _begin(self) -> None:
        if self._stage and self._is_configured:
            self._stage.stop_at_the_end("entry")

    def end(self) -> None:
        self._loop.wire.event("terminated")
        self._loop.end()


class _Follower:
    """Tells the editor of what it did not ask for: new steps, saved code, a lost database."""

    def __init__(self, stage: Stage, running: RunControl, breakpoints: Breakpoints) -> None:
        self._stage, self._running, self._breakpoints = stage, running, breakpoints
        self._graph: GraphInfo | None = None
        self._is_posted = False

    def hear(self, news: News) -> None:
        wire = self._stage.wire
        if isinstance(news, Changed):
            self._changed(*news)
        elif isinstance(news, Trouble):
            wire.say(explain(news.error), "stderr")
        elif isinstance(news, Reloaded):
            wire.say(printable(f"Reloaded {news.graph.label}."))
        else:
            self._running.report(news)

    def _changed(self, old: State, new: State) -> None:
        if new.lost and not old.lost:
            self._stage.wire.say(explain(new.lost), "important")
        for notice in new.notices:
            if notice not in old.notices:
                self._stage.announce(printable(notice))
        if new.graph and new.revision != old.revision:  # The code has made rebuilt values exact.
            self._stage.invalidate("variables")
        if not self._is_posted and (old.position != new.position or old.graph is not new.graph):
            self._is_posted = True
            self._stage.loop.post(self._catch_up)

    def _catch_up(self) -> None:
        self._is_posted = False
        stage, state = self._stage, self._stage.session.state
        before, self._graph = self._graph, state.graph
        if not (stage.shown and state.position) or stage.interrupt:
            return
        self._breakpoints.keep_up()
        if stage.shown.thread != state.position.thread:  # Whoever went there will say so.
            return
        if stage.shown.history is not state.position.history:
            stage.listing()
            if stage.shown.place != state.position.place or state.position.at_head:
                stage.jump("The thread has grown", preserveFocusHint=True)
        elif (before and before.shape) != (state.graph and state.graph.shape):
            stage.invalidate("stacks")
