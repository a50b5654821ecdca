"""Graphs whose steps are harder to tell from an Agent Server's answers."""

import operator
from typing import Annotated, TypedDict

from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class Trail(TypedDict, total=False):
    log: Annotated[list[str], operator.add]
    count: int


def note(name):
    return name, lambda state: {"log": [name]}


joining = (
    StateGraph(Trail)
    .add_sequence([note("long"), note("longer")])
    .add_node(*note("short"))
    .add_node(*note("both"))
    .add_edge(START, "long")
    .add_edge(START, "short")
    .add_edge(["short", "longer"], "both")
    .compile()
)


def helper(state: Trail) -> Trail:
    """It builds its subgraph as it runs, as a tool does with a subagent."""
    inner = StateGraph(Trail).add_sequence([note("inner")]).add_edge(START, "inner").compile()
    return {"log": [*inner.invoke({"count": 1})["log"], *inner.invoke({"count": 2})["log"]]}


def ask(state: Trail) -> Trail:
    return {"log": [interrupt("Go on?")]}


hidden = (
    StateGraph(Trail)
    .add_sequence([helper, ("quiet", lambda state: None), ask, note("last")])
    .add_edge(START, "helper")
    .compile()
)


class Search(TypedDict, total=False):
    count: int
    best: float


unbounded = (
    StateGraph(Search)
    .add_sequence([("begin", lambda state: {"best": float("inf")}), ("use", lambda state: None)])
    .add_edge(START, "begin")
    .compile()
)


@task
def double(number: int) -> int:
    return number * 2


@entrypoint()
def functional(given: dict) -> dict:
    return {"doubled": double(given["count"]).result()}
