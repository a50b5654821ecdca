"""A recording and an export with captured calls of format 1 open whole, and can be added to."""

import shutil
import sys
from pathlib import Path

import pytest

CODE = ["--graph", "app.py:builder", "--python", sys.executable]


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("recorded"), tmp_path, dirs_exist_ok=True)
    (tmp_path / "app.py.txt").rename(tmp_path / "app.py")
    monkeypatch.chdir(tmp_path)


def kept(inspector, db, thread):
    (call,) = inspector("calls", db, thread, "--json").json
    (task,) = inspector("show", db, thread, "--json").json["tasks"]
    return call["messages"][0]["content"], "the bank is closed" in (task["traceback"] or "")


def test_they_open_before_and_after_their_file_is_upgraded(inspector):
    threads = [("inspector-runs.db", "bare"), ("own.db", "saved"), ("sent.db", "bare")]
    before = [kept(inspector, *each) for each in threads]

    resumed = inspector("resume", "inspector-runs.db", "bare", "--at", 0, "--steps", 1, *CODE)

    assert resumed.status == 0, resumed.stderr
    assert before == [kept(inspector, *each) for each in threads]
    assert before == [("You sell in Oslo.", True)] * 3
    assert "Oslo" in inspector("calls", "inspector-runs.db", "bare-fork-1").stdout


def test_an_export_with_its_calls_beside_it_becomes_one_file(inspector):
    Path("inspector-runs.db.calls").unlink()

    inspector("export", "sent.db", "bare", "again.db")
    Path("sent.db.calls").unlink()

    assert kept(inspector, "again.db", "bare")[0] == "You sell in Oslo."


def test_a_redacted_export_takes_nothing_from_the_recording_beside_it(inspector):
    inspector("export", "inspector-runs.db", "bare", "bug.db", "--redact=Oslo")

    assert kept(inspector, "bug.db", "bare")[0] == "You sell in [redacted 1]."
    assert inspector("search", "bug.db", "Oslo", "--json").json == []
