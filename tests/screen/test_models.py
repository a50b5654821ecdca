"""Why a model did what it did, and mending that: on the demo, and on real clients."""

import json
import re
import runpy
import sys
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from tests.support.models import ModelServer, Reply
from tests.support.screen import SIZES, opened

TOOLS = """
from langchain_core.tools import tool

@tool(description="Wake the engineer.")
def page_oncall(message: str):
    return "Paged."

@tool(description="Read a service's latency.")
def query_metrics(service: str):
    return {"p50": "0.2 s"}["p99"] if service == "payments" else "2.4 s since the deploy"
"""
AGENT = """
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware

tools, prompt = [page_oncall, query_metrics], "Page someone when it is slow."
graph = create_agent(model, tools, system_prompt=prompt)
review = {"page_oncall": {"allowed_decisions": ["approve", "edit"]}}
asking = HumanInTheLoopMiddleware(review, interrupt_mode="per_call")
reviewed = create_agent(model, tools, system_prompt=prompt, middleware=[asking])
"""
DEEP = """
from deepagents import create_deep_agent

analyst = {"name": "analyst", "description": "Measures.", "tools": [query_metrics]}
graph = create_deep_agent(model, subagents=[{**analyst, "system_prompt": "Read the metrics."}])
"""


def script(request):
    said = request.turns[-1]
    if said.role == "tool":
        return f"Found: {said.text}"
    if "task" in request.tools:
        return Reply(calls=[("task", {"description": "payments", "subagent_type": "analyst"})])
    if "Page someone" in request.system:
        return Reply(calls=[("page_oncall", {"message": "status?"})])
    return Reply(calls=[("query_metrics", {"service": said.text.split()[-1]})])


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ModelServer(script) as server:
        yield server


def record(server, api, source, name="graph"):
    Path("app.py").write_text(server.client_source(api) + TOOLS + source)
    graph = runpy.run_path("app.py")[name]
    with SqliteSaver.from_conn_string("app.db") as graph.checkpointer:
        graph.invoke({"messages": ["Look at checkout"]}, {"configurable": {"thread_id": "t"}})


def on_app(name="graph"):
    return opened("app.db", graph=f"app.py:{name}", python=sys.executable)


@pytest.mark.parametrize("size", SIZES)
async def test_a_prompt_of_the_demo_is_rebuilt_edited_tried_and_run(demo_db, size):
    async with opened(demo_db, size=size) as screen:
        await screen.press("t", "down", "enter")
        assert "page_oncall" in screen.pane("timeline")
        await screen.press("p", "p", "p", "4", "enter")
        assert "Sends nothing" in screen.words("dialog")
        assert "money" not in screen.words("dialog")
        await screen.press("enter")
        assert "You are on call. Page someone" in screen.pane("model")
        await screen.press("e")
        await screen.enter("You are on call. Look at the metrics first.")
        await screen.press("X", "tab", "tab")
        assert "model will run 20 times" in screen.words("dialog")
        await screen.enter("1")
        assert re.search(r"10 +█+ +0 +query_metrics", screen.pane("results"))
        await screen.press("r")
        assert "This is a real run" in screen.words("dialog")
        await screen.press("enter", "3")
        assert "slow since the 14:02 deploy" in screen.words("messages")


async def test_a_wrong_tool_is_traced_to_the_prompt_which_is_edited_tried_and_run(server):
    record(server, "openai", AGENT)
    sent = len(server.requests)
    async with on_app() as screen:
        await screen.press("4", "=", "enter")
        assert "+ messages[2]" in screen.pane("results")
        await screen.press("p", "p", "4")
        shown = screen.words("model")
        assert "system Page someone when it is slow." in shown
        assert "tools page_oncall, query_metrics" in shown
        assert "rebuilt from today's code" in shown
        await screen.perform("Save this model request")
        await screen.enter("request.json")
        assert json.loads(Path("request.json").read_text())["model"] == "gpt-4.1"
        assert len(server.requests) == sent

        await screen.select("system")
        await screen.press("e")
        await screen.enter("Read the metrics.")
        assert "✎ Read the metrics." in screen.pane("model")
        await screen.press("X", "tab")
        screen.app.focused.value = "messages[-1].tool_calls[0].name == 'query_metrics'"
        await screen.press("tab")
        await screen.enter("1")
        assert re.search(
            r"10 +█+ +0 +query_metrics.*\n.* 0 +10 +█+ +page_oncall", screen.pane("results")
        )
        assert "10 of 10 0 of 10" in screen.words("results")
        assert len(server.requests) == sent + 20

        await screen.press("r", "enter", "4")
        assert "t-fork-1 › step 3" in screen.title
        assert "Found: 2.4 s since the deploy" in screen.words("model")
        assert "captured" in screen.pane("model")

        await screen.perform("Show the last trials")
        await screen.select("page_oncall")
        await screen.press("f", "enter", "4")
        assert "t-fork-2 › step 1" in screen.title
        await screen.select("→ page_oncall")
        await screen.press("e")
        screen.app.focused.text = '{"content": "All is well."}'
        sent = len(server.requests)
        await screen.press("ctrl+s", "r")
        assert "reply ✎ All is well." in screen.words("model")
        assert len(server.requests) == sent


async def test_a_call_that_asks_by_itself_is_answered_with_new_arguments(server):
    record(server, "openai", AGENT, "reviewed")
    async with on_app("reviewed") as screen:
        assert "a answer" in screen.status
        await screen.press("3", "a")
        assert 'page_oncall {"message": "status?"} approve edit… some' in screen.words("dialog")
        await screen.press("down", "enter")
        await screen.enter('{"message": "help"}')
        await screen.press("enter")
        assert "t-fork-1 is done" in screen.status
        assert "Paged." in screen.words("messages")


async def test_a_deep_agent_that_failed_in_a_subagent_is_found_mended_and_resumed(server):
    with pytest.raises(KeyError):
        record(server, "anthropic", DEEP)
    async with on_app() as screen:
        assert "✗ t Look at checkout" in screen.words("threads")
        assert "analyst ✗" in screen.words("timeline")
        await screen.press("5")
        assert "def query_metrics" in screen.pane("source")
        Path("app.py").write_text(Path("app.py").read_text().replace('["p99"]', '["p50"]'))
        await screen.press("r", "enter")
        assert "t-fork-1 is done" in screen.status
        await screen.press("3")
        assert "Found: Found: 0.2 s" in screen.words("messages")
    assert len(server.requests) == 4
