"""Nothing of ours lands in a thread that we do not hold, and a run that loses one says so."""

import os
import sqlite3
from contextlib import closing

import pytest

from inspector.replay import (
    TO_THE_END,
    Attempt,
    Job,
    Start,
    Started,
)

DELTAS = """
    from langgraph.channels import DeltaChannel

    class State(TypedDict):
        log: Annotated[list, DeltaChannel(lambda held, writes: sum(writes, held))]

    def slow(state):
        if "pytest" in sys.modules:
            return {"log": ["app"]}
        while not flag("go"):
            time.sleep(0.01)
        return END_WITH

    def quick(state):
        return {"log": ["quick app" if "pytest" in sys.modules else "quick inspector"]}

    inner = StateGraph(State).add_node(slow).add_node(quick)
    inner.add_edge(START, "quick").add_edge(START, "slow")
    builder = chain(State, first=logs("first"), work=WORK)
"""
ENDINGS = {"result": '{"log": ["inspector"]}', "error": "1 / 0", "question": 'interrupt("?")'}


def racing_app(make_app, ending="result", work="slow"):
    app = make_app(DELTAS.replace("END_WITH", ENDINGS[ending]).replace("WORK", work))
    app.record({"log": ["in"]}, interrupt_before=["work"])
    return app


def resume_while(warm, app, start, meanwhile):
    """`meanwhile` is called while the slow node runs."""

    def on_event(event):
        if isinstance(event, Started) and event.node.split("/")[-1] in ("work", "slow"):
            meanwhile()
            app.flag("go")

    return warm.run(Attempt(start, TO_THE_END), Job(on_event=on_event))


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("move", [None, {"log": ["next turn"]}], ids=["resumes", "new turn"])
def test_a_run_in_place_that_loses_to_the_app_stores_nothing(make_app, warm, rows, ending, move):
    app, left = racing_app(make_app, ending), []

    def the_app_moves_on():
        app.record(move)
        left.append(rows(app.db))

    outcome = resume_while(warm, app, Start(app.history(), in_place=True), the_app_moves_on)

    assert rows(app.db) == left[0]
    assert (outcome.status, outcome.ran) == ("error", [])
    assert "Another program has added" in outcome.failure.message
    assert "stored no step in thread 't'" in outcome.failure.message


def test_a_finished_sibling_waits_for_its_step_in_the_apps_thread(make_app, warm):
    app = racing_app(make_app, work="inner.compile()")

    def on_event(event):
        if event == Started("work/slow"):
            app.record(None)
            app.flag("go")

    outcome = warm.run(
        Attempt(Start(app.history(), in_place=True), TO_THE_END), Job(on_event=on_event)
    )

    assert outcome.status == "error"
    assert not any("inspector" in item for item in app.state("t").values["log"])


def test_of_two_resumes_of_one_fork_the_later_stores_nothing(make_app, warm, rows):
    app, left = racing_app(make_app), []
    fork = app.command("fork").json["thread"]

    def the_other_finishes():
        app.flag("go")
        assert warm.run(Attempt(Start(app.history(fork)), TO_THE_END), Job()).status == "done"
        left.append(rows(app.db))

    outcome = resume_while(warm, app, Start(app.history(fork)), the_other_finishes)

    assert (outcome.status, rows(app.db)) == ("error", left[0])
    assert app.state(fork).values["log"] == ["in", "first", "inspector"]


def test_a_thread_that_moved_on_before_the_run_is_refused(make_app, warm, rows):
    app = racing_app(make_app)
    stale = app.history()
    app.record(None)
    before = rows(app.db)

    with pytest.raises(Exception, match="Another program has added"):
        warm.run(Attempt(Start(stale, in_place=True), TO_THE_END), Job())

    assert rows(app.db) == before


def test_a_deleted_thread_is_reported_as_that_and_gets_no_rows(make_app, warm, rows):
    app = racing_app(make_app)

    def delete():
        with app.graph() as graph:
            graph.checkpointer.delete_thread("t-fork-1")

    outcome = resume_while(warm, app, Start(app.history()), delete)

    assert "Thread 't-fork-1' was deleted" in outcome.failure.message
    assert (outcome.status, rows(app.db, "t-fork-1")) == ("error", [[], []])


@pytest.mark.skipif(os.name == "nt", reason="Windows does not let an open file be replaced")
def test_a_replaced_file_is_reported_with_what_was_stored(make_app, warm):
    app = racing_app(make_app)

    def replace():
        with closing(sqlite3.connect(app.db)) as db:
            db.execute("VACUUM INTO ?", [f"{app.db}.new"])
        os.replace(f"{app.db}.new", app.db)

    history = app.history()
    outcome = resume_while(warm, app, Start(history, history.branch()[1]), replace)

    assert outcome.status == "error"
    assert "was replaced meanwhile" in outcome.failure.message
    assert "stored 1 step (up to first) in thread 't-fork-1'" in outcome.failure.message
