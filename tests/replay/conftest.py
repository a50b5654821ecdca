"""Small apps that LangGraph records in this process, and one warm child that all tests share."""

import importlib
import itertools
import os
import sqlite3
import sys
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from textwrap import dedent

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from inspector.cli import run_options
from inspector.history import History
from inspector.replay import (
    LocalRunner,
)
from inspector.sources import open_database
from tests.support.commands import run_command

OLD_PYTHON = Path(__file__).parents[2] / ".venvs/langgraph-1.0/bin/python"

PRELUDE = '''\
import asyncio, logging, operator, os, sys, time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel, Field


class Log(TypedDict, total=False):
    log: Annotated[list, operator.add]
    n: int


def called(name):
    """Leaves a trace outside the state, in a log, which the seal lets through."""
    log = logging.FileHandler(Path(__file__).with_suffix(".calls"))
    log.emit(logging.makeLogRecord({"msg": name}))
    log.close()


def flag(name):
    return Path(__file__).with_suffix("." + name).exists()


def logs(name):
    def node(state):
        called(name)
        return {"log": [name]}

    return node


def chain(state=Log, **nodes):
    builder = StateGraph(state)
    builder.add_sequence(list(nodes.items()))
    builder.add_edge(START, next(iter(nodes)))
    return builder


'''
_numbers = itertools.count()


class App:
    """A module with a `builder` or a `graph`, and its database, whose thread is called `t`."""

    def __init__(self, folder, db, source):
        self.name = f"app_{next(_numbers)}"
        self.file = folder / f"{self.name}.py"
        self.db = db
        self.file.write_text(PRELUDE + dedent(source), encoding="utf-8")
        self.python = None
        self.attribute = "graph" if "\ngraph =" in f"\n{dedent(source)}" else "builder"

    @property
    def target(self):
        return f"{self.file}:{self.attribute}"

    @contextmanager
    def graph(self, **saver_options):
        """As the user's own program would use it."""
        importlib.invalidate_caches()
        found = getattr(importlib.import_module(self.name), self.attribute)
        with closing(sqlite3.connect(self.db, check_same_thread=False)) as connection:
            connection.execute("PRAGMA synchronous=OFF")
            saver = SqliteSaver(connection, **saver_options)
            compiled = found.compile() if self.attribute == "builder" else found
            yield compiled.copy({"checkpointer": saver})

    def record(self, *inputs, thread="t", raises=(), config=None, **options):
        settings = {"configurable": {"thread_id": thread, **(config or {})}}
        with self.graph() as graph:
            for each in inputs:
                try:
                    result = graph.invoke(each, settings, **{"durability": "sync", **options})
                except raises:
                    result = None
        self.calls()
        return result

    def state(self, thread):
        with self.graph() as graph:
            return graph.get_state({"configurable": {"thread_id": thread}})

    def calls(self):
        """The nodes that were called since this was last asked."""
        file = self.file.with_suffix(".calls")
        names = file.read_text().split() if file.exists() else []
        file.unlink(missing_ok=True)
        return names

    def flag(self, name):
        self.file.with_suffix(f".{name}").touch()

    def changed(self, old, new):
        """Another version of the code, for the same database."""
        source = self.file.read_text(encoding="utf-8").removeprefix(PRELUDE)
        assert old in source
        return App(self.file.parent, self.db, source.replace(old, new))

    def command(self, name, *words, thread="t"):
        where = [self.db] if name == "run" else [self.db, thread]
        python = ["--python", self.python] if self.python else []
        return run_command(name, *where, "--graph", self.target, *python, "--json", *words)

    def resume(self, *words, thread="t"):
        return self.command("resume", *words, thread=thread).json

    def refusal(self, name, *words, thread="t"):
        """The message of a command that must be refused, and must store nothing."""
        before = stored_rows(self.db)
        outcome = self.command(name, *words, thread=thread)
        assert (outcome.status, outcome.stdout) == (2, ""), outcome.stderr
        assert "Traceback" not in outcome.stderr
        assert stored_rows(self.db) == before
        return outcome.stderr

    def history(self, thread="t"):
        return History(open_database(str(self.db)), thread)

    def before(self, node, thread="t", visit=0):
        """The id of the checkpoint, at any depth, from which a node started."""
        history = self.history(thread)
        return [c.id for c in history.checkpoints if node in history.step(c).next][visit]


def stored_rows(db, thread=None):
    if not os.path.exists(db):
        return None
    with closing(sqlite3.connect(db)) as connection:
        where = "WHERE ?1 IS NULL OR thread_id = ?1 ORDER BY 1, 2, 3, 4, 5, 6"
        select = (f"SELECT * FROM {table} {where}" for table in ("checkpoints", "writes"))
        return [connection.execute(sql, [thread]).fetchall() for sql in select]


@pytest.fixture
def rows():
    """`rows(db)` or `rows(db, thread)`: every stored byte."""
    return stored_rows


@pytest.fixture(scope="session")
def apps_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("apps")
    sys.path.append(str(folder))
    return folder


@pytest.fixture(scope="session")
def shared_runner(apps_folder):
    with LocalRunner(folder=apps_folder) as runner:
        yield runner


@pytest.fixture
def warm(shared_runner, monkeypatch):
    """The shared runner, which commands that run in this process then use too."""

    def reuse(flags):
        shared_runner.graph, shared_runner.python = flags["graph"], flags["python"]
        return shared_runner

    monkeypatch.setattr(run_options, "open_runner", reuse)
    return reuse({"graph": None, "python": None})


@pytest.fixture
def make_app(apps_folder, tmp_path, warm):
    def make(source):
        app = App(apps_folder, tmp_path / "state.db", source)
        warm.graph = app.target
        return app

    return make


@pytest.fixture
def old_python():
    if not OLD_PYTHON.exists():
        pytest.skip("there is no environment with LangGraph 1.0: `make test` creates it")
    return str(OLD_PYTHON)


@pytest.fixture
def shop():
    """A server that keeps its connections open, and lists what is posted to it."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def log_message(self, *_):
            pass

        def do_GET(self):
            self.send_response(200)
            self.send_header("content-length", "0")
            self.end_headers()

        def do_POST(self):
            server.orders.append(self.path)
            self.do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.orders, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
