"""The private names that loading leans on are still what they were."""

import inspect

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware, wrap_tool_call
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import BaseTool, tool
from langgraph.cache.memory import InMemoryCache
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import create_react_agent
from langgraph.pregel import _loop
from langgraph.types import CachePolicy, Command

from inspector.worker import internals
from inspector.worker.internals import building


def test_a_loop_finds_its_cache_by_one_attribute(monkeypatch):
    monkeypatch.setattr(_loop.PregelLoop, "cache", None, raising=False)
    internals.switch_off_node_caches()
    calls = []
    builder = StateGraph(MessagesState).add_node("a", calls.append, cache_policy=CachePolicy())
    graph = builder.add_edge(START, "a").compile(cache=InMemoryCache())

    for _ in range(2):
        graph.invoke({"messages": []})

    assert len(calls) == 2


def test_the_names_of_a_reviewers_edits_and_of_a_prompt():
    assert building.REVIEWERS_EDITS in HumanInTheLoopMiddleware.state_schema.__annotations__
    for make in (create_agent, create_react_agent):
        assert inspect.signature(make).parameters.keys() & set(building.PROMPT_ARGUMENTS)


def test_only_a_run_has_an_execution_runtime():
    assert building.server_runtime("threads.create_run", None, 7).execution_runtime.context == 7
    assert building.server_runtime("assistants.read", None, 7).execution_runtime is None


async def awaited(request, handler=None):
    """A tool needs a description."""


def plain(request, handler=None):
    """A tool needs a description."""


class OnlyAwaited(BaseTool):
    name: str = "only"
    description: str = ""

    def _run(self):
        raise NotImplementedError("Await it.")

    async def _arun(self):
        return 1


@pytest.mark.parametrize("make", [tool, RunnableLambda, wrap_tool_call])
def test_what_can_only_be_awaited(make):
    assert building.can_only_be_awaited(make(awaited))
    assert not building.can_only_be_awaited(make(plain))


def test_a_class_can_only_be_awaited_if_its_plain_method_refuses():
    assert building.can_only_be_awaited(OnlyAwaited())
    assert not building.can_only_be_awaited(AgentMiddleware())
    assert building.cannot_be_awaited(wrap_tool_call(plain))
    assert not building.cannot_be_awaited(AgentMiddleware())


def test_a_nodes_output_is_seen_before_its_keys_are_dropped(monkeypatch):
    monkeypatch.setattr(CompiledStateGraph, "attach_node", CompiledStateGraph.attach_node)
    seen = []
    building.watch_outputs(lambda graph, name: lambda out: seen.extend(building.updated_keys(out)))
    builder = StateGraph(MessagesState).add_node("a", lambda s: [Command(update={"stray": 1})])

    builder.add_edge(START, "a").compile().invoke({"messages": []})

    assert seen == ["messages", "stray"]
