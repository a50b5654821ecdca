"""What the seal adds to a whole `verify`, against a copy of the package that has none.

Run from the project's root: python -m benchmarks.seal
"""

import compileall
import runpy
import shutil
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.timing import ROOT, measure, print_table
from tests.support.models import ModelServer, Reply

RUNS = 9
TURNS = 25

GRAPH = """
from langchain.agents import create_agent

def look_up(order: int) -> str:
    "Look an order up."
    return f"Order {order} is on its way. " * 20

graph = create_agent(model, [look_up])
"""
WITHOUT_THE_SEAL = {
    "worker/seal/guards.py": "install = close = lambda: None",
    "worker/seal/views.py": "install = lambda: None",
    "worker/run/supervisor.py": "Supervisor._sealed = lambda *it: contextlib.nullcontext(it[-1])",
}


def script(request):
    asked = sum(turn.role == "tool" for turn in request.turns)
    return Reply(calls=[("look_up", {"order": asked})]) if asked < TURNS else "All are on time."


def copy_of_the_package(folder: Path, additions: dict[str, str]) -> list[object]:
    """Return the words that run it."""
    shutil.copytree(ROOT / "inspector", folder / "inspector")
    for name, line in additions.items():
        with open(folder / "inspector" / name, "a", encoding="utf-8") as file:
            file.write(f"\n{line}\n")
    compileall.compile_dir(folder, quiet=1)
    return ["env", f"PYTHONPATH={folder}", sys.executable, "-P", "-m", "inspector"]


def main() -> None:
    with TemporaryDirectory() as name, ModelServer(script) as server:
        folder = Path(name)
        app, db = folder / "app.py", folder / "state.db"
        app.write_text(server.client_source("openai") + GRAPH, encoding="utf-8")
        with SqliteSaver.from_conn_string(str(db)) as saver:
            graph = runpy.run_path(str(app))["graph"].copy({"checkpointer": saver})
            graph.invoke(
                {"messages": ["Where are my orders?"]}, {"configurable": {"thread_id": "t"}}
            )
        sealed = copy_of_the_package(folder / "sealed", {})
        bare = copy_of_the_package(folder / "bare", WITHOUT_THE_SEAL)
        verify = ["verify", db, "t", "--graph", f"{app}:graph", "--python", sys.executable]
        works = {
            "one task": ["--node", "model", "--at", "0"],
            f"{2 * TURNS + 1} tasks": ["--all"],
        }
        rows = []
        for work, words in works.items():
            pairs = [
                [measure([*each, *verify, *words]).processor_seconds for each in (sealed, bare)]
                for _ in range(RUNS)
            ]
            times = [f"{statistics.median(side):.2f} s" for side in zip(*pairs, strict=True)]
            added = statistics.median(with_it / without for with_it, without in pairs) - 1
            rows.append([work, *times, f"{added:+.1%}"])
        print_table(["`verify` of", "sealed", "with no seal", "added"], rows)


if __name__ == "__main__":
    main()
