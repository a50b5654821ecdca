"""Two couriers quote at once: merged by a reducer in `graph`, colliding in `conflict`."""

import operator
from typing import Annotated, Any, TypedDict

from langgraph.graph import START, StateGraph


class Shipping(TypedDict):
    kilos: float
    billed_kilos: int
    quotes: Annotated[list[dict[str, Any]], operator.add]
    courier: str


def weigh(state: Shipping) -> dict[str, Any]:
    return {"billed_kilos": int(state["kilos"]) + 1}


def by_air(state: Shipping) -> dict[str, Any]:
    return {"quotes": [{"courier": "air", "price": 9 * state["billed_kilos"]}]}


def by_sea(state: Shipping) -> dict[str, Any]:
    return {"quotes": [{"courier": "sea", "price": 20 + 2 * state["billed_kilos"]}]}


def choose(state: Shipping) -> dict[str, Any]:
    return {"courier": min(state["quotes"], key=lambda quote: quote["price"])["courier"]}


builder = StateGraph(Shipping)
for node in (weigh, by_air, by_sea, choose):
    builder.add_node(node)
builder.add_edge(START, "weigh")
builder.add_edge("weigh", "by_air")
builder.add_edge("weigh", "by_sea")
builder.add_edge(["by_air", "by_sea"], "choose")
graph = builder.compile()


def book_air(state: Shipping) -> dict[str, Any]:
    return {"courier": "air"}


def book_sea(state: Shipping) -> dict[str, Any]:
    return {"courier": "sea"}


# `courier` has no reducer, so LangGraph raises InvalidUpdateError and records no error.
racing = StateGraph(Shipping)
for node in (weigh, book_air, book_sea):
    racing.add_node(node)
racing.add_edge(START, "weigh")
racing.add_edge("weigh", "book_air")
racing.add_edge("weigh", "book_sea")
conflict = racing.compile()
