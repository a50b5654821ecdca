"""Running one step many times: as a fork has it, beside the step that it was forked from."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace

from inspector.analysis.calls import noted_changes
from inspector.analysis.expressions.expression import Expression
from inspector.debugger.calls import calls_in_focus
from inspector.debugger.checks import facts_of
from inspector.debugger.code import CodeLoader
from inspector.debugger.engine import Engine
from inspector.debugger.focus import departure, tasks_in_focus
from inspector.debugger.position import Position
from inspector.debugger.state import Arm, StateHolder, TrialTally
from inspector.errors import Refusal
from inspector.replay import Cancel, Event, Experiment, Job, Notice, RecordedTask, Trial, run_trials
from inspector.replay.tasks.recorded import tasks_from


class Trials:
    def __init__(self, board: StateHolder, code: CodeLoader, engine: Engine) -> None:
        self._board, self._code, self._engine = board, code, engine

    def choices(self) -> list[tuple[Arm, ...]]:
        """Return the arms of each task of this step. A fork that changes the step gives two."""
        state = self._board.state
        asked = calls_in_focus(state.here, state.rebuilt)
        if pairs := departure(asked.start) or departure(state.here):
            return [_arms(*pair) for pair in pairs]
        callers = {call.task for call in asked.calls}
        tasks = [task for task in tasks_from(*asked.start) if task.task.id in callers]
        if state.node or not tasks:
            tasks = tasks_in_focus(state.here, state.node)
        if not tasks:
            raise Refusal("No node's result is recorded at this step.", "Choose one that ran.")
        return [(Arm("today's code", task),) for task in tasks]

    def run(
        self, arms: Sequence[Arm], repeat: int, jobs: int, expect: str = ""
    ) -> Future[TrialTally]:
        """Run each arm `repeat` times.

        `State.trials` fills in as they finish, and a stop keeps those.
        """
        expected = Expression(expect) if expect else None
        options = replace(self._engine.options, tokens=False)
        experiments = [Experiment([arm.task], repeat, jobs, expect=expected) for arm in arms]
        counted, notices = list(arms), dict[str, None]()

        def heard(event: Event) -> None:
            if isinstance(event, Notice):
                notices[event.text] = None
            else:
                self._board.tell(event)

        def show() -> TrialTally:
            tally = TrialTally(tuple(counted), repeat, expect, tuple(notices))
            self._board.update(lambda state: replace(state, trials=tally))
            return tally

        def work(cancel: Cancel) -> TrialTally:
            show()
            for at, experiment in enumerate(experiments):

                def count(trial: Trial, at: int = at) -> None:
                    counted[at] = counted[at]._replace(trials=(*counted[at].trials, trial))
                    show()

                run_trials(self._code.runner, experiment, Job(options, heard, cancel), count)
            return show()

        facts = {**facts_of([arms[0].task]), "Times": f"{repeat * len(arms):,}"}
        return self._engine.start(lambda: facts, work)


def _arms(forked: RecordedTask, original: RecordedTask) -> tuple[Arm, ...]:
    start = Position(forked.history, forked.checkpoint)
    notes = [n.changes.summary for n in noted_changes(*start) if n.at == start.checkpoint.id]
    changed = [*(edit.path for edit in forked.history.edits(forked.checkpoint)), *notes]
    if not changed:
        return (Arm("today's code", original),)
    return Arm("edited", forked, ", ".join(dict.fromkeys(changed))), Arm("unchanged", original)
