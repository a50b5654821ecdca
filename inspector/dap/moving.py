"""Stepping, continuing and jumping through the recording. Only entering a node runs any code."""

from collections.abc import Callable
from functools import partial

from inspector.analysis.story.subagents import subagent
from inspector.cancel import Cancel
from inspector.dap.breakpoints import Breakpoints
from inspector.dap.inside import NodeStepping
from inspector.dap.launch import to_the_end
from inspector.dap.loop import Answer, Handler, explain
from inspector.dap.running import RunControl
from inspector.dap.stack import Stack, StackRow, title
from inspector.dap.stage import Handles, Stage
from inspector.dap.wire import Arguments, Json
from inspector.debugger import stepping
from inspector.debugger.breakpoints import BreakpointSet, Stop
from inspector.debugger.folding import before_idle_hooks
from inspector.debugger.frames import deepest_stop
from inspector.debugger.functions import breakpoints_at
from inspector.debugger.position import Position, rerun_point
from inspector.errors import Refusal
from inspector.history import Checkpoint
from inspector.history.wording import step_place
from inspector.values import printable

_MOST_TARGETS = 200
_NOWHERE = {
    "over": "This is the end of the recording",
    "back": "This is the start of the recording",
    "out": "This is the outermost graph",
}


class Moving:
    def __init__(
        self,
        stage: Stage,
        stack: Stack,
        breakpoints: Breakpoints,
        inside: NodeStepping,
        running: RunControl,
    ) -> None:
        self._inside, self._running = inside, running
        self._stage, self._stack, self._breakpoints = stage, stack, breakpoints
        self._cursor = stage.session.cursor
        self._targets: Handles[Callable[[], Answer]] = stage.handles()
        self.handlers: dict[str, Handler] = {
            "next": lambda _: self._step("over"),
            "stepBack": lambda _: self._step("back"),
            "stepOut": lambda _: self._step("out"),
            "stepIn": self._step_in,
            "stepInTargets": self._step_in_targets,
            "continue": self._continue,
            "reverseContinue": lambda _: self._proceed(backwards=True),
            "pause": self._pause,
            "gotoTargets": self._goto_targets,
            "goto": lambda arguments: self._targets[arguments["targetId"]](),
            "restartFrame": self._restart_frame,
            "restart": self._restart,
        }

    def _step(self, move: stepping.Move) -> None:
        self._stage.require_rest()
        (history, at), session = self._stage.here, self._stage.session
        places = self._cursor.step(move)
        while len(places) == 1 and before_idle_hooks(session.state, history, places[0]):
            at, places = places[0], self._cursor.step("back" if move == "back" else "over")
        note = "" if places else _NOWHERE[move]
        if len(places) > 1:
            self._cursor.move(history.thread, self._cursor.likeliest(at, history, places).id)
            note = f"On one of {len(places)} branches"
        self._stage.stop("step", note)

    def _go(self, position: Position, reason: str) -> None:
        self._stage.require_rest()
        if not self._cursor.move(position.thread, position.checkpoint.id):
            raise Refusal("That step is in another thread.")
        self._stage.stop(reason)

    def _ways_in(self, row: StackRow) -> dict[str, Callable[[], Answer]]:
        position, ways = row.frame.position, {}
        for number, call in enumerate(row.frame.calls, 1):
            start = position.to(stepping.entry(position.history, call))
            label = title(row).removeprefix("before ")
            if len(row.frame.calls) > 1:
                label += f": run {number}, of {subagent(position.history, call).name}"
            ways[printable(label)] = partial(self._go, start, "step")
        return dict(ways)

    def _may_run(self) -> bool:
        return bool(self._stage.session.state.graph) and self._stage.session.engine.agreed

    def _own_code(self, row: StackRow) -> dict[str, Callable[[], Answer]]:
        if not (self._inside.can_enter and (task := row.frame.recorded)):
            return {}
        label = f"{title(row._replace(is_caller=True)).removeprefix('in ')}: its code"
        return {printable(label): partial(self._inside.enter, task)}

    def _step_in(self, arguments: Arguments) -> Answer:
        self._stage.require_rest()
        if target := arguments.get("targetId"):
            return self._targets[target]()
        rows = self._next_rows()
        # The arrow's own node comes first, if it may run. Any subgraph is open without consent.
        for row in rows[:1] if self._may_run() else rows:
            for way in self._ways_in(row).values():
                return way()
        for way in self._own_code(rows[0]).values():
            return way()
        self._step("over")
        return None

    def _next_rows(self) -> list[StackRow]:
        return [row for row in self._stack.rows().values() if not (row.label or row.is_caller)]

    def _step_in_targets(self, _: Arguments) -> Json:
        rows = self._next_rows()[:_MOST_TARGETS]
        ways = [way for row in rows for way in (self._ways_in(row) | self._own_code(row)).items()]
        return {"targets": [{"id": self._targets.add(go), "label": label} for label, go in ways]}

    def _continue(self, _: Arguments) -> Answer:
        """Go on through the recording, or run on after a mend or where a fork has steps to run."""
        if self._stage.session.state.mend_here:
            return self._running.run(is_step=True)
        history, at = here = self._stage.here
        is_unfinished = not history.children(at) and history.status(at).name == "pending"
        if history.origin and is_unfinished and rerun_point(here) is None:
            return self._running.run(is_step=True)
        return self._proceed(backwards=False)

    def _proceed(self, *, backwards: bool) -> Json:
        stage, cancel = self._stage, Cancel()
        stage.require_rest()

        def arrived(stop: Stop) -> None:
            if cancel.is_set():
                stage.stop("pause", "Paused before a breakpoint was found")
            elif stop.hit:
                self._breakpoints.stop_at_hit(stop.reason)
            elif backwards:
                stage.stop("entry", stop.reason)
            else:
                history = stage.here.history
                self._cursor.move(history.thread, deepest_stop(history, stop.checkpoint).id)
                stage.stop_at_the_end("step", stop.reason)

        def failed(error: Exception) -> None:
            stage.wire.say(explain(error), "important")
            stage.stop("pause")

        stage.resume(cancel.set)
        scan = partial(self._cursor.proceed, cancel, backwards=backwards)
        stage.loop.background(scan, arrived, failed)
        return {"allThreadsContinued": True}

    def _pause(self, _: Arguments) -> None:
        if self._stage.interrupt:
            self._stage.interrupt()
        else:
            self._stage.stop("pause")

    def _goto_targets(self, arguments: Arguments) -> Json:
        stage, source = self._stage, Arguments(arguments["source"])
        line, here = stage.line_in(arguments["line"]), stage.here
        if reference := source.get("sourceReference"):
            listing = stage.listing_of(reference)
            at = listing.checkpoint_at(line) if listing else None
            places = [Position(listing.history, at)] if listing and at else []
        else:
            places = [here.to(at) for at in self._visits(source["path"], line)]
        targets = [
            {
                "id": self._targets.add(partial(self._go, place, "goto")),
                "label": printable(f"{step_place(at, history.record(at).step)} ({at.short})"),
                "line": arguments["line"],
            }
            for place in places
            for history, at in [place]
        ]
        return {"targets": targets}

    def _visits(self, file: str, line: int) -> list[Checkpoint]:
        """Return the steps at which the line's node is next: at most those nearest the cursor."""
        graph, (history, here) = self._stage.session.state.graph, self._stage.here
        points = BreakpointSet(breakpoints_at(graph, file, line) if graph else ())
        order = stepping.execution_order(history, here) if points.points else [here]
        at, visits = order.index(here), list[Checkpoint]()
        for side in (order[:at][::-1], order[at:]):
            found = (each for each in history.walk(side) if points.reason(history, each))
            visits += (each for _, each in zip(range(_MOST_TARGETS // 2), found, strict=False))
        return sorted(visits)

    def _restart_frame(self, arguments: Arguments) -> None:
        self._go(self._stack.row(arguments["frameId"]).frame.position, "restart")

    def _restart(self, _: Arguments) -> None:
        """Go to the open thread's end. Launching again would leave the user's fork."""
        self._stage.require_rest()
        to_the_end(self._stage.session)
        self._stage.set_off()
        self._stage.stop_at_the_end("entry")
