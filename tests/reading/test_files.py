"""Reading a SQLite file leaves it alone, wherever it lies and whoever else has it open."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pytest

from inspector.history import History, list_threads
from inspector.sources import open_database
from tests.support.commands import posix_only
from tests.support.corpus import expected

NOT_NAMES_ON_WINDOWS = [
    *("what?mode=rwc#x.db", 'it\'s "here"', "file:x.db"),
    *("[red]\x1b[2J\n.db", "\udcff.db", ":memory:"),
    "~tilde",  # There, Python takes it for a home even if there is no such user.
]


def contents(folder):
    """The log's index is shared memory, which any reader may rewrite."""
    return {p.name: p.name.endswith("-shm") or p.read_bytes() for p in Path(folder).iterdir()}


def read_everything(inspector, target):
    threads = inspector("threads", target, "--json").json
    for row in threads:
        assert inspector("history", target, row["thread"], "--full").status == 0
    return threads


@pytest.mark.parametrize("case", ["py-0.2.20", "py-1.3.6-store"])
def test_a_closed_file_keeps_its_bytes_and_gets_no_neighbours(case, corpus, inspector, tmp_path):
    target = corpus(case)
    before = contents(tmp_path)
    assert len(read_everything(inspector, target)) == len(expected(case)["threads"])
    assert contents(tmp_path) == before


def test_a_log_left_by_a_crash_is_read_and_keeps_its_bytes(sqlite, inspector, tmp_path):
    sqlite.count_to(3)
    crashed = tmp_path / "crashed"
    crashed.mkdir()
    for suffix in ("", "-wal", "-shm"):
        shutil.copy(sqlite.target + suffix, crashed)
    before = contents(crashed)
    assert len(before["state.db-wal"]) > len(before["state.db"])
    assert read_everything(inspector, crashed / "state.db")[0]["checkpoints"] == 5
    assert contents(crashed) == before


# The checkout may be closed to other users, so root's rights are given up after the imports.
AS_ANOTHER_USER = """
import locale, os, shutil, sys, tempfile
import inspector.cli.threads, inspector.storage.sql.sqlite
from inspector.cli.main import main
uid = int(sys.argv.pop(1))
os.setuid(uid)
main()
"""


def threads_without_rights(path):
    users = pytest.importorskip("pwd")
    uid = os.geteuid() or users.getpwnam("nobody").pw_uid
    command = [sys.executable, "-c", AS_ANOTHER_USER, str(uid), "threads", path, "--json"]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


@pytest.fixture
def public_folder():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.mark.parametrize("suffixes", [[""], ["", "-wal"], ["", "-wal", "-shm"]], ids=str)
def test_a_read_only_folder(suffixes, sqlite, public_folder):
    sqlite.count_to(3)
    if "-wal" not in suffixes:
        sqlite.sql("PRAGMA wal_checkpoint(TRUNCATE)")
    for suffix in suffixes:
        os.chmod(shutil.copy(sqlite.target + suffix, public_folder), 0o444)
    public_folder.chmod(0o555)
    before = contents(public_folder)
    done = threads_without_rights(public_folder / "state.db")
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)[0]["checkpoints"] == 5
    assert contents(public_folder) == before


def test_a_file_that_we_may_not_read(sqlite, public_folder):
    sqlite.count_to(1)
    os.chmod(shutil.copy(sqlite.target, public_folder), 0)
    public_folder.chmod(0o555)
    done = threads_without_rights(public_folder / "state.db")
    assert done.returncode == 2
    assert "that you may read it" in done.stderr


@pytest.mark.parametrize(
    "name",
    [
        *("a b.db", "#x.db", "100%25.db", "상태.db", "user=1.db"),
        *(pytest.param(name, marks=posix_only) for name in NOT_NAMES_ON_WINDOWS),
    ],
    ids=ascii,
)
def test_odd_characters_in_the_name(name, corpus, inspector, tmp_path, monkeypatch):
    os.rename(corpus("py-1.3.6-pickle"), tmp_path / name)
    monkeypatch.chdir(tmp_path)
    for target in (name, f"sqlite:///{name}", f"sqlite+aiosqlite:///{tmp_path / name}"):
        assert len(inspector("threads", target, "--json").json) == 1
    assert os.listdir() == [name]


@pytest.mark.parametrize(
    "form",
    [
        *("sqlite:///a b.db?timeout=5", "sqlite:///file:a%20b.db?mode=ro&uri=true"),
        *(
            "file:a%20b.db",
            "file:a b.db?mode=ro",
            "file://{}/a%20b.db",
            "file://localhost{}/a b.db",
        ),
    ],
)
def test_addresses_as_drivers_take_them(form, corpus, inspector, tmp_path, monkeypatch):
    os.rename(corpus("py-1.3.6-pickle"), tmp_path / "a b.db")
    monkeypatch.chdir(tmp_path)
    assert len(inspector("threads", form.format(tmp_path), "--json").json) == 1


@pytest.mark.skipif(os.name == "nt", reason="Wine makes no links, and Windows only by privilege")
def test_a_link_finds_the_log_beside_the_real_file(sqlite, inspector, tmp_path):
    sqlite.count_to(3)
    (tmp_path / "link.db").symlink_to(sqlite.target)
    assert inspector("threads", tmp_path / "link.db", "--json").json[0]["checkpoints"] == 5


def test_beside_other_tables(recording, inspector):
    recording.count_to(2)
    recording.sql("CREATE TABLE k (thread TEXT)")
    recording.sql("CREATE TABLE store (address TEXT)")
    assert [row["status"] for row in read_everything(inspector, recording.target)] == ["done"]


def test_an_open_database_sees_a_writer_that_comes_later(corpus):
    target = corpus("py-1.3.6-pickle")
    with open_database(target) as db:
        token = db.change_token()
        assert db.change_token() == token
        with closing(sqlite3.connect(target, isolation_level=None)) as app:
            app.execute("UPDATE checkpoints SET thread_id = 'renamed'")
            assert [key.thread for key in db.thread_keys()] == ["renamed"]
        assert db.change_token() != token


def threads_in_the_file_alone(target):
    with closing(sqlite3.connect(f"file:{target}?immutable=1", uri=True)) as connection:
        return {thread for (thread,) in connection.execute("SELECT thread_id FROM checkpoints")}


def test_an_app_that_ends_while_we_read_has_its_log_moved_into_the_file(corpus):
    target = corpus("py-1.3.6-pickle")
    with open_database(target) as first:
        with closing(sqlite3.connect(target, isolation_level=None)) as app:
            app.execute("UPDATE checkpoints SET thread_id = 'last'")
            first.thread_keys()
            second = open_database(target)
        assert os.path.exists(f"{target}-wal")
    second.close()
    assert threads_in_the_file_alone(target) == {"last"}
    assert not os.path.exists(f"{target}-wal")


def test_an_idle_reader_lets_go_of_the_file_and_still_sees_changes(corpus, monkeypatch):
    monkeypatch.setattr("inspector.storage.sql.sqlite_file._IDLE_SECONDS", 0.05)
    target = corpus("py-1.3.6-pickle")
    with open_database(target) as db:
        with closing(sqlite3.connect(target, isolation_level=None)) as app:
            app.execute("UPDATE checkpoints SET thread_id = 'earlier'")
            token = db.change_token()
            app.execute("UPDATE checkpoints SET thread_id = 'last'")
        deadline = time.monotonic() + 20
        while os.path.exists(f"{target}-wal") and time.monotonic() < deadline:
            time.sleep(0.02)
        assert threads_in_the_file_alone(target) == {"last"}
        assert db.change_token() != token


def test_a_held_write_lock_does_not_stop_reading(sqlite, inspector):
    sqlite.count_to(2)
    sqlite.saver.conn.execute("BEGIN IMMEDIATE")
    sqlite.saver.conn.execute("DELETE FROM checkpoints")
    assert read_everything(inspector, sqlite.target)[0]["checkpoints"] == 4


def test_a_paused_reader_does_not_pin_the_log(sqlite):
    sqlite.count_to(100)
    with open_database(sqlite.target) as db:
        history = History(db, "t")
        next(paused := history.walk(history.checkpoints, writes=True))
        sqlite.count_to(1, "later")
        assert sqlite.sql("PRAGMA wal_checkpoint(TRUNCATE)") == [(0, 0, 0)]
        assert len(list(paused)) == 101


# With no patience for a lock, so that one held for any time at all is an error.
BUSY_WRITER = """
import sqlite3, sys
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
graph = StateGraph(dict).add_node("add", lambda s: {"n": s["n"] + 1}).add_edge(START, "add")
saver = SqliteSaver(sqlite3.connect(sys.argv[1], timeout=0, check_same_thread=False))
saver.conn.execute("PRAGMA synchronous = OFF")
app = graph.compile(saver)
for n in range(150):
    app.invoke({"n": n}, {"configurable": {"thread_id": "busy"}})
    if n == 0:
        print(flush=True)
"""


def test_a_busy_writer_never_finds_the_database_locked(tmp_path):
    target = str(tmp_path / "state.db")
    command = [sys.executable, "-c", BUSY_WRITER, target]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as writer:
        writer.stdout.readline()
        counts = []
        while writer.poll() is None:
            with open_database(target) as db:
                counts += [thread.checkpoints for thread in list_threads(db)]
                history = History(db, "busy", newest=20)
                assert not any(history.step(c).problem for c in history.walk(history.checkpoints))
        assert (writer.returncode, writer.stderr.read()) == (0, b"")
    assert counts == sorted(counts)
    assert counts[0] < counts[-1] <= 450
