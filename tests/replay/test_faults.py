"""Kills, full disks, faults of our own, closed pipes and other writers."""

import os
import re
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from inspector.errors import Refusal
from inspector.replay import (
    TO_THE_END,
    Attempt,
    Job,
    Start,
)
from inspector.storage import SqliteAddress
from tests.support.commands import INSPECTOR

# The real command, killed once some of the fork's rows are inserted and none is committed.
KILLED_HALFWAY = """
import os, sys
from inspector.cli.main import main
from inspector.replay.forks import forking

def halfway(rows, writer):
    yield next(iter(rows))
    os._exit(9)

forking.in_form = halfway
main()
"""


def test_a_closed_pipe_gives_no_traceback(make_app):
    app = make_app("builder = chain(a=logs('a'))")
    reader, writer = os.pipe()
    os.close(reader)

    words = ["run", app.db, "--graph", app.target, "--input", "{}"]
    done = subprocess.run([*INSPECTOR, *words], stdout=writer, stderr=subprocess.PIPE, text=True)

    os.close(writer)
    assert "Traceback" not in done.stderr
    assert app.calls() == ["a"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs /dev/full")
@pytest.mark.parametrize("words", ["show DB release-2 --json >/dev/full", "--help >&-"])
def test_output_that_cannot_be_written_is_said_to_be_so(demo_template, words):
    script = ["sh", "-c", f'"$@" {words.replace("DB", "$0")}', demo_template, *INSPECTOR]

    done = subprocess.run(script, stderr=subprocess.PIPE, text=True)

    assert done.returncode == 1
    assert re.fullmatch(r"Standard output cannot be written: [\w ]+\.\n", done.stderr)


@pytest.mark.parametrize(
    ("module", "function", "status"),
    [("graph.fit", "check_fit", 2), ("run.supervisor", "triggered_nodes", 1)],
)
def test_a_fault_in_the_worker_is_called_ours(make_app, warm, module, function, status):
    app = make_app(f"""
        if ours := sys.modules.get("_inspector.worker.{module}"):
            ours.{function} = None

        builder = chain(a=logs("a"), b=logs("b"))
    """)
    app.record({}, interrupt_before=["b"])

    outcome = app.command("resume")
    warm.close()

    assert outcome.status == status
    assert "a fault in the inspector" in outcome.stderr
    assert re.search(r'Traceback.*File "[^"]*worker.*is not callable', outcome.stderr, re.DOTALL)


def test_the_debug_log_tells_what_happened_and_holds_no_secret(make_app, inspector_process):
    app = make_app("""
        def leaks(state):
            print(state)
            raise KeyError(state["log"][0])

        builder = chain(leaks=leaks)
    """)
    log = app.db.with_name("debug.log")
    given = ["--input", '{"log": ["hunter2"]}', "--config", "key=hunter2", "--name", "hunter2"]

    inspector_process("--debug-log", log, "run", app.db, "--graph", app.target, *given)
    inspector_process("show", app.db, "hunter2-too", env={"INSPECTOR_DEBUG_LOG": str(log)})

    text = log.read_text(encoding="utf-8")
    told = r"langgraph \d.*RunRequest.*KeyError.* in leaks.*run exits with 1.*show does not finish"
    assert re.search(told, text, re.DOTALL)
    assert "hunter2" not in text


@pytest.mark.parametrize("into", ["demo.db", "new.db"])
def test_a_kill_during_a_fork_leaves_it_absent(demo_db, rows, inspector, into):
    before = rows(demo_db)
    words = ["fork", demo_db, "release-2", "--into", demo_db.with_name(into)]

    assert subprocess.run([sys.executable, "-c", KILLED_HALFWAY, *words]).returncode == 9

    assert (rows(demo_db), demo_db.with_name("new.db").exists()) == (before, False)
    assert inspector(*words).status == 0


@pytest.mark.parametrize("into", ["state.db", "new.db"])
def test_a_full_disk(make_app, rows, inspector_process, into):
    resource = pytest.importorskip("resource")
    app = make_app("builder = chain(a=lambda s: {'log': ['x' * 500_000]})")
    app.record({})
    before = rows(app.db)

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    outcome = inspector_process(
        "fork", app.db, "t", "--into", app.db.with_name(into), preexec_fn=little_room
    )

    assert (outcome.status, rows(app.db)) == (2, before)
    assert "the disk may be full" in outcome.stderr
    assert {path.name for path in app.db.parent.iterdir()} == {"state.db"}


def test_a_database_that_cannot_be_written_names_the_way_out(tmp_path):
    gone = SqliteAddress(tmp_path / "gone" / "state.db")

    with gone.writer() as writer, pytest.raises(Refusal, match="store it elsewhere"):
        writer.create_thread("t", [], [])


def test_a_busy_app_never_finds_the_database_locked(make_app, warm):
    app = make_app("builder = chain(a=logs('a'), b=logs('b'))")
    app.record({})
    history, done = app.history(), threading.Event()

    def keep_writing():
        turns = 0
        with app.graph() as graph:
            while not done.wait(0.001):
                graph.invoke({}, {"configurable": {"thread_id": f"busy-{turns}"}})
                turns += 1
        return turns

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(keep_writing)
        try:
            outcomes = [
                warm.run(Attempt(Start(history, history.branch()[1]), TO_THE_END), Job())
                for _ in range(15)
            ]
        finally:
            done.set()

    assert writing.result() > 0
    assert {outcome.status for outcome in outcomes} == {"done"}


def test_forks_made_at_once_each_get_a_name(make_app, warm):
    app = make_app("builder = chain(a=logs('a'))")
    app.record({})
    history = app.history()

    with ThreadPoolExecutor(8) as pool:
        names = list(pool.map(lambda _: warm.fork(Start(history), Job()).thread, range(8)))

    assert sorted(names) == [f"t-fork-{n}" for n in range(1, 9)]


def test_a_fork_of_a_long_thread_costs_one_state(make_app):
    app = make_app("""
        builder = chain(grow=lambda s: {"log": ["x" * 200]})
        builder.add_conditional_edges("grow", lambda s: END if len(s["log"]) == 300 else "grow")
    """)
    app.record({})
    size = Path(app.db).stat().st_size

    app.command("fork")

    sqlite3.connect(app.db).execute("PRAGMA wal_checkpoint(TRUNCATE)")
    assert size < Path(app.db).stat().st_size <= size * 1.01
