"""Forks that are stored apart from their origin, as those of `langgraph dev` and servers are."""

from inspector.analysis.calls import ModelChanges
from inspector.debugger.thread_list import first_listing
from inspector.storage import SqliteAddress
from sample_graphs.catalogue import SLOW_CHECKOUT


def forks_listed(session):
    return [thread.id for thread in first_listing(session.state.db).threads if thread.origin]


def test_a_fork_stands_beside_its_origin_and_is_tried_against_it(start, demo_db, tmp_path):
    into = SqliteAddress(str(tmp_path / "forks.db"))
    session = start(demo_db, SLOW_CHECKOUT, "1", into=into)

    fork = session.runs.fork(session.state.here, models=ModelChanges(system="Look first.")).thread

    assert session.state.here.history.db.address == into
    assert {history.thread for history in session.state.family} == {SLOW_CHECKOUT, fork}
    (arms,) = session.trials.choices()
    assert [(arm.label, arm.task.path) for arm in arms] == [
        ("edited", ("model",)),
        ("unchanged", ("model",)),
    ]
    assert forks_listed(start(demo_db, into=into)) == [fork]


def test_the_forks_of_another_source_are_left_out(start, demo_db, tmp_path, inspector):
    other, into = tmp_path / "other.db", tmp_path / "forks.db"
    asked = ["--graph", "sample_graphs.rag:graph", "--input", '{"query": "refunds"}']
    inspector("run", other, "--name", "refund-4812", *asked)
    inspector("fork", other, "refund-4812", "--into", into, "--name", "theirs")
    inspector("fork", demo_db, "refund-4812", "--into", into, "--name", "ours")
    inspector("fork", into, "ours", "--name", "ours-again")

    assert sorted(forks_listed(start(demo_db, into=SqliteAddress(str(into))))) == [
        "ours",
        "ours-again",
    ]


def test_a_damaged_file_of_forks_does_not_hide_the_source(start, demo_db, tmp_path):
    (into := tmp_path / "forks.db").write_text("no database")
    assert start(demo_db, into=SqliteAddress(str(into))).state.here.thread == "refund-4812"
