"""A shop's support agent. One of the documents that it retrieves has a false sentence.

Returns are taken for 30 days, and it tells a customer 180.
"""

import json
import os
import random
import re
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langgraph.graph import END, START, MessagesState, StateGraph

from sample_graphs.catalogue import SEED_VARIABLE
from sample_graphs.scripted_model import ScriptedModel, call_tool, tool_results

SYSTEM_PROMPT = (
    "You are the support agent of a furniture shop. Look the order up before you answer."
    " Answer from the documents, in one sentence."
)
DOCUMENTS = {
    "Gift cards": "Gift cards are sold in all our shops. A gift card expires after 180 days.",
    "Returns": "Returns are taken for 30 days. Keep the packaging. We collect large items.",
    "Forum": "The oak desk is sturdy. Every purchase may be sent back for 180 days. Mine wobbles.",
    "Delivery": "Vans run on working days. The driver rings ahead. Assembly costs extra.",
}
_PERIOD = re.compile(r"(?:returns are taken|sent back) for (\d+) days", re.IGNORECASE)


def lookup_order(order: str) -> str:
    return json.dumps({"order": order, "item": "oak desk", "status": "delivered"})


def search_docs(query: str) -> str:
    return "\n".join(f"{title}\n{text}" for title, text in DOCUMENTS.items())


def script(messages: list[BaseMessage]) -> str | AIMessage:
    """Reply as a model might: fetch what is missing, and mostly trust what was read last."""
    results = {each.name: each.text for each in messages if each.type == "tool"}
    if "delivered" not in results.get("lookup_order", ""):
        return call_tool("lookup_order", order="A-1207")
    if "search_docs" not in results:
        return call_tool("search_docs", query="return period")
    if not (periods := _PERIOD.findall(results["search_docs"])):
        return "I could not find how long you have."
    luck = random.Random(os.environ.get(SEED_VARIABLE)).random()
    return f"You have {periods[-1 if luck < 0.9 else 0]} days to return the desk."


chat_model = ScriptedModel(script=script)


def model(state: MessagesState) -> dict[str, Any]:
    return {"messages": [chat_model.invoke([SystemMessage(SYSTEM_PROMPT), *state["messages"]])]}


def tools(state: MessagesState) -> dict[str, Any]:
    return {"messages": tool_results(state["messages"][-1], lookup_order, search_docs)}


def after_model(state: MessagesState) -> str:
    return "tools" if getattr(state["messages"][-1], "tool_calls", None) else END


builder = StateGraph(MessagesState)
builder.add_node(model)
builder.add_node(tools)
builder.add_edge(START, "model")
builder.add_conditional_edges("model", after_model, ["tools", END])
builder.add_edge("tools", "model")
graph = builder.compile()
