"""A writer stores rows where it said that it would, or says that it cannot."""

import os
import shutil
import sqlite3
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph.checkpoint.postgres import PostgresSaver

from inspector.errors import Refusal
from inspector.sources import parse_address
from inspector.storage import SqliteAddress, WriteRow
from inspector.storage.writing import DatabaseLost, FullRow, NameTaken
from tests.support.postgres import PostgresServer, run_sql

ROW = FullRow("", "1", None, "json", b"{}", b"{}")
WRITE = WriteRow("", "", "1", "task", "path", 0, "count", "json", b"1")


def threads_in(address):
    with address.open() as db:
        names = sorted(key.thread for key in db.thread_keys())
        for name in names:
            assert list(db.writes([(name, "", "1")])) == [WRITE._replace(thread=name)]
        return names


@pytest.fixture
def file(tmp_path):
    return SqliteAddress(tmp_path / "new.db")


@pytest.mark.parametrize("links", [True, False])
def test_several_first_threads_all_reach_one_new_file(links, file, tmp_path, monkeypatch):
    def no_links(*_):
        raise PermissionError

    if not links:
        monkeypatch.setattr(os, "link", no_links)
    all_began = threading.Barrier(6, timeout=30)

    def rows():
        all_began.wait()
        yield ROW

    def store(name):
        try:
            with file.writer() as writer:
                writer.create_thread(name, rows(), [WRITE])
        except NameTaken:
            return "taken"
        return name

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(store, "abcdee")) == [*"abcde", "taken"]
    assert threads_in(file) == list("abcde")
    assert not list(tmp_path.glob(".inspector-*"))


def test_the_log_of_a_removed_file_stays_out_of_a_new_one(file, tmp_path):
    with SqliteAddress(tmp_path / "old.db").writer() as writer:
        writer.create_thread("first", [ROW], [WRITE])
        writer.create_thread("old", [ROW], [WRITE])
        shutil.copy(tmp_path / "old.db-wal", tmp_path / "new.db-wal")
    with file.writer() as writer:
        writer.create_thread("new", [ROW], [WRITE])
    assert threads_in(file) == ["new"]


def test_a_lock_is_waited_for(file):
    with file.writer() as writer:
        writer.create_thread("a", [ROW], [WRITE])
        app = sqlite3.connect(file.file, check_same_thread=False)
        app.execute("BEGIN IMMEDIATE")
        threading.Timer(0.7, app.close).start()
        writer.create_thread("b", [ROW], [WRITE])
    assert threads_in(file) == ["a", "b"]


def replace(path):
    os.replace(shutil.copy(path, f"{path}.copy"), path)


@pytest.mark.skipif(os.name == "nt", reason="Windows lets nobody remove an open file")
@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (os.remove, "new.db was removed"),
        (replace, "new.db was replaced"),
        (lambda path: os.remove(f"{path}-wal"), "new.db-wal was removed"),
    ],
)
def test_a_file_that_is_no_longer_there_is_not_written_to(harm, said, file):
    with file.writer() as writer:
        writer.create_thread("a", [ROW], [WRITE])
        writer.create_thread("b", [ROW], [WRITE])
        harm(file.file)
        with pytest.raises(DatabaseLost, match=said):
            writer.create_thread("c", [ROW], [WRITE])


def test_a_lost_connection_is_named(postgres_url):
    with PostgresSaver.from_conn_string(postgres_url) as saver:
        saver.setup()
    with parse_address(postgres_url).writer() as writer:
        writer.create_thread("a", [ROW], [WRITE])
        run_sql(
            postgres_url,
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE application_name = 'inspector' AND datname = current_database()",
        )
        with pytest.raises(DatabaseLost, match=r"connection to .* was lost"):
            writer.create_thread("b", [ROW], [WRITE])


@pytest.mark.usefixtures("postgres_server")
def test_a_standby_is_read_and_refused_as_a_destination():
    with tempfile.TemporaryDirectory() as folder:
        server = PostgresServer(folder)
        server.start()
        try:
            with PostgresSaver.from_conn_string(server.url()) as saver:
                saver.setup()
            address = parse_address(server.url())
            with address.writer() as writer:
                writer.create_thread("a", [ROW], [WRITE])
            server.stop()
            (server.folder / "data/standby.signal").touch()
            server.start()
            assert threads_in(address) == ["a"]
            with address.open() as db:
                assert db.change_token() == db.change_token()
            with pytest.raises(Refusal, match="is a standby"):
                address.check_destination()
        finally:
            server.stop()
