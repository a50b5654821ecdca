"""List 20,000 threads on a real `mongod`, beside MongoDBSaver's own `list`.

python -m benchmarks.mongodb MONGOD
"""

import subprocess
import sys
import tempfile
import uuid

from benchmarks.timing import measure, print_table

THREADS = 20_000

# The saver has no other way to tell which threads there are.
SAVERS_LIST = """
import sys
from langgraph.checkpoint.mongodb import MongoDBSaver
with MongoDBSaver.from_conn_string(sys.argv[1]) as saver:
    for thread in {saved.config["configurable"]["thread_id"] for saved in saver.list(None)}:
        print(thread)
"""


def fill(url: str) -> None:
    """One exchange with a tool call that the saver stored, again and again under new ids."""
    from langchain_core.messages import AIMessage, ToolMessage
    from langgraph.checkpoint.base.id import uuid6
    from langgraph.checkpoint.mongodb import MongoDBSaver
    from langgraph.graph import START, MessagesState, StateGraph

    call = {"name": "look_up", "args": {"order": 4812}, "id": "call-1"}
    said = {
        "model": AIMessage("", tool_calls=[call]),
        "tools": ToolMessage("shipped", tool_call_id="call-1"),
        "answer": AIMessage("It has shipped. " * 20),
    }
    nodes = [(name, lambda _, said=message: {"messages": [said]}) for name, message in said.items()]
    builder = StateGraph(MessagesState).add_sequence(nodes).add_edge(START, "model")
    with MongoDBSaver.from_conn_string(url) as saver:
        config = {"configurable": {"thread_id": "first"}}
        builder.compile(saver).invoke({"messages": ["Where is it?"]}, config)
        collections = saver.checkpoint_collection, saver.writes_collection
        originals = [list(each.find({}, {"_id": 0})) for each in collections]
        ids = sorted(document["checkpoint_id"] for document in originals[0])
        for _ in range(THREADS - 1):
            thread, new = str(uuid.uuid4()), {id: str(uuid6()) for id in ids}
            for collection, documents in zip(collections, originals, strict=True):
                collection.insert_many(
                    {k: new.get(v, v) if k.endswith("_id") else v for k, v in document.items()}
                    | {"thread_id": thread}
                    for document in documents
                )


def compare(program: str) -> None:
    from tests.support.mongodb import mongo_server

    with tempfile.TemporaryDirectory() as folder, mongo_server(program, folder) as (url, _):
        # In another process, since this one has to stay small.
        subprocess.run([sys.executable, "-m", "benchmarks.mongodb", "--fill", url], check=True)
        threads = [sys.executable, "-m", "inspector", "threads", url]
        found = {
            "`threads`, with status and title": measure(threads, runs=3),
            "`threads --limit 50`": measure([*threads, "--limit=50"], runs=3),
            "the saver's `list`": (theirs := measure([sys.executable, "-c", SAVERS_LIST, url])),
        }
    print_table(
        (f"{THREADS:,} threads", "lines", "time", "faster (target 10×)"),
        (
            (name, f"{m.lines:,}", f"{m.seconds:.2f} s", f"{theirs.seconds / m.seconds:.0f}×")
            for name, m in found.items()
        ),
    )


if __name__ == "__main__":
    if sys.argv[1] == "--fill":
        fill(sys.argv[2])
    else:
        compare(sys.argv[1])
