"""Running the graph from the screen: to its end, or live, a step at a time."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from inspector.debugger.live import Goal, Pacer, rerun_point
from inspector.debugger.position import Position
from inspector.errors import Refusal
from inspector.history.wording import names
from inspector.replay import (
    Began,
    Event,
    GraphInfo,
    Outcome,
    Plan,
    RunOptions,
    Start,
    Started,
    Stored,
    Where,
)
from inspector.replay.planning import new_thread_name
from inspector.tui.dialogs import Choice, Field, Form, prompt
from inspector.tui.settings import read_settings, settings_fields
from inspector.tui.spans import Span

if TYPE_CHECKING:
    from inspector.tui.app import Inspector

_REAL_WORLD = "Tools act on the real world, and models cost money."


class Running:
    def __init__(self, app: "Inspector") -> None:
        self._app = app
        self.options = RunOptions(tokens=True)
        """The context and config of every run."""
        self._agreed = False
        self._last_attempt: Callable[[], None] = lambda: None
        self._followed: tuple[str, str] | None = None
        self._pacer: Pacer | None = None
        self.front: tuple[str, str] | None = None
        """In live mode, the thread and the checkpoint that the next step starts from."""

    @property
    def where(self) -> Where:
        return Where(into=self._app.options.into, write=self._app.options.write)

    def run(self) -> None:
        if self._app.live:
            self._step(Goal("end"))
        else:
            self.resume(self._app.here, Goal("end"))

    def toggle_live(self) -> None:
        app, position = self._app, self._app.here

        def go_live() -> None:
            app.live, self.front = True, (position.thread, position.checkpoint.id)
            app.say("n, s, o and c now execute the graph. x leaves.")
            app.update_bars()

        if app.live:
            self.stop()
        else:
            start = Start(position.history, rerun_point(position), where=self.where)
            self.with_consent(lambda: _plan_facts(app.project.replayer.plan(start)), go_live)

    def step_over(self) -> None:
        self._step(Goal("over", self._app.here.checkpoint.ns))

    def step_into(self) -> None:
        self._step(Goal("into"))

    def step_out(self) -> None:
        self._step(Goal("out", self._app.here.checkpoint.ns))

    def proceed(self) -> None:
        self._step(Goal("continue"))

    def run_to_node(self) -> None:
        app = self._app

        def run_to(node: str) -> None:
            if app.live:
                self._step(Goal("node", node=node))
            else:
                self.resume(app.here, Goal("node", node=node))

        nodes = ["/".join(path) for path in app.project.node_paths()]
        if app.selection.node:
            run_to("/".join([*app.here.path, app.selection.node]))
        elif nodes:
            options = [[(node, "node")] for node in nodes]
            app.push_screen(Choice("Run until this is next", options, lambda at: run_to(nodes[at])))
        else:
            app.push_screen(prompt("Run to", "A node, or outer/inner in a subgraph.", run_to))

    def _step(self, goal: Goal) -> None:
        position = self._app.here
        if (position.thread, position.checkpoint.id) != self.front:
            raise Refusal("The live run is at another step.", "G goes there; x leaves live mode.")
        if self._pacer:
            self._followed = self._cursor
            self._app.set_running(True)
            self._pacer.proceed(goal)
        else:
            self.resume(position, goal)

    def pause(self) -> None:
        if self._pacer and self._app.is_running_graph:
            self._pacer.pause()
            self._app.say("Pausing when this step is stored. x stops it now.")

    def stop(self) -> None:
        """Stop what is running; with nothing running, leave live mode."""
        app = self._app
        if app.is_running_graph:
            self.close()
            app.project.replayer.stop()
        else:
            self.release()
            app.say("Back to the recording. The step keys run nothing.")
        app.live, self.front = False, None

    def release(self) -> None:
        """End a paused run. Its fork is stored, so the next step takes it up again."""
        if self._pacer and not self._app.is_running_graph:
            self._pacer.end()
            self._pacer = None

    def close(self) -> None:
        if self._pacer:
            self._pacer.end()
        self._app.checking.end_debugger()

    def with_consent(
        self, describe: Callable[[], dict[str, str]], then: Callable[[], None]
    ) -> None:
        """Before the first run: say what will run, where it is stored, and what it can do."""
        app, subject = self._app, self._app.project.subject
        self._last_attempt = then
        if self._agreed:
            then()
            return

        def work() -> list[Span]:
            project = app.project.replayer.find(subject)
            label = app.project.graph.label if app.project.graph else project.label
            facts = {**describe(), "Code": label, "Python": project.python}
            lines = [[(f"{name:8}", "dim"), (f"{fact}\n", "")] for name, fact in facts.items()]
            return [*(span for line in lines for span in line), (f"\n{_REAL_WORLD}", "warn")]

        def accept(form: Mapping[str, str]) -> None:
            self.options, self._agreed = read_settings(form, self.options), True
            then()

        def ask(intro: list[Span]) -> None:
            fields: list[Field] = settings_fields(self.options, app.project.graph)[:1]
            app.push_screen(Form("Run your code?", fields, accept, intro, "Run"))

        app.jobs.start("plan", work, ask, app.project.explain)

    def ask_for_context(self, why: str) -> None:
        """And then try again what was refused for lack of it."""
        app = self._app

        def accept(form: Mapping[str, str]) -> None:
            self.options = read_settings({"context": form["context"] or "null"}, self.options)
            self._last_attempt()

        def ask(graph: GraphInfo) -> None:
            field = settings_fields(self.options, graph)[0]
            fields = [field._replace(value=field.placeholder if graph.context_schema else "")]
            app.push_screen(Form("Context", fields, accept, [(why, "")], "Run"))

        app.project.load(ask)

    def resume(self, position: Position, goal: Goal, **extra: object) -> None:
        """`extra` are fields of `RunOptions`, such as an answer or an input."""
        replayer = self._app.project.replayer
        start = Start(position.history, rerun_point(position), where=self.where)
        self._launch(
            goal,
            extra,
            lambda options: replayer.plan(start, options),
            lambda options, on_event, pacer: replayer.resume(
                start, options, on_event, pacer.on_checkpoint
            ),
        )

    def start_thread(self, value: object) -> None:
        app, where = self._app, replace(self.where, name=new_thread_name())
        replayer, subject = app.project.replayer, app.project.subject
        self._launch(
            self.usual_goal(),
            {"input": value},
            lambda options: replayer.plan_run(app.db.target, options, where),
            lambda options, on_event, pacer: replayer.run(
                subject, options, where, on_event, pacer.on_checkpoint
            ),
        )

    def usual_goal(self) -> Goal:
        """After an answer or an input: one step if the user is stepping, else to the end."""
        return Goal("over", self._app.here.checkpoint.ns) if self._app.live else Goal("end")

    def _launch(
        self,
        goal: Goal,
        extra: Mapping[str, object],
        plan: Callable[[RunOptions], Plan],
        call: Callable[[RunOptions, Callable[[Event], None], Pacer], Outcome],
    ) -> None:
        app = self._app

        def options() -> RunOptions:
            return replace(self.options, **extra)  # type: ignore[arg-type]

        def begin() -> None:
            self.release()
            pacer = self._pacer = Pacer(
                goal,
                lambda: app.marks.saved.breakpoints,
                lambda stored, reason: app.jobs.call(self._stepped, stored, reason),
            )

            def on_event(event: Event) -> None:
                if isinstance(event, Began):
                    pacer.began(event)
                app.jobs.call(self._heard, event)

            def work() -> Outcome:
                try:
                    return call(options(), on_event, pacer)
                finally:
                    pacer.close()

            self._followed = self._cursor
            app.set_running(True)
            app.jobs.start(
                "run",
                work,
                lambda outcome: self._ended(pacer, outcome),
                lambda error: self._ended(pacer, error),
                overtake=False,
            )

        self.with_consent(lambda: _plan_facts(plan(options())), begin)

    def _heard(self, event: Event) -> None:
        app = self._app
        app.panes.output.report(event)
        if isinstance(event, Started):
            app.activity = f"running {event.node}"
            app.update_bars()
        if isinstance(event, Began):
            app.use_database(event.target, event.thread)
            if not app.panes.output.display:
                app.panes.show(app.panes.timeline)

    def _stepped(self, stored: Stored, reason: str | None) -> None:
        def arrived() -> None:
            self._app.live, self.front = True, (stored.thread, stored.id)
            self._app.set_running(False)
            self._app.panes.timeline.untimed.add(stored.id)
            if reason:
                self._app.say(f"Stopped: {reason}", "warn")
            if not self._app.project.graph:
                self._app.project.load(quietly=True)

        def passed() -> None:
            self._followed = self._cursor

        if reason is not None:
            self._app.navigation.track(stored.thread, stored.id, arrived)
        elif self._followed == self._cursor and not stored.ns:  # The user has not looked away.
            self._app.navigation.track(stored.thread, stored.id, passed)

    @property
    def _cursor(self) -> tuple[str, str] | None:
        position = self._app.position
        return (position.thread, position.checkpoint.id) if position else None

    def _ended(self, pacer: Pacer, outcome: Outcome | Exception) -> None:
        app = self._app
        if pacer is not self._pacer:
            return
        self._pacer = None
        if isinstance(outcome, Exception):
            self._app.set_running(False)
            app.project.explain(outcome)
            return

        def arrived() -> None:
            app.live = app.live and outcome.status != "done"
            self.front = self._cursor if app.live else None
            self._app.set_running(False)
            self._announce(outcome)
            app.catalogue.refresh()
            if not app.project.graph and not outcome.stopped:
                app.project.load(quietly=True)

        app.navigation.track(outcome.thread, None, arrived)

    def _announce(self, outcome: Outcome) -> None:
        app = self._app
        if outcome.failure:
            app.say(f"✗ {outcome.failure.summary}"[:300], "bad")
        elif outcome.status == "interrupted":
            app.editing.answer()
        elif outcome.status == "done":
            compare = " = compares it with its origin." if app.here.history.origin else ""
            app.say(f"✓ {outcome.thread} is done.{compare}", "good")
        else:
            app.say(f"{outcome.thread} stopped before {names(outcome.next)}. r runs on.")


def _plan_facts(plan: Plan) -> dict[str, str]:
    destination = plan.destination
    return {
        "Runs": f"{names(plan.next)}, and what follows" if plan.next else "the graph",
        "Stores": plan.thread + (f", a fork of {plan.origin.thread}" if plan.origin else ""),
        "In": destination.label + ("" if destination.exists else ", a new file"),
    }
