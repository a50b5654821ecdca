"""What is particular to the rows of LangGraph.js. These tests need no Node."""

import base64
import json
import os
import re
import shutil
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from inspector.analysis import problems
from inspector.analysis.problems.javascript import TERMS, in_javascript
from inspector.errors import Refusal
from inspector.history import History
from inspector.history.channels import edge_target, is_internal
from inspector.replay.forks.selection import select
from inspector.sources import open_database
from inspector.values.cell import same
from inspector.values.decode import decode
from tests.sources.test_redis import client  # noqa: F401

CORPUS = Path(__file__).parents[1] / "corpus" / "js-1.7.5"
THREAD = "01a00000-0000-7000-8000-000000000001"
UNDEFINED = {"lc": 2, "type": "undefined"}


def checkpoint_id(step):
    return f"1f000000-0000-6000-8000-{step:012}"


def test_a_message_is_the_same_once_loading_has_dropped_its_undefined_keys():
    def reply(**beside):
        fields = {"content": "Forty.", "additional_kwargs": beside}
        stored = {"lc": 1, "type": "constructor", "id": ["langchain_core", "AIMessage"]}
        return decode("json", json.dumps({**stored, "kwargs": fields}).encode())

    assert same(reply(function_call=UNDEFINED, audio=[{"id": UNDEFINED}]), reply(audio=[{}]))
    assert not same(reply(function_call=None), reply())


def test_the_first_edge_of_release_0_2_is_no_state():
    assert (is_internal("__start__:triage"), edge_target("__start__:triage")) == (True, "triage")


def test_a_state_that_could_not_be_serialized_is_not_called_a_bad_copy(tmp_path):
    file = shutil.copy(next(CORPUS.glob("*.db")), tmp_path)
    note = json.dumps("[unable to serialize, circular reference is too complex to analyze]")
    with closing(sqlite3.connect(file)) as db, db:
        newest = "SELECT thread_id, max(checkpoint_id) FROM checkpoints WHERE checkpoint_ns = ''"
        thread, head = db.execute(newest).fetchone()
        db.execute("UPDATE checkpoints SET checkpoint = ? WHERE checkpoint_id = ?", (note, head))
    with open_database(str(file)) as db:
        [found] = [p for p in problems.thread_problems(History(db, thread)) if p.checkpoint == head]
    assert "could not serialize" in found.message
    assert "BigInt" in found.mend


def test_no_advice_is_left_in_pythons_words():
    folder = Path(problems.__file__).parent
    sources = [
        f.read_text(encoding="utf-8") for f in folder.rglob("*.py") if f.stem != "javascript"
    ]
    texts = re.sub(r'"\s*\n\s*f?"', "", "\n".join(sources))
    assert [term for term in TERMS if term not in texts] == []
    advice = "Give my_add_node a reducer, as in Annotated[list, operator.add], or use defer=True."
    assert in_javascript(advice) == (
        "Give my_add_node a reducer, as in Annotation({ reducer: (old, more) => old.concat(more) })"
        ", or use { defer: true }."
    )


def test_redis_keeps_the_channels_of_earlier_steps_apart(client):  # noqa: F811
    def put(key, **document):
        place = {"thread_id": "t", "checkpoint_ns": "__empty__", "checkpoint_id": id}
        client.execute_command("JSON.SET", key, "$", json.dumps(place | document))

    parent, versions = None, {}
    for step, (name, value) in enumerate([("customer", "Ada"), ("total", 5)]):
        id, versions = checkpoint_id(step), versions | {name: step + 1}
        put(f"checkpoint_blob:t::{name}:{step + 1}", type="json", value=value)
        checkpoint = {"v": 4, "id": id, "ts": "2026-01-01T00:00:00.000Z", "versions_seen": {}}
        checkpoint |= {"channel_values": {name: value}, "channel_versions": versions}
        metadata = {"source": "loop", "step": step, "parents": {}}
        put(
            f"checkpoint:t::{id}",
            parent_checkpoint_id=parent,
            checkpoint=checkpoint,
            metadata=metadata,
        )
        parent = id
    error = {"name": "Error", "message": "No stock"}
    write = {"task_id": "k", "idx": -1, "channel": "__error__", "type": "json", "value": error}
    put(f"checkpoint_write:t::{id}:k:-1", checkpoint_ns="", **write)
    with open_database(client.url) as db:
        history = History(db, "t")
        assert history.values(history.head) == {"customer": "Ada", "total": 5}
        assert [task.error for task in history.tasks(history.head)] == ["Error: No stock"]


@pytest.fixture
def server():
    """Answers as `langgraphjs dev` does, which takes `before` only as an id."""
    when = "2026-01-01T00:00:00.000Z"

    def state(step, tasks):
        parent = {"checkpoint_id": checkpoint_id(step - 1)} if step else None
        return {
            "values": {"n": step},
            "tasks": [{"id": f"{step}{task['name']}", **task} for task in tasks],
            "metadata": {"source": "loop", "step": step},
            "created_at": when,
            "checkpoint": {"checkpoint_id": checkpoint_id(step), "checkpoint_ns": ""},
            "parent_checkpoint": parent,
        }

    def failed(node, name, message):
        return {"name": node, "error": json.dumps({"message": message, "name": name})}

    ended = [failed("a", "AbortError", "This operation was aborted"), failed("b", "Error", "No!")]
    states = [state(300, ended)]
    states += [state(n, [{"name": "count", "result": {"n": n + 1}}]) for n in range(299, -1, -1)]
    listed = {"thread_id": THREAD, "updated_at": when, "status": "error"}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"] or 0)) or "{}")
            before, path = body.get("before", "z"), self.path.partition("?")[0]
            known = {"/info": {}, "/threads/search": [listed], f"/threads/{THREAD}": listed}
            status, answer = (200, known.get(path, [])) if isinstance(before, str) else (400, {})
            if path.endswith("/history") and status == 200 and "checkpoint" not in body:
                earlier = [each for each in states if each["checkpoint"]["checkpoint_id"] < before]
                answer = earlier[: body["limit"]]
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{listening.server_port}"
        listening.shutdown()


def test_a_thread_of_the_dev_server_is_read_whole_and_its_real_error_is_blamed(server):
    with open_database(server) as db:
        history = History(db, THREAD)
        assert len(history.checkpoints) == 301
        assert (history.status().node, history.status().error) == ("b", "Error: No!")


def test_in_its_project_a_servers_thread_has_the_saved_rows_unless_they_are_stale(
    server, tmp_path, monkeypatch
):
    def saved(head, when):
        words = {"lc": 2, "type": "constructor", "id": ["Set"], "args": [["tea"]]}
        checkpoint = {"v": 4, "id": head, "ts": "2026-01-01T00:00:00.000Z", "versions_seen": {}}
        checkpoint |= {"channel_values": {"words": words}, "channel_versions": {"words": 1}}
        parts = checkpoint, {"source": "loop", "step": 300}
        entry = [*(base64.b64encode(json.dumps(part).encode()).decode() for part in parts), None]
        file = tmp_path / ".langgraph_api" / ".langgraphjs_api.checkpointer.json"
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps({"json": {"storage": {THREAD: {"": {head: entry}}}}}))
        os.utime(file, (when, when))
        with open_database(server) as db:
            history = History(db, THREAD)
            return select(history, history.head, keep_results=True).for_child(THREAD)

    monkeypatch.chdir(tmp_path)
    before, after = 1_700_000_000, 1_780_000_000
    [row] = saved(checkpoint_id(300), after).checkpoints
    assert json.loads(row.checkpoint)["channel_values"]["words"]["args"] == [["tea"]]
    for stale in (checkpoint_id(299), after), (checkpoint_id(300), before):
        with pytest.raises(Refusal, match="lack too much of a checkpoint"):
            saved(*stale)
