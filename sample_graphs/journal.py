"""A DeltaChannel: most checkpoints store no `entries`, only the writes that rebuild them.

This is the one sample that LangGraph 1.0 cannot run.
"""

from collections.abc import Sequence
from typing import Annotated, Any, TypedDict

from langgraph.channels import DeltaChannel
from langgraph.graph import END, START, StateGraph


def append(entries: list[str], batches: Sequence[list[str]]) -> list[str]:
    return [*entries, *(entry for batch in batches for entry in batch)]


class Journal(TypedDict):
    days: int
    entries: Annotated[list[str], DeltaChannel(append, snapshot_frequency=3)]


def write(state: Journal) -> dict[str, Any]:
    day = len(state["entries"]) + 1
    return {"entries": [f"day {day}: walked {3 * day} km"]}


def after_entry(state: Journal) -> str:
    return "write" if len(state["entries"]) < state["days"] else END


builder = StateGraph(Journal)
builder.add_node(write)
builder.add_edge(START, "write")
builder.add_conditional_edges("write", after_entry, ["write", END])
graph = builder.compile()
