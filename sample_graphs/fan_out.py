"""A Send fan-out: one subgraph for each review, all running in parallel."""

import operator
from typing import Annotated, Any, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Send

MOODS = {"great": 2, "fast": 1, "late": -1, "broken": -2}


class Scores(TypedDict):
    scores: Annotated[list[int], operator.add]


class Review(Scores):
    text: str
    words: list[str]


class Survey(Scores):
    raw: str
    reviews: list[str]
    average: float


def tokenise(state: Review) -> dict[str, Any]:
    return {"words": state["text"].lower().split()}


def score(state: Review) -> dict[str, Any]:
    return {"scores": [sum(MOODS.get(word, 0) for word in state["words"])]}


def collect(state: Survey) -> dict[str, Any]:
    return {"reviews": state["raw"].split("; ")}


def one_per_review(state: Survey) -> list[Send]:
    return [Send("rate", {"text": text}) for text in state["reviews"]]


def report(state: Survey) -> dict[str, Any]:
    return {"average": round(sum(state["scores"]) / len(state["scores"]), 2)}


rate = StateGraph(Review, output_schema=Scores)
rate.add_sequence([tokenise, score])
rate.add_edge(START, "tokenise")

builder = StateGraph(Survey)
builder.add_node(collect)
builder.add_node("rate", rate.compile())
builder.add_node(report)
builder.add_edge(START, "collect")
builder.add_conditional_edges("collect", one_per_review, ["rate"])
builder.add_edge("rate", "report")
graph = builder.compile()
