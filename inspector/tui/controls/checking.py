"""One recorded step on today's code: its diff, pdb, and a test."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from inspector.errors import Refusal
from inspector.tui.controls.launching import Launching
from inspector.tui.controls.saving import write_file
from inspector.tui.dialogs import prompt
from inspector.tui.lanes import Lane

if TYPE_CHECKING:
    from concurrent.futures import Future

    from inspector.replay import RecordedTask, Verdict


class Checking(Launching):
    _on_save = False

    def run_again(self) -> None:
        self._with_tasks(self.session.checks.verify, self._show)

    def toggle_on_save(self) -> None:
        def turn_on(_: object) -> None:
            self._on_save = True
            said = "Each save now runs this step again. Choose this action again to stop that."
            self.project.load(lambda _: self.screen.say(said))

        if self._on_save:
            self._on_save = False
            self.screen.say("A save now only reloads the code.")
        else:
            checks = self.session.checks
            self.jobs.start(
                Lane.VALUE,
                checks.tasks,
                lambda tasks: self.attempt(lambda: checks.allow(tasks), turn_on),
            )

    def reloaded(self) -> None:
        self.panes.source.host.rebuild()  # The graph's description may be the same as before.
        if (visit := self.state.inside) and visit.stand:
            self.screen.say("Reloaded. Press v to restart the node on the new code.", "good")
        elif self.state.is_running:  # Whatever runs has waited for this reload, or is older.
            return
        else:
            self.screen.say("Reloaded. Press v to run this step again on the new code.", "good")
        if self._on_save:
            self.screen.perform("again")

    def debug(self) -> None:
        def begin(tasks: list["RecordedTask"]) -> "Future[list[Verdict]]":
            future = self.session.checks.debug(tasks[0])
            if self.state.is_debugging:
                self.panes.output.open_console()
            return future

        self._with_tasks(begin, self._show)

    def write_test(self) -> None:
        def ask(verdicts: list["Verdict"]) -> None:
            self._show(verdicts)
            if failure := next((v.failure for v in verdicts if v.failure), None):
                raise Refusal(f"The step still fails: {failure.summary}.", "Mend it first.")
            differs = any(verdict.result == "different" for verdict in verdicts)
            expects = "what today's code writes, and not what was" if differs else "what was"
            name = re.sub(r"\W+", "_", verdicts[0].task.task.name)
            default = f"{'tests/' * Path('tests').is_dir()}test_{name}_step.py"

            def write(text: str) -> object:
                file = Path(os.path.expanduser(text))
                return write_file(
                    dialog,
                    lambda: [file, self.session.checks.write_test(verdicts, file)],
                    lambda files: self.screen.say(f"Wrote {file} and {files[1].name}.", "good"),
                )

            intro = f"Name a new pytest file. It will run this step and expect {expects} recorded."
            intro += " To run it, install the inspector beside pytest."
            dialog = prompt("Write a test", intro, write, default)
            self.screen.ask(dialog)

        self._with_tasks(self.session.checks.verify, ask)

    def _with_tasks(
        self,
        begin: Callable[[list["RecordedTask"]], "Future[list[Verdict]]"],
        then: Callable[[list["Verdict"]], None],
    ) -> None:
        self.jobs.start(
            Lane.VALUE,
            self.session.checks.tasks,
            lambda tasks: self.attempt(lambda: begin(tasks), then),
        )

    def _show(self, verdicts: list["Verdict"]) -> None:
        self.show_verdicts(verdicts, focus=self.panes.output.console.has_focus)
