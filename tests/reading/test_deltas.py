"""A DeltaChannel's messages, rebuilt from writes, with LangGraph's reducer as the oracle."""

import operator
import random
from functools import reduce
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph.message import REMOVE_ALL_MESSAGES, add_messages

from inspector.history import deltas, rebuilding
from inspector.history.deltas import after_write, rebuilt_from
from inspector.values import Cell, opened
from tests.analysis.recording import record, stages


def stored(value):
    return Cell(*JsonPlusSerializer().dumps_typed(value)).value


def test_branches_that_put_one_id_in_different_places_do_not_disturb_each_other():
    chance = random.Random(0)
    first = [AIMessage("first", id=id) for id in "abc"]
    states = [(rebuilt_from(stored(first)), first)]
    for turn in range(500):
        ours, theirs = chance.choice(states)
        write = [
            AIMessage(f"{turn}", id=id)
            for id in chance.choices(
                [*"abcdefgh", f"new{turn}"] if turn % 2 else [f"new{turn}", f"also{turn}"], k=2
            )
        ]
        if theirs and chance.random() < 0.5:
            gone = RemoveMessage(chance.choice([*(m.id for m in theirs), REMOVE_ALL_MESSAGES]))
            write = [gone, *(m for m in write[:1] if m.id != gone.id)]
        states.append((after_write(ours, stored(write)), add_messages(theirs, write)))

    for ours, theirs in states:
        said = [(m["id"], m["content"]) for m in map(opened, ours.value)]
        assert said == [(m.id, m.content) for m in theirs]


@pytest.mark.parametrize(
    ("reducer", "given", "reply"),
    [
        (add_messages, "hello", AIMessage("hi")),
        (add_messages, ["hello", "there"], AIMessage("hi")),
        (operator.add, ["hello"], "hi"),
    ],
)
def test_bare_text_is_a_users_message_only_among_messages(
    reducer, given, reply, tmp_path, inspector
):
    channel = DeltaChannel(
        lambda held, writes: reduce(reducer, writes, held or []), snapshot_frequency=3
    )

    class State(TypedDict):
        messages: Annotated[list, channel]

    builder = stages(State, {"wait": {}}, {"answer": lambda _: {"messages": [reply]}})
    states = record(tmp_path / "state.db", builder, {"messages": given}, {"messages": given})

    for state in states[1:]:
        at = state.config["configurable"]["checkpoint_id"]
        shown = inspector("show", tmp_path / "state.db", "t", "--at", at, "--json").json
        ours = [
            m if isinstance(m, str) else (m["$type"], m["content"])
            for m in shown["values"]["messages"]
        ]
        assert ours == [
            m if isinstance(m, str) else (type(m).__name__, m.content)
            for m in state.values["messages"]
        ]


def test_a_write_does_not_open_the_earlier_messages(monkeypatch):
    before = rebuilt_from(stored([AIMessage("old", id=f"m{n}") for n in range(1000)]))
    write = stored([AIMessage("new", id="new"), AIMessage("edit", id="m5"), RemoveMessage("m0")])
    seen = []
    monkeypatch.setattr(deltas, "opened", lambda value: seen.append(value) or opened(value))

    after = after_write(after_write(before, write), write).value

    assert (len(after), opened(after[4])["content"], opened(after[-1])["id"]) == (
        1000,
        "edit",
        "new",
    )
    assert after[500] is before.value[501]
    assert len(seen) < 20


@pytest.mark.parametrize("item", [str, AIMessage])
@pytest.mark.parametrize("frequency", [3, 1000])
def test_a_reducer_of_the_users_own_is_never_guessed_at(item, frequency, tmp_path, inspector):
    def last_two(held, writes):
        return [*(held or []), *(item for write in writes for item in write)][-2:]

    class State(TypedDict):
        log: Annotated[list, DeltaChannel(last_two, snapshot_frequency=frequency)]

    steps = ({name: {"log": [item(f"note {name}")]}} for name in "abcd")
    record(tmp_path / "state.db", stages(State, *steps), {})
    shown = inspector("show", tmp_path / "state.db", "t", "--json").json

    if item is AIMessage and frequency == 1000:  # Nothing shows that it is not the usual one.
        assert shown["rebuilt"] == ["log"]
    else:
        assert "reducer" in shown["values"]["log"]["$unknown"]
    assert inspector("search", tmp_path / "state.db", "note d", "--json").json


@pytest.mark.parametrize("kept", [2, 100])
def test_a_late_snapshot_tells_of_the_reducer_too(kept, tmp_path, inspector, monkeypatch):
    monkeypatch.setattr(rebuilding, "_STEPS_TO_A_SNAPSHOT", 3)

    def window(held, writes):
        return [*(held or []), *(item for write in writes for item in write)][-kept:]

    class State(TypedDict):
        messages: Annotated[list, DeltaChannel(window, snapshot_frequency=5)]

    steps = ({name: {"messages": [AIMessage(name)]}} for name in "abcdefgh")
    record(tmp_path / "state.db", stages(State, *steps), {})
    shown = inspector("show", tmp_path / "state.db", "t", "--json").json["values"]["messages"]

    assert "$unknown" in shown if kept == 2 else len(shown) == 8
