"""Whatever imports or runs the user's code: consent, forks, runs, answers and their output."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from inspector.dap.loop import Answer, Later, advised, explain
from inspector.dap.stage import Stage
from inspector.dap.wire import Json
from inspector.debugger.frames import deepest_stop
from inspector.debugger.live import Goal
from inspector.debugger.position import Position
from inspector.debugger.state import Paused
from inspector.errors import Refusal
from inspector.history import Interrupt
from inspector.values import Path, format_path, printable
from inspector.values.typed import read_typed
from inspector.views.later_turns import chat_rows, forecast_line
from inspector.views.outcome import outcome_line, reused_line
from inspector.views.plain_text import plain_lines

if TYPE_CHECKING:
    from inspector.debugger.runs import PauseOrEnd
    from inspector.replay import Effect, Event, Verdict
    from inspector.replay.later_turns import LaterTurns

T = TypeVar("T")

_LINES_IN_A_NOTICE = 8


def said(text: str = "") -> Json:
    """Return a text as the result of a line in the console."""
    return {"result": printable(text, lines=True), "variablesReference": 0}


class RunControl:
    def __init__(self, stage: Stage) -> None:
        self._stage, self._session = stage, stage.session
        self.may_import = stage.launch.loads_code
        self.stop_at_hit: Callable[[str], object] = lambda reason: stage.stop("pause", reason)
        self._waiting: Callable[[], Answer] | None = None
        """What was refused for want of consent."""
        stage.on_stop.append(self._forget)

    def _forget(self) -> None:
        self._waiting = None

    def load(self) -> Later:
        def loaded(_: object) -> Json:
            graph = self._session.state.graph
            self._stage.jump()
            return said(f"Loaded {graph.label}." if graph else "")

        self._stage.require_rest()
        self.may_import = True
        return Later(lambda _: self._session.code.load(), loaded)

    def use_graph(self, name: str) -> Later:
        """Load this one of the project's graphs for the open thread."""
        self._session.code.pick(name)
        return self.load()

    def load_if_possible(self) -> None:
        try:
            self._session.code.load()
        except Refusal as refusal:  # The recording can still be read.
            if not self._offer_graphs(refusal):
                self._stage.announce(explain(refusal))

    def _offer_graphs(self, error: Exception) -> bool:
        """Offer a list if the error is that several graphs fit, and say whether it is."""
        from inspector.replay import SeveralGraphs

        if isinstance(error, SeveralGraphs):
            self._stage.offer(error.cause, {name: f"graph {name}" for name in error.names})
        return isinstance(error, SeveralGraphs)

    def allow(self, target: str = "") -> Answer:
        """Let the code run, or use `target`, and go on with what was waiting for that."""
        engine, waiting, self._waiting = self._session.engine, self._waiting, None
        if target:
            engine.allow(target)
        else:
            engine.agreed = self.may_import = True
        what = f"use {target}" if target else "run"
        return waiting() if waiting else said(f"Your code may {what}, until this session ends.")

    def offer_to_allow(self, again: Callable[[], Answer], error: Exception | None = None) -> None:
        """Ask whether to let through what the seal has just stopped. The stage is at rest."""

        def offer(effect: "Effect") -> None:
            self._waiting = again
            text = f"{effect.sentence} It was stopped first. {effect.offer}"
            self._stage.offer(text, {"Allow": f"allow {effect.target}"})

        if effect := self._session.engine.take_offer(error):
            self._stage.loop.afterwards(partial(offer, effect))  # A stop forgets what is waiting.

    def start(
        self, begin: Callable[[], Future[T]], done: Callable[[T], object], *, is_step: bool = False
    ) -> Answer:
        """Ask for consent, then begin a run. The editor shows it running until `done` stops it."""
        stage, engine = self._stage, self._session.engine
        stage.require_rest()
        future = begin()
        again = partial(self.start, begin, done)
        if not engine.agreed:
            return Later(lambda _: future.exception(), lambda e: self._ask(e, again, is_step))

        def pause() -> None:
            stage.interrupt = engine.stop
            if self._session.runs.pause():
                stage.announce("Pausing once this step is stored. Pause again to stop it now.")
            else:
                engine.stop()

        def ended(result: T) -> None:
            done(result)
            self.offer_to_allow(again)

        def failed(error: Exception) -> None:
            self._failed(error)
            self.offer_to_allow(again, error)

        stage.resume(pause)
        stage.loop.background(future.result, ended, failed)
        return said()

    def _failed(self, error: Exception) -> None:
        if not self._offer_graphs(error):
            self._stage.wire.say(explain(error), "important")
        self._stage.stop("pause")

    def _ask(self, error: Exception, again: Callable[[], Answer], is_step: bool) -> Json:
        from inspector.debugger.engine import NeedsConsent

        if not isinstance(error, NeedsConsent):
            raise error
        stage = self._stage
        facts = [printable(f"{name}: {fact}") for name, fact in error.facts.items()]
        # An editor asks once, for everything.
        later = " If you later continue into a real run, its tools do act on the real world."
        warning = error.way_out + later * error.sealed
        if not stage.launch.dialogs:
            self._waiting = again
            how = 'To go ahead, type `allow` in the console, or launch with "allowRun": true.'
            raise Refusal("\n".join([f"{error.cause} {warning}", *facts, how]))

        def ask() -> None:
            self._waiting = again
            stage.wire.event("inspector/consent", warning=warning, facts=facts)

        if is_step:
            stage.stop("step")
        stage.loop.afterwards(ask)
        return said()

    def run(self, *, is_step: bool = False) -> Answer:
        """Run from the cursor, on a fork, up to a breakpoint or the end."""
        self._stage.require_rest()
        mode = self._session.state.mode
        if isinstance(mode, Paused) and mode.place != self._stage.here.place:
            self._session.engine.stop()
        begin = partial(self._session.runs.run, Goal("continue"))
        return self.start(begin, self._halted, is_step=is_step)

    def answer(self, position: Position, question: Interrupt, value: Any) -> Answer:
        self._stage.require_rest()
        self._session.engine.stop()  # A paused run would take one step only.
        return self.start(
            lambda: self._session.runs.answer(position, question, value), self._halted
        )

    def _halted(self, halt: "PauseOrEnd") -> None:
        if isinstance(halt, Paused):
            self.stop_at_hit(f"Running, paused: {halt.reason}")
            return
        stage, history = self._stage, self._stage.here.history
        self._session.cursor.move(history.thread, deepest_stop(history, history.head).id)
        ending, _ = outcome_line(halt)
        stage.wire.say(printable(f"{ending}."))
        stage.stop_at_the_end("pause" if halt.stopped else "step", ending)
        if halt.status == "done":
            stage.loop.background(self._session.runs.later_turns, self._offer_turns, lambda _: None)

    def _offer_turns(self, later: "LaterTurns | None") -> None:
        if later:
            acts = not self._session.engine.options.recorded_replies
            self._stage.offer(forecast_line(later, acts=acts), {"Run the later turns": "turns"})

    def run_later_turns(self) -> Answer:
        """Send the open fork its origin's later inputs, and show each reply, then and now."""

        def ended(halt: "PauseOrEnd") -> None:
            self._halted(halt)
            clean = partial(printable, lines=True)
            text = "\n".join(plain_lines(chat_rows(self._session.state.chat), clean))
            self._stage.show("Later turns", text)

        self._stage.require_rest()
        self._session.engine.stop()
        return self.start(self._session.runs.run_later_turns, ended)

    def edit(
        self, position: Position, path: Path, typed: str, result: Callable[[Position], Json]
    ) -> Later:
        """Set a value on a fork, and go there."""
        stage, runs = self._stage, self._session.runs
        stage.require_rest()
        position = self._on_the_stack(position)
        value = read_typed(typed, position.history.value_at(position.checkpoint, path))
        if not self.may_import and self._has_code():
            raise Refusal(
                "An edit is checked by your graph, whose code is not loaded.",
                "Type `load` in the console to import it, and set the value again.",
            )

        def forked(_: object) -> Json:
            what = printable(f"{format_path(path)} is set on the fork {stage.here.thread}")
            stage.announce(f"{what}. Nothing has run yet. Continue (F5) runs the fork.")
            stage.jump(what)
            return result(stage.here)

        return Later(lambda _: runs.fork(position, {path: value}), forked)

    def _has_code(self) -> bool:
        from inspector.replay import NoGraph

        try:
            return bool(self._session.code.runner.find(self._session.code.subject))
        except NoGraph:
            return False

    def _on_the_stack(self, position: Position) -> Position:
        """Return the same step on the open thread, which an earlier edit may have forked."""
        here = self._stage.here
        for at in here.history.stack(here.checkpoint):
            if at.id == position.checkpoint.id:
                return here.to(at)
        raise Refusal("That value belongs to an earlier stop.")

    def say_verdicts(self, verdicts: "Sequence[Verdict]") -> None:
        from inspector.views.verdict import verdict_rows

        for verdict in verdicts:
            lines = list(plain_lines(verdict_rows(verdict), partial(printable, lines=True)))
            self._stage.announce("\n".join(lines[:_LINES_IN_A_NOTICE]))
            if lines[_LINES_IN_A_NOTICE:]:
                self._stage.show("Verdict", "\n".join(lines))

    def report(self, event: "Event") -> None:
        """Pass on a run's event. This is on the run's thread, so a flood slows the run."""
        from inspector.replay import Failure, Notice, Output, Reused

        wire = self._stage.wire
        if isinstance(event, Output):
            category = "stderr" if event.stream in ("stderr", "log") else "stdout"
            wire.event("output", category=category, output=printable(event.text, lines=True))
        elif isinstance(event, Notice):
            self._stage.announce(advised(event.text, event.remedies))
        elif isinstance(event, Failure):
            wire.say(printable("\n".join(event.lines()), lines=True), "stderr")
        elif isinstance(event, Reused):
            wire.say(printable(reused_line(event)))
