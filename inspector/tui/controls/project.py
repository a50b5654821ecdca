"""The user's code: loading it, reloading it when it is saved, and opening it in an editor."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from threading import Event as Flag
from typing import TYPE_CHECKING

from inspector.debugger.follow import file_events
from inspector.debugger.position import Position
from inspector.errors import Refusal
from inspector.tui.panes.source import Place, source_place
from inspector.tui.spans import Spans

if TYPE_CHECKING:
    from inspector.history import History
    from inspector.replay import Event, GraphInfo, Replayer, Shape
    from inspector.tui.app import Inspector

_BROKEN = "the saved code does not load"


class Project:
    def __init__(self, app: "Inspector") -> None:
        self._app = app
        self._replayer: Replayer | None = None
        self.graph: GraphInfo | None = None
        self._wanted = app.options.load_code or app.options.graph is not None
        self._state = ""
        self._watched: set[Path] = set()
        self._settled: Position | None = None
        self.after_reload: Callable[[], None] | None = None

    @property
    def replayer(self) -> "Replayer":
        from inspector.replay import Replayer

        self._replayer = self._replayer or Replayer(
            self._app.options.graph, self._app.options.python
        )
        return self._replayer

    @property
    def subject(self) -> "History | str":
        return self._app.position.history if self._app.position else self._app.db.target

    @property
    def is_broken(self) -> bool:
        """Whether what would run is older than what is saved."""
        return self._state == _BROKEN

    def close(self) -> None:
        if self._replayer:
            self._replayer.stop()
            self._replayer.close()

    def caption(self) -> Spans:
        if self._state:
            return [(f"{self._state} ", "dim" if self._state.endswith("…") else "bad")]
        if self.graph:
            return [(f"graph: {os.path.basename(self.graph.label)} ", "dim")]
        return [("no code loaded ", "dim")]

    def node_paths(self) -> list[tuple[str, ...]]:
        return list(_node_paths(self.graph.shape)) if self.graph else []

    def report(self, event: "Event") -> None:
        """Callable from any thread."""
        self._app.jobs.call(self._app.panes.output.report, event)

    def thread_opened(self) -> None:
        """Another thread may be another graph's."""
        if self._wanted:
            self._app.call_after_refresh(self.load, quietly=True)

    def load(
        self, then: Callable[["GraphInfo"], object] | None = None, *, quietly: bool = False
    ) -> None:
        subject = self.subject
        self._fetch(lambda: self.replayer.describe(subject, self.report), then, quietly)

    def load_now(self) -> None:
        if self.graph:
            self.reload()
        else:
            self.load(lambda graph: self._app.say(f"Loaded {graph.label}.", "good"))

    def reload(self) -> None:
        subject = self.subject

        def reloaded(graph: "GraphInfo") -> None:
            self._app.running.release()
            self._app.say("Reloaded. v runs this step again on the new code.", "good")
            if self.after_reload:
                self.after_reload()

        self._fetch(lambda: self.replayer.reload(subject, self.report), reloaded, False, keep=True)

    def _fetch(
        self,
        work: Callable[[], "GraphInfo"],
        then: Callable[["GraphInfo"], object] | None,
        quietly: bool,
        *,
        keep: bool = False,
    ) -> None:
        app = self._app

        def loaded(graph: "GraphInfo") -> None:
            self.graph, self._wanted, self._state, self._settled = graph, True, "", None
            self._watch(set(graph.files))
            app.rebuild()
            if then:
                then(graph)

        def failed(error: Exception) -> None:
            self._state = _BROKEN if keep else ""
            self.graph = self.graph if keep else None
            app.rebuild()
            app.update_bars()
            if not (quietly and isinstance(error, Refusal) and not app.options.graph):
                self.explain(error)

        self._state = "loading the code…"
        app.update_bars()
        app.jobs.start("code", work, loaded, failed)

    def explain(self, error: Exception) -> None:
        """Ask where the graph is, if that is what is missing; else show what went wrong."""
        from inspector.replay import LoadFailure, NeedsContext, NoGraph

        if isinstance(error, NoGraph):
            self.choose(error.cause)
        elif isinstance(error, NeedsContext):
            self._app.running.ask_for_context(error.cause)
        elif isinstance(error, LoadFailure):
            self._app.panes.output.report(error.failure)
            self._app.say(f"The code does not load: {error.failure.summary}", "bad")
        else:
            self._app.report(error)

    def choose(self, why: str = "") -> None:
        from inspector.tui.dialogs import Field, Form

        app = self._app

        def accept(form: Mapping[str, str]) -> None:
            app.running.release()
            self.close()
            app.options = app.options._replace(
                graph=form["graph"] or None, python=form["python"] or None
            )
            self._replayer = self.graph = None
            self.load_now()

        fields = [
            Field(
                "graph",
                "Graph",
                app.options.graph or "",
                "file.py:name, module:name, or a name in langgraph.json",
            ),
            Field("python", "Interpreter", app.options.python or "", "the project's .venv"),
        ]
        intro = [(f"{why} Loading imports your code.".strip(), "")]
        app.push_screen(Form("Where is the graph?", fields, accept, intro, "Load"))

    def _watch(self, files: set[Path]) -> None:
        if files <= self._watched:
            return
        self._watched |= files
        names = {os.path.realpath(file) for file in self._watched}

        def saves(stop: Flag) -> Iterator[None]:
            folders = [f for f in {Path(name).parent for name in names} if f.is_dir()]
            for changed in file_events(folders, stop):
                if not names.isdisjoint(changed):
                    yield None

        self._app.jobs.stream("saves", saves, lambda _: self.reload())

    def settle(self, position: Position) -> None:
        """Where the database alone leaves a value in doubt, the loaded graph makes it exact."""
        if not self.graph or self._settled == position:
            return
        self._settled = position
        history, checkpoint = position

        def work() -> bool:
            try:
                both_sides = filter(None, (checkpoint, history.parent(checkpoint)))
                return True in [self.replayer.settle(history, side) for side in both_sides]
            except Refusal:  # The value keeps its mark as rebuilt.
                return False

        def settled(changed: bool) -> None:
            if changed:
                self._app.rebuild()

        self._app.jobs.start("exact", work, settled)

    def edit_source(self) -> None:
        app = self._app

        def found(place: Place | None) -> None:
            if place is None:
                raise Refusal("No node with source is selected.", "Pick one in the graph.")
            self.open_editor(*place)

        def look(_: object = None) -> None:
            view = app.view
            app.jobs.start("source", lambda: source_place(view), found)

        if isinstance(selected := app.selection.item, Place):
            found(selected)
        elif self.graph:
            look()
        else:
            self.load(look)

    def open_editor(self, file: str, line: int) -> None:
        from inspector.tui.editor import edit_file

        edit_file(self._app, file, line)


def _node_paths(shape: "Shape") -> Iterator[tuple[str, ...]]:
    for name, node in shape.nodes.items():
        yield (name,)
        yield from (
            (name, *inner) for inner in (_node_paths(node.subgraph) if node.subgraph else ())
        )
