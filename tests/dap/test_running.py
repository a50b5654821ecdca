"""An editor with the graph's code: source lines, forks, runs and consent."""

from pathlib import Path

import psutil
import pytest

import sample_graphs
from sample_graphs.catalogue import SLOW_CHECKOUT
from tests.support.dap import Refused, line_of

REFUND = Path(sample_graphs.__file__).with_name("refund.py")
WAITER = """
    import os, pathlib, time
    from typing import TypedDict
    from langgraph.graph import START, StateGraph

    if __name__ != "<run_path>":
        pathlib.Path("imported").touch()

    class State(TypedDict):
        run: int

    def wait(state):
        if state["run"]:
            os.write(1, b"raw\\n")
            print("waiting", flush=True)
            time.sleep(600)
        return {}

    builder = StateGraph(State).add_node(wait).add_edge(START, "wait")
"""


def test_the_tour_from_the_failure_to_a_fork_that_succeeds(editor, demo_db):
    vs = editor(demo_db, "refund-4812", loadCode=True)
    top = vs.frames()[0]
    assert (Path(top["source"]["path"]), top["line"]) == (REFUND, line_of(REFUND, "def pay"))
    in_the_caller = {"expression": "order.discount", "frameId": vs.frames()[-1]["id"]}
    assert vs.request("inspector/blame", **in_the_caller)["steps"][0]["title"].endswith("coupon")
    source = {"path": str(REFUND)}
    points = [{"line": line_of(REFUND, "subtotal = ")}, {"line": 1}]
    found = vs.request("setBreakpoints", source=source, breakpoints=points)["breakpoints"]
    assert [point["verified"] for point in found] == [True, False]
    assert vs.move("reverseContinue")["description"] == "price is next"
    vs.request("setBreakpoints", source=source, breakpoints=[{"line": top["line"]}])

    order = vs.variables(vs.scopes()["State"])["order"]["variablesReference"]
    for name, value in [("discount", "0.2"), ("coupon", "'FALL'")]:
        vs.request("setVariable", variablesReference=order, name=name, value=value)
        assert "fork" in vs.event("stopped")["description"]
    assert vs.type("[order.discount, order.coupon]") == '[0.2, "FALL"]'
    assert vs.request("threads")["threads"][0]["name"].endswith("(a fork of refund-4812-fork-1)")
    with pytest.raises(Refused, match="Runs: price, stock"):
        vs.move("continue")
    assert "fork" in vs.event("stopped")["description"]  # A refused step leaves it stopped.
    assert vs.do("allow")["reason"] == "breakpoint"
    assert vs.names()[0] == "before pay · checkout › step 1"
    assert vs.do("run")["description"].endswith("is done")
    assert "96.00" in vs.evaluate("receipt")["result"]
    vs.move("restart")
    assert vs.names() == ["the end · step 7"]

    (target,) = vs.request("gotoTargets", source=source, line=line_of(REFUND, "def stock"))[
        "targets"
    ]
    vs.move("goto", targetId=target["id"])
    assert vs.names()[0] == "before price · step 3"
    assert vs.do("thread refund-4812")["reason"] == "exception"
    assert vs.evaluate("order.total")["result"] == "-2280.0"


def test_answers_and_a_models_request(editor, demo_db):
    vs = editor(demo_db, "notice-7", dialogs=True)
    assert vs.names()[0].startswith("review asks")
    assert vs.event("inspector/position")["asks"]
    assert vs.first_stop["reason"] == "question"
    assert "answer approve" in vs.type("answer")
    (question,) = vs.request("inspector/questions")["questions"]
    assert question["offers"][0]["label"] == "approve"
    vs.type("answer #1 approve")
    assert any(
        fact.startswith("Stores: notice-7") for fact in vs.event("inspector/consent")["facts"]
    )
    vs.do("allow")
    assert vs.evaluate("outcome")["result"] == '"published"'

    vs.do(f"thread {SLOW_CHECKOUT}")
    vs.type("load")
    vs.event("stopped")
    vs.move("reverseContinue")
    vs.request("setFunctionBreakpoints", breakpoints=[{"name": "model"}])
    vs.move("continue")
    vs.do("request")
    request = vs.variables(vs.scopes()["Model request"])
    assert request["source"]["value"] == "rebuilt"
    assert vs.values(request["messages"])["[0]"].startswith("system")
    assert "── system\n" in vs.event("inspector/document")["text"]
    vs.type("read")
    said = vs.evaluate("messages[0].content", "clipboard")["result"]
    assert vs.event("inspector/document")["text"].startswith(f"── human\n{said}")


def test_nothing_is_imported_unasked_and_no_child_outlives_the_editor(editor, app, tmp_path):
    database = app(WAITER, {"run": 0})
    (tmp_path / "langgraph.json").write_text('{"graphs": {"app": "./app.py:graph"}}')
    vs = editor(database)
    vs.move("stepBack")
    assert vs.type("run") == "0"
    with pytest.raises(Refused, match="allow"):
        vs.type(":run")
    assert not (tmp_path / "imported").exists()

    vs.do("load")
    vs.request("setExpression", expression="run", value="1")
    vs.event("stopped")
    vs.type("allow")

    def run_until_it_hangs():
        vs.type(":run")
        vs.take(lambda message: "waiting" in message["body"].get("output", ""))

    run_until_it_hangs()
    assert vs.evaluate("run")["result"] == "1"
    vs.request("pause", threadId=1)
    assert vs.move("pause")["reason"] == "pause"
    run_until_it_hangs()
    children = psutil.Process(vs.process.pid).children(recursive=True)
    assert vs.close() == 0
    assert children and not psutil.wait_procs(children, 30)[1]


def test_code_that_does_not_load_leaves_the_recording_readable(editor, app, tmp_path):
    database = app(WAITER, {"run": 0})
    (tmp_path / "app.py").write_text("def (")
    vs = editor(database, graph="app.py:graph")
    assert "SyntaxError" in vs.output
    assert vs.frames()[0]["source"]["sourceReference"]


CHAT = """
    from typing import TypedDict
    from langgraph.graph import START, StateGraph

    class State(TypedDict, total=False):
        nights: int
        price: int
        total: int

    def look_up(state):
        return {"price": state.get("price", 340)}

    def add_up(state):
        return {"total": state["price"] * state["nights"]}

    builder = StateGraph(State).add_sequence([look_up, add_up]).add_edge(START, "look_up")
    twin = builder
"""


def test_from_choosing_the_graph_through_a_mend_to_the_later_turns(editor, app, tmp_path):
    app(CHAT, {"nights": 1})
    database, file = app(CHAT, {"nights": 2}), tmp_path / "app.py"
    graphs = '{"graphs": {"one": "./app.py:builder", "two": "./app.py:twin"}}'
    (tmp_path / "langgraph.json").write_text(graphs)
    file.write_text(file.read_text().replace("340", "90"))

    vs = editor(database, "t", at=0, loadCode=True, allowRun=True, dialogs=True)
    assert [choice["line"] for choice in vs.event("inspector/offer")["choices"]] == [
        "graph one",
        "graph two",
    ]
    vs.do("graph two")
    vs.move("stepIn")
    assert "differs" in vs.move("stepOut")["description"]

    assert vs.move("continue")["description"] == "t-fork-1 is done"
    assert vs.evaluate("total")["result"] == "90"
    offer = vs.event("inspector/offer")
    assert "1 more turn" in offer["text"]
    assert "its tools really run" in offer["text"]

    vs.do(offer["choices"][0]["line"])
    assert vs.evaluate("total")["result"] == "180"
    assert "2 turns, 2 with another reply" in vs.event("inspector/document")["text"]
