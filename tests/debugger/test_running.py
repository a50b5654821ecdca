"""Whatever a node does, a session can stop it; and what it runs is what is saved."""

import runpy
import sys
import time
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from inspector.debugger.live import Goal
from inspector.debugger.state import Paused, Recorded
from inspector.history import History, list_threads
from inspector.replay import Cancel, LoadFailure, Stopped

APP = """\
import itertools, operator, pathlib
from typing import Annotated, TypedDict
from langgraph.graph import END, START, StateGraph


class State(TypedDict):
    way: str
    words: Annotated[list, operator.add]


def speak(state):
    pathlib.Path("began").touch()
    while state["way"] == "flood":
        print("again")
    if state["way"] == "compute":
        sum(itertools.count())  # It never lets go of the GIL.
    return {"words": ["old"]} if state["way"] != "spin" else {}


def route(state):
    return "speak" if state["way"] == "spin" or len(state["words"]) < 3 else END


graph = StateGraph(State).add_node(speak).add_edge(START, "speak")
graph.add_conditional_edges("speak", route)
"""


@pytest.fixture
def session(start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("app.py").write_text(APP)
    with SqliteSaver.from_conn_string("app.db") as saver:
        graph = runpy.run_path("app.py")["graph"].compile(saver)
        graph.invoke({"way": "talk", "words": ["hi"]}, {"configurable": {"thread_id": "t"}})
    session = start("app.db", "t", "0", graph="app.py:graph", python=sys.executable)
    session.engine.agreed = True
    return session


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("way", ["flood", "compute"])
def test_a_node_is_stopped_whatever_it_does(session, way):
    Path("began").unlink()
    halt = session.runs.new_thread({"way": way, "words": []})
    wait_for(Path("began").exists)
    session.engine.stop()
    assert (halt.result(30).stopped, halt.result().next) == (True, ["speak"])
    assert session.state.mode == Recorded()


def test_a_runaway_loop_is_followed_paused_and_stopped(session):
    halt = session.runs.new_thread({"way": "spin", "words": []})
    wait_for(lambda: len(session.state.here.history.checkpoints) > 30)
    assert session.runs.pause()
    assert halt.result(30) == Paused(session.state.here.place, "you paused it")
    assert session.state.here.checkpoint == History(session.state.db, halt.result().place[0]).head
    halt = session.runs.run(Goal("end"))
    session.engine.stop()
    assert halt.result(30).stopped
    assert session.state.mode == Recorded()


def test_what_follows_a_save_at_once_runs_the_saved_code(session):
    session.runs.go_live().result()
    session.runs.run(Goal("over")).result()
    Path("app.py").write_text(APP.replace('"old"', '"new"'))
    assert session.runs.run(Goal("over")).result().status == "done"
    assert session.evaluate("words") == ["hi", "old", "new"]

    Path("app.py").write_text(APP + "def broken(:\n")
    with pytest.raises(LoadFailure, match="SyntaxError"):
        session.checks.verify(session.checks.tasks()).result()
    assert session.state.mode == Recorded()
    wait_for(lambda: session.state.code == "broken")  # The watcher may be trying it again.


def test_an_edit_as_a_node_goes_through_its_reducer_and_a_cancelled_one_stores_nothing(session):
    here, cancel = session.state.here, Cancel()
    cancel.set()
    for edits in ({}, {("words",): ["x"]}):
        with pytest.raises(Stopped):
            session.runs.fork(here, edits, cancel=cancel)
    assert [thread.id for thread in list_threads(session.state.db)] == ["t"]
    session.runs.fork(here, {("words",): ["x"]})
    assert session.evaluate("words") == ["x"]
    session.runs.fork(here, {("words",): ["x"]}, as_node="speak")
    assert session.evaluate("words") == ["hi", "x"]


def test_a_run_and_a_new_turn_go_on_from_the_step_that_was_just_mended(session):
    def mend_at(ref):
        session.cursor.open("t", ref)
        (verdict,) = session.checks.verify(session.checks.tasks()).result()
        assert verdict.result == "different"

    app = APP.replace('pathlib.Path("began").touch()', "")
    Path("app.py").write_text(app.replace('"old"', '"new"'))
    mend_at("head")
    session.runs.new_turn(session.state.here, {"words": ["bye"]}).result()
    assert session.evaluate("words") == ["hi", "old", "new", "bye", "new"]

    mend_at("1")
    Path("app.py").write_text(app.replace('"old"', '"newest"'))
    session.runs.run(Goal("end")).result()
    assert session.evaluate("words") == ["hi", "newest", "newest"]
