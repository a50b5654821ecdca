"""Programs give the same output, exit status and requests alone and under `record`."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.commands import INSPECTOR, posix_only
from tests.support.models import ModelServer, Reply

RECORD = [*INSPECTOR, "record", "--"]
RUNS = "inspector-runs.db"
ROOT = Path(__file__).parents[2]

# The README's two tours are runs of these graphs.
TOURS = """
    from sample_graphs import oncall, refund
    from langgraph.checkpoint.memory import InMemorySaver

    for saver in (None, InMemorySaver()):
        config = {"configurable": {"thread_id": "tour"}} if saver else None
        graph = oncall.graph.copy({"checkpointer": saver})
        asked = graph.invoke({"messages": [("user", "Why is checkout slow?")]}, config)
        print([(each.type, each.content) for each in asked["messages"]])
    for update in refund.graph.stream({"messages": [("user", "Refund order 4812, SPRING.")]}):
        print(*update)
"""

WATCHED = """
    import asyncio, random, sys, threading
    from concurrent.futures import ThreadPoolExecutor
    from dataclasses import dataclass
    from functools import cached_property
    from typing import Annotated, Any, TypedDict
    from unittest.mock import MagicMock
    from langchain.agents import create_agent
    from langchain_core.language_models import SimpleChatModel
    from langchain_core.messages import ToolMessage
    from langgraph.channels import LastValue
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from pydantic import BaseModel, computed_field, field_validator

    touched = []
    random.seed(1)

    class Cart(BaseModel):
        prices: list[int]
        @computed_field
        @cached_property
        def total(self) -> int:
            touched.append("total")
            return sum(self.prices)
        @field_validator("prices")
        @classmethod
        def checked(cls, prices):
            touched.append("validator")
            return prices

    class Lazy:
        def __getattr__(self, name):
            touched.append(name)
            raise AttributeError(name)
        def __repr__(self):
            touched.append("repr")
            return "Lazy"

    class Declined(Exception):
        def __str__(self):
            touched.append("str")
            return "declined"

    class Noted(LastValue):
        def checkpoint(self):
            touched.append("checkpoint")
            return super().checkpoint()

    class Echo(SimpleChatModel):
        @property
        def _llm_type(self):
            touched.append("_llm_type")
            return "echo"
        def _call(self, messages, *_, **__):
            return "echo"

    @dataclass
    class Context:
        client: Any
        cart: Cart

    class State(TypedDict, total=False):
        cart: Cart
        held: Any
        noted: Annotated[int, Noted(int)]

    def ship(state):
        cart = state["cart"].model_copy(update={"prices": [*state["cart"].prices, 5]})
        Echo().invoke([ToolMessage("done", tool_call_id="1", artifact=state["held"][0])])
        return {"cart": cart, "noted": 1}

    def charge(state):
        print(state["cart"].total, list(state["held"][2]))
        raise Declined(Lazy())

    graph = StateGraph(State, context_schema=Context).add_sequence([ship, charge])
    graph, mock = graph.add_edge(START, "ship").compile(), MagicMock()
    given = {"cart": Cart(prices=[10]), "held": [Lazy(), mock, iter("ab"), threading.Lock()]}
    context = Context(mock, given["cart"])
    try:
        graph.invoke(given, {"configurable": {"lazy": Lazy()}}, context=context)
    except Declined:
        print(touched, mock.mock_calls)

    def look_up(order: int) -> str:
        "Look up an order."
        with ThreadPoolExecutor(1) as pool:
            return " ".join(each.text for each in pool.map(model.invoke, ["a", "b"]))

    ask = {"messages": [("user", "Where is it?")]}
    agent = create_agent(model, [look_up], system_prompt="Be brief.")
    print(agent.invoke(ask)["messages"][-1].text)
    print([chunk.text for chunk, _ in agent.stream(ask, stream_mode="messages")])
    agent = agent.copy({"checkpointer": InMemorySaver()})
    config = {"configurable": {"thread_id": 0}}
    print(len(asyncio.run(agent.ainvoke(ask, config))["messages"]), random.random())
    print(sys.stdin.read(), file=sys.stderr)
    sys.exit(3)
"""


def answer(request):
    if request.tools and request.turns[-1].role == "user":
        return Reply(calls=[("look_up", {"order": 7})])
    return f"So: {request.turns[-1].text}"


def both_ways(project, source, server=None):
    """Run a program alone and recorded. Return how each went, and what `record` said after it."""
    project.write(source)
    outcomes = []
    for under in ([], RECORD):
        done = subprocess.run(
            [*under, sys.executable, "app.py"],
            input="typed",
            capture_output=True,
            text=True,
            env=os.environ | {"PYTHONPATH": str(ROOT), "PYTHONHASHSEED": "0"},
        )
        own, *said = re.split(r"(?m)^(?=Recorded \d|Nothing was recorded)", done.stderr)
        sent = json.dumps([request.body for request in server.requests] if server else [])
        outcomes.append((done.returncode, done.stdout, own, re.sub(r"toolu_\w+", "id", sent)))
        if server:
            server.requests.clear()
    return *outcomes, "".join(said)


def test_the_readmes_tours(project, inspector):
    alone, recorded, said = both_ways(project, TOURS)

    assert "I paged the engineer" in alone[1]
    assert (alone[0], recorded[0], sorted(recorded[1].split())) == (1, 1, sorted(alone[1].split()))
    ids = re.compile(r"id '[\w-]+'")
    assert ids.sub("", recorded[2]) == ids.sub("", alone[2])
    assert said.startswith("Recorded 3 threads")
    for thread in ("run-1", "tour"):
        calls = inspector("calls", RUNS, thread, "--json").json
        assert {call["source"] for call in calls} == {"captured"}


def test_objects_that_notice_a_look_and_a_real_client(project, inspector):
    with ModelServer(answer) as server:
        client = server.client_source("anthropic").replace("\n", "\n    ")
        alone, recorded, said = both_ways(project, f"\n    {client}{WATCHED}", server)

    assert (alone[0], alone[1][:13], alone[2]) == (3, "15 ['a', 'b']", "typed\n")
    assert recorded == alone
    assert said.startswith("Recorded 4 threads")
    for thread in ("run-2", "run-3", "0"):
        assert len(inspector("calls", RUNS, thread, "--json").json) == 4


COUNTING = """
    import os, signal, sys, time
    for name in ("SIGINT", "SIGUSR1", "SIGHUP", "SIGWINCH"):
        signal.signal(getattr(signal, name), lambda number, _: print(number, flush=True))
    print(signal.getsignal(signal.SIGQUIT), signal.pthread_sigmask(signal.SIG_BLOCK, []))
    print(sorted(os.listdir("/dev/fd")), open(int(sys.argv[1]), "w").write("passed"), flush=True)
    while True:
        time.sleep(1)
"""


def signalled(under):
    ours, theirs = os.pipe()
    with subprocess.Popen(
        [*under, sys.executable, "app.py", str(theirs)],
        pass_fds=[theirs],
        stdout=subprocess.PIPE,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGQUIT, signal.SIG_IGN),
    ) as process:
        os.close(theirs)
        with open(ours) as passed:
            seen = [passed.read(), process.stdout.readline(), process.stdout.readline()]
        for number in (signal.SIGINT, signal.SIGUSR1, signal.SIGHUP, signal.SIGWINCH):
            for send in (os.killpg, os.kill):
                send(process.pid, number)
                seen.append(process.stdout.readline())
                time.sleep(0.2)  # Two of one signal at once may count as one.
        process.terminate()
        return seen, process.stdout.read(), process.wait()


@posix_only
def test_descriptors_signals_and_the_way_of_dying_are_the_programs(project):
    project.write(COUNTING)

    alone = signalled([])

    assert (alone[0][0], *alone[1:]) == ("passed", b"", -signal.SIGTERM)
    assert signalled(RECORD) == alone


TWO_RUNS = """
    import sys
    from langgraph.graph import START, StateGraph
    graph = StateGraph(dict).add_node("a", lambda state: state).add_edge(START, "a").compile()
    print(graph.invoke({"n": 1}), flush=True)
    graph.invoke({"n": sys.stdin.read()})
"""


@posix_only
@pytest.mark.parametrize(("kill", "threads"), [("kill", 2), ("killpg", 1)])
def test_a_killed_recorder_loses_nothing_and_leaves_no_spool(project, inspector, kill, threads):
    project.write(TWO_RUNS)
    (abandoned := project.folder / "tmp" / "inspector-record-old").mkdir(parents=True)
    (abandoned / "lock").touch()
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    environment = os.environ | {"TMPDIR": str(abandoned.parent)}
    command = [*RECORD, sys.executable, "app.py"]

    with subprocess.Popen(command, env=environment, process_group=0, **pipes) as recorder:
        recorder.stdout.readline()
        getattr(os, kill)(recorder.pid, signal.SIGKILL)
        _, said = recorder.communicate()

    assert f"Recorded {threads} thread" in said.decode()
    assert [row["status"] for row in inspector("threads", RUNS, "--json").json] == [
        "done"
    ] * threads
    assert os.listdir("tmp") == []
