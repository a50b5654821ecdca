"""What a rebuilt request, twenty trials and the file of captured calls cost.

Run from the project's root: python -m benchmarks.calls
"""

import importlib
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from langchain_core.messages import convert_to_openai_messages
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.live import seconds
from benchmarks.make_databases import prose, search, think
from benchmarks.timing import print_table
from inspector.analysis.calls.captured import CallKeeper
from inspector.history import History
from inspector.protocol.calls import Begun, Caller, Ended, HttpRequest
from inspector.protocol.rows import Blob
from inspector.replay import (
    Experiment,
    Job,
    LocalRunner,
    RecordedTask,
    recorded_tasks,
    run_trials,
)
from inspector.replay.calls.rebuilding import rebuild
from inspector.sources import open_database, parse_address
from tests.support.models import ModelServer

RUNS = 15
TRIALS, JOBS, WAIT = 20, 4, 1.0
REPAINT = 0.05
TURNS = 500
RETRIEVAL = 0.05

GRAPH = """
import time
from langgraph.graph import START, MessagesState, StateGraph

before_the_call = []


def ask(state):
    start = time.perf_counter()
    time.sleep(state["wait"])
    prompt = [("system", "Be brief."), *state["messages"]]
    before_the_call.append(time.perf_counter() - start)
    return dict(messages=[model.invoke(prompt)])


class State(MessagesState):
    wait: float


builder = StateGraph(State).add_node(ask).add_edge(START, "ask")
"""


def recorded(folder: Path, messages: int, wait: float) -> tuple[RecordedTask, float]:
    """A task, and its node's own time up to its call."""
    app, thread = importlib.import_module("asking"), f"{messages}-{wait}"
    config: Any = {"configurable": {"thread_id": thread}}
    start = {"messages": [prose(number, 60) for number in range(messages)], "wait": wait}
    with SqliteSaver.from_conn_string(str(folder / "state.db")) as saver:
        app.builder.compile(saver).invoke(start, config)
    history = History(open_database(str(folder / "state.db")), thread)
    return recorded_tasks(history, ["ask"])[0], app.before_the_call[-1]


def rebuilds(folder: Path, runner: LocalRunner) -> Iterator[list[str]]:
    for messages, wait in ((10, 0), (200, 0), (200, RETRIEVAL)):
        task, own = recorded(folder, messages, wait)
        assert rebuild(runner, task, Job()).calls[0].source == "rebuilt"
        taken = statistics.median(
            seconds(lambda t=task: rebuild(runner, t, Job())) for _ in range(RUNS)
        )
        name = f"a rebuilt request: {messages} messages, a node of {own * 1000:.0f} ms"
        yield [name, f"{taken * 1000:.0f} ms", f"{(2 * own + REPAINT) * 1000:.0f} ms"]


def trials(folder: Path, runner: LocalRunner, server: ModelServer) -> list[str]:
    task, _ = recorded(folder, 2, 0)
    server.script = lambda _: time.sleep(WAIT) or "It is on its way."
    run_trials(runner, Experiment([task], JOBS, JOBS), Job())
    taken = seconds(lambda: run_trials(runner, Experiment([task], TRIALS, JOBS), Job()))
    name = f"{TRIALS} trials in {JOBS} jobs, on a server that waits {WAIT:.0f} s"
    return [name, f"{taken:.1f} s", f"{1.5 * WAIT * TRIALS / JOBS:.1f} s"]


def captured(folder: Path) -> list[str]:
    """The messages of long.db, with a call at each of its steps that is sent all before it."""
    serde, messages = JsonPlusSerializer(), list[Any]()
    distinct = 0
    keeper = CallKeeper(parse_address(str(folder / "long.db")), "long", 0, encrypted=False)
    for step in range(2 * TURNS):
        written = (search if step % 2 else think)({"turn": (step + 1) // 2})
        reply = Blob(*serde.dumps_typed(written["messages"][0]))
        caller = Caller(f"{step:036}", f"{step:036}", ("think",), ())
        http = HttpRequest("/chat/completions", {"model": "model", "messages": messages})
        keeper.keep(Begun(step, caller, None, None, None), Ended(step, reply=reply, http=http))
        messages += convert_to_openai_messages(written["messages"])
        distinct += len(reply.data)
    keeper.close()
    size = (folder / "long.db.calls").stat().st_size
    name = f"captured calls of {2 * TURNS:,} steps, with {distinct / 1000:,.0f} kB of messages"
    return [name, f"{size / 1000:,.0f} kB", f"{2 * distinct / 1000:,.0f} kB"]


def main() -> None:
    with TemporaryDirectory() as name, ModelServer(lambda _: "It is on its way.") as server:
        folder = Path(name)
        (folder / "asking.py").write_text(server.client_source("openai") + GRAPH, encoding="utf-8")
        sys.path.append(name)
        with LocalRunner("asking.py:builder", folder=folder) as runner:
            rows = [*rebuilds(folder, runner), trials(folder, runner, server), captured(folder)]
    print_table(("", "measured", "target"), rows)


if __name__ == "__main__":
    main()
