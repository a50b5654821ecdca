"""From choosing the graph, through a mended step, to the chat's later turns."""

import runpy
import sys

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from tests.support.screen import opened

APP = """
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph

class State(MessagesState):
    days: int

def look_up(state):
    return {"days": state.get("days", 180)}

def answer(state):
    asked = state["messages"][-1].content
    return {"messages": [AIMessage(f"{state['days']} days" if asked == "When?" else "Gladly.")]}

one = two = StateGraph(State).add_sequence([look_up, answer]).add_edge(START, "look_up")
"""


async def test_a_mend_is_proved_on_the_later_turns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (file := tmp_path / "app.py").write_text(APP)
    graphs = '{"graphs": {"mailer": "./app.py:one", "support": "./app.py:two"}}'
    (tmp_path / "langgraph.json").write_text(graphs)
    with SqliteSaver.from_conn_string("app.db") as saver:
        graph = runpy.run_path(str(file))["one"].compile(saver)
        for text in ("Hello", "Thanks", "When?"):
            graph.invoke({"messages": [text]}, {"configurable": {"thread_id": "t"}})
    file.write_text(APP.replace("180", "30"))

    async with opened("app.db", "t", at="1", size=(80, 24)) as screen:
        await screen.press("v", "enter")
        assert "mailer support" in screen.words("dialog")
        await screen.press("down", "enter")
        assert "different look_up" in screen.words("results")

        await screen.press("r", "enter")
        assert "The original chat has 2 more turns. Press r to run them." in screen.words()

        await screen.press("r")
        assert "3 turns, 1 with another reply: 3." in screen.words("results")
        await screen.press("8", "end")
        assert "turn 3 When? then 180 days now 30 days" in screen.words("results")


APPROVE = Command(resume={"decisions": [{"type": "approve"}]})
SHOP = """
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

def model(state):
    call = {"name": "pay", "args": {"sum": 5}, "id": f"call-{len(state['messages'])}"}
    usage = {"input_tokens": 70, "output_tokens": 7, "total_tokens": 77}
    return {"messages": [AIMessage("", tool_calls=[call], usage_metadata=usage)]}

def review(state):
    interrupt({"action_requests": [{"name": "pay", "args": {"sum": 5}}]})
    return {"messages": state["messages"][-1:]}

def tools(state):
    with open("ledger.txt", "a") as ledger:
        ledger.write("paid ")
    call = state["messages"][-1].tool_calls[0]
    return {"messages": [ToolMessage("paid", tool_call_id=call["id"])]}

nodes = [model, ("Review.after_model", review), tools]
shop = StateGraph(MessagesState).add_sequence(nodes).add_edge(START, "model")
"""


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    """A chat of two turns, each with an approved payment."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app.py").write_text(SHOP)
    with SqliteSaver.from_conn_string("app.db") as saver:
        graph = runpy.run_path("app.py")["shop"].compile(saver)
        for given in ({"messages": ["Pay"]}, APPROVE, {"messages": ["Again"]}, APPROVE):
            graph.invoke(given, {"configurable": {"thread_id": "t"}})
    return tmp_path / "ledger.txt"


async def test_later_turns_name_their_tools_before_any_acts_again(ledger):
    code = {"graph": "app.py:shop", "python": sys.executable}
    async with opened("app.db", "t", at="3", size=(80, 24), **code) as screen:
        await screen.press("f", "enter")
        await screen.perform("later turns")
        assert "its tools really run. The first time, they called pay (1)." in screen.words(
            "dialog"
        )

        await screen.enter("tools")
        assert "You are not asked this again." in screen.words("dialog")
        await screen.press("enter")
        assert "none with another reply" in screen.words("results")
        assert ledger.read_text() == "paid paid "
        assert not screen.app.session.engine.options.reuse


async def test_an_approval_reads_as_its_call_and_costs_no_tokens(ledger):
    async with opened("app.db", "t") as screen:
        assert "‖ asked Allow pay(sum=5)?" in screen.words("timeline")
        assert screen.words("timeline").count("77 tok") == 2

        await screen.press("p", "a")
        assert 'The agent wants to call: pay {"sum": 5}' in screen.words("dialog")

        await screen.press("escape", ":", *"test")
        listed = screen.words("dialog")
        assert listed.index("Write a test") < listed.index("latest")
