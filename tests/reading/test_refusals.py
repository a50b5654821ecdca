"""Bad input gets its cause and a way out, exit status 2, and creates nothing."""

import os
import sqlite3
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest

from tests.support.commands import posix_only

READING = [["threads"], ["history", "t"], ["show", "t"]]


def assert_refused(outcome, *parts):
    assert (outcome.status, outcome.stdout) == (2, "")
    assert len(outcome.stderr.splitlines()) == 2, "a cause and a way out"
    assert all(part in outcome.stderr for part in parts), outcome.stderr


@pytest.mark.parametrize("words", READING, ids=" ".join)
def test_a_wrong_path_names_the_file_that_was_meant(words, inspector, tmp_path):
    (tmp_path / "state.db").touch()
    outcome = inspector(words[0], tmp_path / "stat.db", *words[1:], "--json")
    assert_refused(outcome, "There is no file", "'state.db'")
    assert os.listdir(tmp_path) == ["state.db"]


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("", "is a folder"),
        (".", "is a folder"),
        ("no/such/folder/x.db", "There is no file"),
        ("x" * 5000, "There is no file"),
        ("sqlite:///:memory:", "There is no file"),
        ("mysql://127.0.0.1/0", "mysql:// databases cannot be read"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_no_file(target, cause, inspector, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_refused(inspector("threads", target), cause)
    assert os.listdir() == []


@posix_only
def test_a_pipe_is_no_file(inspector, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert_refused(inspector("threads", tmp_path / "pipe"), "not a regular file")
    assert os.listdir(tmp_path) == ["pipe"]


def test_a_file_that_is_no_database(inspector, tmp_path):
    (tmp_path / "notes.txt").write_text("Not a database. " * 100)
    assert_refused(inspector("threads", tmp_path / "notes.txt"), "is not a SQLite database")
    assert os.listdir(tmp_path) == ["notes.txt"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("customers (name)", "its tables are customers"),
        ("checkpoints (epoch, loss)", "is not a LangGraph checkpoint database"),
        ("checkpoints (thread_id, thread_ts, parent_ts, checkpoint)", "LangGraph 0.1 or older"),
    ],
)
def test_another_programs_database(table, cause, inspector, tmp_path):
    path = tmp_path / "other.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(f"CREATE TABLE {table}")
    before = path.read_bytes()
    assert_refused(inspector("threads", path), cause)
    assert (os.listdir(tmp_path), path.read_bytes()) == (["other.db"], before)


def test_a_file_that_is_cut_short(corpus, inspector):
    path = Path(corpus("py-1.3.6"))
    path.write_bytes(path.read_bytes()[:50_000])
    assert_refused(inspector("threads", path, "--json"), "damaged or cut short")


def test_an_empty_database_has_no_threads_yet(recording, inspector):
    def check():
        listed = inspector("threads", recording.target)
        assert (listed.status, listed.stdout) == (0, "")
        assert "has no threads yet" in listed.stderr
        assert inspector("threads", recording.target, "--json").json == []
        assert_refused(inspector("history", recording.target, "t"), "has no threads yet")

    check()
    recording.saver.setup()
    check()


def test_an_unknown_thread(recording, inspector):
    recording.count_to(1, "refund-4812")
    assert_refused(inspector("show", recording.target, "refund-4821"), "mean 'refund-4812'")
    assert_refused(inspector("history", recording.target, "' OR 1=1 --"), "There is no thread")
    assert_refused(inspector("history", recording.target, "\udcff"), "not valid UTF-8")


@pytest.mark.parametrize("ref", ["4", "-2", "head~5", "head~-1", "tail", "", "0" * 30, "٣", "²"])
def test_an_unknown_checkpoint(ref, sqlite, inspector):
    sqlite.count_to(3)
    assert_refused(inspector("show", sqlite.target, "t", f"--at={ref}"), "has no checkpoint")


def test_every_form_of_a_reference(recording, inspector):
    ids = recording.count_to(3)
    listed = inspector("history", recording.target, "t").stdout.splitlines()
    short = listed[3].split("\t")[0]
    forms = {"head": 4, "HEAD~0": 4, "head~4": 0, "-1": 0, "2": 3, ids[1]: 1, short: 2}
    for ref, place in forms.items():
        found = inspector("show", recording.target, "t", f"--at={ref}", "--json").json
        assert found["id"] == ids[place], ref


def test_an_ambiguous_reference_lists_the_candidates(sqlite, inspector):
    ids = sqlite.count_to(3)
    first, second = next(pair for pair in pairwise(ids) if pair[0][:7] == pair[1][:7])
    assert_refused(inspector("show", sqlite.target, "t", "--at", first[:7]), first, second)


def test_a_step_number_means_the_heads_branch_and_an_id_any_namespace(corpus, inspector):
    target = corpus("py-1.3.6")
    off_the_branch = 0
    for thread in inspector("threads", target, "--json").json:
        rows = {r["id"]: r for r in inspector("history", target, thread["thread"], "--json").json}

        def shown(ref, thread=thread):
            return inspector("show", target, thread["thread"], f"--at={ref}", "--json").json["id"]

        head = rows[shown("head")]
        if (parent := rows.get(head["parent"])) and parent["step"] != head["step"]:
            assert shown(parent["step"]) == parent["id"] == shown("head~1")
        for row in [row for row in rows.values() if row["ns"]][:1]:
            assert shown(row["id"]) == row["id"]
            off_the_branch += 1
    assert off_the_branch
