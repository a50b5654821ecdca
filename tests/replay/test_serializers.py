"""Encrypted and pickled checkpoints, and LangGraph 1.0 in the user's interpreter."""

import subprocess

import pytest
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from inspector.history import History
from inspector.replay import (
    TO_THE_END,
    Attempt,
    Job,
    LocalRunner,
    OneTask,
    RunOptions,
    Start,
    Where,
    recorded_tasks,
)
from inspector.replay.job import Assignment
from inspector.sources import open_database
from inspector.storage import SqliteAddress
from inspector.values import to_json
from sample_graphs.catalogue import LANGGRAPH_JSON, SAMPLES

KEY = "sixteen byte key"
THREAD = {"configurable": {"thread_id": "t"}}


def test_an_encrypted_thread_stays_encrypted(make_app, monkeypatch, rows, inspector_process):
    app = make_app("builder = chain(a=logs('a'), b=logs('b'))")
    serde = EncryptedSerializer.from_pycryptodome_aes(key=KEY.encode())
    with app.graph(serde=serde) as graph:
        graph.invoke({"log": ["hush-old"]}, THREAD)
    assert "LANGGRAPH_AES_KEY" in app.refusal("fork")
    monkeypatch.setenv("LANGGRAPH_AES_KEY", KEY)
    history = app.history()

    with LocalRunner(app.target) as runner:
        start = Start(history, history.branch()[2], [Assignment(("log", 0), "hush-new")])
        fork = runner.run(Attempt(start, TO_THE_END), Job()).thread
        runner.start_thread(
            SqliteAddress(app.db), Where(), TO_THE_END, Job(RunOptions(input={"log": ["hush-run"]}))
        )
    inspector_process("fork", app.db, "t", "--set", "log[0]=hush-unchecked", "--name", "unchecked")

    with app.graph(serde=serde) as graph:
        for thread, first in ((fork, "hush-new"), ("unchecked", "hush-unchecked")):
            state = graph.get_state({"configurable": {"thread_id": thread}})
            assert state.values == {"log": [first, "a", "b"]}
    assert "hush" not in repr(rows(app.db))


def test_a_pickle_is_loaded_only_by_a_graph_that_asks_for_pickles(make_app):
    app = make_app("""
        from fractions import Fraction
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

        def share(state):
            return {"n": int(state["log"][0] * state["n"])}

        builder = chain(a=lambda s: {"log": [Fraction(1, 3)]}, b=share)
        graph = builder.compile(InMemorySaver(serde=JsonPlusSerializer(pickle_fallback=True)))
    """)
    with app.graph(serde=JsonPlusSerializer(pickle_fallback=True)) as graph:
        graph.invoke({"n": 3}, THREAD)

    assert app.resume("--at", 1, "--set", "n=30")["values"]["n"] == 10
    app.attribute = "builder"
    assert "is a pickle" in app.refusal("resume", "--at", 1)


@pytest.fixture(scope="module")
def old_recordings(tmp_path_factory):
    return tmp_path_factory.mktemp("old") / "old.db"


@pytest.fixture
def old_db(old_recordings, old_python):
    if not old_recordings.exists():
        record = "import sys, sample_graphs.recorder as r; r.record_file(sys.argv[1])"
        command = [old_python, "-c", record, old_recordings]
        subprocess.run(command, check=True, cwd=LANGGRAPH_JSON.parents[1])
    return open_database(str(old_recordings))


@pytest.mark.parametrize(
    "sample",
    [s for s in SAMPLES if s.needs == "langgraph" and not (s.raises or s.later_turns or s.branch)],
    ids=lambda sample: sample.thread,
)
@pytest.mark.parametrize("upgraded", [False, True], ids=["1.0", "upgraded"])
def test_what_langgraph_1_0_recorded(sample, upgraded, old_db, old_python, warm):
    warm.python = None if upgraded else old_python
    history = History(old_db, sample.thread)
    assert warm.describe(history, Job()).langgraph.startswith("1.0.") != upgraded

    for checkpoint in history.checkpoints[1::2]:
        outcome = warm.run(Attempt(Start(history, checkpoint), TO_THE_END), Job())
        while answers := {
            asked.id: sample.answers[question]
            for asked in outcome.interrupts
            if (question := asked.value["question"]) in sample.answers
        }:
            outcome = warm.run(
                Attempt(Start(History(old_db, outcome.thread)), TO_THE_END),
                Job(RunOptions(answers=answers)),
            )
        fork = History(old_db, outcome.thread)
        assert outcome.status == sample.status
        reached, expected = (to_json(h.values(h.head)) for h in (fork, history))
        assert reached.keys() == expected.keys()
        assert upgraded or reached == expected
    finished = [each for each in recorded_tasks(history) if not each.task.error]
    assert {warm.run(OneTask(each).attempt(), Job()).result for each in finished} == {"same"}


def test_edits_stops_and_answers_under_langgraph_1_0(make_app, old_python):
    app = make_app("""
        async def ask(state):
            return {"log": [interrupt("A"), interrupt("B")]}

        builder = chain(first=logs("first")).add_node("sub", chain(x=logs("x"), ask=ask).compile())
        builder.add_conditional_edges("first", lambda s: "sub" if s["n"] else END)
    """)
    app.python = old_python
    app.command("run", "--input", '{"n": 0}', "--name", "t")

    fork = app.resume("--set", "n=1", "--unset", "log", "--as-node", "first", "--until", "ask")[
        "thread"
    ]
    assert app.calls() == ["first", "x"]
    app.resume(thread=fork)
    app.resume("--answer", "a", thread=fork)

    assert app.resume("--answer", "b", thread=fork)["values"]["log"] == ["x", "a", "b"]
    again = app.resume("--at", 2, "--answer", "c", thread=fork)
    assert again["values"]["log"] == ["x", "a", "c"]
