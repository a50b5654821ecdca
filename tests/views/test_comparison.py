"""Two long chats side by side."""

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph


def test_a_late_difference_is_not_lost_among_messages_alike(inspector, tmp_path):
    def answer(state):
        first, last = state["messages"][0].content, state["messages"][-1].content
        return {"messages": [("ai", f"You said {first}." if last == "What?" else "Yes.")]}

    with SqliteSaver.from_conn_string(db := str(tmp_path / "app.db")) as saver:
        graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile(saver)
        for pet in ("cats", "dogs"):
            for said in ([pet, *["Go on."] * 40], ["What?"], ["Bye."] * 4):
                graph.invoke({"messages": said}, {"configurable": {"thread_id": pet}})

    text = " ".join(inspector("compare", db, "cats", "dogs").stdout.split())
    assert "… 41 messages alike" in text
    assert "= 42 human What? │ human What? ≠ 43 ai You said cats." in text
    assert "… 5 messages alike" in text and "Bye." not in text
