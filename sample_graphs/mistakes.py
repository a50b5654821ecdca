"""Common mistakes for which LangGraph records no error. `inspector problems` names each."""

import operator
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.graph import END, START, MessagesState, StateGraph

from sample_graphs.agent import build_agent
from sample_graphs.scripted_model import ScriptedModel, call_tool


def track(parcel: str) -> str:
    return f"No parcel is called {parcel}."


def never_gives_up(messages: list[BaseMessage]) -> AIMessage:
    return call_tool("track", parcel="PX-1")


# Asks the same thing again and again, until the recursion limit ends the run.
stuck = build_agent(never_gives_up, track)


def tracks_once(messages: list[BaseMessage]) -> str | AIMessage:
    return call_tool("track", parcel="PX-1") if len(messages) == 1 else "Sorry, I am still looking."


def answer(state: MessagesState) -> dict[str, Any]:
    return {"messages": [ScriptedModel(script=tracks_once).invoke(state["messages"])]}


# Has no node that runs tools, so the user's next turn follows a call with no result.
forgetful = StateGraph(MessagesState)
forgetful.add_node(answer)
forgetful.add_edge(START, "answer")
toolless = forgetful.compile()


class Packing(TypedDict):
    bag: Annotated[list[str], operator.add]


def add_clothes(state: Packing) -> dict[str, Any]:
    return {"bag": ["socks", "shirt"]}


def add_charger(state: Packing) -> dict[str, Any]:
    return {"bag": [*state["bag"], "charger"]}  # The reducer appends, so the rest is doubled.


packing = StateGraph(Packing)
packing.add_sequence([add_clothes, add_charger])
packing.add_edge(START, "add_clothes")
doubling = packing.compile()


class Crawl(TypedDict):
    wanted: int
    pages: Annotated[list[str], operator.add]


def fetch(state: Crawl) -> dict[str, Any]:
    return {"pages": [f"<h1>Page {len(state['pages']) + 1}</h1>" + "<p>Lorem ipsum.</p>" * 3_000]}


def after_fetch(state: Crawl) -> str:
    return "fetch" if len(state["pages"]) < state["wanted"] else END


# Keeps whole pages in the state, and every checkpoint stores all of them again.
crawling = StateGraph(Crawl)
crawling.add_node(fetch)
crawling.add_edge(START, "fetch")
crawling.add_conditional_edges("fetch", after_fetch, ["fetch", END])
hoarding = crawling.compile()
