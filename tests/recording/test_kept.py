"""What is kept beside the checkpoints: where it goes, what is said of it, and its removal."""

import json
import os
import runpy
import sqlite3
import stat
import subprocess
import sys
import threading
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest
from langchain_core.language_models import FakeListChatModel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.pregel import _loop

from inspector import api
from inspector.debugger import saved
from inspector.history import History
from inspector.recording.recording import Recording
from inspector.replay.forks import exporting
from inspector.replay.process.given import kept_run
from inspector.sources import open_database
from inspector.worker.internals import needs
from tests.support.commands import run_process
from tests.test_canaries import contents

RUNS = "inspector-runs.db"
model = FakeListChatModel(responses=["Noted."])


def ask(state):
    reply = model.invoke([("system", "Be brief."), *state["messages"]])
    if "fail" in state["messages"][0].text:
        raise ValueError(state["messages"][0].text)
    return {"messages": [reply]}


def chat(node=ask):
    return StateGraph(MessagesState).add_node("ask", node).add_edge(START, "ask")


def say(graph, text, thread=None, **options):
    config = None if thread is None else {"configurable": {"thread_id": thread}}
    with suppress(ValueError):
        graph.invoke({"messages": [text]}, config, **options)


def files_with(text):
    files = (file for file in Path().iterdir() if file.is_file())
    return sorted(file.name for file in files if any(text in data for data in contents(file)))


@pytest.fixture
def said(project, monkeypatch):
    """The closing lines of each recording."""
    lines, close = [], Recording.close
    monkeypatch.setattr(
        Recording, "close", lambda self: (close(self), lines.extend(self.summary()))
    )
    return lines


def test_the_closing_lines_tell_of_every_kind_of_run(said, inspector):
    serde = EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 16)
    inner = chat().compile(checkpointer=False)

    def on_a_thread(state):
        (thread := threading.Thread(target=say, args=[inner, "fail in private"])).start()
        thread.join()
        return inner.invoke(state)

    with SqliteSaver.from_conn_string("own.db") as own, api.record("monday.db"):
        say(chat().compile(), "plain")
        say(chat().compile(), "forgetful", "t")
        say(chat().compile(own), "saved", "t")
        say(chat(on_a_thread).compile(InMemorySaver(serde=serde)), "fail in private", "t")

    recorded, elsewhere, encrypted, forgetful, _ = said
    assert recorded == "Recorded 2 threads, 6 checkpoints, in monday.db."
    assert "of 1 run went to own.db" in elsewhere
    assert "as a saver encrypts" in encrypted
    assert "thread_id 't', but it has no checkpointer" in forgetful
    for db, thread in (("monday.db", "run-1"), ("monday.db", "t"), ("own.db", "t")):
        (call,) = inspector("calls", db, thread, "--json").json
        assert call["messages"][0]["content"] == "Be brief."
    assert files_with(b"private") == []


def test_subgraphs_are_kept_where_only_the_last_checkpoint_is_saved(project, inspector):
    saver = InMemorySaver()
    graph = chat(chat().compile(checkpointer=True)).compile(saver)

    with api.record():
        say(graph, "hello", "t", durability="exit")

    with open_database(RUNS) as db:
        assert {each.id for each in History(db, "t").checkpoints} == {
            each.checkpoint["id"] for each in saver.list(None)
        }


@dataclass
class Shop:
    sort_key: str
    stripe_key: str
    limits: dict
    client: Any = field(default_factory=threading.Lock)


def test_the_context_is_the_real_one_and_what_is_left_out_is_named(project):
    context = Shop("price", "rk_9f8e7d6c5b4a", {"tokens": 5, "password": "hunter2"})
    with api.record():
        say(chat().compile(), "hello", context=context)

    with open_database(RUNS) as db:
        kept = kept_run(history := History(db, "run-1"), history.head)

    assert kept.context == {"sort_key": "price", "limits": {"tokens": 5}}
    assert kept.withheld == [["context", "stripe_key"], ["context", "limits", "password"]]
    assert kept.unrecorded == [["context", "client"]]


@pytest.mark.parametrize("db", [RUNS, "own.db"])
def test_a_deleted_threads_calls_and_traceback_go_at_the_next_write(project, inspector, db):
    with SqliteSaver.from_conn_string("own.db") as own:
        graph = chat().compile(own if db == "own.db" else InMemorySaver())
        with api.record():
            for thread in ("gone", "asked", "stays"):
                say(graph, f"fail, says {thread}", thread)
        with SqliteSaver.from_conn_string(db) as saver:
            saver.delete_thread("gone")
        with api.record():
            say(graph, "hello", "later")

    removed = inspector("calls", db, "asked", "--forget", "--json").json

    assert removed == {"thread": "asked", "removed": 1}
    assert [f"{RUNS}.calls" in files_with(b"says " + n) for n in (b"gone", b"asked", b"stays")] == [
        False,
        False,
        True,
    ]
    assert "Be brief." in inspector("calls", db, "stays").stdout
    assert inspector("calls", db, "gone", "--forget").status == 2


def test_a_write_that_a_kill_cut_short_locks_no_calls_out(project, inspector):
    with api.record():
        say(chat().compile(), "hello")
    killed = f"""
import os, sqlite3
db = sqlite3.connect("{RUNS}.calls", isolation_level=None)
db.executescript("PRAGMA synchronous = OFF; BEGIN IMMEDIATE; DELETE FROM calls;")
os._exit(0)"""
    subprocess.run([sys.executable, "-c", killed], check=True)

    assert "Be brief." in inspector("calls", RUNS, "run-1").stdout


def test_an_export_is_one_private_file_with_the_family_and_all_notes(project, inspector):
    with api.record():
        for thread in ("t", "other"):
            say(chat().compile(InMemorySaver()), f"fail, says {thread}", thread)
    for origin, name in (("t", "a"), ("t", "sibling"), ("a", "b")):
        inspector("fork", RUNS, origin, "--name", name)
    with open_database(RUNS) as db:
        head = History(db, "a").head.id
        marks = saved.Bookmark("a", head, "Look here"), saved.Bookmark("other", "x", "says other")
        saved.save(db, saved.Saved(bookmarks=marks))
    os.mkdir("sent")

    exported = inspector("export", RUNS, "a", "sent/bug.db", "--json").json
    beside = inspector("calls", "sent/bug.db", "t", "--json").json
    os.chdir("sent")

    assert (exported["threads"], os.listdir()) == (["a", "t", "b"], ["bug.db"])
    assert os.name == "nt" or stat.S_IMODE(os.stat("bug.db").st_mode) == 0o600
    assert files_with(b"says other") == []
    assert inspector("calls", "bug.db", "t", "--json").json == beside != []
    assert "raise ValueError" in inspector("show", "bug.db", "t").stdout
    with open_database("bug.db") as db:
        sent = saved.load(db)
        assert sent.bookmarks == marks[:1]
        saved.save(db, saved.Saved(taken=sent.taken))
        assert saved.load(db).bookmarks == ()
    assert os.listdir() == ["bug.db"]
    with closing(sqlite3.connect("bug.db")) as plain:
        assert plain.execute("PRAGMA integrity_check").fetchone() == ("ok",)


@pytest.mark.parametrize("name", ["out.db", "out.html"])
def test_an_export_leaves_out_a_contexts_secret_that_the_apps_saver_quotes(project, name):
    def quotes(state, runtime):
        return {"messages": [f"GET /orders?t={runtime.context['shop_token']}"]}

    with api.record(), SqliteSaver.from_conn_string("own.db") as saver:
        say(chat(quotes).compile(saver), "hi", "t", context={"shop_token": "q7Zp2LmX9vB4nR8s"})

    run_process("export", "own.db", "t", name)  # This process knows the secret already.

    exported = b"".join(contents(Path(name)))
    assert b"GET /orders" in exported
    assert b"q7Zp" not in exported and b"q7Zp".hex().encode() not in exported


@pytest.mark.parametrize("by", ["record", "run"])
def test_views_mask_a_contexts_secret_that_a_checkpoint_quotes(project, inspector, by):
    context = {"shop_token": f"{by}7Zp2LmX9vB4nR8s"}
    project.write("""
        from langgraph.graph import MessagesState, StateGraph
        def quotes(state, runtime):
            return {"messages": [f"GET /orders/{runtime.context['shop_token']}"]}
        graph = StateGraph(MessagesState).add_node(quotes).set_entry_point("quotes")
    """)
    if by == "run":
        given = "--input", '{"messages": ["hi"]}', "--context", json.dumps(context)
        inspector("run", "own.db", "--graph", "app.py:graph", "--name", "t", *given)
    else:
        with api.record(), SqliteSaver.from_conn_string("own.db") as saver:
            say(runpy.run_path("app.py")["graph"].compile(saver), "hi", "t", context=context)

    for command in ("show", "history"):
        assert "GET /orders/**********" in run_process(command, "own.db", "t").stdout


def test_an_export_leaves_out_the_secrets_of_lists_code_and_the_env_file(project):
    project.write("export MAPS_KEY='planted1Hq8Zx3'\nDB=pg://ann:planted2Vn5Rt7@db # live", ".env")

    def fails(state):
        said = "403 for /maps/planted1Hq8Zx3, planted2Vn5Rt7"
        raise ValueError(said[: len("https://ann:planted3Kw9Lp2@example.com") * 9])

    builder = StateGraph(dict).add_node("fails", fails).add_edge(START, "fails")
    with api.record(), suppress(ValueError):
        builder.compile().invoke({"logins": [{"password": "planted4Bc6Ym1"}]})

    for name in ("out.db", "out.html", "out.md"):
        run_process("export", RUNS, "run-1", name)
        exported = b"".join(contents(Path(name)))
        assert (b"403 for" in exported, b"planted" in exported) == (True, False)


def test_a_withheld_secret_is_no_changed_request(project, inspector):
    project.write("""
        from langchain_core.language_models import FakeListChatModel
        from langgraph.graph import MessagesState, StateGraph
        def ask(state, runtime):
            prompt = f"Sign with {runtime.context['shop_token']}, briefly."
            return {"messages": [FakeListChatModel(responses=["Done."]).invoke(prompt)]}
        graph = StateGraph(MessagesState).add_node(ask).set_entry_point("ask").compile()
    """)
    context = {"shop_token": "w3Kd8TnY5cH1jP6u"}
    with api.record():
        say(runpy.run_path("app.py")["graph"], "hi", context=context)

    def changes():
        given = "--graph", "app.py:graph", "--context", json.dumps(context), "--json"
        (row,) = inspector("verify", RUNS, "run-1", "--all", "--recorded-replies", *given).json
        return row["request_changes"]

    assert changes() == []
    project.write(Path("app.py").read_text().replace("briefly", "at length"))
    assert changes() != []


def test_an_export_that_is_stopped_leaves_nothing(project, inspector, monkeypatch):
    with api.record():
        say(chat().compile(), "hello")
    before = sorted(os.listdir())

    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(exporting, "call_rows", stop)

    assert inspector("export", RUNS, "run-1", "bug.db").status == 130
    assert sorted(os.listdir()) == before


@pytest.fixture
def renamed(monkeypatch):
    def rename(old, new):
        monkeypatch.setattr(_loop.PregelLoop, new, getattr(_loop.PregelLoop, old), raising=False)
        monkeypatch.delattr(_loop.PregelLoop, old)
        needs._first_missing.cache_clear()

    yield rename
    needs._first_missing.cache_clear()


def test_the_announced_name_of_the_loops_exit_is_watched_too(project, inspector, renamed):
    def forward(loop, *args):
        return loop._on_loop_exit(*args)

    renamed("_suppress_interrupt", "_on_loop_exit")
    graph = chat(lambda state: {"messages": [1.5]}).compile()  # Its reducer raises.
    with pytest.MonkeyPatch.context() as patch, api.record(), pytest.raises(NotImplementedError):
        patch.setattr(_loop.SyncPregelLoop, "_suppress_interrupt", forward, raising=False)
        graph.invoke({"messages": []})

    assert "NotImplementedError" in inspector("show", RUNS, "run-1", "--json").json["traceback"]


def test_a_missing_private_name_turns_recording_off_with_the_reason(project, renamed, capsys):
    renamed("_put_checkpoint", "_save")

    api.record().close()

    assert "is newer than this inspector knows, so it cannot record" in capsys.readouterr().err
