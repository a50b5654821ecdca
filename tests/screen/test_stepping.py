"""Stepping through a node's own lines, in the Source tab."""

import runpy
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver

from tests.support.models import ModelServer, Reply
from tests.support.screen import opened

APP = '''
import pathlib, time
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph

def scaled(sample):
    return sample * 2

@tool
def latency(service: str):
    """Read a service's latency."""
    total, label = 0, "[bold]\\x1b[2J"
    for sample in range(300):
        total += scaled(sample)
    while pathlib.Path("hang").exists():
        time.sleep(600)
    return f"{service}: {total} ms"

def judge(state):
    verdict = model.invoke("Is it slow?").text
    return {"messages": [("user", verdict)]}

builder = StateGraph(MessagesState).add_node("agent", create_agent(model, [latency]))
graph = builder.add_node(judge).add_edge(START, "agent").add_edge("agent", "judge").compile()
'''


def line(screen):
    """The one with the arrow."""
    rows = screen.pane("source").partition("Locals of")[0].splitlines()
    found = [row.strip("│ ▁▂▃▄▅▆▇") for row in rows if {*"▶▷✗"} & {*row}]
    assert len(found) == 1, screen.text
    return " ".join(found[0].split()).lstrip("●◈ 0123456789")


def below(screen):
    return screen.words("source").partition("Locals of")[2]


async def test_through_a_node_and_back_on_a_small_screen(demo_db):
    async with opened(demo_db, "refund-4812", at="3", size=(80, 24)) as screen:
        await screen.press("s")
        assert "press 5 and then s" in screen.status
        await screen.press("5")
        assert "s step through" in screen.status
        await screen.press("s")
        assert "Models answer from the recording" in screen.words("dialog")
        await screen.press("escape")
        assert "no code loaded" in screen.title
        await screen.press("s", "enter")
        assert line(screen) == '▶ order = state["order"]'
        assert "IN A NODE  n next  p back  s into  c continue  x leave" in screen.status
        assert "Threads" not in screen.text

        screen.send("n", "n")
        await screen.settle()
        assert line(screen).startswith("▶ return")
        assert "discount 20 ●" in below(screen)
        await screen.press("p", "tab", "down", "right")
        assert line(screen).startswith("▷ discount = ")
        assert "in the past, read-only" in below(screen)
        assert "'coupon' 'SPRING'" in below(screen)
        assert "discount 20" not in below(screen)
        await screen.press("e")
        assert "in the past, so it can only be read" in screen.status
        await screen.press("r")
        assert "being stepped through: x leaves it" in screen.status

        await screen.press("n", "end", "e")
        await screen.enter("discont / 100")
        assert "NameError" in screen.words("dialog")
        await screen.enter("discount / 100")
        assert "discount 0.2" in below(screen)
        await screen.press(">")
        await screen.enter("PERCENT_OFF, discount")
        await screen.enter("len(messages)")
        assert "({'SPRING': 20}, 0.2) › len(messages) 3 (at the" in screen.words("output")
        await screen.press("escape", "n")
        assert "RECORDED  coupon, changed by hand, differs from the recording" in screen.status
        assert "order.discount 20 → 0.2" in screen.words("results")
        assert "Threads" in screen.text
        assert "Locals" not in screen.text

        await screen.press("n", "s")
        assert "price stock" in screen.words("dialog")
        await screen.press("down", "enter", "o")
        assert "stock did as it was recorded" in screen.status

        await screen.press("G", "s", "c")
        assert line(screen).startswith("✗ raise ValueError")
        assert "ValueError: the bank refused a refund of -2280.00" in below(screen)
        assert "p back  E edit  v restart  x leave" in screen.status
        await screen.press("escape")
        assert "RECORDED  Back in the recording" in screen.status


def script(request):
    if request.tools and request.turns[-1].role == "user":
        return Reply(calls=[("latency", {"service": "checkout"})])
    return "It is slow."


async def test_an_agents_tool_with_breakpoints_a_save_and_a_pause(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ModelServer(script) as server:
        (file := Path("app.py")).write_text(server.client_source("openai") + APP)
        graph = runpy.run_path("app.py")["graph"]
        with SqliteSaver.from_conn_string("app.db") as graph.checkpointer:
            graph.invoke({"messages": ["Why?"]}, {"configurable": {"thread_id": "t"}})
        server.requests.clear()
        async with opened("app.db", "t", graph="app.py:graph") as screen:
            await models_are_asked_only_on_request(screen, server)
            await screen.press("escape", "p", "s")
            await screen.select("tools")
            await screen.press("5")
            await breakpoints_and_dropped_lines(screen)
            await a_save_and_a_pause(screen, file)
        assert len(server.requests) == 1


async def models_are_asked_only_on_request(screen, server):
    await screen.press("5", "s", "enter", "n")
    assert "no reply to that call is recorded. Nothing was sent" in below(screen)
    await screen.press("c")
    assert "To ask the model, press :" in screen.status
    assert server.requests == []
    await screen.perform("asking models")
    await screen.press("n")
    assert "verdict 'It is slow.'" in below(screen)
    await screen.press("n")


async def breakpoints_and_dropped_lines(screen):
    await screen.select("import pathlib")
    await screen.press("b")
    assert "No function runs that line" in screen.status
    await screen.select("def scaled")
    await screen.perform("Break on a condition")
    await screen.enter("sample ==")
    assert "no Python expression" in screen.words("dialog")
    await screen.enter("sample == 7")
    await screen.select("while pathlib")
    await screen.press("b")
    assert "◈ app.py:10 if sample == 7 ● app.py:18" in screen.words("breakpoints")

    await screen.press("s", "c")
    assert line(screen) == "▶ return sample * 2"
    assert "▶ scaled app.py:10 latency app.py:17" in screen.words("stack")
    await screen.click("called from latency", "source")
    assert "service 'checkout' total 42 label '[bold]\\x1b[2J'" in below(screen)
    await screen.press("o")
    assert "scaled has returned" in below(screen)
    assert "(returned) 14" in below(screen)
    await screen.press("c", "p")
    assert "lines were not kept" in below(screen)
    await screen.press("C")
    assert (line(screen), "sample 7" in below(screen)) == ("▷ return sample * 2", True)
    await screen.click("app.py:10", "breakpoints")
    await screen.press("d", "d", "escape")
    assert "Breakpoints" not in screen.text


async def a_save_and_a_pause(screen, file):
    file.write_text("# A new line.\n" + file.read_text().replace("sample * 2", "sample * 3"))
    await screen.until("v to restart the node on the new code")
    await screen.until("changed since", "source")
    assert line(screen) == "▷ return sample * 2"
    await screen.press("v", "n", "n", "s")
    assert line(screen) == "▶ return sample * 3"
    assert "changed since" not in screen.text
    await screen.press("c")
    assert "tools differs from the recording" in screen.status
    assert "134550" in screen.words("results")

    Path("hang").touch()
    await screen.press("s")
    await screen.select("time.sleep")
    await screen.press("b", "c")
    screen.send("n")
    await screen.until("RUNNING  space pause  x leave")
    await screen.press("space")
    assert "This line is still running" in below(screen)
    screen.send("n")
    await screen.until("RUNNING")
    screen.send("x")
    await screen.until("RECORDED  Back in the recording")
