"""One graph with a node for each thing to step through. A test puts a real `model` before it."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt

model = globals().get("model")


class State(MessagesState):
    scene: str
    result: object


def double(number):
    return number * 2


async def fetch(number):
    await asyncio.sleep(0.001)
    return number + 1


async def awaits(state):
    one = await fetch(0)
    four = await asyncio.to_thread(double, 2)
    return {"result": one + four}


def threads(state):
    with ThreadPoolExecutor(4) as pool:
        doubled = list(pool.map(double, range(4)))
    (own := threading.Thread(target=note, args=["thread"])).start()
    own.join()
    return {"result": doubled}


def note(text):
    with Path(__file__).with_name("ran.log").open("a") as log:
        log.write(f"{text}\n")


def notes(state):
    note("first")
    note("second")
    return {"result": "noted"}


def parse(text):
    return int(text)


def catches(state):
    try:
        number = parse("ten")
    except ValueError:
        number = 10
    return {"result": number}


async def fails(state):
    await fetch(1)
    stage = "parsing"
    try:
        parse("eleven")
    finally:
        stage = "cleaned"
    return {"result": stage}


def asks(state):
    question = "Refund?"
    answer = interrupt(question)
    return {"result": answer}


def loops(state):
    total = 0
    for each in range(5000):
        total += each
    return {"result": total}


def chats(state):
    reply = model.invoke(state["messages"])
    return {"messages": [reply]}


async def streams(state):
    parts = [part async for part in model.astream(state["messages"])]
    return {"messages": [sum(parts[1:], parts[0])]}


@tool(description="Read a service's latency.")
def latency(service: str):
    seconds = {"checkout": 2.4, "search": 0.1}[service]
    return f"{seconds} s"


@tool(description="Read a service's errors.")
async def errors(service: str):
    count = await fetch(len(service))
    return f"{count} errors"


def plans(state):
    calls = [("latency", "checkout"), ("latency", "search"), ("errors", "checkout")]
    wanted = [{"name": n, "args": {"service": s}, "id": f"{n}-{s}"} for n, s in calls]
    return {"messages": [AIMessage("", tool_calls=wanted)]}


builder = StateGraph(State)
for node in (awaits, threads, notes, catches, fails, asks, loops, chats, streams, plans):
    builder.add_node(node)
builder.add_node("toolbox", ToolNode([latency, errors])).add_edge("plans", "toolbox")
builder.add_node("agent", create_agent(model, [latency]))
builder.add_conditional_edges(START, lambda state: state["scene"])
graph = builder.compile()
