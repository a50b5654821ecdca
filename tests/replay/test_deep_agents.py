"""Agents that libraries make: how they are run, and where the user's part of them is."""

import pytest

from inspector.replay import Job
from inspector.storage import SqliteAddress
from tests.support.models import ModelServer, Reply

DEEP = '''
from deepagents import create_deep_agent
from langchain.agents import create_agent, middleware as hooks
from langchain_core.tools import tool
from langgraph.prebuilt import create_react_agent

LEAD = """
    You lead a team of {size}.
"""

@tool(description="Look it up.")
def look(what: str):
    called(what)
    return "found"

@hooks.wrap_tool_call
async def audit(request, handler):
    return await handler(request)

@hooks.before_model
def greet(state, runtime):
    return None

@hooks.dynamic_prompt
def personal(request):
    return "Hello."

retried = [hooks.ToolRetryMiddleware(initial_delay=0), audit]
scout = {"name": "scout", "description": "Looks.", "tools": [look], "middleware": retried}
scout["system_prompt"] = "You look things up."
poet = {"name": "poet", "description": "Rhymes.", "system_prompt": f"You rhyme in {2} lines."}

graph = create_deep_agent(model, system_prompt=LEAD.format(size=2), subagents=[scout, poet])
limit = hooks.ModelCallLimitMiddleware(run_limit=3)
plain = create_agent(model, [look], middleware=[greet, personal, limit])

@tool(description="Never called.")
async def idle():
    return ""

passing = hooks.wrap_tool_call(lambda request, handler: handler(request), name="passing")
unawaited = create_deep_agent(model, [look, idle], middleware=[passing])
react = lambda: create_react_agent(model, [look], prompt="Be brief.")
'''


def script(request):
    if request.turns[-1].role == "tool":
        return request.turns[-1].text
    if "look" in request.tools:
        return Reply(calls=[("look", {"what": "tea"})])
    return Reply(calls=[("task", {"description": "Find it.", "subagent_type": "scout"})])


@pytest.fixture
def deep(make_app):
    with ModelServer(script) as server:
        yield make_app(server.client_source("anthropic") + DEEP)


def test_async_middleware_of_a_subagent_is_awaited_though_a_retry_would_hide_the_complaint(deep):
    outcome = deep.command("run", "--input", '{"messages": ["hi"]}')

    assert (outcome.json["status"], deep.calls()) == ("done", ["tea"])
    assert "drops it" not in outcome.stderr
    assert "asynchronous" not in outcome.stderr


def test_an_async_tool_does_not_outweigh_middleware_that_cannot_be_awaited(deep):
    deep.attribute = "unawaited"

    outcome = deep.command("run", "--input", '{"messages": ["hi"]}')

    assert (outcome.json["status"], deep.calls()) == ("done", ["tea"])


def test_a_subagent_is_told_from_its_siblings_and_edited_by_its_own_schema(deep):
    deep.command("run", "--input", '{"messages": ["hi"]}', "--name", "t")
    deep.calls()
    edit = "messages[-1].tool_calls[0].args.what=jam"

    result = deep.resume("--at", deep.before("tools", visit=1), "--set", edit)

    assert (result["status"], deep.calls()) == ("done", ["jam"])


@pytest.mark.parametrize(
    ("graph", "path", "agents", "expected"),
    [
        ("graph", "model", [], "LEAD ="),
        ("graph", "PatchToolCallsMiddleware.before_agent", [], "graph = create_deep_agent"),
        ("graph", "tools/model", ["scout"], "You look things up"),
        ("graph", "tools/model", ["poet"], "You rhyme"),
        ("graph", "tools/model", ["general-purpose"], "graph = create_deep_agent"),
        ("plain", "model", [], "@hooks.dynamic_prompt"),
        ("plain", "greet.before_model", [], "@hooks.before_model"),
        ("plain", "ModelCallLimitMiddleware.before_model", [], "plain = create_agent"),
        ("react", "agent", [], "Be brief"),
    ],
)
def test_a_librarys_node_leads_to_the_users_own_line(deep, warm, graph, path, agents, expected):
    warm.graph = f"{deep.file}:{graph}"

    node = warm.describe(SqliteAddress(deep.db), Job()).shape.node_at(path.split("/"), agents)

    assert (node.file, node.users) == (str(deep.file), True)
    assert expected in deep.file.read_text().splitlines()[node.line - 1]


def test_the_users_tools_come_before_the_librarys(deep, warm):
    tools = (
        warm.describe(SqliteAddress(deep.db), Job()).shape.node_at(["tools"] * 2, ["scout"]).tools
    )

    lines = [deep.file.read_text().splitlines()[line - 1] for _, line in tools.values()]
    assert lines[0].startswith("@tool")
    assert lines[-1].startswith("graph = create_deep_agent")
