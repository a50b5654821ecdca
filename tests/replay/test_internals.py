"""Each private name of LangGraph that the worker leans on still does what it is taken to do."""

import ast
import contextlib
import operator
from pathlib import Path
from typing import Annotated, TypedDict
from uuid import UUID

import pytest
from langgraph._internal import _constants
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.base import id as checkpoint_ids
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.pregel import _loop, _runner
from langgraph.runtime import Runtime
from langgraph.types import Command, Send, interrupt

from inspector.protocol import channels as reserved
from inspector.worker import internals

THREAD = {"configurable": {"thread_id": "t"}}


class State(TypedDict, total=False):
    n: int


class Context(TypedDict):
    limit: int


def single(node, checkpointer=None):
    return StateGraph(State).add_node("a", node).add_edge(START, "a").compile(checkpointer)


@pytest.fixture
def supervise(monkeypatch):
    for name in ("run_with_retry", "arun_with_retry"):
        monkeypatch.setattr(_runner, name, getattr(_runner, name))
    return lambda decide: internals.supervise_tasks(
        lambda task: contextlib.nullcontext(decide(task))
    )


def test_the_reserved_names():
    ours = tuple(
        getattr(reserved, name)
        for name in ("SENDS", "NULL_TASK", "INTERRUPT", "RESUME", "ERROR", "HANDLED")
    )
    names = "TASKS", "NULL_TASK_ID", "INTERRUPT", "RESUME", "ERROR", "ERROR_SOURCE_NODE"
    assert ours == tuple(getattr(_constants, name) for name in names)


async def test_every_task_is_supervised_at_any_depth(supervise):
    seen = []
    supervise(lambda task: seen.append((task.path, task.step, task.send_index)) or True)
    builder = StateGraph(State).add_node("sub", single(lambda state: {}))
    graph = builder.add_conditional_edges(START, lambda state: [Send("sub", {})]).compile()

    graph.invoke({})
    await graph.ainvoke({})

    root, inner = [(["__start__"], 0, None), (["sub"], 1, 0)], [(["sub", "__start__"], 0, None)]
    assert seen == [*root, *inner, (["sub", "a"], 1, None)] * 2


def test_a_task_can_be_given_its_answers_or_its_writes(supervise):
    graph = single(lambda state: {"n": interrupt("?") + interrupt("?")}, InMemorySaver())
    actions = [
        lambda task: task.answer_with([1, 2]) or True,
        lambda task: task.finish_with([("n", 9)]),
    ]
    supervise(lambda task: task.name != "a" or actions.pop(0)(task))

    assert [graph.invoke({}, THREAD), graph.invoke({}, THREAD)] == [{"n": 3}, {"n": 9}]


def test_sync_durability_without_a_saver(monkeypatch):
    monkeypatch.setattr(_loop.PregelLoop, "_put_checkpoint_fut", None, raising=False)
    internals.allow_sync_durability_without_a_saver()
    graph = single(single(lambda state: {"n": 1}, False), InMemorySaver())

    assert graph.invoke({}, THREAD, durability="sync") == {"n": 1}


def test_new_ids_can_be_made_to_sort_after_one_from_the_future(monkeypatch):
    monkeypatch.setattr(checkpoint_ids, "_last_v6_timestamp", None)
    future = "2fffffff-ffff-6000-8000-000000000000"

    internals.make_ids_after(future)

    assert checkpoint_ids.uuid6() > UUID(future)


def test_a_subgraph_can_be_addressed_on_its_own_and_told_to_start_afresh():
    saver, inner = InMemorySaver(), single(lambda state: {"n": state["n"] + 1})
    settings = {"thread_id": "t", **internals.subgraph_settings(saver, "sub", {})}
    inner.invoke({"n": 1}, {"configurable": settings})
    assert saver.get_tuple({"configurable": {"thread_id": "t", "checkpoint_ns": "sub"}})

    resuming = {"configurable": {**settings, _constants.CONFIG_KEY_RESUMING: True}}
    assert inner.invoke({"n": 10}, resuming) == {"n": 2}
    internals.start_afresh(resuming)
    assert inner.invoke({"n": 10}, resuming) == {"n": 11}


def test_an_update_can_have_a_runtime_and_extra_writes():
    def route(state, runtime: Runtime[Context]):
        return "b" if runtime.context["limit"] else []

    builder = StateGraph(State, context_schema=Context)
    for name in "abc":
        builder.add_node(name, lambda state: {})
    graph = builder.add_edge(START, "a").add_conditional_edges("a", route).compile(InMemorySaver())
    graph.nodes["a"] = internals.with_extra_writes(graph.nodes["a"], [(reserved.GOTO + "c", None)])
    runtime = internals.runtime_settings(internals.typed_context(graph, {"limit": 1}), None)

    graph.update_state({"configurable": {"thread_id": "t", **runtime}}, {}, as_node="a")

    assert graph.get_state(THREAD).next == ("b", "c")


def test_the_channels_and_the_serializer_of_a_checkpoint():
    graph = single(lambda state: {"n": 4}, InMemorySaver())
    graph.invoke({}, THREAD)

    assert internals.live_channels(graph, graph.checkpointer.get_tuple(THREAD))["n"].get() == 4
    assert internals.serializer_for(graph, graph.checkpointer) is graph.checkpointer.serde


def test_a_delta_snapshot():
    snapshot = internals.delta_snapshot([1])

    assert DeltaChannel(lambda held, writes: held).from_checkpoint(snapshot).get() == [1]
    assert internals.is_delta_snapshot(snapshot)


def test_what_a_channel_tells_of_its_reducer():
    def fold(held, writes):
        return held + sum(writes)

    class Kinds(TypedDict):
        last: int
        added: Annotated[int, operator.add]
        delta: Annotated[int, DeltaChannel(fold)]

    builder = StateGraph(Kinds).add_node("a", lambda state: {"delta": 1}).add_edge(START, "a")
    graph = builder.compile(InMemorySaver())
    graph.invoke({"last": 1}, THREAD)
    channels = [graph.channels[name] for name in Kinds.__annotations__]

    assert list(map(internals.reducer_of, channels)) == [None, operator.add, fold]
    assert list(map(internals.is_delta_channel, channels)) == [False, False, True]
    assert list(graph.checkpointer.get_tuple(THREAD).metadata[internals.DELTA_COUNTERS]) == [
        "delta"
    ]


def test_which_channels_wait_for_the_runs_end():
    builder = StateGraph(State).add_node("a", print).add_node("b", print, defer=True)
    channels = builder.add_edge(START, "a").add_edge(["a"], "b").compile().channels

    waiting = {name for name, channel in channels.items() if internals.waits_for_finish(channel)}
    assert waiting == {reserved.GOTO + "b", reserved.JOIN + "a:b"}
    assert channels[reserved.JOIN + "a:b"].names == {"a"}


def test_the_names_of_a_bare_state_and_of_edges():
    builder = StateGraph(Annotated[list, operator.add])
    for name in "abc":
        builder.add_node(name, lambda state: [])
    graph = builder.add_edge(START, "a").add_edge(START, "b").add_edge(["a", "b"], "c").compile()

    assert {reserved.GOTO + "a", reserved.JOIN + "a+b:c"} <= graph.channels.keys()
    assert [name for name in graph.channels if not internals.is_internal(name)] == [reserved.ROOT]


def test_an_interrupts_id_tells_how_many_answers_came_before_it():
    graph = single(lambda state: {"n": interrupt("?") + interrupt("?")}, InMemorySaver())
    graph.invoke({}, THREAD)
    graph.invoke(Command(resume=1), THREAD)
    (task,) = graph.get_state(THREAD).tasks

    assert internals.answers_before(task.interrupts[0].id, f"a:{task.id}", 5) == 1


@pytest.mark.parametrize(
    "file", sorted(Path(internals.__file__).parents[1].rglob("*.py")), ids=lambda f: f.name
)
def test_the_worker_is_python_3_10_and_only_one_module_imports_what_is_private(file):
    tree = ast.parse(file.read_text(encoding="utf-8"), feature_version=(3, 10))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    names = [f"{node.module}.{alias.name}" for node in imports for alias in node.names]

    assert not any(name.startswith("inspector") for name in names)
    assert any("._" in name for name in names) <= (file.parent.name == "internals")
