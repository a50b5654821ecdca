"""The editor and the screen on a JavaScript graph: its own lines, and steps that run."""

from contextlib import closing
from pathlib import Path

from tests.support.dap import Editor, line_of
from tests.support.screen import opened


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


def test_a_breakpoint_holds_for_the_node_whose_function_has_its_line(app):
    source = app.folder / "graphs.mjs"
    with closing(Editor(cwd=app.folder)) as vs:
        vs.start({"database": str(app.database), "thread": "failing", "loadCode": True})
        lines = [line_of(source, text) for text in ("throw new RangeError", "const Typed")]
        points = [{"line": line} for line in lines]
        said = vs.request("setBreakpoints", source={"path": str(source)}, breakpoints=points)
    assert [each["verified"] for each in said["breakpoints"]] == [True, False]


async def test_the_screen_offers_only_what_the_worker_takes(app):
    def unavailable():
        return {each.name for each in screen.app.listed_actions() if each.unavailable}

    async with opened(app.database, "failing") as screen:
        await screen.press("5")
        assert "run again" in screen.status and "step through" not in screen.status
        assert unavailable() >= {"pdb", "test", "step_asking"}
        await screen.press("l")
        await screen.until("RangeError", "source")
        assert "step through" not in screen.status
        assert unavailable() >= {"pdb", "test", "step_asking"} and "again" not in unavailable()
        await screen.press("s")
        assert screen.status.strip().endswith("No subgraph runs here.")
        await screen.press("b")
        assert "Breakpoint set" in screen.status and "price" in screen.status


async def test_the_source_tab_follows_a_save_that_moves_no_line(app):
    source = app.folder / "saved.mjs"
    source.write_text((app.folder / "graphs.mjs").read_text())
    async with opened(app.database, "failing", graph="saved.mjs:failing") as screen:
        await screen.press("5")
        await screen.until("No price for", "source")
        source.write_text(source.read_text().replace("No price for", "No cost for"))
        await screen.until("No cost for", "source")
