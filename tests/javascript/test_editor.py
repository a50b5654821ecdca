"""An editor on a JavaScript graph: its own lines, a fork, and steps that run."""

from contextlib import closing
from pathlib import Path

from tests.support.dap import Editor, line_of


def test_the_editor_stops_on_a_nodes_line_and_steps_through_a_fork(app):
    source = app.folder / "graphs.mjs"
    with closing(Editor(cwd=app.folder)) as vs:
        launch = {"database": str(app.database), "thread": "cycle", "at": "0"}
        vs.start({**launch, "loadCode": True, "allowRun": True})
        top = vs.frames()[0]
        assert (Path(top["source"]["path"]), top["line"]) == (
            source,
            line_of(source, 'Node("count"'),
        )
        vs.move("stepIn")  # The worker takes no lines, so this keeps to the recording.
        assert vs.evaluate("n")["result"] == "1"

        state = vs.scopes()["State"]["variablesReference"]
        vs.request("setVariable", variablesReference=state, name="n", value="-5")
        assert "fork" in vs.event("stopped")["description"]
        vs.request("setBreakpoints", source=top["source"], breakpoints=[{"line": top["line"]}])
        assert vs.move("continue")["reason"] == "breakpoint"
        assert vs.evaluate("n")["result"] == "-4"
        vs.request("setBreakpoints", source=top["source"], breakpoints=[])
        assert vs.move("continue")["description"].endswith("is done")
        assert vs.evaluate("n")["result"] == "3"
