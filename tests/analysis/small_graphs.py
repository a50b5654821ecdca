"""Small graphs, run by LangGraph into a file, for the tests of problems and costs."""

import operator
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import Annotated, Any, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph, add_messages

CONFIG = {"configurable": {"thread_id": "t"}, "recursion_limit": 12}


class State(TypedDict, total=False):
    text: Any
    count: int
    total: Annotated[int, operator.add]
    log: Annotated[list, operator.add]
    messages: Annotated[list, add_messages]


def _builder(nodes, edges):
    builder = StateGraph(State)
    for name, node in nodes.items():
        builder.add_node(name, (lambda state, update=node: update) if type(node) is dict else node)
    for edge in edges:
        builder.add_edge(*edge)
    return builder


def chain(**nodes):
    """A node is a function, a graph, or the update that it always returns."""
    return _builder(nodes, pairwise([START, *nodes]))


def cycle(**nodes):
    return _builder(nodes, pairwise([START, *nodes, next(iter(nodes))]))


def parallel(**nodes):
    return _builder(nodes, [(START, name) for name in nodes])


def fail(state):
    raise LookupError("no such order")


@contextmanager
def compiled(path, builder, **options):
    with SqliteSaver.from_conn_string(str(path)) as saver:
        saver.conn.execute("PRAGMA synchronous=OFF")
        yield builder.compile(saver, **options)


def record(path, builder, *inputs, **options):
    """Each input in turn on thread `t`. What they raise is for the inspector to find."""
    with compiled(path, builder, **options) as graph:
        for given in inputs or [{"count": 0}]:
            with suppress(Exception):
                graph.invoke(given, CONFIG, durability="sync")
    return path
