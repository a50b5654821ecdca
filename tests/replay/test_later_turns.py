"""A fork that is sent its origin's later inputs, and the answers to the same questions."""

import pytest
from langchain_core.messages import HumanMessage
from langgraph.types import Command

from inspector import api

CHAT = """
    class Chat(MessagesState):
        days: int

    def answer(state, config):
        said = state["messages"][-1].content
        called(type(state["messages"][-1]).__name__)
        if said == "look":
            return {"days": 180, "messages": [AIMessage("Noted.")]}
        if said == "refund":
            said = interrupt(f"Refund after {state['days']} days?")
        if said == "mail":
            said = interrupt("Send it?")
        reply = f"{state['days']} days" if said == "when" else said
        return {"messages": [AIMessage(reply + config["configurable"].get("tone", ""))]}

    builder = chain(Chat, answer=answer)
"""


def say(*texts):
    return [{"messages": [HumanMessage(text)]} for text in texts]


@pytest.fixture
def chat(make_app):
    app = make_app(CHAT)
    app.record(*say("hi", "look", "mail"), Command(resume="sent"))
    app.record(*say("when"), config={"tone": "!"})
    return app


def replies(result):
    return [(turn["recorded"], turn["now"], turn["same"]) for turn in result["turns"]]


MENDED = [("Noted.", "Noted.", True), ("sent", "sent", True), ("180 days!", "30 days!", False)]


def test_each_later_turn_is_sent_with_its_answers_and_its_config(chat, rows, tmp_path):
    before = rows(chat.db, "t")

    for where in ([], ["--into", tmp_path / "other.db"]):
        result = chat.resume("--at", 4, "--set", "days=30", "--later-turns", *where)

        assert replies(result) == MENDED
        assert (result["status"], result["turns_left"]) == ("done", 0)
        assert result["forked_from"]["thread"] == "t"
        assert result["turns"][-1]["input"]["messages"][0]["content"] == "when"
    assert rows(chat.db, "t") == before


def test_it_stops_at_a_new_question_and_goes_on_after_the_answer(chat):
    chat.record(*say("refund"), Command(resume="yes"), *say("bye"))

    stopped = chat.resume("--at", 4, "--set", "days=30", "--later-turns")

    assert (stopped["status"], stopped["turns_left"]) == ("interrupted", 1)
    assert 'Turn 5 asks something new: "Refund after 30 days?"' in stopped["stopped_because"]
    rest = chat.resume("--answer", "no", "--later-turns", thread=stopped["thread"])
    assert (rest["thread"], replies(rest)[0][:2]) == (stopped["thread"], ("yes", "no"))
    assert [turn["turn"] for turn in rest["turns"]] == [5, 6]


def test_it_stops_where_the_app_changed_the_state_itself(chat):
    with chat.graph() as graph:
        graph.update_state({"configurable": {"thread_id": "t"}}, {"days": 1})
    chat.record(*say("when"))

    stopped = chat.resume("--at", 4, "--later-turns")

    assert "changed the state itself" in stopped["stopped_because"]
    assert chat.resume("--later-turns", thread=stopped["thread"])["turns_left"] == 0


def test_the_api_and_the_text_show_then_and_now(chat, warm, inspector):
    with api.Database(str(chat.db), warm) as database:
        resumed = database.thread("t").resume(4, edits={"days": 30}, later_turns=True)
        assert [(t.recorded, t.now, t.same) for t in resumed.turns] == MENDED

    words = "--at", 4, "--set", "days=30", "--later-turns", "--graph", chat.target
    printed = inspector("resume", chat.db, "t", *words)
    assert printed.stderr.startswith("The original chat has 2 more turns. Each is sent again")
    text = " ".join(printed.stdout.split())
    assert "≠ turn 4 when then 180 days! now 30 days!" in text
    assert "3 turns, 1 with another reply: 4." in text
    assert "No turn of 't' comes after" in chat.refusal("resume", "--later-turns")


@pytest.mark.parametrize(("by_id", "replayed"), [(True, None), (False, "no")])
def test_a_later_question_never_gets_the_answer_to_an_earlier_one(make_app, by_id, replayed):
    app = make_app("""
        def ask(state):
            return {"log": [interrupt(each) for each in ["Keep a copy?", "Delete?"][: state["n"]]]}

        builder = chain(ask=ask)
    """)
    result = app.record({"n": 0}, {"n": 2})
    for answer in ("yes", "no"):
        asked = result["__interrupt__"][0].id
        result = app.record(Command(resume={asked: answer} if by_id else answer))

    stopped = app.changed('"Keep a copy?", ', "").resume("--at", 0, "--later-turns")

    assert stopped["values"]["log"] == ([replayed] if replayed else [])
