"""Pins what inspector/worker/internals/models.py takes for granted of LangChain."""

import asyncio
import contextlib

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models import BaseChatModel, FakeListChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from inspector.worker.calls.capturing import capture_calls
from inspector.worker.calls.finding import refers_to_a_model
from inspector.worker.internals.models import made_up_id, watch_models

THREAD = {"configurable": {"thread_id": "t"}}


async def _astream(model):
    return "".join([chunk.text async for chunk in model.astream("hi")])


async def _aevents(model):
    return (await (await model.astream_events("hi", version="v3"))).text


WAYS = {
    "invoke": lambda model: model.invoke("hi").text,
    "ainvoke": lambda model: asyncio.run(model.ainvoke("hi")).text,
    "stream": lambda model: "".join(chunk.text for chunk in model.stream("hi")),
    "astream": lambda model: asyncio.run(_astream(model)),
    "events": lambda model: model.stream_events("hi", version="v3").output.text,
    "aevents": lambda model: asyncio.run(_aevents(model)),
}


@contextlib.contextmanager
def watching(change=lambda call: None):
    calls = []

    @contextlib.contextmanager
    def watcher(call):
        change(call)
        yield
        calls.append(call)

    undo = watch_models(watcher)
    try:
        yield calls
    finally:
        undo()


def fake(**fields):
    return FakeListChatModel(responses=["real"], **fields)


@pytest.mark.filterwarnings("ignore:.*beta")
@pytest.mark.parametrize("way", WAYS)
def test_each_way_in_is_seen_once_and_can_be_answered(way):
    with watching() as calls:
        assert WAYS[way](fake()) == "real"
    with watching(lambda call: setattr(call, "stand_in", AIMessage("given"))):
        assert WAYS[way](fake()) == "given"

    assert [(call.messages[0].text, call.reply.text) for call in calls] == [("hi", "real")]


def test_a_stream_that_falls_back_on_invoke_is_one_call_and_undoing_restores_all():
    before = dict(vars(BaseChatModel))
    with watching() as calls:
        list(fake(disable_streaming=True).stream("hi"))

    assert (len(calls), dict(vars(BaseChatModel))) == (1, before)


def test_several_prompts_are_several_calls_with_one_result():
    prompts = [[HumanMessage("a")], [HumanMessage("b")]]
    with watching() as calls:
        results = [fake().generate(prompts), asyncio.run(fake().agenerate(prompts))]

    assert [(len(each.generations), len(each.run)) for each in results] == [(2, 2), (2, 2)]
    assert len(calls) == 4


def test_a_call_tells_its_model_and_settings():
    with watching() as calls:
        fake().bind(model="small", top_k=2).invoke("hi", stop=["."])

    assert calls[0].model_name() == "small"
    assert {"top_k": 2, "stop": ["."], "responses": ["real"]}.items() <= calls[0].settings().items()
    assert fake().invoke("hi").id[:8] == made_up_id()[:8]


def test_a_capture_knows_thread_task_agent_and_purpose_without_a_parent():
    summarising = SummarizationMiddleware(fake(), trigger=("messages", 2), keep=("messages", 1))
    agent = create_agent(fake(), name="helper", middleware=[summarising])
    outer = StateGraph(MessagesState).add_node("sub", agent).add_edge(START, "sub")
    saver, kept = InMemorySaver(), []
    undo = capture_calls(lambda *call: kept.append(call) or 1 / 0)
    try:
        outer.compile(saver).invoke({"messages": ["a", "b", "c"]}, THREAD)
    finally:
        undo()

    assert [(thread, call.agent, call.purpose) for thread, call, _ in kept] == [
        ("t", "helper", "summarization"),
        ("t", "helper", None),
    ]
    caller = kept[1][1].caller
    stored = {
        (each.checkpoint["id"], w[0]) for each in saver.list(None) for w in each.pending_writes
    }
    assert (caller.path, (caller.checkpoint, caller.task) in stored) == (("sub", "model"), True)


def test_a_model_is_found_behind_a_nodes_helpers_and_not_behind_its_tools():
    model = fake()
    chain = model | str

    class Holder:
        def __init__(self):
            self.client = model

        def __call__(self, state):
            return self.ask()

        def ask(self):
            return self.client.invoke("hi")

        def count(self, state):
            return {}

    def helper():
        return chain.invoke("hi")

    def tool():
        """Asks."""
        return model.invoke("hi")

    nodes = {"helped": lambda _: helper(), "held": Holder(), "counts": Holder().count}
    builder = StateGraph(MessagesState).add_sequence(list(nodes.items()))
    graph = builder.add_edge(START, "helped").compile()
    agent = create_agent(model, [tool])

    assert [refers_to_a_model(graph.nodes[name]) for name in nodes] == [True, True, False]
    assert [refers_to_a_model(agent.nodes[name]) for name in ("model", "tools")] == [True, False]
