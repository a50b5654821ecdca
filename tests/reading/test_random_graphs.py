"""On random graphs, our history equals `get_state_history`."""

import contextlib
import operator
import random
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import add_messages
from langgraph.types import Command, Send, interrupt

from inspector.history import History
from inspector.sources import open_database
from inspector.values import opened


class State(TypedDict):
    log: Annotated[list, operator.add]
    laps: Annotated[int, operator.add]


class Boom(Exception):
    pass


def random_node(name, chance, depth):
    kind = chance.choice(["log", "log", "log", "idle", "ask", "flaky", "graph"])
    if kind == "graph" and depth < 2:
        inner = random_graph(chance, depth + 1).compile()
        return lambda _: {"log": inner.invoke({"log": [], "laps": 0})["log"][-1:]}
    failures = [Boom(name)] if kind == "flaky" else []

    def node(_):
        if failures:
            raise failures.pop()
        return None if kind == "idle" else {"log": [interrupt(name) if kind == "ask" else name]}

    return node


def random_graph(chance, depth=0):
    """Layers of parallel nodes, joined by edges, barriers or Sends, and perhaps a loop."""
    builder, before = StateGraph(State), [START]
    for level in range(chance.randint(1, 3)):
        layer = [f"n{depth}{level}{mark}" for mark in chance.sample(["", "+x", " 가"], k=2)]
        layer = layer[: chance.randint(1, 2)]
        for name in layer:
            builder.add_node(name, random_node(name, chance, depth), defer=chance.random() < 0.15)
            source, way = chance.choice(before), chance.choice(["edge", "join", "send"])
            if way == "send":

                def send_twice(state, name=name):
                    return [Send(name, state)] * 2

                send_twice.__name__ = name
                builder.add_conditional_edges(source, send_twice)
            else:
                builder.add_edge(before if way == "join" and len(before) > 1 else source, name)
        before = layer
    if chance.random() < 0.3:
        builder.add_node("lap", lambda _: {"laps": 1}).add_edge(before[0], "lap")
        builder.add_conditional_edges("lap", lambda s: before[0] if s["laps"] < 2 else END)
    return builder


def drive(graph, config, chance):
    """Starts it, and then answers, retries or replays from the past a few times."""
    input, at = {"log": [], "laps": 0}, config
    for _ in range(chance.randint(1, 4)):
        with contextlib.suppress(Boom):
            graph.invoke(input, at, durability="sync")
        if asked := graph.get_state(config).interrupts:
            input, at = Command(resume={question.id: "yes" for question in asked}), config
        elif graph.get_state(config).next:
            input, at = None, config
        else:
            input, at = None, chance.choice(list(graph.get_state_history(config))).config


@pytest.mark.parametrize(
    ("recording", "seed"),
    [("postgres" if seed % 5 == 0 else "sqlite", seed) for seed in range(40)],
    indirect=["recording"],
)
def test_history_equals_langgraphs(seed, recording):
    chance = random.Random(seed)
    graph, config = (
        random_graph(chance).compile(recording.saver),
        {"configurable": {"thread_id": "t"}},
    )
    drive(graph, config, chance)
    states = list(graph.get_state_history(config))[::-1]
    if seed % 2 and not recording.on_postgres:  # As older savers leave it.
        recording.sql("UPDATE writes SET task_path = ''")

    with open_database(recording.target) as db:
        history = History(db, "t")
        assert len(history.checkpoints) == len(list(recording.saver.list(config)))
        roots = [checkpoint for checkpoint in history.checkpoints if not checkpoint.ns]
        for ours, theirs in zip(roots, states, strict=True):
            step, tasks = history.step(ours), [task for task in history.tasks(ours) if task.due]
            assert ours.id == theirs.config["configurable"]["checkpoint_id"]
            assert (step.number, step.time) == (theirs.metadata["step"], theirs.created_at)
            assert sorted(step.next) == sorted(theirs.next)
            # LangGraph fills in a reducer's default, which is not stored.
            assert {"log": [], "laps": 0, **history.values(ours)} == theirs.values
            assert {
                task.id: (task.name, task.error, [asked.value for asked in task.interrupts])
                for task in tasks
            } == {
                task.id: (task.name, task.error, [asked.value for asked in task.interrupts])
                for task in theirs.tasks
            }
        assert all(history.stack(checkpoint)[0].ns == "" for checkpoint in history.checkpoints)


def fold_messages(held, writes):
    for write in writes:
        held = add_messages(held, write)
    return held


@pytest.mark.parametrize("seed", range(3))
def test_a_rebuilt_conversation_equals_langgraphs(seed, recording):
    from langgraph.channels import DeltaChannel

    chance = random.Random(seed)
    channel = DeltaChannel(fold_messages, snapshot_frequency=[1000, 7, 2][seed])
    Chat = TypedDict("Chat", {"messages": Annotated[list, channel], "turn": int})  # noqa: UP013

    def talk(state):
        turn, old = state["turn"] + 1, chance.choice(state["messages"]).id
        changes = [AIMessage("new", id=f"m{turn}")]
        changes += chance.choice(
            [[], [], [AIMessage(f"edit {turn}", id=old)], [RemoveMessage(old)]]
        )
        return {"messages": changes, "turn": turn}

    builder = StateGraph(Chat).add_node(talk).add_edge(START, "talk")
    builder.add_conditional_edges("talk", lambda state: "talk" if state["turn"] < 40 else END)
    graph, config = recording.run(builder, {"messages": [AIMessage("first", id="m0")], "turn": 0})
    states = list(graph.get_state_history(config))[:-1]
    chance.shuffle(states)  # What is rebuilt builds on what was rebuilt before.
    with open_database(recording.target) as db:
        history = History(db, "t")
        for state in states:
            checkpoint = history.by_id[state.config["configurable"]["checkpoint_id"]]
            ours = map(opened, history.values(checkpoint)["messages"])
            theirs = [(message.id, message.content) for message in state.values["messages"]]
            assert [(message["id"], message["content"]) for message in ours] == theirs
