"""One recorded step on today's code: its diff, pdb, and a test."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING

from inspector.debugger.focus import tasks_in_focus
from inspector.debugger.position import Position
from inspector.errors import Refusal
from inspector.history.wording import names
from inspector.replay import Event, Output, RecordedTask, Verdict
from inspector.tui.dialogs import prompt
from inspector.tui.lines import Row
from inspector.tui.panes.diff import change_rows
from inspector.tui.panes.output import failure_rows

if TYPE_CHECKING:
    from inspector.tui.app import Inspector

_RESULTS = {"same": ("✓", "good"), "different": ("≠", "warn"), "failed": ("✗", "bad")}


class Checking:
    def __init__(self, app: "Inspector") -> None:
        self._app = app
        self._commands: SimpleQueue[str | None] = SimpleQueue()

    def run_again(self) -> None:
        self._with_tasks(lambda tasks: self._verify(tasks, self._show))

    def toggle_on_save(self) -> None:
        app = self._app

        def turn_on(_: list[RecordedTask]) -> None:
            app.project.after_reload = lambda: app.perform("again")
            app.project.load(
                lambda _: app.say("Each save runs the step at the cursor again. V stops that.")
            )

        if app.project.after_reload:
            app.project.after_reload = None
            app.say("A save now only reloads the code.")
        else:
            self._with_tasks(turn_on)

    def debug(self) -> None:
        app, console = self._app, self._app.panes.console

        def on_event(event: Event) -> None:
            if isinstance(event, Output):
                app.jobs.call(console.add, [(event.text.rstrip("\n"), "")])
            else:
                app.project.report(event)

        def start(tasks: list[RecordedTask]) -> None:
            commands = self._commands = SimpleQueue()
            console.hand_over(commands.put)
            app.panes.show(console, focus=True)
            self._verify(tasks[:1], self._show, on_event, lambda _: commands.get())

        self._with_tasks(start)

    def end_debugger(self) -> None:
        self._commands.put(None)

    def write_test(self) -> None:
        app = self._app

        def ask(verdicts: list[Verdict]) -> None:
            self._show(verdicts)
            if failure := next((v.failure for v in verdicts if v.failure), None):
                raise Refusal(f"The step still fails: {failure.summary}.", "Mend it first.")
            differs = any(verdict.result == "different" for verdict in verdicts)
            expects = "what today's code writes, which differs from" if differs else "the writes of"
            name = re.sub(r"\W+", "_", verdicts[0].task.task.name)
            default = f"{'tests/' * Path('tests').is_dir()}test_{name}_step.py"

            def write(text: str) -> object:
                file = Path(os.path.expanduser(text))
                return dialog.work(
                    lambda: app.project.replayer.write_test(verdicts, file, accept=differs),
                    lambda data: app.say(f"Wrote {file} and {data.name}.", "good"),
                )

            intro = f"A pytest file that replays this step and expects {expects} the recording."
            intro += " To run it, install the inspector beside pytest."
            dialog = prompt("Write a test", intro, write, default)
            app.push_screen(dialog)

        self._with_tasks(lambda tasks: self._verify(tasks, ask))

    def _with_tasks(self, then: Callable[[list[RecordedTask]], None]) -> None:
        app, position, node = self._app, self._app.here, self._app.node

        def found(tasks: list[RecordedTask]) -> None:
            if not tasks:
                raise Refusal("No node's result is recorded at this step.", "Choose one that ran.")
            what = names("/".join(task.path) for task in tasks)
            plan = {"Runs": f"{what}, with its recorded input", "Stores": "nothing"}
            app.running.with_consent(lambda: plan, lambda: then(tasks))

        app.jobs.start("value", lambda: tasks_in_focus(position, node), found)

    def _verify(
        self,
        tasks: list[RecordedTask],
        then: Callable[[list[Verdict]], None],
        on_event: Callable[[Event], None] | None = None,
        ask: Callable[[str], str | None] | None = None,
    ) -> None:
        app = self._app
        replayer, options, report = app.project.replayer, app.running.options, app.project.report

        def ended(result: list[Verdict] | Exception) -> None:
            app.panes.console.hand_over(None)
            app.set_running(False)
            if isinstance(result, Exception):
                app.project.explain(result)
                return
            if not app.project.graph:
                app.project.load(quietly=True)
            then(result)

        app.set_running(True)
        app.jobs.start(
            "verify",
            lambda: [
                replayer.verify(task, options, on_event or report, prompt=ask) for task in tasks
            ],
            ended,
            ended,
        )

    def _show(self, verdicts: list[Verdict]) -> None:
        def rows(_: object, width: int) -> Iterator[Row]:
            for verdict in verdicts:
                task, (mark, role) = verdict.task, _RESULTS[verdict.result]
                spans = [
                    (f"{mark} {verdict.result}  ", f"bold {role}"),
                    (" › ".join(task.path), "node"),
                ]
                yield Row(spans, position=Position(task.history, task.checkpoint))
                if verdict.failure:
                    yield from failure_rows(verdict.failure, width)
                else:
                    yield from change_rows(verdict.changes, width)

        heading = [("Recorded writes → today's", "bold")]
        self._app.panes.results.fill(heading, rows, "", focus=self._app.panes.console.display)
