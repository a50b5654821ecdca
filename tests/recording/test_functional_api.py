"""A recorded `@entrypoint` replays whole: its model calls, its questions and its tools."""

import runpy
from pathlib import Path

from langgraph.types import Command

from inspector import api

AGENT = """
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage, ToolMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.func import entrypoint, task
    from langgraph.types import interrupt

    order = AIMessage("", tool_calls=[{"id": "c1", "name": "order", "args": {"item": "book"}}])
    model = GenericFakeChatModel(messages=iter([order, "Ordered."]))

    @task
    def think(messages):
        return model.invoke(messages)

    @task
    def review(call):
        return interrupt("Order it?")

    @task
    def run_tool(call):
        with open("orders.txt", "a") as orders:
            orders.write(call["args"]["item"])
        return ToolMessage("placed", tool_call_id=call["id"])

    @entrypoint(checkpointer=InMemorySaver())
    def graph(text):
        reply = think([text]).result()
        (call,) = reply.tool_calls
        answer, result = review(call).result(), run_tool(call).result()
        return [answer, result.text, think([text, reply, result]).result().text]
"""


def test_a_recorded_entrypoint_replays_and_orders_nothing(project, inspector):
    def verified(old="", new=""):
        project.write(AGENT.replace(old, new))
        options = "--all", "--recorded-replies", "--graph", "app.py:graph", "--json"
        (row,) = inspector("verify", "inspector-runs.db", "t", *options).json
        return row["result"]

    project.write(AGENT)
    with api.record():
        graph = runpy.run_path("app.py")["graph"]
        for given in ("A book, please.", Command(resume="yes")):
            graph.invoke(given, {"configurable": {"thread_id": "t"}})

    assert verified() == "recorded"
    assert verified("Order it?", "Cancel it?") == "different"
    assert verified("run_tool", "audit") == "stopped"
    assert Path("orders.txt").read_text() == "book"
