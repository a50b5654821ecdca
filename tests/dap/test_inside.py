"""An editor steps through a node's own lines."""

from pathlib import Path

import pytest

import sample_graphs
from tests.support.dap import Refused

REFUND = Path(sample_graphs.__file__).with_name("refund.py")
SHOP = """
    import pathlib, time
    from typing import TypedDict
    from langgraph.graph import START, StateGraph

    class State(TypedDict):
        prices: list
        total: int

    def taxed(price):
        return price * 2

    def add_up(state):
        total, many = 0, list(range(25_000))
        for price in state["prices"]:
            total += taxed(price)
        if pathlib.Path("hang").exists():
            time.sleep(600)
        return {"total": total}

    builder = StateGraph(State).add_node(add_up).add_edge(START, "add_up")
"""


def line(vs):
    top = vs.frames()[0]
    return Path(top["source"]["path"]).read_text().splitlines()[top["line"] - 1].strip()


def after(vs, command):
    vs.move(command)
    return line(vs)


def break_at(vs, file, text, **more):
    number = next(n for n, each in enumerate(file.read_text().splitlines(), 1) if text in each)
    points = [{"line": number, **more}]
    found = vs.request("setBreakpoints", source={"path": str(file)}, breakpoints=points)
    assert found["breakpoints"][0]["verified"]


def test_into_a_node_back_a_line_and_on_to_its_verdict(editor, demo_db):
    vs = editor(demo_db, "refund-4812", at=2, loadCode=True)
    with pytest.raises(Refused, match=r"Runs: coupon.*\n.*\nModels: answer from the recording"):
        vs.move("stepIn")
    assert vs.event("stopped") == vs.first_stop
    vs.do("allow")
    assert (line(vs), vs.names()) == ('order = state["order"]', ["coupon", "in coupon · step 2"])
    vs.move("next")
    assert after(vs, "next").startswith("return")
    assert list(vs.scopes())[:2] == ["Locals", "State"]
    assert vs.values(vs.scopes()["Locals"])["discount"] == "20"

    assert vs.move("stepBack")["description"] == "In the past, read-only"
    local = vs.scopes()["Locals"]
    assert list(vs.variables(local)) == ["state", "order"]
    assert vs.values(vs.variables(local)["order"])["'coupon'"] == "'SPRING'"
    assert vs.evaluate('state["order"]["items"][-1]["qty"]', "hover")["result"] == "2"
    assert vs.evaluate("len(messages)")["result"] == "3"
    assert vs.evaluate("order.total")["result"] == "120.0  (at the checkpoint)"
    change = {"name": "discount", "value": "discount / 100"}
    with pytest.raises(Refused, match="past"):
        vs.request("setVariable", variablesReference=local["variablesReference"], **change)

    vs.move("next")
    local = vs.scopes()["Locals"]["variablesReference"]
    assert vs.request("setVariable", variablesReference=local, **change)["value"] == "0.2"
    assert vs.type("PERCENT_OFF") == "{'SPRING': 20}"
    assert "look_up" in vs.type("blame order.id")
    assert vs.move("next")["description"] == "coupon, changed by hand, differs from the recording"
    assert "order.discount  20 → 0.2" in vs.output
    assert vs.names()[0] == "before price · step 3"

    targets = vs.request("stepInTargets", frameId=vs.frames()[0]["id"])["targets"]
    assert [target["label"] for target in targets] == ["price: its code", "stock: its code"]
    vs.move("stepIn", targetId=targets[1]["id"])
    assert vs.move("stepOut")["description"] == "stock did as it was recorded"

    vs.move("restart")
    vs.move("stepIn")
    stop = vs.move("continue")
    assert (stop["reason"], line(vs)[:16]) == ("exception", "raise ValueError")
    assert vs.names()[:2] == ["pay", "in pay · checkout › step 1"]
    assert vs.request("exceptionInfo", threadId=1)["exceptionId"] == "ValueError"
    assert vs.type("total * 2") == "-4560.0"
    assert vs.move("continue")["description"].startswith("checkout/pay failed: ValueError")
    vs.move("stepIn")
    assert vs.move("stepBack")["description"] == "Back in the recording"
    assert vs.names()[0].startswith("pay failed")


def test_breakpoints_a_restart_on_saved_code_and_a_pause(editor, app, tmp_path):
    file = tmp_path / "app.py"
    vs = editor(app(SHOP, {"prices": [1, 2, 3]}), "t", at=0, graph="app.py:graph", allowRun=True)
    break_at(vs, file, "return price * 2", condition="(lambda: price)() == 3")
    vs.move("stepIn")
    assert vs.move("continue")["reason"] == "breakpoint"
    assert vs.names()[:2] == ["taxed", "add_up"]
    outer = vs.variables(vs.scopes(vs.frames()[1])["Locals"])
    assert outer["total"]["value"] == "6"
    hundreds = vs.variables(vs.variables(outer["many"])["[20000..24999]"])
    assert vs.values(hundreds["[24900..24999]"])["24999"] == "24999"
    break_at(vs, file, "total += ", condition="price == 2")
    vs.move("reverseContinue")
    assert vs.values(vs.scopes()["Locals"])["total"] == "2"

    file.write_text(file.read_text().replace("price * 2", "price * 30"))
    vs.request("setBreakpoints", source={"path": str(file)}, breakpoints=[])
    vs.move("restartFrame", frameId=vs.frames()[0]["id"])
    assert line(vs).startswith("total, many")
    vs.move("continue")
    assert "total  12 → 180" in vs.output

    (tmp_path / "hang").touch()
    vs.move("stepBack")
    vs.move("stepIn")
    break_at(vs, file, "time.sleep")
    vs.move("continue")
    vs.request("next", threadId=1)
    assert "still running" in vs.move("pause")["description"]
    assert (line(vs), vs.type("total")) == ("time.sleep(600)", "180")
    vs.do("goto head")
    assert vs.names()[0].startswith("the end")
