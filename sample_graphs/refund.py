"""A refund desk with a planted bug: one line is wrong, and a node three steps later raises."""

import json
from typing import Any, TypedDict

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.graph import END, START, MessagesState, StateGraph

from sample_graphs.scripted_model import ScriptedModel, call_tool, tool_results

Order = dict[str, Any]

ORDERS: dict[int, Order] = {
    4812: {
        "id": 4812,
        "items": [
            {"name": "kettle", "price": 70.0, "qty": 1},
            {"name": "mug", "price": 25.0, "qty": 2},
        ],
        "coupon": "SPRING",
        "discount": 0.0,
        "total": 120.0,
    }
}
PERCENT_OFF = {"SPRING": 20}


class Refund(MessagesState):
    order: Order
    restock: list[str]
    risk: str
    receipt: str


class Checkout(TypedDict):
    order: Order
    account: str
    receipt: str


def script(messages: list[BaseMessage]) -> str | AIMessage:
    if messages[-1].type == "human":
        return call_tool("find_order", order_id=4812)
    return f"All done: we {messages[-1].text}. It will reach you within three days."


model = ScriptedModel(script=script)


def find_order(order_id: int) -> str:
    return json.dumps(ORDERS[order_id])


def classify(state: Refund) -> dict[str, Any]:
    return {"messages": [model.invoke(state["messages"])]}


def look_up(state: Refund) -> dict[str, Any]:
    results = tool_results(state["messages"][-1], find_order)
    return {"messages": results, "order": json.loads(results[0].text)}


def coupon(state: Refund) -> dict[str, Any]:
    order = state["order"]
    discount = PERCENT_OFF[order["coupon"]]  # The planted bug: this needs "/ 100".
    return {"order": {**order, "discount": discount}}


def price(state: Refund) -> dict[str, Any]:
    order = state["order"]
    subtotal = sum(item["price"] * item["qty"] for item in order["items"])
    return {"order": {**order, "total": round(subtotal * (1 - order["discount"]), 2)}}


def stock(state: Refund) -> dict[str, Any]:
    return {"restock": [item["name"] for item in state["order"]["items"]]}


def fraud(state: Refund) -> dict[str, Any]:
    return {"risk": "high" if state["order"]["total"] > 500 else "low"}


def account(state: Checkout) -> dict[str, Any]:
    return {"account": "the card ending in 4242"}


def pay(state: Checkout) -> dict[str, Any]:
    total = state["order"]["total"]
    if total <= 0:
        raise ValueError(f"the bank refused a refund of {total:.2f}")
    return {"receipt": f"refunded {total:.2f} to {state['account']}"}


def reply(state: Refund) -> dict[str, Any]:
    note = {"role": "system", "content": state["receipt"], "id": "receipt"}
    return {"messages": [model.invoke([*state["messages"], note])]}


checkout = StateGraph(Checkout)
checkout.add_sequence([account, pay])
checkout.add_edge(START, "account")

builder = StateGraph(Refund)
builder.add_sequence([classify, look_up, coupon, price, fraud])
builder.add_node(stock)
builder.add_node("checkout", checkout.compile())
builder.add_node(reply)
builder.add_edge(START, "classify")
builder.add_edge("coupon", "stock")
builder.add_edge("stock", "fraud")
builder.add_edge("fraud", "checkout")
builder.add_edge("checkout", "reply")
builder.add_edge("reply", END)
graph = builder.compile()
