"""The step keys. Each moves through the recording or, once the user has gone live, executes."""

from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from inspector.cancel import Cancel
from inspector.debugger.position import Position
from inspector.debugger.session import Session
from inspector.debugger.source import node_paths
from inspector.debugger.stepping import Move
from inspector.errors import Refusal
from inspector.history import Checkpoint
from inspector.tui.controls.control import Surface
from inspector.tui.controls.launching import Launching
from inspector.tui.dialogs import Choice, StepChoice, prompt
from inspector.tui.lanes import Lane
from inspector.views.rows import Spans
from inspector.views.timeline import way_spans

if TYPE_CHECKING:
    from inspector.debugger.breakpoints import Stop

_MOST_CHOICES = 2000
_NOWHERE = {
    "over": "This is the end of the recording.",
    "back": "This is the start of the recording.",
    "into": "No subgraph runs here.",
    "out": "You are in the main graph already.",
}


class Stepping(Launching):
    def __init__(self, session: Session, screen: Surface) -> None:
        super().__init__(session, screen)
        self._moves: deque[Move] = deque()
        """Each press of a held key counts, though its lane keeps only the newest job."""

    def step_over(self) -> None:
        self._step("over")

    def step_back(self) -> None:
        self._step("back")

    def step_into(self) -> None:
        self._step("into")

    def step_out(self) -> None:
        self._step("out")

    def _step(self, move: Move) -> None:
        if self.state.is_live and move != "back":
            self._execute(move)
            return
        self.jobs.cancel(Lane.CONTINUE)
        self._moves.append(move)
        self.jobs.start(Lane.STEP, self._take_steps, overtake=False)

    def _take_steps(self) -> None:
        while self._moves:
            move, position = self._moves.popleft(), self.state.here
            if len(places := self.session.cursor.step(move)) != 1:
                self._moves.clear()
                self.jobs.call(Lane.STEP, self._halted, move, position, places)

    def _halted(self, move: Move, position: Position, places: list[Checkpoint]) -> None:
        if not places:
            said = _NOWHERE[move]
            if move == "into" and self.state.can("lines"):
                said += " To enter the node's code, press 5 and then s."
            self.screen.say(said if position.history.complete else "The rest is still loading.")
        else:
            question = "Which subgraph?" if move == "into" else "Which branch?"
            cut = f" The first {_MOST_CHOICES:,} of {len(places):,}" * (len(places) > _MOST_CHOICES)
            self._choose(question + cut, move, position, places[:_MOST_CHOICES])

    def _choose(
        self, question: str, move: Move, position: Position, places: list[Checkpoint]
    ) -> None:
        cursor = self.session.cursor
        history, start = position
        likeliest = 0 if move == "into" else places.index(cursor.likeliest(start, history, places))

        def ask(options: list[Spans]) -> None:
            def accept(at: int) -> None:
                cursor.move(position.thread, places[at].id)

            self.screen.ask(StepChoice(question, options, accept, preferred=likeliest))

        def describe() -> list[Spans]:
            return [way_spans(position, place) for place in position.history.walk(places)]

        self.jobs.start(Lane.CHOICES, describe, ask)

    def proceed(self) -> None:
        if self.state.is_live:
            self._execute("continue")
        else:
            self._look_for_hit(backwards=False)

    def reverse(self) -> None:
        self._look_for_hit(backwards=True)

    def _look_for_hit(self, *, backwards: bool) -> None:
        def work(stop: Cancel) -> Iterator["Stop"]:
            yield self.session.cursor.proceed(stop, backwards=backwards)

        def stopped(stops: list["Stop"]) -> None:
            hit, said = stops[0].hit, stops[0].reason
            if self.state.line_breaks and not hit:
                said = (
                    "No breakpoint was hit. One on a line stops only once you step into its node."
                )
            self.screen.say(f"{'Stopped: ' * hit}{said}", "warn" * hit)

        self.screen.say("Looking for a breakpoint…  Esc stops")
        self.jobs.stream(Lane.CONTINUE, work, stopped)

    def run(self) -> None:
        if self.state.offers_later_turns and not self.state.mend_here:
            self.run_later_turns()
        else:
            self._execute("end")

    def run_to_node(self) -> None:
        def run_to(node: str) -> None:
            self._execute("node", node)

        nodes = ["/".join(path) for path in node_paths(self.state.graph)]
        if selected := self.screen.selection.node:
            run_to("/".join([*self.state.here.path, selected]))
        elif nodes:
            options = [[(node, "node")] for node in nodes]
            self.screen.ask(Choice("Run until this is next", options, lambda at: run_to(nodes[at])))
        else:
            self.screen.ask(
                prompt(
                    "Run to", "Type a node's name, or outer/inner for one in a subgraph.", run_to
                )
            )

    def _execute(
        self, kind: Literal["over", "into", "out", "continue", "node", "end"], node: str = ""
    ) -> None:
        from inspector.debugger.live import Goal
        from inspector.debugger.runs import NotAtFront

        goal = Goal(kind, self.state.here.checkpoint.ns, node)
        try:
            self.run_graph(lambda: self.session.runs.run(goal))
        except NotAtFront as refusal:
            raise Refusal(refusal.cause, "Press G to go there, or x to leave live mode.") from None

    def toggle_live(self) -> None:
        if self.state.is_live:
            self.stop()
        else:
            said = "You are live: n, s, o and c now run the graph for real. Press x to leave."
            self.attempt(self.session.runs.go_live, lambda _: self.screen.say(said))

    def pause(self) -> None:
        if self.session.runs.pause():
            self.screen.say("Pausing when this step is stored. x stops it now.")

    def stop(self) -> None:
        if not self.state.is_running:
            self.screen.say("Back to the recording. The step keys run nothing.")
        self.session.engine.stop()
