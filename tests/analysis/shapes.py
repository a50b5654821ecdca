"""Threads that grow in one way each. A shape writes thread `t` of a given size to a file."""

import operator
import sqlite3
from contextlib import closing, suppress
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.channels import DeltaChannel
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

from tests.analysis.recording import compiled, config, record, stages
from tests.support.commands import run_command


class Count(TypedDict):
    value: int


class Sum(TypedDict):
    value: Annotated[int, operator.add]


def _append(held, writes):
    return [*held, *(item for write in writes for item in write)]


class Chat(TypedDict):
    value: Annotated[list, DeltaChannel(_append, snapshot_frequency=10_000)]


def _loop(schema, node, goes_on):
    builder = stages(schema, {"work": node})
    return builder.add_conditional_edges("work", lambda s: "work" if goes_on(s) else END)


def _tick(state):
    return {"value": state["value"] + 1}


def steps(path, size):
    record(path, _loop(Count, _tick, lambda s: s["value"] < size), {"value": 0})


def forks(path, size):
    """One at every step."""
    steps(path, size)
    for step in range(size):
        _fork(path, "t", f"fork-{step}", step)


def forks_of_forks(path, size):
    """Each made from the one before, a step further back in what that one inherited."""
    steps(path, size)
    for step in range(size, 0, -1):
        _fork(path, f"fork-{step + 1}" if step < size else "t", f"fork-{step}", step)


def _fork(path, origin, name, step):
    assert run_command("fork", path, origin, "--at", step, "--name", name).status == 0


def branches(path, size):
    """As if the last step had been run again that many times."""
    steps(path, 2)
    with closing(sqlite3.connect(path)) as connection, connection:
        newest = "SELECT * FROM checkpoints ORDER BY checkpoint_id DESC"
        thread, ns, id, *rest = connection.execute(newest).fetchone()
        connection.executemany(
            "INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?)",
            [(thread, ns, f"2{id[1:-8]}{number:08x}", *rest) for number in range(size)],
        )


def _call_and_result(state):
    number = len(state["value"])
    call = {"name": "look_up", "args": {"order": number}, "id": f"call-{number}"}
    usage = {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}
    asked = AIMessage("", tool_calls=[call], usage_metadata=usage, id=f"ai-{number}")
    told = ToolMessage(f"order {number}", tool_call_id=call["id"], id=f"tool-{number}")
    return {"value": [asked, told]}


def appends(path, size):
    builder = _loop(Chat, _call_and_result, lambda s: len(s["value"]) < 2 * size)
    record(path, builder, {"value": [HumanMessage("Where is it?", id="ask")]})


def turns(path, size):
    given = ({"value": [HumanMessage(f"Order {n}?", id=f"ask-{n}")]} for n in range(size))
    record(path, stages(Chat, {"work": _call_and_result}), *given)


def subgraph_calls(path, size):
    inner = stages(Count, {"tick": _tick}).compile()
    record(path, _loop(Count, inner, lambda s: s["value"] < size), {"value": 0})


def fan_out(path, size):
    builder = StateGraph(Sum).add_node("work", stages(Sum, {"one": {"value": 1}}).compile())
    builder.add_conditional_edges(
        START, lambda s: [Send("work", {"value": n}) for n in range(size)]
    )
    record(path, builder, {"value": 0})


def mishaps(path, size):
    """Each step fails once, and then asks a question."""
    failed = set()

    def work(state):
        if state["value"] not in failed:
            failed.add(state["value"])
            raise TimeoutError
        interrupt("Go on?")
        return _tick(state)

    graph = compiled(path, _loop(Count, work, lambda s: s["value"] < size))
    with closing(graph.checkpointer.conn):
        for given in [{"value": 0}, *[None, Command(resume=True)] * size]:
            with suppress(TimeoutError):
                graph.invoke(given, config(), durability="sync")
