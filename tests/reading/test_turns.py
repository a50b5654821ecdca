"""Turns: where they begin, how they end, and what was said in them."""

import asyncio
import sqlite3
from contextlib import closing, suppress

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from inspector.history import History, ending_at, turn_at, turns
from inspector.history.documents import step_document
from inspector.sources import open_database
from inspector.values import MISSING
from tests.analysis.small_graphs import CONFIG, compiled


def chat(state):
    asked = state["messages"][-1].content
    if asked == "fail":
        raise ConnectionError("the diary is down")
    if asked.startswith("ask"):
        asked = interrupt("Which colour?")
    if asked == "spin":
        return Command(goto="chat")
    old = state["messages"][:-1] if asked == "forget" else []
    return {"messages": [*(RemoveMessage(m.id) for m in old), AIMessage(f"Re: {asked}")]}


def chatting(inner=False):
    builder = StateGraph(MessagesState).add_node(chat).add_edge(START, "chat")
    if not inner:
        return builder
    return StateGraph(MessagesState).add_node("team", builder.compile()).add_edge(START, "team")


def say(graph, *inputs, durability="sync", config=CONFIG):
    for given in inputs:
        with suppress(Exception):
            given = {"messages": [("user", given)]} if isinstance(given, str) else given
            graph.invoke(given, config | {"recursion_limit": 5}, durability=durability)


@pytest.fixture
def history(tmp_path):
    def read():
        opened.append(open_database(str(tmp_path / "s.db")))
        return History(opened[-1], "t")

    opened = []
    yield read
    for db in opened:
        db.close()


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_every_turn_has_its_input_ending_and_reply(tmp_path, history, durability):
    inputs = "hi", "fail", "ask me", "ask again", Command(resume="red"), "spin", "forget"
    with compiled(tmp_path / "s.db", chatting()) as graph:
        say(graph, *inputs, durability=durability)
    found = turns(thread := history())
    assert [(t.number, t.said, t.ending.name, t.reply and t.reply.text) for t in found] == [
        (1, "hi", "answered", "Re: hi"),
        (2, "fail", "failed", None),
        (3, "ask me", "asked", None),
        (4, "ask again", "answered", "Re: red"),
        (5, "spin", "cut short", None),
        (6, "forget", "answered", "Re: forget"),
    ]
    assert (found[0].input is MISSING) == (durability == "exit")
    assert [(q.node, q.asked.value, q.is_open) for q in found[2].questions] == [
        ("chat", "Which colour?", True)
    ]
    rows = [step_document(thread, checkpoint) for checkpoint in thread.checkpoints]
    assert [(row["turn"], row["ending"]) for row in rows if row["ending"]] == [
        (turn.number, turn.ending.name) for turn in found
    ]
    assert [c for c in thread.checkpoints if thread.begins_turn(c)] == [t.first for t in found]


def test_a_question_is_found_in_its_subgraph_with_its_answer(tmp_path, history):
    with compiled(tmp_path / "s.db", chatting(inner=True)) as graph:
        say(graph, "hi", "ask", Command(resume="red"))
    thread = history()
    [question] = turns(thread)[1].questions
    assert (question.node, question.answers, question.is_open) == ("chat", ["red"], False)
    assert turn_at(thread, question.checkpoint).checkpoints == turns(thread)[1].checkpoints
    assert ending_at(thread, thread.children(question.checkpoint)[0]) is None


def test_a_branch_counts_its_own_turns_and_a_seed_is_none(tmp_path, history):
    with compiled(tmp_path / "s.db", chatting()) as graph:
        graph.update_state(CONFIG, {"messages": [("system", "Be brief.")]}, as_node="chat")
        say(graph, "one")
        after_one = graph.get_state(CONFIG).config
        say(graph, "two", "three")
        say(graph, "other", config=after_one)
    thread = history()
    assert [(turn.number, turn.said) for turn in turns(thread)] == [(1, "one"), (2, "other")]
    assert max(map(thread.turn_number, thread.checkpoints)) == 3
    assert ending_at(thread, thread.checkpoints[0]) is None


def test_a_cancelled_turn_has_not_failed(tmp_path, history):
    with compiled(tmp_path / "s.db", chatting(), interrupt_before=["chat"]) as graph:
        say(graph, "hi")
        state = graph.get_state(CONFIG)
        error = [("__error__", asyncio.CancelledError())]
        graph.checkpointer.put_writes(state.config, error, state.tasks[0].id)
    assert turns(history())[0].ending.name == "cancelled"


def test_an_entrypoint_has_turns_too(tmp_path, history):
    with closing(sqlite3.connect(tmp_path / "s.db", check_same_thread=False)) as connection:

        @entrypoint(checkpointer=SqliteSaver(connection))
        def talk(inputs, *, previous):
            messages = (previous["messages"] if previous else []) + inputs["messages"]
            reply = AIMessage(f"Reply {len(messages)}")
            return entrypoint.final(value=reply.content, save={"messages": [*messages, reply]})

        for words, durability in (("Hello", "sync"), ("Thanks", "exit"), ("Bye", "sync")):
            talk.invoke({"messages": [HumanMessage(words)]}, CONFIG, durability=durability)
    assert [(t.said, t.reply.text, t.output) for t in turns(history())] == [
        ("Hello", "Reply 1", "Reply 1"),
        ("Thanks", "Reply 3", "Reply 3"),
        ("Bye", "Reply 5", "Reply 5"),
    ]
