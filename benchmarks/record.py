"""What `record` adds to a step of a graph that holds 200 messages: python -m benchmarks.record"""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.timing import ENVIRONMENT, print_table

RUNS = 5
APP = """
import sys, time
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph

STEPS = 300

class State(MessagesState):
    n: int

def step(state):
    return {"n": state["n"] + 1, "messages": [AIMessage(f"reply {state['n']} " * 20, id="last")]}

builder = StateGraph(State).add_node(step).add_edge(START, "step")
builder.add_conditional_edges("step", lambda state: "step" if state["n"] < STEPS else END)
graph = builder.compile(InMemorySaver() if sys.argv[1] == "InMemorySaver" else None)
past = [(HumanMessage, AIMessage)[i % 2](f"message {i} " * 20) for i in range(199)]
config = {"configurable": {"thread_id": "t"}, "recursion_limit": 2 * STEPS}
start = time.perf_counter()
graph.invoke({"n": 0, "messages": past}, config)
print((time.perf_counter() - start) / STEPS * 1000)
"""


def milliseconds(folder: str, saver: str, *under: str) -> float:
    command = [*under, sys.executable, "app.py", saver]
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, check=True)
    return float(done.stdout)


def row(folder: str, saver: str) -> list[str]:
    record = [sys.executable, "-m", "inspector", "record", "--"]
    pairs = [
        (milliseconds(folder, saver), milliseconds(folder, saver, *record)) for _ in range(RUNS)
    ]
    alone, recorded = map(median, zip(*pairs, strict=True))
    return [saver, *(f"{figure:.1f} ms" for figure in (alone, recorded, recorded - alone))]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "app.py").write_text(APP, encoding="utf-8")
        rows = (row(folder, saver) for saver in ("none", "InMemorySaver"))
        print_table(["saver", "alone", "recorded", "added"], rows)


if __name__ == "__main__":
    main()
