"""Asking why in an editor: the console's `why` and `prove`, and the menu of a variable."""

from functools import partial
from typing import TYPE_CHECKING

from inspector.dap.loop import Answer, Later
from inspector.dap.running import RunControl, said
from inspector.dap.stage import Stage
from inspector.dap.values import state_path
from inspector.dap.wire import Json
from inspector.debugger.frames import TaskFrame
from inspector.debugger.position import Position
from inspector.values import one_line, printable
from inspector.views.plain_text import plain_lines

if TYPE_CHECKING:
    from inspector.analysis.why.explanation import Explanation


def first_guess(position: Position, expression: str) -> Json:
    """Return how to ask about a variable, or with no expression about the last reply."""
    from inspector.debugger.why import pointed_at

    pointed = pointed_at(position, state_path(position, expression) if expression else None)
    return {"way": pointed.way, "guess": pointed.guess, "text": one_line(pointed.text, 400)}


class WhyCommands:
    def __init__(self, stage: Stage, running: RunControl) -> None:
        self._stage, self._session, self._running = stage, stage.session, running

    def why(self, line: str, frame: TaskFrame) -> Later:
        """List the suspects. A line that names no other way gives the wrong words."""
        from inspector.debugger.why import WAYS, Pointed

        way, _, words = line.partition(" ")
        named = (Pointed(each, words) for each in WAYS if each == way and words)
        asked = next(named, Pointed("says", line))

        def show(found: "Explanation") -> Json:
            self._show(found)
            return said()

        return Later(lambda _: self._session.why.suspects(frame.position, asked, asked.guess), show)

    def prove(self, line: str, _: TaskFrame) -> Answer:
        from inspector.replay.why.explaining import BUDGET

        first, _space, rest = line.partition(" ")
        has_budget = first.isascii() and first.isdigit() and len(first) < 7
        budget, good = (int(first), rest.strip()) if has_budget else (BUDGET, line)

        def done(found: "Explanation") -> None:
            self._show(found)
            self._stage.stop("step")

        return self._running.start(lambda: self._session.why.prove(budget, good), done)

    def _show(self, found: "Explanation") -> None:
        from inspector.replay.why.forecasting import forecast_sentence
        from inspector.views.cause import explanation_rows, source_phrase

        stage, asked = self._stage, self._session.state.why
        assert asked
        rows = explanation_rows(asked.inquiry.history, found)
        stage.show("Why", "\n".join(plain_lines(rows, partial(printable, lines=True))))
        if causes := list(found.all_causes()):
            steps = {f"Go to {source_phrase(c)}": f"goto {c.checkpoint}" for c in causes}
            stage.offer("A cause is proved.", steps)
        elif found.unfinished:
            more = f"prove {2 * found.budget} {found.good or ''}".strip()
            stage.offer("The budget ran out.", {f"Go on, up to {2 * found.budget} trials": more})
        elif found.verdict == "unproved" and found.forecast:
            stage.offer(forecast_sentence(found.forecast), {"Prove the cause": "prove"})
        elif found.verdict == "unproved":
            stage.wire.say("Type `prove`, or `prove THREAD` with a thread that went well.")
