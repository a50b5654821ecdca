"""Stepping through a node's own lines, in the Source tab."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import TYPE_CHECKING

from inspector.debugger.focus import tools_called
from inspector.debugger.inside import Arrival, AtCheckpoint, NotStanding
from inspector.debugger.session import Session
from inspector.errors import Refusal
from inspector.history.wording import names
from inspector.protocol.tracing import Shown, Spot, Stand, Way
from inspector.replay.calls.steering import NO_REPLY
from inspector.tui.controls.control import Surface
from inspector.tui.controls.launching import Launching
from inspector.tui.dialogs import StepChoice, prompt
from inspector.tui.lanes import Lane
from inspector.tui.panes.locals import Local
from inspector.values import preview
from inspector.views.rows import Spans
from inspector.views.verdict import verdict_line

if TYPE_CHECKING:
    from inspector.replay import RecordedTask, Verdict

_WAYS: dict[str, Way] = {
    "step_over": "over",
    "step_into": "into",
    "step_out": "out",
    "step_back": "back",
    "continue": "continue",
    "reverse": "reverse",
}
_MOST_CHOICES = 2000
_SLOW_SECONDS = 0.5
_RUNNING = "The node is running: space pauses it, x leaves it."


class Tracing(Launching):
    def __init__(self, session: Session, screen: Surface) -> None:
        super().__init__(session, screen)
        self.panes.source.locals.members = self._members
        self._moves: deque[Way] = deque()
        """Each press of a held key counts, but none that is made while a slow line runs."""
        self._is_slow = self._is_restarting = False

    def _members(self, spot: Spot, most: int) -> Sequence[Shown] | None:
        try:
            return self.session.inside.members(spot, 0, most)
        except NotStanding:
            return None

    def perform(self, name: str) -> None:
        if not self.state.inside:
            self._enter(recorded_replies=name != "step_asking")
        elif name in _WAYS:
            self._move(_WAYS[name])
        elif name == "timeline":
            self._escape()
        else:
            deeds = {"again": self._restart, "edit": self._set, "pause": self._pause}
            deeds.get(name, self._leave)()

    def _enter(self, *, recorded_replies: bool) -> None:
        def enter(task: "RecordedTask") -> None:
            def begin() -> Future[Arrival]:
                future = self.session.inside.enter(task, recorded_replies)
                if self.state.inside:
                    self.panes.show(self.panes.source, focus=True)
                return future

            self.attempt(begin, self._arrived)

        def find() -> tuple[list["RecordedTask"], list[Spans]]:
            tasks = self.session.checks.tasks()
            return tasks, [_described(task) for task in tasks[:_MOST_CHOICES]]

        def choose(found: tuple[list["RecordedTask"], list[Spans]]) -> None:
            tasks, options = found
            if len(tasks) == 1:
                enter(tasks[0])
                return
            cut = f" The first {len(options):,} of {len(tasks):,}" * (len(tasks) > len(options))
            self.screen.ask(StepChoice(f"Which task?{cut}", options, lambda at: enter(tasks[at])))

        self.jobs.start(Lane.VALUE, find, choose)

    def _move(self, way: Way) -> None:
        if self._is_slow or not ((visit := self.state.inside) and visit.stand):
            self.screen.say(_RUNNING, "warn")
            return
        if self.panes.source not in self.panes.visible():
            self.panes.show(self.panes.source)
        self._moves.append(way)
        self.jobs.start(Lane.LINES, self._take_moves, failed=self.project.explain, overtake=False)

    def _take_moves(self) -> None:
        while self._moves:
            try:
                future = self.session.inside.move(self._moves.popleft())
                if not wait([future], _SLOW_SECONDS).done:
                    self._is_slow = True
                    self._moves.clear()
                arrival = future.result()
            except Exception:
                self._moves.clear()
                raise
            finally:
                self._is_slow = False
            if not (isinstance(arrival, Stand) and arrival.reason == "step"):
                self._moves.clear()
            self.jobs.call(Lane.LINES, self._arrived, arrival)

    def _pause(self) -> None:
        if (visit := self.state.inside) and visit.moving:
            self.session.inside.pause()
        else:
            self.screen.say("The node is paused already.")

    def _escape(self) -> None:
        panes = self.panes
        if panes.results.stop() or panes.restore():
            return
        if panes.focused is panes.source:
            self._leave()
        else:
            panes.show(panes.source, focus=True)

    def _leave(self) -> None:
        self._moves.clear()
        self.jobs.start(Lane.STEP, self.session.inside.leave().result, self._arrived)

    def _restart(self) -> None:
        def begin() -> Future[Arrival]:
            future = self.session.inside.restart()
            future.add_done_callback(lambda _: self.jobs.call(Lane.LINES, restarted))
            return future

        def restarted() -> None:
            self._is_restarting = False

        self._moves.clear()
        self._is_restarting = True
        self.attempt(begin, self._arrived)

    def _arrived(self, arrival: Arrival) -> None:
        if isinstance(arrival, Stand):
            return
        if arrival is not None:
            self._finished(arrival)
        elif not self._is_restarting:
            self.screen.say("Back in the recording.")

    def _finished(self, verdict: "Verdict") -> None:
        self.show_verdicts([verdict], focus=False)
        if verdict.failure and verdict.failure.type == NO_REPLY:
            said = "No reply is recorded. To ask the model, press : and type “asking”."
            self.screen.say(said, "warn")
        elif verdict.failure and verdict.effect:
            self.screen.say(f"{verdict_line(verdict)}.", "warn")
            again = partial(
                self.session.inside.enter, verdict.task, verdict.options.recorded_replies
            )
            self.project.offer_to_allow(lambda: self.attempt(again, self._arrived))
        elif verdict.failure:
            self.screen.say(f"{'/'.join(verdict.task.path)} failed.", "bad")
        else:
            self.screen.say(f"{verdict_line(verdict)}.", "good" * (verdict.result == "same"))

    def _standing(self) -> Stand:
        visit = self.state.inside
        if not (visit and visit.stand) or visit.moving:
            raise Refusal(_RUNNING)
        return visit.stand

    def _set(self) -> None:
        stand, local = self._standing(), self.screen.selection.item
        if not isinstance(local, Local):
            raise Refusal("Select a local to set.", "In Source, Tab goes to them.")
        if not stand.live:
            raise Refusal("This line is in the past, so it can only be read.")
        owner, shown = local

        def accept(source: str) -> object:
            assign = partial(self.session.inside.assign, owner, shown.name, source)
            return dialog.work(assign, lambda _: self.panes.source.host.rebuild())

        is_whole = not (shown.spot or "…" in shown.text)
        intro = "Type a Python expression for its new value. The recording stays as it is."
        dialog = prompt(f"Set {shown.name}", intro, accept, shown.text if is_whole else "")
        self.screen.ask(dialog)

    def read_console(self, line: str) -> None:
        console, spot = self.panes.output, Spot(self._standing().moment)

        def show(found: Shown | AtCheckpoint | None) -> None:
            if isinstance(found, Shown):
                console.add([(f"  {found.text}", "")], "  ")
            elif found:
                value = preview(found.value, 4000)
                console.add([(f"  {value}", ""), ("  (at the checkpoint)", "dim")], "  ")
            console.host.rebuild()

        console.add([("› ", "accent"), (line, "key")])
        self.jobs.start(
            Lane.CONSOLE,
            lambda: self.session.inside.evaluate(spot, line, statements=True),
            show,
            lambda error: console.add([(f"  {error}", "bad")], "  "),
            overtake=False,
        )


def _described(task: "RecordedTask") -> Spans:
    number = "" if task.send_index is None else f" #{task.send_index}"
    tools = "" if task.send_index is None else names(tools_called(task))
    return [(" › ".join(task.path) + number, "node"), (f"  {tools}", "dim")]
