"""The child processes: how they are kept, and what they count and hold."""

import sqlite3
import sys
from contextlib import ExitStack, closing

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from inspector.replay.process import pool
from inspector.replay.process.project import Launch


def test_children_used_side_by_side_stay_warm_within_a_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "MOST_WARM", 2)
    launch = Launch(sys.executable, str(tmp_path))

    def side_by_side(children):
        with ExitStack() as stack:
            return {stack.enter_context(children.child(launch)) for _ in range(3)}

    with closing(pool.Pool()) as children:
        first = side_by_side(children)
        warm = {child for child in first if child.alive}

        assert (len(first), len(warm)) == (3, 2)
        assert side_by_side(children) & first == warm


def test_a_thread_with_integer_versions_keeps_them(make_app, monkeypatch):
    monkeypatch.setattr(SqliteSaver, "get_next_version", BaseCheckpointSaver.get_next_version)
    app = make_app("builder = chain(a=logs('a'), inner=chain(b=logs('b')).compile())")
    app.record({}, interrupt_before=["inner"])

    outcome = app.resume("--set", "n=1")

    assert (outcome["status"], outcome["values"]["n"]) == ("done", 1)
    with closing(sqlite3.connect(app.db, check_same_thread=False)) as connection:
        stored = list(SqliteSaver(connection).list(None))
    assert {type(v) for each in stored for v in each.checkpoint["channel_versions"].values()} == {
        int
    }
    assert app.record({}, thread=outcome["thread"])["log"][-1] == "b"
