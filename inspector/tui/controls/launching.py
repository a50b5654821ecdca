"""Loading and starting the user's code: asking for what is missing, and saying how a run ended."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, TypeVar

from inspector.debugger.session import Session
from inspector.debugger.source import SourceLine, source_place
from inspector.debugger.state import Paused
from inspector.errors import Refusal
from inspector.tui.controls.control import Control, Surface
from inspector.tui.dialogs import Choice, Field, Form
from inspector.tui.lanes import Lane
from inspector.views.later_turns import chat_line, forecast_line, offer_line
from inspector.views.outcome import outcome_line
from inspector.views.rows import Row

if TYPE_CHECKING:
    from inspector.debugger.engine import NeedsConsent
    from inspector.debugger.runs import PauseOrEnd
    from inspector.replay import GraphInfo, Verdict
    from inspector.replay.later_turns import LaterTurns

T = TypeVar("T")


class Loading(Control):
    """Finds the user's code, loads it, and opens it in an editor."""

    def load(self, then: Callable[["GraphInfo"], object]) -> None:
        self.jobs.start(Lane.CODE, self.session.code.load, then, self.explain)

    def load_now(self) -> None:
        if self.state.graph:
            self.jobs.start(Lane.CODE, self.session.code.reload, failed=self.explain)
        else:
            self.load(lambda graph: self.screen.say(f"Loaded {graph.label}.", "good"))

    def explain(self, error: Exception, again: Callable[[], object] | None = None) -> None:
        """Ask which graph is meant or where it is, if that is what is missing; else show the error.

        `again` is called once the user has chosen among several graphs.
        """
        from inspector.replay import LoadFailure, NoGraph, SeveralGraphs, Stopped

        if self.offer_to_allow(self.load_now, error):
            return
        if isinstance(error, SeveralGraphs):
            self._ask_which(error.cause, error.names, again or self.load_now)
        elif isinstance(error, NoGraph):
            self.choose(error.cause)
        elif isinstance(error, LoadFailure):
            self.panes.output.report(error.failure)
            self.screen.say(f"The code does not load: {error.failure.summary}", "bad")
        elif isinstance(error, Stopped):
            self.screen.say(error.cause)
        else:
            self.screen.report(error)

    def _ask_which(self, why: str, names: Sequence[str], then: Callable[[], object]) -> None:
        def accept(at: int) -> None:
            self.jobs.start(Lane.CODE, lambda: self.session.code.pick(names[at]), lambda _: then())

        options = [[(name, "node")] for name in names]
        self.screen.ask(Choice("Which graph is it?", options, accept, [(why, "")]))

    def offer_to_allow(self, again: Callable[[], object], error: Exception | None = None) -> bool:
        """Ask whether to let through what the seal has just stopped, and say whether it asked."""
        engine = self.session.engine
        if (effect := engine.take_offer(error)) is None:
            return False

        def accept(_: Mapping[str, str]) -> None:
            engine.allow(effect.target)
            again()

        intro = [(f"{effect.sentence} It was stopped first.\n\n", ""), (effect.offer, "warn")]
        self.screen.ask(Form("Allow it?", [], accept, intro, "Allow"))
        return True

    def choose(self, why: str = "") -> None:
        code = self.session.code

        def accept(form: Mapping[str, str]) -> None:
            self.jobs.start(
                Lane.CODE,
                lambda: code.choose(form["graph"] or None, form["python"] or None),
                lambda _: self.load_now(),
            )

        forms = "file.py:name, module:name, or a name in langgraph.json"
        fields = [
            Field("graph", "Graph", code.graph_name or "", forms),
            Field("python", "Interpreter", code.python or "", "the project's .venv"),
        ]
        intro = [(f"{why} Name it below. Loading it imports your code.".strip(), "")]
        self.screen.ask(Form("Where is the graph?", fields, accept, intro, "Load"))

    def edit_source(self) -> None:
        def found(place: SourceLine | None) -> None:
            if place is None:
                raise Refusal("No node with source is selected.", "Pick one in the graph.")
            self.screen.open_editor(place)

        def look(graph: "GraphInfo") -> None:
            state = self.state
            self.jobs.start(Lane.VALUE, lambda: source_place(graph, state.here, state.node), found)

        if isinstance(selected := self.screen.selection.item, SourceLine):
            found(selected)
        elif self.state.graph:
            look(self.state.graph)
        else:
            self.load(look)


class Launching(Control):
    """The base of the controls that run code."""

    def __init__(self, session: Session, screen: Surface) -> None:
        super().__init__(session, screen)
        self.project = Loading(session, screen)

    def attempt(self, begin: Callable[[], Future[T]], done: Callable[[T], object]) -> None:
        """Call `begin`, and again once the user has given the consent or context that it lacks.

        So it is if they allow an act that the seal stopped.
        """
        from inspector.debugger.engine import NeedsConsent
        from inspector.replay import NeedsContext

        def again() -> None:
            self.attempt(begin, done)

        def failed(error: Exception) -> None:
            if isinstance(error, NeedsConsent):
                self._ask_for_consent(error, again)
            elif isinstance(error, NeedsContext):
                self.project.load(lambda graph: self._ask_for_context(graph, error, again))
            elif not self.project.offer_to_allow(again, error):
                self.project.explain(error, again)

        def ended(result: T) -> None:
            try:
                done(result)
            finally:
                self.project.offer_to_allow(again)

        future = begin()
        lane = Lane.RUN if self.session.engine.agreed or self.state.is_running else Lane.PLAN
        self.jobs.start(lane, future.result, ended, failed, overtake=False)

    def run_graph(self, begin: Callable[[], "Future[PauseOrEnd]"]) -> None:
        self.attempt(begin, self._announce)

    def run_later_turns(self) -> None:
        """Send the later turns. If they called tools, ask first, since those would act again."""
        from inspector.tui.settings import read_names, reuse_field

        def ask(later: "LaterTurns | None") -> None:
            options = self.session.engine.options
            if not (later and later.tools) or options.recorded_replies:
                self._send_later_turns(options.reuse)
                return

            def accept(form: Mapping[str, str]) -> None:
                self._send_later_turns(read_names(form["reuse"]))

            way_out = "To use their recorded results, name their node: in an agent, tools."
            intro = [(forecast_line(later, acts=True), "warn"), (f"\n\n{way_out}", "")]
            fields = [reuse_field(options)]
            self.screen.ask(Form("Run the later turns?", fields, accept, intro, "Run"))

        self.jobs.start(Lane.VALUE, self.session.runs.later_turns, ask)

    def _send_later_turns(self, reuse: Sequence[str]) -> None:
        def begin() -> "Future[PauseOrEnd]":
            future = self.session.runs.run_later_turns(reuse)
            if self.state.is_running:
                self.panes.results.show_chat([("The later turns, then and now", "bold")])
            return future

        def ended(halt: "PauseOrEnd") -> None:
            if not isinstance(halt, Paused) and halt.status == "interrupted":
                self.screen.perform("answer")
            elif chat := self.state.chat.ended:
                self.screen.say(*chat_line(chat))

        self.attempt(begin, ended)

    def _offer_later_turns(self, later: "LaterTurns | None") -> None:
        if later and self.state.offers_later_turns:
            self.screen.say(f"{offer_line(later)} Press r to run them.", "good")

    def show_verdicts(self, verdicts: Sequence["Verdict"], *, focus: bool) -> None:
        from inspector.views.verdict import verdict_rows

        def rows(_: object) -> Iterator[Row]:
            return (row for verdict in verdicts for row in verdict_rows(verdict, frames=True))

        heading = [("What was recorded → what today's code does", "bold")]
        self.panes.results.fill(heading, rows, "", focus=focus)

    def _ask_for_consent(self, need: "NeedsConsent", again: Callable[[], None]) -> None:
        from inspector.tui.settings import read_settings, settings_fields

        engine = self.session.engine

        def accept(form: Mapping[str, str]) -> None:
            engine.options = read_settings(form, engine.options)
            engine.agree(need)
            again()

        later = "asked again only before a real run" if need.sealed else "not asked this again"
        intro = [(need.way_out, "" if need.sealed else "warn")]
        intro.append((f" You are {later}.", "dim"))
        fields = settings_fields(engine.options, self.state.graph)[:1]
        self.screen.ask(Form("Run your code?", fields, accept, intro, "Run", facts=need.facts))

    def _ask_for_context(
        self, graph: "GraphInfo", need: Refusal, again: Callable[[], None]
    ) -> None:
        from inspector.tui.settings import read_settings, settings_fields

        engine = self.session.engine

        def accept(form: Mapping[str, str]) -> None:
            engine.options = read_settings({"context": form["context"] or "null"}, engine.options)
            again()

        field = settings_fields(engine.options, graph)[0]
        # Where only a part is missing, the schema's template would overwrite the recorded rest.
        missing = (remedy.value for remedy in need.remedies if remedy.option == "context")
        template = field.placeholder if graph.context_schema else ""
        fields = [field._replace(value=next(missing, template))]
        self.screen.ask(Form("Context", fields, accept, [(need.cause, "")], "Run"))

    def _announce(self, halt: "PauseOrEnd") -> None:
        say = self.screen.say
        if isinstance(halt, Paused):
            if halt.reason:
                say(f"Stopped: {halt.reason}", "warn")
        elif halt.status == "interrupted":
            self.screen.perform("answer")
        else:
            (text, role), is_fork = outcome_line(halt), self.state.here.history.origin
            ways_on = {
                "pending": " Press r to run on.",
                "done": " Press = to compare it with the original." * bool(is_fork),
            }
            say(f"{text[:300].removesuffix('.')}.{ways_on.get(halt.status, '')}", role)
            if is_fork and halt.status == "done":
                self.jobs.start(Lane.VALUE, self.session.runs.later_turns, self._offer_later_turns)
