"""The graph of the stored files: a real model client, a typed value, a subgraph and a question."""

import os
from decimal import Decimal

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel


class Order(BaseModel):
    number: int
    price: Decimal


class State(MessagesState, total=False):
    order: Order
    refund: Decimal
    approved: bool


def look_up(number: int) -> str:
    """Find an order."""
    return f"order {number}"


def agent(state):
    from langchain_openai import ChatOpenAI  # Slow, and most runs start later.

    model = ChatOpenAI(model="gpt-4.1", base_url=os.environ["MODEL_URL"], api_key="x")
    return {"messages": [model.bind_tools([look_up]).invoke(state["messages"])]}


def tools(state):
    (call,) = state["messages"][-1].tool_calls
    answer = {"role": "tool", "content": look_up(**call["args"]), "tool_call_id": call["id"]}
    return {"messages": [answer], "order": Order(**call["args"], price=Decimal("120.00"))}


def price(state):
    return {"refund": state["order"].price / 2}


def approve(state):
    return {"approved": interrupt(f"Refund {state['refund']}?")}


till = StateGraph(State).add_sequence([price, approve]).add_edge(START, "price").compile()
builder = StateGraph(State).add_sequence([agent, tools, ("till", till)]).add_edge(START, "agent")
