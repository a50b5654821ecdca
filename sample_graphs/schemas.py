"""Separate input and output schemas, and a private channel between two nodes."""

from typing import TypedDict

from langgraph.graph import START, StateGraph


class Title(TypedDict):
    title: str


class Slug(TypedDict):
    slug: str


class Page(Title, Slug):
    pass


class Scratch(TypedDict):
    words: list[str]


def split(state: Title) -> Scratch:
    return {"words": state["title"].lower().split()}


def join(state: Scratch) -> Slug:
    return {"slug": "-".join(state["words"])}


builder = StateGraph(Page, input_schema=Title, output_schema=Slug)
builder.add_node(split)
builder.add_node(join)
builder.add_edge(START, "split")
builder.add_edge("split", "join")
graph = builder.compile()
