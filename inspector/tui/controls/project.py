"""The user's code: finding it, loading it, and opening it in an editor."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from inspector.debugger.source import Place, source_place
from inspector.errors import Refusal
from inspector.tui.controls.control import Control
from inspector.tui.dialogs import Field, Form
from inspector.tui.lanes import Lane

if TYPE_CHECKING:
    from inspector.replay import GraphInfo


class Project(Control):
    def load(self, then: Callable[["GraphInfo"], object]) -> None:
        self.jobs.start(Lane.CODE, self.session.code.load, then, self.explain)

    def load_now(self) -> None:
        if self.state.graph:
            self.jobs.start(Lane.CODE, self.session.code.reload, failed=self.explain)
        else:
            self.load(lambda graph: self.screen.say(f"Loaded {graph.label}.", "good"))

    def explain(self, error: Exception) -> None:
        """Ask where the graph is, if that is what is missing; else show what went wrong."""
        from inspector.replay import LoadFailure, NoGraph, Stopped

        if isinstance(error, NoGraph):
            self.choose(error.cause)
        elif isinstance(error, LoadFailure):
            self.panes.output.report(error.failure)
            self.screen.say(f"The code does not load: {error.failure.summary}", "bad")
        elif isinstance(error, Stopped):
            self.screen.say(error.cause)
        else:
            self.screen.report(error)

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
        intro = [(f"{why} Loading imports your code.".strip(), "")]
        self.screen.ask(Form("Where is the graph?", fields, accept, intro, "Load"))

    def edit_source(self) -> None:
        def found(place: Place | None) -> None:
            if place is None:
                raise Refusal("No node with source is selected.", "Pick one in the graph.")
            self.screen.open_editor(place)

        def look(graph: "GraphInfo") -> None:
            state = self.state
            self.jobs.start(Lane.VALUE, lambda: source_place(graph, state.here, state.node), found)

        if isinstance(selected := self.screen.selection.item, Place):
            found(selected)
        elif self.state.graph:
            look(self.state.graph)
        else:
            self.load(look)
