"""`inspector record` around programs that are not changed for it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.replay.conftest import OLD_PYTHON
from tests.support.commands import INSPECTOR, run_process
from tests.support.dev_server import PROJECTS, QUESTION, DevServer, langgraph_cli
from tests.support.models import ModelServer, Reply
from tests.support.screen import opened

RUNS = "inspector-runs.db"

SHOP = """
    from dataclasses import dataclass
    from typing import TypedDict
    from langgraph.graph import START, StateGraph

    @dataclass
    class Shop:
        rate: float
        api_key: str = ""

    class Order(TypedDict, total=False):
        net: int
        total: float
        receipt: str

    def tax(state, runtime):
        return {"total": state["net"] * runtime.context.rate}

    def pay(state):
        if state["total"] < 0:
            raise ValueError("a negative total")
        return {"receipt": f"paid {state['total']}"}

    builder = StateGraph(Order, context_schema=Shop).add_sequence([tax, pay])
    graph = builder.add_edge(START, "tax").compile()
    print(graph.invoke({"net": int(input() or -10)}, context=Shop(1.5, "hush-hush-hush")))
    open("ran.txt", "a").write("finished ")
"""


@pytest.fixture
def shop(project):
    project.write(SHOP)
    return project.record(input="\n")


async def test_a_script_with_no_saver_is_recorded_opened_edited_and_resumed(
    shop, inspector, monkeypatch
):
    (thread,) = inspector("threads", RUNS, "--json").json

    assert (shop.status, shop.stdout) == (1, "")
    assert "ValueError: a negative total" in shop.stderr
    assert "Recorded 1 thread, 3 checkpoints" in shop.stderr
    assert (thread["thread"], thread["status"], thread["node"]) == ("run-1", "error", "pay")
    (task,) = inspector("show", RUNS, "run-1", "--json").json["tasks"]
    assert 'raise ValueError("a negative total")' in task["traceback"]
    assert "app.py" in inspector("show", RUNS, "run-1").stdout
    assert not any(b"hush-hush" in file.read_bytes() for file in Path().glob("inspector-runs*"))

    chosen = []
    monkeypatch.setattr("inspector.cli.open.open_screen", lambda address, _: chosen.append(address))
    assert inspector("open").status == 0
    async with opened(chosen[0].label, "run-1", at="0") as screen:
        await screen.press("2")
        await screen.select("net")
        await screen.press("e")
        await screen.enter("10")
        await screen.press("r", "enter")
        assert "a secret in context.api_key" in screen.text
        await screen.enter('{"api_key": "another"}')
        assert "is done" in screen.status

    assert (
        inspector("show", RUNS, "run-1-fork-1", "--json").json["values"]["receipt"] == "paid 15.0"
    )
    assert not Path("ran.txt").exists()


BEHAVIOURS = """
    import asyncio, json, operator, sys, threading, warnings
    from typing import Annotated, Any, TypedDict
    from langgraph.channels import UntrackedValue
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.func import entrypoint, task
    from langgraph.graph import START, StateGraph
    from langgraph.types import Command, Send, interrupt

    warnings.simplefilter("error", ResourceWarning)

    class State(TypedDict, total=False):
        log: Annotated[list, operator.add]
        held: Any
        unseen: Annotated[str, UntrackedValue(str)]

    def note(name):
        return lambda state: {"log": [name]}

    def awkward(state, config):
        print(sorted(config["configurable"]), "sitecustomize" in str(sys.path))
        cycle = []
        cycle.append(cycle)
        held = {"lock": threading.Lock(), "rest": (n for n in range(3)), "cycle": cycle, "n": 1}
        return {"held": held, "unseen": "untracked"}

    inner = StateGraph(State).add_node("deep", note("deep")).add_edge(START, "deep").compile()
    builder = StateGraph(State).add_node("a", note("a")).add_node("sub", inner)
    builder.add_node("sent", note("sent")).add_node("ask", lambda s: {"log": [interrupt("?")]})
    builder.add_edge(START, "a").add_edge("a", "sub").add_edge("sent", "ask")
    builder.add_conditional_edges("sub", lambda state: [Send("sent", {}), Send("sent", {})])
    odd = StateGraph(State).add_node(awkward).add_edge(START, "awkward").compile()

    @task
    def double(n):
        return n * 2

    @entrypoint()
    def flow(n):
        return double(n).result()

    def history(graph, config):
        steps = graph.get_state_history(config)
        return [[s.config["configurable"]["checkpoint_id"], s.values, s.next] for s in steps]

    if __name__ == "__main__":
        bare = builder.compile()
        print(bare.invoke({})["log"], asyncio.run(bare.ainvoke({}))["log"])
        print([event["type"] for event in bare.stream({}, stream_mode="debug")])
        print(list(odd.invoke({})["held"]["rest"]), flow.invoke(4))
        for refused in (lambda: bare.get_state({}), lambda: bare.invoke(Command(resume=1))):
            try:
                refused()
            except Exception as error:
                print(error)
        oracle, config = [], {"configurable": {"thread_id": "1"}}
        for durability in ("async", "exit"):
            saved = builder.compile(InMemorySaver())
            saved.invoke({}, config, durability=durability)
            saved.update_state(config, {"log": ["by hand"]}, as_node="sent")
            saved.invoke(None, config, durability=durability)
            print(saved.invoke(Command(resume="yes"), config, durability=durability))
            oracle.append(history(saved, config))
        with open("oracle.json", "w") as file:
            json.dump(oracle, file)
"""


@pytest.mark.parametrize("python", [sys.executable, OLD_PYTHON], ids=["newest", "1.0"])
def test_the_program_sees_no_difference_and_every_run_is_there(project, inspector, python):
    if not os.path.exists(python):
        pytest.skip("there is no environment with LangGraph 1.0: `make test` creates it")
    project.write(BEHAVIOURS)
    alone = subprocess.run([python, "app.py"], capture_output=True, text=True, check=True)

    watched = project.record(python=python)

    assert (watched.status, watched.stdout) == (0, alone.stdout)
    assert watched.stderr.removeprefix(alone.stderr).startswith("Recorded ")
    threads = {row["thread"]: row["status"] for row in inspector("threads", RUNS, "--json").json}
    assert threads == {
        **dict.fromkeys(["run-1", "run-2", "run-3"], "interrupted"),
        **dict.fromkeys(["run-4", "run-5", "1", "1-2"], "done"),
    }
    for thread, steps in zip(
        ["1", "1-2"], json.loads(Path("oracle.json").read_text()), strict=True
    ):
        rows = inspector("history", RUNS, thread, "--full", "--json").json
        found = [[r["id"], {"log": []} | r["values"], r["next"]] for r in rows if not r["ns"]]
        assert found == steps[::-1]
    awkward = inspector("show", RUNS, "run-4", "--json").json["values"]
    assert awkward["held"]["n"] == 1
    assert awkward["held"]["lock"] == {"$unknown": "a lock, which could not be recorded"}
    assert "unseen" not in awkward
    assert "could not be recorded" in inspector("resume", RUNS, "run-4", "--input", "{}").stderr

    answered = inspector("resume", RUNS, "run-2", "--answer", "yes", "--json").json

    assert answered["values"]["log"] == ["a", "a", "deep", "sent", "sent", "yes"]


def test_a_graph_that_only_main_holds_is_reached_without_its_run(project, inspector):
    project.write("""
        from langgraph.graph import START, StateGraph

        def main():
            builder = StateGraph(dict).add_node("a", lambda state: {"n": state["n"] + 1})
            builder.add_edge(START, "a").compile().invoke({"n": 1})
            open("finished", "x").close()

        if __name__ == "__main__":
            main()
    """)
    project.record()

    assert inspector("resume", RUNS, "run-1", "--at", "0", "--json").json["ran"] == ["a"]


@pytest.mark.parametrize("made", ["with opened() as graph", "if graph := compiled(['pay'])"])
def test_a_builder_does_not_stand_for_a_graph_that_has_breakpoints(project, inspector, made):
    project.write(f"""
        from contextlib import contextmanager
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.graph import START, StateGraph

        builder = StateGraph(dict).add_sequence([("plan", lambda s: s), ("pay", lambda s: s)])
        builder.add_edge(START, "plan")

        def compiled(before):
            return builder.compile(InMemorySaver(), interrupt_before=before)

        @contextmanager
        def opened():
            yield compiled(["pay"])

        if __name__ == "__main__":
            {made}:
                graph.invoke({{"n": 1}}, {{"configurable": {{"thread_id": "t"}}}})
    """)
    project.record()

    assert inspector("resume", RUNS, "t", "--at", "0", "--json").json["ran"] == ["plan"]


TESTS = """
    import multiprocessing
    import pytest
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph

    def build():
        builder = StateGraph(dict).add_node("a", lambda state: {"n": state["n"] + 1})
        return builder.add_edge(START, "a").compile(InMemorySaver())

    def run(n):
        return build().invoke({"n": n}, {"configurable": {"thread_id": "1"}})

    def test_one():
        run(1)

    def test_pool():
        with multiprocessing.Pool(2) as pool:
            assert len(pool.map(run, range(3))) == 3
"""


def test_each_test_and_each_worker_process_gets_threads_of_its_own(project, inspector):
    project.write(TESTS, "test_app.py")

    options = "-q", "--disable-plugin-autoload", "-p", "no:cacheprovider"
    assert project.record("-m", "pytest", *options).status == 0

    names = {row["thread"] for row in inspector("threads", RUNS, "--json").json}
    assert names == {"test_one/1", "test_pool/1", "test_pool/1-2", "test_pool/1-3"}
    resumed = inspector("resume", RUNS, "test_one/1", "--at", "0", "--json").json
    assert resumed["ran"] == ["a"]


AGENT = """
from dataclasses import dataclass
from langchain.agents import create_agent
from langgraph.checkpoint.sqlite import SqliteSaver

@dataclass
class Caller:
    user: str

def pay() -> str:
    "Pay the bill."
    raise TimeoutError("the bank is slow")

agent = create_agent(model, [pay], system_prompt="Be thrifty.", context_schema=Caller)
if __name__ == "__main__":
    ask = {"messages": [("user", "Pay it")]}
    with SqliteSaver.from_conn_string("state.db") as saver:
        for graph in (agent, agent.copy({"checkpointer": saver})):
            try:
                graph.invoke(ask, {"configurable": {"thread_id": "t"}}, context=Caller("ada"))
            except TimeoutError:
                pass
"""


def test_calls_tracebacks_and_context_are_kept_also_beside_a_real_saver(project, inspector):
    with ModelServer(lambda request: Reply(calls=[("pay", {})])) as server:
        project.write(server.client_source("anthropic") + AGENT)
        assert project.record().status == 0

        for db in (RUNS, "state.db"):
            (call,) = inspector("calls", db, "t", "--json").json
            (task,) = inspector("show", db, "t", "--json").json["tasks"]
            assert (call["source"], call["messages"][0]["content"]) == ("captured", "Be thrifty.")
            assert "the bank is slow" in task["traceback"]
        assert len(inspector("threads", RUNS, "--json").json) == 1
        # It needs neither the graph's name nor the context.
        assert "the bank is slow" in inspector("resume", "state.db", "t", "--json").json["error"]
        assert len(server.requests) == 2


def test_the_dev_servers_runs_are_there_while_it_runs(project, inspector):
    shutil.copytree(PROJECTS / "python", project.folder, dirs_exist_ok=True)
    under = [*INSPECTOR, "record", "--"]
    with DevServer(langgraph_cli(), project.folder, "--no-reload", under=under) as server:
        thread = server.run("chat", QUESTION, context={"city": "Oslo"})
        failed = server.run("batch", {"numbers": [3, 0]})
        wait_until(lambda: "raise OutOfStock" in inspector("show", RUNS, failed, "--json").stdout)
        states = server.history(thread)

    rows = inspector("history", RUNS, thread, "--json").json
    assert [row["id"] for row in rows] == [s["checkpoint"]["checkpoint_id"] for s in states[::-1]]
    assert "recording has stopped" not in (project.folder / "server.log").read_text()
    resumed = inspector("resume", RUNS, thread, "--at", "0", "--json").json
    assert "Oslo" in resumed["values"]["messages"][-1]["content"]


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (["-I", "-c", "pass"], "no Python 3.10 or newer started with the recorder"),
        (["-c", "pass"], "never imported LangGraph"),
        (["-c", "import langgraph.graph"], "no graph ran"),
    ],
)
def test_it_says_why_nothing_was_recorded(project, words, why):
    outcome = project.record(*words)

    assert (outcome.status, os.listdir()) == (0, [])
    assert why in outcome.stderr


def test_a_hidden_sitecustomize_still_runs_and_the_exit_status_is_the_programs(project):
    project.write("print('customized')", "sitecustomize.py")

    outcome = project.record("-c", "raise SystemExit(7)", env={"PYTHONPATH": str(project.folder)})

    assert (outcome.status, outcome.stdout.count("customized")) == (7, 2)


def test_a_command_that_is_not_there_is_refused(project):
    outcome = run_process("record", "--", "no-such-program")

    assert (outcome.status, "cannot be started" in outcome.stderr) == (2, True)


LOOP = """
    import os, shutil, time
    from langgraph.graph import START, StateGraph
    graph = StateGraph(dict).add_node("a", lambda state: state).add_edge(START, "a").compile()
"""


def test_a_file_that_cannot_be_written_does_not_fail_the_program(project):
    project.write(f"{LOOP}\n    shutil.rmtree('out')\n    print(graph.invoke({{'n': 1}}))")
    os.mkdir("out")

    outcome = run_process("record", "--into", "out/runs.db", "--", sys.executable, "app.py")

    assert (outcome.status, outcome.stdout) == (0, "{'n': 1}\n")
    assert "Recording has stopped" in outcome.stderr


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such signal to pass on")
def test_the_file_grows_while_the_program_runs_and_a_signal_is_passed_on(project, inspector):
    project.write(f"{LOOP}\n    graph.invoke({{'n': 1}})\n    time.sleep(600)")
    command = [*INSPECTOR, "record", "--", sys.executable, "app.py"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as recorder:
        wait_until(lambda: '"done"' in inspector("threads", RUNS, "--json").stdout)
        recorder.terminate()

        assert "Recorded 1 thread" in recorder.stderr.read()
    assert recorder.returncode == -signal.SIGTERM
