"""The child processes: how they are kept, and what they count and hold."""

import os
import re
import sqlite3
import sys
from contextlib import ExitStack, closing

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from inspector.replay.process import pool
from inspector.replay.process.project import Launch
from tests.support.commands import posix_only


def test_children_used_side_by_side_stay_warm_within_a_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "MOST_WARM", 2)
    launch = Launch(sys.executable, str(tmp_path))

    def side_by_side(children):
        with ExitStack() as stack:
            return {stack.enter_context(children.lease(launch, None)).child for _ in range(3)}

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


def test_memory_follows_the_state_and_the_past_can_still_be_read(make_app):
    app = make_app("""
        import psutil
        from langgraph.channels import DeltaChannel

        def extend(old, batches):
            return [*old, *(item for batch in batches for item in batch)]

        class State(TypedDict, total=False):
            seen: Annotated[list, DeltaChannel(extend)]
            n: int
            image: str

        def grow(state):
            n = state.get("n", 0)
            if n in (20, 59):
                print(psutil.Process().memory_info().rss >> 20)
            return {"n": n + 1, "seen": [n], "image": str(n % 10) * 500_000}

        def look_back(state, config):
            saver = config["configurable"]["__pregel_checkpointer"]
            thread = {"configurable": {"thread_id": config["configurable"]["thread_id"]}}
            (first,) = saver.list(thread, filter={"step": 1, "parents": {}})
            return {"image": first.checkpoint["channel_values"]["image"][:3]}

        builder = chain(State, grow=grow, inner=chain(Log, a=lambda s: {}).compile())
        builder.add_node(look_back)
        builder.add_conditional_edges("inner", lambda s: "grow" if s["n"] < 60 else "look_back")
    """)

    outcome = app.command("run", "--input", "{}", "--recursion-limit", 200)

    assert outcome.json["values"] == {"seen": list(range(60)), "n": 60, "image": "000"}
    early, late = map(int, re.findall(r"\[grow\] (\d+)", outcome.stderr))
    assert late - early < 15  # Those steps store 60 MB.


@posix_only
def test_a_launcher_may_print_before_the_child_starts(make_app, tmp_path):
    app = make_app("builder = chain(a=lambda s: {'log': [sys.stdin.read()]})")
    app.python = tmp_path / "python"
    app.python.write_text(f'#!/bin/sh\necho activating\n"{sys.executable}" "$@"\n')
    os.chmod(app.python, 0o700)

    outcome = app.command("run", "--input", "{}")

    assert (outcome.json["values"], outcome.stderr) == ({"log": [""]}, "activating\n")
