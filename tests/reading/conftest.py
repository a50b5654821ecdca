import sqlite3
from contextlib import closing
from typing import Any, TypedDict

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

from tests.support.postgres import run_sql


class Counting(TypedDict, total=False):
    count: int
    value: Any


class Recording:
    """A database that the test fills through LangGraph."""

    def __init__(self, target, saver):
        self.target, self.saver = target, saver
        self.on_postgres = isinstance(saver, PostgresSaver)

    def run(self, builder, input, thread="t", **configurable):
        config = {"configurable": {"thread_id": thread, **configurable}, "recursion_limit": 10_000}
        graph = builder.compile(self.saver)
        graph.invoke(input, config, durability="sync")
        return graph, config

    def count_to(self, limit, thread="t", **configurable):
        """Steps 1 to `limit`, each made by the node `tick`. Returns all ids, from step -1."""
        builder = StateGraph(Counting)
        builder.add_node("tick", lambda s: {"count": s["count"] + 1, "value": [s["count"] + 1]})
        builder.add_edge(START, "tick")
        builder.add_conditional_edges("tick", lambda s: "tick" if s["count"] < limit else "__end__")
        graph, _ = self.run(builder, {"count": 0}, thread, **configurable)
        states = graph.get_state_history({"configurable": {"thread_id": thread}})
        return [state.config["configurable"]["checkpoint_id"] for state in states][::-1]

    def store(self, value, thread="t"):
        """One step, which writes `value` to the channel of that name."""
        builder = StateGraph(Counting).add_node("put", lambda _: {"value": value})
        self.run(builder.add_edge(START, "put"), {"count": 0}, thread)

    def sql(self, statement, *parameters):
        if self.on_postgres:
            return run_sql(self.target, statement.replace("?", "%s"), parameters)
        with closing(sqlite3.connect(self.target, isolation_level=None)) as connection:
            return connection.execute(statement, parameters).fetchall()


@pytest.fixture
def sqlite(tmp_path):
    path = str(tmp_path / "state.db")
    with SqliteSaver.from_conn_string(path) as saver:
        saver.conn.execute("PRAGMA synchronous = OFF")
        yield Recording(path, saver)


@pytest.fixture
def postgres(postgres_url):
    with PostgresSaver.from_conn_string(postgres_url) as saver:
        saver.setup()
        yield Recording(postgres_url, saver)


@pytest.fixture(params=["sqlite", "postgres"])
def recording(request):
    return request.getfixturevalue(request.param)
