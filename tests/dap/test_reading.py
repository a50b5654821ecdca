"""An editor on a recording, with no code."""

import subprocess
import sys

import pytest

from sample_graphs.catalogue import SLOW_CHECKOUT
from tests.support.dap import Refused

COUNTER = """
    from typing import TypedDict
    from langgraph.graph import START, END, StateGraph

    class State(TypedDict):
        n: int
        numbers: list
        table: dict
        text: str

    builder = StateGraph(State).add_node("add", lambda state: {"n": state["n"] + 1})
    builder.add_edge(START, "add")
    builder.add_conditional_edges("add", lambda state: "add" if state["n"] < 400 else END)
"""


def listing(editor):
    frame = editor.frames()[0]
    source = frame["source"]
    text = editor.request("source", source=source, sourceReference=source["sourceReference"])
    return source, text["content"].splitlines(), frame["line"]


def test_it_stops_at_the_deepest_failure_and_steps_both_ways(editor, demo_template):
    vs = editor(demo_template, "refund-4812")
    assert vs.first_stop["reason"] == "exception"
    assert "bank refused" in vs.request("exceptionInfo", threadId=1)["description"]
    assert "bank refused" in vs.output
    stack = ["pay failed · checkout › step 1", "called from", "in checkout · step 5"]
    assert vs.names() == stack
    assert vs.frames() == vs.frames()
    _, lines, line = listing(vs)
    assert lines[line - 1].startswith("     1  account") and "✗ pay" in lines[line - 1]
    assert "restock" in vs.variables(vs.scopes(vs.frames()[2])["State"])

    assert "end" in vs.move("next")["description"]
    vs.move("stepOut")
    assert vs.names() == ["checkout failed · step 5"]
    vs.move("stepIn")
    assert vs.names()[0] == "before account · checkout › step 0"
    vs.do("goto 4")
    old = vs.scopes()["State"]
    vs.move("stepBack")
    assert vs.names() == ["before price · step 3", "in parallel", "before stock · step 3"]
    assert "-2280" in vs.values(vs.variables(old)["order"])["total"]
    scopes = vs.scopes()
    assert list(scopes) == ["State", "Changed", "Will write"]
    assert vs.values(scopes["Changed"]) == {"order.discount": "0.0 → 20  by coupon"}
    assert list(vs.values(vs.scopes(vs.frames()[2])["Will write"])) == ["restock"]
    assert vs.move("reverseContinue")["reason"] == "entry"
    assert "start" in vs.move("stepBack")["description"]
    assert vs.move("continue")["reason"] == "exception"
    assert vs.names() == stack

    kinds = [m.get("event") or m["command"] for m in vs.received]
    assert "terminated" not in kinds
    assert kinds.index("configurationDone") < kinds.index("stopped")
    assert kinds[kinds.index("next") + 1 :][:2] == ["inspector/position", "stopped"]


def test_each_kind_of_breakpoint_stops_where_it_should(editor, demo_template):
    vs = editor(demo_template, "refund-4812")
    source, lines, _ = listing(vs)

    def functions(*points):
        return vs.request("setFunctionBreakpoints", breakpoints=points)["breakpoints"]

    good, typo = functions({"name": "order.total < 0"}, {"name": "order.totl < 0"})
    assert good["verified"] and not typo["verified"] and "total" in typo["message"]
    stop = vs.move("reverseContinue")
    assert (stop["reason"], stop["hitBreakpointIds"]) == ("function breakpoint", [good["id"]])
    assert vs.names() == ["before fraud · step 4"]
    functions({"name": "price", "condition": "order.discount < 1"}, {"name": "look_up"})
    vs.move("reverseContinue")
    assert vs.names() == ["before look_up · step 1"]
    functions()

    vs.move("next")
    order = vs.variables(vs.scopes()["State"])["order"]["variablesReference"]
    data = vs.request("dataBreakpointInfo", variablesReference=order, name="discount")
    assert (data["dataId"], data["canPersist"]) == ("order.discount", True)
    vs.request("setDataBreakpoints", breakpoints=[{"dataId": data["dataId"]}])
    assert vs.move("continue")["description"] == "order.discount: 0.0 → 20, by coupon"
    vs.request("setExceptionBreakpoints", filters=["errors"])
    assert vs.move("continue")["reason"] == "exception"
    assert vs.names()[0].startswith("pay failed")

    line = next(at for at, text in enumerate(lines, 1) if text.startswith(" 1  classify"))
    points = [{"line": line}, {"line": 999}]

    def restore(later):
        found = later.request("setBreakpoints", source=source, breakpoints=points)["breakpoints"]
        assert [point["verified"] for point in found] == [True, False]

    later = editor(demo_template, "refund-4812", configure=restore)
    assert later.move("reverseContinue")["reason"] == "breakpoint"
    assert later.frames()[0]["line"] == line
    (target,) = later.request("gotoTargets", source=source, line=line + 1)["targets"]
    later.move("goto", targetId=target["id"])
    assert later.names() == ["before coupon · step 2"]
    later.do("thread notice-7")
    assert later.event("breakpoint")["breakpoint"]["verified"] is False


def test_hover_watch_and_console(editor, demo_template):
    vs = editor(demo_template, "refund-4812", at="4")
    assert vs.values(vs.evaluate('state["order"]', "hover"))["discount"] == "20"
    assert vs.evaluate("order.total < 0")["result"].lower() == "true"
    assert vs.evaluate("order.coupon", "clipboard")["result"] == "SPRING"
    assert vs.type("blame order.discount").splitlines()[0].endswith("coupon")
    assert "blame PATH" in vs.type("help")
    targets = vs.request("completions", text="1 + order.d", column=12)["targets"]
    assert [target["label"] for target in targets] == ["discount"]
    for line, why in [
        ("__import__('os')", None),
        (":rnu", "Did you mean 'run'"),
        ("blame", "blame PATH"),
        ("answer yes", "Nothing is asked"),
        ("run", "allowRun"),
        ("set order.total = 1", "not loaded"),
        ("set order.total = 1,5", "not JSON"),
    ]:
        with pytest.raises(Refused, match=why):
            vs.type(line)

    vs.do("thread survey-4")
    assert [message.get("event") for message in vs.received].count("continued") == 1
    vs.do("goto 1")
    rows = [frame for frame in vs.frames() if "source" in frame]
    sent = {str(vs.values(vs.scopes(frame)["Sent"])) for frame in rows}
    assert len(sent) == len(rows) == 3
    vs.do(f"thread {SLOW_CHECKOUT[:4]}")
    while not vs.names()[0].startswith("before model"):
        vs.move("stepBack")
    assert "only the reply" in vs.values(vs.scopes()["Model request"])["source"]


def test_the_views_of_an_extension(editor, demo_template):
    vs = editor(demo_template, "refund-4812", at="3")
    position = vs.event("inspector/position")
    assert '"discount": 0.0' in vs.request("inspector/state", **position["previous"])["text"]
    assert '"discount": 20' in vs.request("inspector/state", **position["step"])["text"]
    (row,) = [row for row in vs.request("inspector/timeline")["rows"] if row["current"]]
    assert row["text"].startswith("3  coupon")
    marks = {node["name"]: node["mark"] for node in vs.request("inspector/graph")["nodes"]}
    assert (marks["coupon"], marks["price"], marks["fraud"]) == ("ran", "next", "")
    vs.move("inspector/visit", node="look_up")
    assert vs.names() == ["before look_up · step 1"]
    vs.move("inspector/visit", node="checkout")
    assert vs.names()[0] == "before account · checkout › step 0"


def test_large_values_come_in_pages_and_a_scan_can_be_paused(editor, app):
    table = {f"key {n}": n for n in range(250)}
    text = 'say "hi"\x1b[2J' + "x" * 2000
    database = app(COUNTER, {"n": 0, "numbers": [*range(12_000)], "table": table, "text": text})
    vs = editor(database)
    state = vs.variables(vs.scopes()["State"])
    assert state["numbers"]["indexedVariables"] == 12_000
    page = vs.values(state["numbers"], filter="indexed", start=11_998, count=100)
    assert page == {"[11998]": "11998", "[11999]": "11999"}
    assert vs.values(state["numbers"], filter="named") == {}
    ranges = vs.variables(state["table"])
    assert list(ranges) == ["[0..99]", "[100..199]", "[200..249]"]
    last = vs.variables(ranges["[200..249]"])["key 249"]
    assert vs.evaluate(last["evaluateName"])["result"] == "249"
    assert "\x1b" not in state["text"]["value"] + vs.type("text")
    assert vs.evaluate("text", "clipboard")["result"] == text
    with pytest.raises(Refused, match="only the start"):
        vs.type(f"set text = {state['text']['value']}")

    slow = {"name": "sum(x * n for x in numbers) < 0"}
    vs.request("setFunctionBreakpoints", breakpoints=[slow])
    vs.request("reverseContinue", threadId=1)
    with pytest.raises(Refused, match="still running"):
        vs.request("stepBack", threadId=1)
    assert vs.move("pause")["reason"] == "pause"
    assert vs.evaluate("n")["result"] == "400"
    reading = vs.send("source", sourceReference=vs.frames()[0]["source"]["sourceReference"])
    vs.send("cancel", requestId=reading)
    with pytest.raises(Refused, match="cancelled"):
        vs.response(reading)

    plain = editor(database, client={"supportsVariablePaging": False, "linesStartAt1": False})
    assert len(plain.variables(plain.evaluate("numbers"))) == 2
    assert plain.frames()[0]["line"] == vs.frames()[0]["line"] - 1


def test_it_follows_a_thread_that_grows(editor, app):
    database = app(COUNTER, {"n": 399})
    vs, neovim = editor(database, dialogs=True), editor(database)
    vs_before, neovim_before = (each.frames()[0]["source"] for each in (vs, neovim))
    neovim.request("setBreakpoints", source=neovim_before, breakpoints=[{"line": 2}])
    app(COUNTER, {"n": 1000})
    for each in (vs, neovim):
        while each.evaluate("n")["result"] != "1001":
            assert each.event("stopped")["preserveFocusHint"]
    assert vs.event("loadedSource")["source"] == vs_before == vs.frames()[0]["source"]
    # Only VS Code reloads a listing, so the others get a new one.
    assert neovim.frames()[0]["source"]["sourceReference"] != neovim_before["sourceReference"]
    neovim.request("reverseContinue", threadId=1)
    # Earlier stops, from while the thread grew, may be unread.
    assert neovim.take(lambda message: message["body"].get("reason") == "breakpoint")
    assert neovim.frames()[0]["line"] == 2


def test_bad_requests_are_refused_and_the_session_goes_on(editor, demo_template):
    vs = editor()
    vs.write(b"[not json")
    for command, arguments, why in [
        ("stackTrace", {}, "not possible yet"),
        ("launch", {}, "database"),
        ("launch", {"database": "absent.db"}, "absent.db"),
        ("launch", {"database": str(demo_template), "thread": "refund-4813"}, "refund-4812"),
        ("launch", {"database": str(demo_template), "allowRun": "no"}, "allowRun"),
    ]:
        with pytest.raises(Refused, match=why):
            vs.request(command, **arguments)
    vs.start({"database": str(demo_template)})
    for command, arguments, why in [
        ("readMemory", {}, "not supported"),
        ("scopes", {}, "frameId"),
        ("variables", {"variablesReference": 12345}, "earlier stop"),
        ("evaluate", {"expression": ":[a](command:b)", "context": "repl"}, r"\] \("),
    ]:
        with pytest.raises(Refused, match=why):
            vs.request(command, **arguments)
    vs.request("disconnect")
    assert vs.process.wait(60) == 0

    command = [sys.executable, "-m", "inspector", "dap"]
    typed = subprocess.run(command, input=b"hello\n", capture_output=True)
    assert (typed.returncode, typed.stdout) == (2, b"")
    assert b"for an editor" in typed.stderr
