"""What a live step and a reload cost, beside LangGraph in this process.

Run from the project's root: python -m benchmarks.live
"""

import importlib
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.timing import measure, print_table
from inspector.history import History
from inspector.replay import (
    Attempt,
    Job,
    LocalRunner,
    OneTask,
    RunOptions,
    Start,
    Steps,
    StepStored,
    recorded_tasks,
)
from inspector.sources import open_database

STEPS = 60
RELOADS = 7
CONVERSATIONS = (2, 100, 1000)

GRAPH = """\
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph


def reply(state):
    return {"messages": [AIMessage("version 0")]}


builder = StateGraph(MessagesState).add_node(reply)
builder.add_edge(START, "reply").add_edge("reply", "reply")
"""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def langgraph_steps(db: Path, thread: str, messages: int) -> float:
    """Records the thread, a step with each call."""
    config: Any = {"configurable": {"thread_id": thread}}
    with SqliteSaver.from_conn_string(str(db)) as saver:
        graph = importlib.import_module("talk").builder.compile(saver)
        graph.invoke({"messages": ["x" * 500] * messages}, config, interrupt_after="*")
        step = lambda: graph.invoke(None, config, interrupt_after="*")  # noqa: E731
        return statistics.median(seconds(step) for _ in range(STEPS))


def live_steps(runner: LocalRunner, history: History) -> tuple[float, float]:
    """From one pause to the next, and the median of the first steps of new forks."""
    start, pauses = Start(history, history.branch()[2]), []

    def pause(stored: StepStored) -> bool:
        pauses.append(time.perf_counter())
        return len(pauses) <= STEPS

    def first_step() -> float:
        pauses.clear()
        began = time.perf_counter()
        runner.run(
            Attempt(start, Steps(on_checkpoint=lambda s: not pause(s))),
            Job(RunOptions(tokens=True)),
        )
        return pauses[0] - began

    runner.run(Attempt(start, Steps(on_checkpoint=pause)), Job(RunOptions(tokens=True)))
    paused = statistics.median(later - earlier for earlier, later in pairwise(pauses))
    return paused, statistics.median(first_step() for _ in range(RELOADS))


def step_rows(db: Path, runner: LocalRunner) -> Iterator[list[str]]:
    for messages in CONVERSATIONS:
        native = langgraph_steps(db, str(messages), messages)
        with open_database(str(db)) as opened:
            ours, first = live_steps(runner, History(opened, str(messages)))
        cells = [f"{each * 1000:.1f} ms" for each in (native, ours, first)]
        yield [f"{messages:,}", *cells[:2], f"{ours / native:.2f}", cells[2]]


def reload_row(db: Path, file: Path, runner: LocalRunner) -> list[str]:
    with open_database(str(db)) as opened:
        history = History(opened, str(CONVERSATIONS[0]))
        task = recorded_tasks(history)[0]

        def save_and_diff(version: int) -> float:
            began = time.perf_counter()
            file.write_text(GRAPH.replace("version 0", f"version {version}"))
            runner.describe(history, Job(), fresh=True)
            (change, *_) = runner.run(OneTask(task).attempt(), Job()).changes
            assert f"version {version}" in repr(change.new)
            return time.perf_counter() - began

        # In turns, so that both meet the same load.
        pairs = [
            (measure([sys.executable, file]).seconds, save_and_diff(version + 1))
            for version in range(RELOADS)
        ]
    imported, reloaded = map(statistics.median, zip(*pairs, strict=True))
    return [f"{imported:.2f} s", f"{reloaded:.2f} s", f"{reloaded / imported:.2f}"]


def main() -> None:
    with TemporaryDirectory() as folder:
        file, db = Path(folder, "talk.py"), Path(folder, "state.db")
        file.write_text(GRAPH)
        sys.path.insert(0, folder)
        with LocalRunner("talk.py:builder", sys.executable, Path(folder)) as runner:
            print_table(
                ["messages", "LangGraph's step", "live step", "ratio", "fork and first step"],
                step_rows(db, runner),
            )
            print_table(
                ["importing the graph", "save to new diff", "ratio"],
                [reload_row(db, file, runner)],
            )


if __name__ == "__main__":
    main()
