"""Open a `langgraph dev` folder of 100 MB, beside merely unpickling its files.

python -m benchmarks.dev_folder FOLDER
"""

import pickle
import subprocess
import sys
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks.timing import measure, print_table, warm

SIZE = 100 << 20
TURNS = {"many short threads": 2, "fewer long threads": 20}

UNPICKLE = """
import pathlib, pickle, sys
kept = [pickle.loads(file.read_bytes()) for file in pathlib.Path(sys.argv[1]).glob("*.pckl")]
"""


def write_folder(folder: Path, turns: int) -> None:
    """One conversation that InMemorySaver stored, under new ids until the files are large."""
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph

    builder = StateGraph(MessagesState).add_edge(START, "model")
    builder.add_node("model", lambda state: {"messages": [("ai", "It has shipped. " * 20)]})
    saver = InMemorySaver()
    graph = builder.compile(saver)
    notes = {f"note_{n}": str(uuid.uuid4()) for n in range(8)}  # The server adds about as much.
    for _ in range(turns):
        graph.invoke({"messages": ["Where is it?"]}, {"configurable": {"thread_id": "t", **notes}})
    values = graph.get_state({"configurable": {"thread_id": "t"}}).values
    one = pickle.dumps([dict(saver.storage["t"]), dict(saver.writes), dict(saver.blobs), values], 2)
    files: list[dict[Any, Any]] = [{}, {}, {}, {"runs": [], "threads": []}]
    for _ in range(SIZE // len(one)):
        checkpoints, writes, blobs, values = pickle.loads(one)
        id, now = uuid.uuid4(), datetime.now(UTC)
        thread = str(id)
        files[0][thread] = checkpoints
        files[1] |= {(thread, *key[1:]): rows for key, rows in writes.items()}
        files[2] |= {(thread, *key[1:]): blob for key, blob in blobs.items()}
        files[3]["threads"].append({"thread_id": id, "status": "idle", "values": values})
        run = {"thread_id": id, "status": "success", "updated_at": now, "kwargs": {}}
        files[3]["runs"] += [{"run_id": uuid.uuid4(), **run} for _ in range(turns)]
    folder.mkdir(parents=True)
    for name, content in zip(
        ("checkpoint.1", "checkpoint.2", "checkpoint.3", "ops"), files, strict=True
    ):
        (folder / f".langgraph_{name}.pckl").write_bytes(pickle.dumps(content, 2))


def compare(top: Path, shape: str) -> list[str]:
    folder = top / f"turns-{TURNS[shape]}" / ".langgraph_api"
    if not folder.exists():  # In another process, since this one has to stay small.
        script = "benchmarks.dev_folder"
        subprocess.run([sys.executable, "-m", script, folder, str(TURNS[shape])], check=True)
    for file in folder.iterdir():
        warm(file)
    theirs = measure([sys.executable, "-c", UNPICKLE, folder], runs=3)
    ours = measure([sys.executable, "-m", "inspector", "threads", folder, "--limit=50"], runs=3)
    return [
        f"{shape}, {sum(file.stat().st_size for file in folder.iterdir()) >> 20} MB",
        *(f"{each.seconds:.2f} s, {each.megabytes:.0f} MB" for each in (theirs, ours)),
        f"{ours.seconds / theirs.seconds:.1f}×",
    ]


if __name__ == "__main__":
    place = Path(sys.argv[1]).absolute()
    if len(sys.argv) > 2:
        write_folder(place, int(sys.argv[2]))
    else:
        header = "folder", "unpickling", "`threads --limit 50`", "ratio (target 3×)"
        print_table(header, (compare(place, shape) for shape in TURNS))
