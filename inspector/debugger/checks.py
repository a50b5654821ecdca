"""One recorded step on today's code, in memory: its writes, pdb, and a test of it."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from queue import SimpleQueue

from inspector.debugger.calls import is_due
from inspector.debugger.code import CodeLoader
from inspector.debugger.engine import Engine, Facts, finished
from inspector.debugger.focus import departure, tasks_in_focus
from inspector.debugger.state import StateHolder
from inspector.errors import Refusal
from inspector.history.wording import names
from inspector.replay import Cancel, Job, OneTask, RecordedTask, Verdict
from inspector.replay.tasks.pytest_file import write_test


class StepChecks:
    def __init__(self, board: StateHolder, code: CodeLoader, engine: Engine) -> None:
        self._board, self._code, self._engine = board, code, engine
        self._commands: SimpleQueue[str | None] = SimpleQueue()

    def tasks(self) -> list[RecordedTask]:
        """Return the tasks that the user means by "this step"."""
        state = self._board.state
        if is_due(state.here) and not state.node and (pairs := departure(state.here)):
            return [forked for forked, _ in pairs]
        if tasks := tasks_in_focus(state.here, state.node):
            return tasks
        raise Refusal("No node's result is recorded at this step.", "Choose one that ran.")

    def allow(self, tasks: Sequence[RecordedTask]) -> Future[None]:
        """Get consent for these to run later."""
        if not self._engine.may_run_sealed:
            return self._engine.ask_consent(lambda: facts_of(tasks), sealed=True)
        return finished(None)

    def verify(self, tasks: Sequence[RecordedTask]) -> Future[list[Verdict]]:
        return self._engine.start(lambda: facts_of(tasks), self._work(tasks, None))

    def debug(self, task: RecordedTask) -> Future[list[Verdict]]:
        """Stop in pdb at the node's first line. It prints as `Output`, and reads `command`."""
        commands = SimpleQueue[str | None]()
        work = self._work([task], lambda _: commands.get())
        future = self._engine.start(lambda: facts_of([task]), work, lambda: commands.put(None))
        self._commands = commands
        return future

    def command(self, line: str) -> None:
        self._commands.put(line)

    def _work(
        self, tasks: Sequence[RecordedTask], prompt: Callable[[str], str | None] | None
    ) -> Callable[[Cancel], list[Verdict]]:
        attempts = [OneTask(task, prompt=prompt).attempt() for task in tasks]
        position = self._board.state.here

        def work(cancel: Cancel) -> list[Verdict]:
            verdicts = [self._code.runner.run(each, self._engine.job(cancel)) for each in attempts]
            self._engine.note_tried(verdicts, position)
            return verdicts

        return work

    def write_test(self, verdicts: Sequence[Verdict], file: Path) -> Path:
        """Write a test that expects what today's code wrote, and return its database's path."""
        self._code.runner.require("written_tests", verdicts[0].task.history, Job())
        differs = any(verdict.result == "different" for verdict in verdicts)
        return write_test(
            self._code.runner, verdicts, file, self._engine.job(Cancel()), accept=differs
        )


def facts_of(tasks: Sequence[RecordedTask]) -> Facts:
    what = names("/".join(task.path) for task in tasks)
    return {"Runs": f"{what}, with its recorded input", "Stores": "nothing"}
