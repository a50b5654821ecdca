"""Changing a prompt, a parameter or a reply, and replaying with no model."""

import json
import sqlite3
from contextlib import closing

import pytest
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from inspector.replay import (
    TO_THE_END,
    Attempt,
    Job,
    LocalRunner,
    Start,
)
from tests.replay import model_apps
from tests.replay.model_apps import AGENT, ASK

agent, server, shared_server = model_apps.agent, model_apps.server, model_apps.shared_server

LOOK = "Look first."
BY_HAND = json.dumps({"tool_calls": [{"name": "query_metrics", "args": {"service": "cart"}}]})


def test_another_prompt_is_sent_noted_and_credited_to_the_user(agent, server, inspector):
    fork = agent.resume("--at", "0", "--system", LOOK, "--param", "temperature=0.5")["thread"]

    changes = inspector("compare", agent.db, "t", fork, "--json").json["changes"]

    assert [(each.system, each.body["temperature"]) for each in server.requests] == [
        (LOOK, 0.5)
    ] * 2
    assert agent.calls() == ["query_metrics"]
    assert {c["path"]: c["new"] for c in changes if c["by"] == ["user"]} == {
        "__model__.system": LOOK,
        "__model__.temperature": 0.5,
    }
    assert agent.command("calls", thread=fork).json[0]["messages"][0]["content"] == LOOK


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_parameter_is_changed_for_one_run_only(make_app, server, provider):
    app = make_app(server.client_source(provider, temperature=1) + AGENT)
    app.record(ASK)

    app.resume("--at", "2", "--param", "model=other", "--param", "temperature=null")
    app.resume("--at", "2")

    _, recorded, changed, after = server.requests
    assert (changed.model, "temperature" in changed.body) == ("other", False)
    assert after.body == recorded.body


def test_a_forks_changes_hold_each_time_that_it_is_resumed_or_verified(agent, server):
    fork = agent.command("fork", "--at", "0", "--system", LOOK, "--reply", BY_HAND).json["thread"]

    first = agent.resume("--steps", "1", thread=fork)
    assert (first["thread"], server.requests) == (fork, [])
    last = agent.command("resume", thread=fork)

    assert last.json["values"]["messages"][-1]["content"] == "The tool said: p99 is 4 s"
    assert "uses your change to the system prompt." in last.stderr
    assert agent.command("verify", "--node", "model", thread=fork).status == 0
    assert [request.system for request in server.requests] == [LOOK] * 2


def test_changing_a_fork_makes_another(agent, server):
    fork = agent.resume("--at", "0", "--steps", "2", "--system", LOOK)["thread"]

    again = agent.resume("--param", "seed=3", thread=fork)

    assert again["forked_from"]["thread"] == fork
    assert (server.requests[-1].system, server.requests[-1].body["seed"]) == (LOOK, 3)


def test_replies_stand_in_for_the_next_calls_and_a_spare_one_is_named(agent, server):
    replies = ["--reply", BY_HAND, "--reply", "42", "--reply", "spare"]

    outcome = agent.command("resume", "--at", "0", *replies)

    assert [each["content"] for each in outcome.json["values"]["messages"][2:]] == [
        "p99 is 4 s",
        "42",
    ]
    assert server.requests == []
    assert "took your change: a reply" in outcome.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--reply", '{"contnet": "hi"}'], "neither content nor tool calls"),
        (["--reply", '{"tool_calls": [{"args": {}}]}'], "each have a name"),
        (["--param", "api_key=sk-1"], "no parameter of a request"),
        (["--param", "temperature"], "has no `=`"),
        (["--system", "x", "--for", "modle"], "Did you mean 'model'"),
    ],
)
def test_a_change_that_cannot_be_meant_is_refused(agent, server, words, cause):
    assert cause in agent.refusal("resume", "--at", "0", *words)
    assert server.requests == []


def test_recorded_replies_run_the_tools_and_send_nothing(agent, server):
    fork = agent.resume("--at", "0", "--recorded-replies", "--steps", "2")["thread"]
    ended = agent.resume("--recorded-replies", thread=fork)
    new_turn = agent.resume("--recorded-replies", "--input", json.dumps(ASK))

    assert ended["values"]["messages"][-1]["content"] == "The tool said: paged"
    assert new_turn["error"].startswith("NoRecordedReply: model calls gpt-4.1")
    assert (agent.calls(), server.requests) == (["page_oncall"], [])


def test_free_replay_says_where_todays_request_differs(agent, server):
    run = agent.resume("--at", "0")["thread"]
    changed = agent.changed("Page someone.", LOOK).changed('"paged"', '"woken"')

    before = agent.command("verify", "--all", "--recorded-replies", thread=run).json
    rows = changed.command("verify", "--all", "--recorded-replies", thread=run).json

    assert [row["request_changes"] for row in before] == [[], [], []]
    assert [row["result"] for row in rows] == ["same", "different", "same"]
    assert [(c["path"], c["new"]) for c in rows[0]["request_changes"]] == [
        ("system", f"You are on call. {LOOK}")
    ]
    assert len(server.requests) == 2


def test_nothing_of_an_encrypted_threads_calls_is_in_the_clear(make_app, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "0123456789abcdef")
    app = make_app("""
        from langchain_core.language_models import FakeListChatModel
        model = FakeListChatModel(responses=["ok"])
        builder = chain(MessagesState, ask=lambda state: {"messages": [model.invoke("hi")]})
    """)
    with app.graph(serde=EncryptedSerializer.from_pycryptodome_aes()) as graph:
        graph.invoke(ASK, {"configurable": {"thread_id": "t"}}, durability="sync")

    fork = app.command("fork", "--at", "0", "--system", "Whisper.").json["thread"]
    with LocalRunner(app.target) as with_the_key:
        with_the_key.run(Attempt(Start(app.history(fork)), TO_THE_END), Job())

    assert app.command("calls", thread=fork).json[0]["messages"][0]["content"] == "Whisper."
    assert b"Whisper" not in b"".join(f.read_bytes() for f in app.db.parent.glob("state.db*"))
    with closing(sqlite3.connect(f"{app.db}.calls")) as file:
        assert {tag[-4:] for (tag,) in file.execute("SELECT type FROM parts")} == {"+aes"}
