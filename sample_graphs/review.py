"""Draft, review and revise: a person approves, edits or rejects each draft at an interrupt."""

from typing import Any, Literal, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

NEXT_NODE: dict[str, Literal["publish", "revise", "discard"]] = {
    "approve": "publish",
    "edit": "revise",
    "reject": "discard",
}


class Notice(TypedDict):
    topic: str
    text: str
    version: int
    outcome: str


def draft(state: Notice) -> dict[str, Any]:
    text = f"Dear customers, because of {state['topic']} the shop will close today at noon."
    return {"text": text, "version": 1}


def review(state: Notice) -> Command[Literal["publish", "revise", "discard"]]:
    question = f"Publish draft {state['version']}?"
    choice = interrupt({"question": question, "draft": state["text"], "choices": list(NEXT_NODE)})
    return Command(goto=NEXT_NODE[choice])


def revise(state: Notice) -> dict[str, Any]:
    text = state["text"].replace("today", "on Friday") + " We are sorry for the trouble."
    return {"text": text, "version": state["version"] + 1}


def publish(state: Notice) -> dict[str, Any]:
    return {"outcome": "published"}


def discard(state: Notice) -> dict[str, Any]:
    return {"outcome": "discarded"}


builder = StateGraph(Notice)
builder.add_sequence([draft, review])
for node in (revise, publish, discard):
    builder.add_node(node)
builder.add_edge(START, "draft")
builder.add_edge("revise", "review")
graph = builder.compile()
