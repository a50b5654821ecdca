"""From choosing the graph, through a mended step, to the chat's later turns."""

import runpy

from langgraph.checkpoint.sqlite import SqliteSaver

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
