"""`inspector.api.record`, and with it the private names by which the recorder watches."""

import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.pregel import _loop

from inspector import api


class State(TypedDict, total=False):
    log: Annotated[list, DeltaChannel(lambda held, writes: sum(writes, held))]
    n: Annotated[int, operator.add]


def build(last=lambda state: {"n": 1}):
    builder = StateGraph(State).add_sequence([("a", lambda state: {"log": ["a"]}), ("b", last)])
    return builder.add_edge(START, "a")


def test_it_records_until_it_is_closed_or_begun_again(project):
    graph, before = build().compile(), dict(vars(_loop.PregelLoop))
    api.record("first.db")
    graph.invoke({"log": ["in"]})
    with api.record():
        graph.invoke({})
    graph.invoke({})

    assert dict(vars(_loop.PregelLoop)) == before
    with api.open("first.db") as first, api.open("inspector-runs.db") as second:
        assert (first.threads(), second.threads()) == (["run-1"], ["run-1"])
        assert first.thread("run-1").values() == {"log": ["in", "a"], "n": 1}


def test_the_app_itself_can_go_on_from_a_recording(project):
    with api.record(), pytest.raises(ZeroDivisionError):
        build(lambda state: 1 / 0).compile().invoke({})

    with SqliteSaver.from_conn_string("inspector-runs.db") as saver:
        result = build().compile(saver).invoke(None, {"configurable": {"thread_id": "run-1"}})

    assert result == {"log": ["a"], "n": 1}


def test_a_reducers_traceback_is_kept_though_no_task_failed(project, inspector):
    with api.record(), pytest.raises(TypeError):
        build(lambda state: {"n": None}).compile().invoke({})

    shown = inspector("show", "inspector-runs.db", "run-1", "--json").json

    assert "unsupported operand" in shown["traceback"]


def test_nothing_is_kept_of_a_run_that_the_app_encrypts(project, capsys):
    serde = EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 16)
    graph = build(lambda state: 1 / 0).compile(InMemorySaver(serde=serde))

    with api.record(), pytest.raises(ZeroDivisionError):
        graph.invoke({}, {"configurable": {"thread_id": "t"}})

    assert not list(project.folder.iterdir())
    assert "Nothing was recorded" in capsys.readouterr().err
