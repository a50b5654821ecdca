"""A secret is planted in each place where one can be. Nothing that is printed or handed on has one.

Every command, MCP tool and request of the editor is run, and each new one must be added here.
"""

import base64
import gzip
import json
import os
import re
import sqlite3
import stat
import sys
import zlib
from contextlib import closing, suppress
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from inspector.cli import run_options
from inspector.cli.main import COMMANDS
from inspector.replay import LocalRunner
from tests.support.commands import run_command, run_process
from tests.support.dap import Editor, Refused
from tests.support.models import ModelServer, Reply
from tests.support.screen import opened
from tests.test_mcp import served

CANARIES = {
    "config": "cnry1-config-7f3a9c2e51d84b60",
    "address": "cnry2/in+an=address",
    "metadata": "cnry3-metadata-0b6d2f8e",
    "typed": 'cnry4 "quoted" \\ pässword',
    "nested": "cnry5-nested-91c7e3",
    "state": "cnry6-state-4e8a1d7c",
    "context": "cnry7-context-c2f65b09",
    "typed context": "cnry8-typed-context-3d",
    "provider": "cnry9-provider-6a0e4f",
    "environment": "cnry0-environment-8b2",
    "store": "cnryB-store-5f1e9a3c",
    "shape": "sk-cnryA5d1c9e7b3f2a4680",
}
APP = """
import os, sys
from dataclasses import dataclass
from typing import Any
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.sqlite import SqliteStore
from langgraph.types import interrupt
from pydantic import BaseModel, SecretStr

class Login(BaseModel):
    user: str
    password: SecretStr

@dataclass
class Context:
    api_key: str = ""
    vault: Any = None
    sort_key: str = "name"

class State(MessagesState):
    pin: SecretStr
    login: Login
    access_token: str
    order: str

def quoting(state, config, runtime):
    settings = config["configurable"]
    held = [state["pin"].get_secret_value(), state["login"].password.get_secret_value()]
    held += [state["access_token"], settings["api_key"], settings["upstream"]]
    held += [config["metadata"]["session_token"], runtime.context.api_key, runtime.context.vault]
    return " and ".join(str(getattr(x, "get_secret_value", lambda: x)()) for x in held)

def ask(state, config, runtime):
    text = quoting(state, config, runtime)
    print(text)
    reply = model.invoke([("system", f"Sign in with {text}"), *state["messages"]])
    return {"messages": [reply, ("user", f"Again: {text}")], "order": runtime.context.sort_key}

def end(state, config, runtime):
    text = quoting(state, config, runtime)
    if state["messages"][0].content == "ask":
        interrupt({"confirm": text})
    try:
        model.invoke("refuse")
    except Exception as error:
        raise OSError(f"{text} {os.environ['SHOP_PASSWORD']} {open('shape').read()}") from error

builder = StateGraph(State, context_schema=Context).add_sequence([ask, end]).add_edge(START, "ask")
graph = builder.compile()

if __name__ == "__main__":
    import json
    planted = json.load(open("planted"))
    given = {"pin": SecretStr(planted["typed"]), "access_token": planted["state"]}
    given["login"] = Login(user="ada", password=planted["nested"])
    settings = {"api_key": planted["config"], "upstream": f"pg://app:{planted['address']}@db/x"}
    with SqliteStore.from_conn_string("state.db") as store:
        store.put(("users",), "ada", {"github": {"refresh_token": planted["store"]}})
    with SqliteSaver.from_conn_string("state.db") as saver:
        secret = Context(planted["context"], SecretStr(planted["typed context"]), "price")
        for each, context in ((graph, secret), (builder.compile(saver), Context(sort_key="price"))):
            for thread in ("ask", "fail"):
                config = {"configurable": {"thread_id": thread, **settings}}
                config["metadata"] = {"session_token": planted["metadata"]}
                try:
                    each.invoke({**given, "messages": [thread]}, config, context=context)
                except OSError:
                    pass
"""
CODE = ["--graph", "app.py:graph", "--python", sys.executable]
RECORDED, SAVED = "inspector-runs.db", "state.db"


def answer(request):
    if request.turns[-1].text == "refuse":
        return Reply(error=(401, f"Incorrect key: {CANARIES['provider']}"))
    return Reply(f"I will use {request.system}")


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("canaries")
    with ModelServer(answer) as server, pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("SHOP_PASSWORD", CANARIES["environment"])
        patch.setenv("MODEL_KEY", CANARIES["provider"])
        client = server.client_source("anthropic", api_key="KEY")
        client = "import os\n" + client.replace("'KEY'", "os.environ['MODEL_KEY']")
        Path("app.py").write_text(client + APP, encoding="utf-8")
        Path("planted").write_text(json.dumps(CANARIES))
        Path("shape").write_text(CANARIES["shape"])
        recorded = run_process("record", "--", sys.executable, "app.py")
        assert (recorded.status, leaks(recorded.stderr)) == (0, [])
        yield folder


@pytest.fixture(scope="module")
def runner(planted):
    """One for all commands, so that the app is not loaded for each."""
    with LocalRunner("app.py:graph", sys.executable, planted) as shared:
        yield shared


@pytest.fixture(autouse=True)
def _in_its_folder(planted, runner, monkeypatch):
    monkeypatch.chdir(planted)
    monkeypatch.setattr(run_options, "open_runner", lambda _: runner)


def leaks(text):
    """Each canary has its own mark, so a start that was cut off shows too."""
    return re.findall(r".{0,60}cnry\w.{0,20}", text)


def contents(file):
    """Yield a file's bytes, and all that is compressed inside it."""
    data = file.read_bytes()
    yield data
    packed = [base64.b64decode(text) for text in re.findall(rb"(?:[\w+/]{4}){25,}", data)]
    if data.startswith(b"SQLite"):
        with closing(sqlite3.connect(f"{file.absolute().as_uri()}?immutable=1", uri=True)) as db:
            tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            rows = [row for (table,) in tables for row in db.execute(f"SELECT * FROM {table}")]
        packed = [cell for row in rows for cell in row if isinstance(cell, bytes)]
    for blob in packed:
        for unpack in (bytes, zlib.decompress, gzip.decompress):
            with suppress(zlib.error, OSError, EOFError):
                yield unpack(blob)


def leaks_in(*files):
    texts = (data.decode("latin-1") for file in files for data in contents(Path(file)))
    return [leak for text in texts for leak in leaks(text)]


def reading(db, thread):
    at = db, thread
    yield from (["threads", db], ["problems", db], ["problems", db, "--group"], ["stats", db])
    yield from (["search", db, text] for text in ("and", "cnry", "Again"))
    yield from ([name, *at] for name in ("history", "show", "problems", "stats", "calls", "diff"))
    yield from (["history", *at, "--full", "--internal"], ["show", *at, "--path", "messages"])
    yield from (["show", *at, "--at", "-1", "--internal"], ["calls", *at, "--at", "0"])
    yield from (["calls", *at, "--diff"], ["diff", *at, "--from", "-1"], ["blame", *at, "messages"])
    yield from (["eval", *at, "messages[-1].content"], ["compare", db, "ask", "fail"])
    yield from (
        ["store", db, "users"],
        ["store", db, "users", "ada"],
        ["why", *at, "--says", "Sign in"],
    )


def running():
    at, config = [SAVED, "fail"], ["--config", f"api_key={CANARIES['config']}"]
    context = ["--context", json.dumps({"api_key": CANARIES["context"]})]
    yield ["fork", *at, "--set", "order=late", "--into", "forks.db"]
    yield ["resume", *at, "--at", "0", "--into", "forks.db", *context, *config, *CODE]
    yield ["verify", *at, "--all", *context, *CODE]
    yield ["calls", *at, "--rebuild", "--at", "0", *CODE]
    yield ["why", *at, "--says", "Sign in", "--prove", "--budget", "40", *CODE]
    yield ["run", "forks.db", "--input", '{"messages": ["hi"]}', *config, *context, *CODE]


def printed(*words):
    outcome = run_command(*words)
    assert "Usage:" not in outcome.stderr, outcome.stderr
    return outcome.stdout + outcome.stderr


def test_no_command_prints_one():
    tried = [
        *reading(SAVED, "ask"),
        *reading(SAVED, "fail"),
        *reading(RECORDED, "fail"),
        *running(),
    ]
    tested_apart = {"open", "record", "export", "dap", "mcp"}
    assert {words[0] for words in tried} | tested_apart == set(COMMANDS) - {"demo"}

    found = {
        " ".join(words): leaked[0]
        for words in (*tried, *([*each, "--json"] for each in tried))
        if (leaked := leaks(printed(*words)))
    }

    assert not found, json.dumps(found, indent=1)
    revealed = printed("show", SAVED, "fail", "--reveal")
    assert all(CANARIES[name] in revealed for name in ("config", "state", "shape", "environment"))


@pytest.mark.parametrize("db", [SAVED, RECORDED])
def test_no_file_that_is_handed_on_holds_one(db, tmp_path):
    files = [tmp_path / f"bug.{ending}" for ending in ("db", "html", "md")]

    said = [printed("export", db, "fail", file) for file in files]

    assert (leaks(str(said)), leaks_in(*files)) == ([], [])
    assert sorted(tmp_path.iterdir()) == files
    assert os.name == "nt" or {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}
    assert "Sign in with" in printed("calls", files[0], "fail")
    assert "raise OSError" in printed("show", files[0], "fail")
    with SqliteSaver.from_conn_string(str(files[0])) as saver:
        state = saver.get({"configurable": {"thread_id": "fail"}})["channel_values"]
    assert state["pin"].get_secret_value() == state["access_token"] == "[withheld secret]"
    assert state["order"] == "price"


def test_a_written_test_of_a_state_that_holds_one_has_none(tmp_path):
    given = ["--node", "ask", "--accept", "--write-test", tmp_path / "test_ask.py", *CODE]

    said = printed("verify", SAVED, "fail", *given)

    assert 'os.environ.get("ACCESS_TOKEN"' in (tmp_path / "test_ask.py").read_text()
    assert (leaks(said), leaks_in(*tmp_path.iterdir())) == ([], [])


def test_a_recording_keeps_none_that_the_run_was_given():
    kept = set(re.findall(r"cnry\w", str(leaks_in(RECORDED))))

    assert not kept & {CANARIES[name][:5] for name in ("config", "address", "metadata", "context")}
    assert not kept & {CANARIES[name][:5] for name in ("typed context", "provider")}


def test_an_export_keeps_them_when_they_are_revealed(tmp_path):
    printed("export", SAVED, "fail", tmp_path / "bug.db", "--reveal")

    assert CANARIES["config"] in printed("show", tmp_path / "bug.db", "fail", "--reveal")


def test_a_run_that_lacks_one_is_refused_by_name(tmp_path):
    printed("export", SAVED, "fail", file := tmp_path / "bug.db")
    given = ["--context", '{"api_key": "k", "vault": "v"}', "--config", "api_key=k"]
    given += ["--config", "upstream=u", "--config", "session_token=t", "--set", "access_token=a"]
    start = ["--at", "0", "--steps", "1", "--into", tmp_path / "forks.db", *CODE]

    exported = run_command("resume", file, "fail", *start, *given)
    lacking = run_command("resume", RECORDED, "fail", *start)
    whole = run_command("resume", RECORDED, "fail", *start, *given, "--json")

    assert (exported.status, lacking.status) == (2, 2)
    assert "The value of login is not known here: a secret" in exported.stderr
    assert all(name in lacking.stderr for name in ("context.vault", "config.api_key", "upstream"))
    assert whole.json["values"].get("order") == "price", whole
    assert "withheld" not in json.dumps(whole.json["values"])


async def test_no_mcp_tool_gives_one():
    calls = {
        **{key: {"thread": "fail"} for key in ["problems", "history", "show", "diff", "calls"]},
        "threads": {},
        "search": {"text": "Again"},
        "blame": {"thread": "fail", "path": "messages"},
        "why": {"thread": "fail", "says": "I will use"},
        "verify": {"thread": "fail", "node": "ask"},
        "resume": {"thread": "fail", "at": 0, "steps": 1},
    }
    async with served(SAVED, *CODE) as (ask, tools):
        said = [await ask(tool, **calls[tool]) for tool in sorted(tools)]

    assert leaks("\n".join(said)) == []


def test_an_edit_that_holds_the_mask_is_refused(tmp_path):
    shown = run_command("eval", SAVED, "fail", "messages[-1].content", "--json").stdout
    edit = ["--set", f"messages[-1].content={shown}", "--into", tmp_path / "forks.db"]

    assert "in place of a secret" in run_command("fork", SAVED, "fail", *edit).stderr


async def test_the_screen_shows_none_and_an_edit_keeps_them():
    seen = []
    async with opened(SAVED, "fail") as screen:
        for key in "123456789p14n":
            await screen.press(key)
            seen.append(screen.text)
        await screen.press("6", "e")
        await screen.enter("messages[-1].content")
        seen.append(screen.text)
        await screen.press("home", "!", "ctrl+s")
        fork = screen.app.session.state.here.thread

    assert "[secret 1]" in seen[-1]
    assert leaks("\n".join(seen)) == []
    edited = printed("eval", SAVED, fork, "messages[-1].content", "--reveal")
    assert all(part in edited for part in ("!", CANARIES["config"], CANARIES["nested"]))


def test_no_request_of_the_editor_gives_one():
    editor = Editor()
    launch = {
        "database": SAVED,
        "thread": "fail",
        "graph": "app.py:graph",
        "python": sys.executable,
    }
    editor.start(launch)
    frame = editor.frames()[0]
    waiting = list(editor.scopes().values())
    for parent in waiting:  # Grows as it goes.
        waiting += [v for v in editor.variables(parent).values() if v["variablesReference"]]
    head = run_command("show", SAVED, "fail", "--json").json["id"]
    asked = {"threadId": 1, "frameId": frame["id"], "thread": "fail", "checkpoint": head}
    asked |= {"expression": "messages", "text": "mess", "column": 5, "name": "messages"}
    names = "threads exceptionInfo completions stepInTargets inspector/timeline inspector/state"
    for name in (*names.split(), "inspector/graph", "inspector/questions", "inspector/blame"):
        with suppress(Refused):
            editor.request(name, **asked)
    for line in ("messages[-1].content", "read", "prompt", "blame messages", "diff", "problems"):
        for context in ("repl", "clipboard"):
            with suppress(Refused):
                editor.evaluate(line, context)
    editor.move("stepBack")
    for each in editor.frames():
        if reference := each.get("source", {}).get("sourceReference"):
            editor.request("source", sourceReference=reference)
    editor.close()

    assert "**********" in json.dumps(editor.received)
    assert leaks(json.dumps(editor.received)) == []
