"""An agent on a real model client, which pages someone unless its prompt tells it to look first."""

import pytest

from inspector.values.messages import as_message
from tests.support.models import ModelServer, Reply, Turn

ASK = {"messages": [{"role": "user", "content": "Why is checkout slow?"}]}
AGENT = '''
from langchain.agents import create_agent

def page_oncall(message: str):
    """Wake someone."""
    called("page_oncall")
    return "paged"

def query_metrics(service: str):
    """Read the graphs."""
    called("query_metrics")
    return "p99 is 4 s"

graph = create_agent(
    model, [page_oncall, query_metrics], system_prompt="You are on call. Page someone."
)
'''
PAGE = Reply(calls=[("page_oncall", {"message": "status?"})])
QUERY = Reply(calls=[("query_metrics", {"service": "checkout"})])


def on_call(request):
    if request.turns[-1].role == "tool":
        return f"The tool said: {request.turns[-1].text}"
    return QUERY if "Look first" in request.system else PAGE


@pytest.fixture(scope="session")
def shared_server():
    with ModelServer(on_call) as server:
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.script, shared_server.requests = on_call, []
    shared_server.others = []
    return shared_server


@pytest.fixture
def agent(make_app, server):
    """Its thread `t` paged someone. The server has forgotten those requests."""
    app = make_app(server.client_source("openai") + AGENT)
    app.record(ASK)
    server.requests.clear()
    return app


def as_received(call):
    """The model, system prompt, turns and tools of a row of `calls`, as the server reads them."""
    messages = [as_message(each) for each in call["messages"]]
    roles = {"human": "user", "ai": "assistant", "tool": "tool"}
    system = "\n".join(each.text for each in messages if each.role == "system")
    turns = [Turn(roles[each.role], each.text) for each in messages if each.role != "system"]
    return call["model"], system, turns, [tool["name"] for tool in call["tools"]]
