"""Starting the user's code: asking for what is missing, and saying how a run ended."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, TypeVar

from inspector.debugger.session import Session
from inspector.debugger.state import Paused
from inspector.history.wording import names
from inspector.tui.controls.control import Control, Screen, short
from inspector.tui.controls.project import Project
from inspector.tui.dialogs import Form
from inspector.tui.lanes import Lane

if TYPE_CHECKING:
    from inspector.debugger.engine import NeedsConsent
    from inspector.debugger.runs import Halt
    from inspector.replay import GraphInfo

T = TypeVar("T")


class Launching(Control):
    """The base of the controls that run code."""

    def __init__(self, session: Session, screen: Screen) -> None:
        super().__init__(session, screen)
        self.project = Project(session, screen)

    def attempt(self, begin: Callable[[], Future[T]], done: Callable[[T], object]) -> None:
        """`begin` is called again once the user has given the consent or context that it lacks."""
        from inspector.debugger.engine import NeedsConsent
        from inspector.replay import NeedsContext

        def again() -> None:
            self.attempt(begin, done)

        def failed(error: Exception) -> None:
            if isinstance(error, NeedsConsent):
                self._ask_for_consent(error, again)
            elif isinstance(error, NeedsContext):
                cause = error.cause
                self.project.load(lambda graph: self._ask_for_context(graph, cause, again))
            else:
                self.project.explain(error)

        lane = Lane.RUN if self.session.engine.agreed else Lane.PLAN
        self.jobs.start(lane, begin().result, done, failed, overtake=False)

    def run_graph(self, begin: Callable[[], "Future[Halt]"]) -> None:
        self.attempt(begin, self._announce)

    def _ask_for_consent(self, need: "NeedsConsent", again: Callable[[], None]) -> None:
        from inspector.tui.settings import read_settings, settings_fields

        engine = self.session.engine

        def accept(form: Mapping[str, str]) -> None:
            engine.options, engine.agreed = read_settings(form, engine.options), True
            again()

        lines = [[(f"{name:8}", "dim"), (f"{fact}\n", "")] for name, fact in need.facts.items()]
        intro = [*(span for line in lines for span in line), (f"\n{need.way_out}", "warn")]
        intro.append(("\nYou are asked only once: later runs start at a key.", "dim"))
        fields = settings_fields(engine.options, self.state.graph)[:1]
        self.screen.ask(Form("Run your code?", fields, accept, intro, "Run"))

    def _ask_for_context(self, graph: "GraphInfo", why: str, again: Callable[[], None]) -> None:
        from inspector.tui.settings import read_settings, settings_fields

        engine = self.session.engine

        def accept(form: Mapping[str, str]) -> None:
            engine.options = read_settings({"context": form["context"] or "null"}, engine.options)
            again()

        field = settings_fields(engine.options, graph)[0]
        fields = [field._replace(value=field.placeholder if graph.context_schema else "")]
        self.screen.ask(Form("Context", fields, accept, [(why, "")], "Run"))

    def _announce(self, halt: "Halt") -> None:
        say = self.screen.say
        if isinstance(halt, Paused):
            if halt.reason:
                say(f"Stopped: {halt.reason}", "warn")
        elif halt.failure:
            say(f"✗ {halt.failure.summary}"[:300], "bad")
        elif halt.status == "interrupted":
            self.screen.perform("answer")
        elif halt.status == "done":
            compare = " = compares it with its origin." if self.state.here.history.origin else ""
            say(f"✓ {short(halt.thread)} is done.{compare}", "good")
        else:
            ahead = names(halt.next) or "its first step"
            say(f"{short(halt.thread)} stopped before {ahead}. r runs on.")
