"""Small graphs, recorded by LangGraph itself, for the tests of diff, blame, search and compare."""

import sqlite3
from contextlib import closing

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph


def stages(schema, *steps):
    """A builder of steps in turn. Each is `{node: update, function or graph}`, in parallel."""
    builder, earlier = StateGraph(schema), START
    for step in steps:
        for name, does in step.items():
            builder.add_node(name, _returning(does) if isinstance(does, dict) else does)
            builder.add_edge(earlier, name)
        earlier = list(step) if len(step) > 1 else next(iter(step))
    return builder


def _returning(update):
    return lambda state: update


def compiled(path, builder):
    connection = sqlite3.connect(path, check_same_thread=False)
    connection.execute("PRAGMA synchronous=OFF")
    return builder.compile(SqliteSaver(connection))


def config(thread="t"):
    return {"configurable": {"thread_id": thread}, "recursion_limit": 10_000}


def record(path, builder, *inputs, thread="t", durability="sync"):
    """LangGraph's own snapshots of the thread, oldest first."""
    graph = compiled(path, builder)
    with closing(graph.checkpointer.conn):
        for given in inputs:
            graph.invoke(given, config(thread), durability=durability)
        return list(graph.get_state_history(config(thread)))[::-1]


def damage(path, thread, step):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(
            "UPDATE checkpoints SET checkpoint = x'c1' WHERE thread_id = ? AND checkpoint_ns = ''"
            " AND json_extract(CAST(metadata AS TEXT), '$.step') = ?",
            (thread, step),
        )
