"""On random graphs, our history equals `get_state_history`."""

import contextlib
import random
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import add_messages
from langgraph.types import Command

from inspector.history import History, list_threads
from inspector.sources import open_database
from inspector.values import opened
from tests.support.random_graphs import CONFIG, DURABILITIES, INPUT, Boom, build, record


def drive(graph, config, chance):
    """Starts it, and then answers, retries or replays from the past a few times."""
    input, at = INPUT, config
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
    graph, config = build(seed, stops=True).compile(recording.saver), CONFIG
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
            assert {**INPUT, "mark": 0, **history.values(ours)} == theirs.values
            assert {
                task.id: (task.name, task.error, [asked.value for asked in task.interrupts])
                for task in tasks
            } == {
                task.id: (task.name, task.error, [asked.value for asked in task.interrupts])
                for task in theirs.tasks
            }
        assert all(history.stack(checkpoint)[0].ns == "" for checkpoint in history.checkpoints)


@pytest.mark.parametrize("durability", DURABILITIES)
@pytest.mark.parametrize("seed", range(24))
def test_a_run_is_an_error_exactly_if_it_raised(seed, durability, tmp_path, monkeypatch):
    monkeypatch.setattr("inspector.history.outcomes._SECONDS_TO_SAVE", 0)
    raised = record(tmp_path / "state.db", seed, durability=durability, faulty=seed % 5 > 0)

    with open_database(str(tmp_path / "state.db")) as db:
        [listed], history = list_threads(db), History(db, "t")
        assert listed.status == history.status()
        assert listed.status.name == ("error" if raised else "done"), raised
        if not raised:
            ends = [call.checkpoints[-1] for call in history.all_calls]
            assert durability == "exit" or {history.status(end).name for end in ends} <= {"done"}
        elif not listed.status.unapplied:
            assert listed.status.error == repr(raised)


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
