"""The screen on LangChain's `create_agent`, with a context and approval by a person."""

import subprocess
import sys

import pytest

from tests.support.screen import opened

AGENT = """\
from dataclasses import dataclass

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime, tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from sample_graphs.scripted_model import ScriptedModel, call_tool


@dataclass
class Guest:
    name: str


class Model(ScriptedModel):
    def bind_tools(self, tools, **options):
        return self


@tool(description="Book a room.")
def book(nights: int, runtime: ToolRuntime[Guest]) -> str:
    if nights < 1:
        raise ValueError("too few nights")
    return f"{nights} nights for {runtime.context.name}"


model = Model(script=lambda m: call_tool("book", nights=-2) if len(m) == 1 else m[-1].text)
approval = HumanInTheLoopMiddleware({"book": True})
graph = create_agent(model, [book], middleware=[approval], context_schema=Guest)

if __name__ == "__main__":
    with SqliteSaver.from_conn_string("state.db") as graph.checkpointer:
        for name in ("waiting", "failed"):
            config = {"configurable": {"thread_id": name}}
            graph.invoke({"messages": ["A room"]}, config, context=Guest("a guest"))
        graph.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agent")
    (folder / "agent.py").write_text(AGENT)
    (folder / "langgraph.json").write_text('{"graphs": {"agent": "agent.py:graph"}}')
    recorded = subprocess.run([sys.executable, "agent.py"], cwd=folder, capture_output=True)
    assert b"too few nights" in recorded.stderr
    return folder


async def test_a_failed_tools_source_is_shown_and_its_arguments_are_edited(project):
    async with opened(project / "state.db", "failed") as screen:
        await screen.press("l", "6")
        assert "agent.py:22" in screen.pane("source")
        await screen.press("3")
        await screen.select("book")
        await screen.press("e")
        await screen.enter('{"nights": 3}')
        await screen.press("r", "enter")
        assert '{"name": ""}' in screen.pane("dialog")
        await screen.enter('{"name": "room 7"}')
        assert "← 3 nights for room 7" in screen.pane("messages")


async def test_a_waiting_call_is_answered_with_new_arguments(project):
    async with opened(project / "state.db", "waiting") as screen:
        await screen.press("3", "a")
        assert 'book {"nights": -2} approve edit… reject…' in screen.words("dialog")
        await screen.press("down", "enter")
        await screen.enter('{"nights": 1}')
        await screen.enter('{"name": "room 8"}')
        assert "1 nights for room 8" in screen.pane("messages")
