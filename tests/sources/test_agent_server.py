"""The real `langgraph dev` over HTTP, held against its own answers."""

import json
import shutil

import pytest
from langgraph_sdk import get_sync_client

from inspector import api
from inspector.errors import Refusal
from inspector.history import History, resolve
from inspector.replay import (
    TO_THE_END,
    Attempt,
    Job,
    LocalRunner,
    Start,
)
from inspector.sources import open_database
from inspector.sources.server import database, fetching
from tests.support.dev_server import (
    PROJECTS,
    QUESTION,
    STATUSES,
    DevServer,
    comparable,
    langgraph_cli,
)
from tests.support.screen import opened


@pytest.fixture(scope="module")
def tangled(dev_server):
    names = "joining", "hidden", "functional", "unbounded"
    return {name: dev_server.run(name, {"count": 4}) for name in names}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(PROJECTS / "python", tmp_path / "shop"))


@pytest.fixture
def ask(dev_server, inspector):
    """A command on the server, as JSON."""
    return lambda command, *words: inspector(command, dev_server.url, *words, "--json").json


def listed(ask):
    return {row["thread"]: row for row in ask("threads")}


@pytest.mark.parametrize("in_small_pages", [False, True])
def test_every_checkpoint_is_as_the_server_gives_it(dev_server, ask, in_small_pages, monkeypatch):
    if in_small_pages:
        monkeypatch.setattr(database, "THREADS_PAGE", 2)
        monkeypatch.setattr(database, "STATES_PAGE", 2)
        monkeypatch.setattr(fetching, "_LARGEST_PAGE", 2)
    threads = listed(ask)
    for said in dev_server.said.values():
        assert threads[said["id"]]["status"] == STATUSES[said["status"]]
        assert threads[said["id"]]["checkpoints"] is None
        rows = {row["id"]: row for row in ask("history", said["id"], "--full")}
        states = {state["checkpoint"]["checkpoint_id"]: state for state in said["states"]}
        assert rows.keys() == states.keys()
        for id, state in states.items():
            row = rows[id]
            assert (row["ns"], row["problem"]) == (state["checkpoint"]["checkpoint_ns"], None)
            assert row["parent"] == (state["parent_checkpoint"] or {}).get("checkpoint_id")
            assert sorted(row["next"]) == sorted(task["name"] for task in state["tasks"])
            assert comparable(row["values"]) == comparable(state["values"])
            assert row["values"].get("quote") == state["values"].get("quote")
            assert row["step"] == state["metadata"]["step"]
            ours = {task["id"]: task for task in row["tasks"]}
            for task in state["tasks"]:
                own = ours[task["id"]]
                assert (own["name"], own["error"]) == (task["name"], task["error"])
                assert [q["id"] for q in own["interrupts"]] == [q["id"] for q in task["interrupts"]]
    assert dev_server.answers(dev_server.threads) == dev_server.said


def test_the_reading_commands(dev_server, ask, inspector):
    chat, failed, endless = (dev_server.threads[name] for name in ("chat", "failed", "endless"))
    unused = dev_server.call("/threads", {})["thread_id"]
    assert unused not in listed(ask)
    assert ask("history", "latest")
    errors = {row["thread"]: row["error"] for row in ask("threads", "--status", "error")}
    assert errors[failed] == "OutOfStock('nothing left to share')"
    assert "GraphRecursionError" in errors[endless]
    assert {failed, endless} <= {row["thread"] for row in ask("problems") if row["kind"] == "error"}
    assert chat in {hit["thread"] for hit in ask("search", "4 kettles in Oslo")}
    assert ask("stats")["threads"] >= len(dev_server.threads)
    assert "answer" in inspector("blame", dev_server.url, chat, "messages[3]").stdout
    assert "We have" in inspector("diff", dev_server.url, chat).stdout
    assert [call["node"] for call in ask("calls", chat)] == ["ask_tool"]
    assert ask("store", "shops.Oslo")[0]["value"] == {"asked": True, "n": 1}
    assert "no thread 'nowhere'" in inspector("show", dev_server.url, "nowhere").stderr


def test_what_the_server_hides_is_found_or_called_unknown(tangled, ask):
    joined = ask("history", tangled["joining"])
    assert [row["next"] for row in joined[-2:]] == [["(unknown)"], []]
    inner = [row for row in ask("history", tangled["hidden"], "--full") if row["ns"]]
    assert [row["values"]["count"] for row in inner if row["step"] == 1] == [1, 2]
    assert ask("show", tangled["functional"])["values"] == {"doubled": 8}


def test_a_local_fork_runs_with_the_runs_context(dev_server, ask, project):
    edit = "--at=2", "--set=messages[2].content=9 kettles"
    done = ask("resume", dev_server.threads["chat"], *edit)
    assert (done["status"], done["database"]) == ("done", "inspector-forks.db")
    assert done["values"]["messages"][-1]["content"] == "We have 9 kettles in Oslo."


def test_a_local_run_is_refused_where_the_json_has_lost_something(dev_server, tangled, project):
    threads = dev_server.threads | tangled
    with open_database(dev_server.url) as db, LocalRunner() as runner:
        for name, at, cause in [
            ("order", "1", "quote held a Quote"),
            ("unbounded", "1", "best held infinity or NaN"),
            ("failed", "1", "A Send to share cannot run"),
            ("joining", "1", "which of short, longer have reached both"),
            ("joining", "2", "which node is next"),
            ("functional", "-1", "the results of an entrypoint's tasks"),
        ]:
            history = History(db, threads[name])
            with pytest.raises(Refusal, match=cause):
                runner.run(Attempt(Start(history, resolve(history, at)), TO_THE_END), Job())


def test_with_write_it_runs_on_a_copy_there(dev_server, inspector, ask):
    chat, order = dev_server.threads["chat"], dev_server.threads["order"]
    edit = "--at=2", "--set=messages[2].content=9 kettles"
    outcome = inspector("resume", dev_server.url, chat, *edit, "--write", "--json")
    assert "The store is shared" in outcome.stderr
    copy = outcome.json["thread"]
    theirs = dev_server.call(f"/threads/{copy}/state")["values"]
    assert theirs["messages"][-1]["content"] == "We have 9 kettles in Oslo."
    assert listed(ask)[copy]["forked_from"]["thread"] == chat

    answered = ask("resume", order, "--answer=yes", "--write")
    assert (answered["status"], answered["ran"]) == ("done", ["review", "ship"])
    assert answered["values"]["log"][-1] == "shipped at 19.90: yes"
    failed = inspector("resume", dev_server.url, dev_server.threads["failed"], "--write", "--json")
    assert (failed.status, failed.json["status"]) == (1, "error")
    assert dev_server.answers(dev_server.threads) == dev_server.said


def test_later_turns_run_there(dev_server, ask):
    given = "--input", '{"messages": ["And in Bergen?"]}', "--write"
    longer = ask("resume", dev_server.threads["chat"], *given)["thread"]

    replayed = ask("resume", longer, "--at=0", "--later-turns", "--write")

    assert (replayed["status"], replayed["turns_left"]) == ("done", 0)
    assert [turn["same"] for turn in replayed["turns"][-2:]] == [True, True]


def test_a_fork_there_that_waits_at_a_join_is_not_done(tangled, ask):
    fork = ask("fork", tangled["joining"], "--at=2", "--write")["thread"]
    assert listed(ask)[fork]["status"] == "pending"
    done = ask("resume", fork, "--write")
    assert (done["thread"], done["status"], done["values"]["log"][-1]) == (fork, "done", "both")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--in-place"], "cannot change a thread that is no fork"),
        (["--name=mine"], "cannot give a thread the name"),
        (["--recorded-replies"], "cannot answer model calls"),
        (["--system=Be brief."], "cannot change a model's prompt"),
        (["--at=1", "--set=messages[9].content=x"], "no messages[9]"),
    ],
)
def test_what_the_server_cannot_do_leaves_no_copy(dev_server, inspector, words, cause):
    before = dev_server.call("/threads/count", {})
    refused = inspector("resume", dev_server.url, dev_server.threads["chat"], "--write", *words)
    assert (refused.status, cause in refused.stderr) == (2, True), refused.stderr
    assert dev_server.call("/threads/count", {}) == before


SCOPED = """
from langgraph_sdk import Auth

auth = Auth()

@auth.authenticate
async def who(headers):
    return {"identity": "ada"}

@auth.on.store
async def scope(ctx, value):
    value["namespace"] = (ctx.user.identity, *(value.get("namespace") or ()))
"""


def test_a_store_that_the_servers_auth_scopes_is_read(inspector, tmp_path):
    folder = shutil.copytree(PROJECTS / "python", tmp_path / "scoped")
    (folder / "scoped.py").write_text(SCOPED)
    settings = {"dependencies": ["."], "graphs": {"joining": "./tangles.py:joining"}}
    settings["auth"] = {"path": "./scoped.py:auth"}
    (folder / "langgraph.json").write_text(json.dumps(settings))
    with DevServer(langgraph_cli(), folder, "--no-reload") as server:
        store = get_sync_client(url=server.url, api_key=None).store
        for namespace in (["notes"], ["notes", "old"], ["plans"]):
            store.put_item(namespace, "a", {"text": "likes tea"})

        def read(*words):
            return inspector("store", server.url, *words, "--json").json

        assert [row["namespace"][1:] for row in read()] == [["notes"], ["notes", "old"], ["plans"]]
        assert len(read("ada")) == 3
        assert len(read("ada.notes")) == 2
        assert read("ada.plans", "a")["value"] == {"text": "likes tea"}
        assert "no namespace" in inspector("store", server.url, "bob.notes").stderr


def test_the_api(dev_server):
    with api.open(dev_server.url) as db:
        assert db.thread(dev_server.threads["order"]).values(1)["tags"] == ["new"]


async def test_the_screen_follows_the_server(dev_server, monkeypatch):
    monkeypatch.setattr(database, "QUIET_SECONDS", 0.2)
    thread = dev_server.run("chat", QUESTION, context={"city": "Bergen"})
    async with opened(dev_server.url, thread) as screen:
        assert "in Bergen" in screen.pane("timeline")
        again = {"assistant_id": "chat", "input": QUESTION, "context": {"city": "Narvik"}}
        dev_server.call(f"/threads/{thread}/runs/wait", again)
        await screen.until("in Narvik", "timeline")
        dev_server.run("order", {"item": "toaster"})
        await screen.until("toaster", "threads")
