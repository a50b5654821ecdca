"""How `calls --rebuild` and `verify --all` grow with a chat, and when their first row comes.

Run from the project's root: python -m benchmarks.long_chat
"""

import importlib
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.make_databases import prose
from benchmarks.timing import ENVIRONMENT, INSPECTOR, print_table
from tests.support.models import ModelServer

STEPS = (30, 300, 600)
STEPS_IN_A_TURN = 3
WORK = (("calls", "--rebuild"), ("verify", "--all", "--recorded-replies"))

GRAPH = """
from langgraph.graph import START, MessagesState, StateGraph


def ask(state):
    return dict(messages=[model.invoke([("system", "Be brief."), *state["messages"]])])


builder = StateGraph(MessagesState).add_node(ask).add_edge(START, "ask")
"""


def record(path: Path, steps: int) -> None:
    config: Any = {"configurable": {"thread_id": "chat"}}
    with SqliteSaver.from_conn_string(str(path)) as saver:
        graph = importlib.import_module("chatting").builder.compile(saver)
        for turn in range(steps // STEPS_IN_A_TURN):
            graph.invoke({"messages": [prose(turn, 60)]}, config)


def timed(path: Path, name: str, *options: str) -> str:
    command = [str(INSPECTOR), name, str(path), "chat", *options, "--graph", "chatting.py:builder"]
    start, before = time.perf_counter(), os.times()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=ENVIRONMENT, cwd=path.parent
    ) as process:
        assert process.stdout
        process.stdout.readline()
        first = time.perf_counter() - start
        process.stdout.read()
    assert process.returncode == 0
    whole, used = time.perf_counter() - start, os.times().children_user - before.children_user
    return f"{whole:.1f} s ({used:.1f} s of CPU), first row at {first:.1f} s"


def main() -> None:
    rows = []
    with TemporaryDirectory() as name, ModelServer(lambda r: prose(len(r.turns), 60)) as server:
        source = server.client_source("openai") + GRAPH
        (Path(name) / "chatting.py").write_text(source, encoding="utf-8")
        sys.path.append(name)
        for steps in STEPS:
            record(path := Path(name) / f"{steps}.db", steps)
            size = f"{path.stat().st_size / 1e6:.1f} MB"
            rows.append([str(steps), size, *(timed(path, *work) for work in WORK)])
    print_table(("steps", "size", *(f"`{' '.join(work)}`" for work in WORK)), rows)


if __name__ == "__main__":
    main()
