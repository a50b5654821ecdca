"""Three departments are asked at once, so several interrupts are open in one step."""

import operator
from typing import Annotated, Any, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class Contract(TypedDict):
    supplier: str
    votes: Annotated[dict[str, bool], operator.or_]
    signed: bool


def vote(department: str, contract: Contract) -> dict[str, Any]:
    question = {"question": f"Does {department} agree?", "supplier": contract["supplier"]}
    return {"votes": {department: interrupt(question)}}


def legal(state: Contract) -> dict[str, Any]:
    return vote("legal", state)


def finance(state: Contract) -> dict[str, Any]:
    return vote("finance", state)


def security(state: Contract) -> dict[str, Any]:
    return vote("security", state)


def sign(state: Contract) -> dict[str, Any]:
    return {"signed": all(state["votes"].values())}


builder = StateGraph(Contract)
for department in (legal, finance, security):
    builder.add_node(department)
    builder.add_edge(START, department.__name__)
builder.add_node(sign)
builder.add_edge(["legal", "finance", "security"], "sign")
graph = builder.compile()
