"""The debugger with no screen, as any front end drives it."""

import subprocess
import sys

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph

from inspector.debugger.saved import Bookmark, Breakpoint, load, saved_file
from inspector.debugger.state import Trouble
from inspector.debugger.thread_list import ThreadFilter, matching
from inspector.debugger.variables import variables
from inspector.errors import Refusal
from sample_graphs.catalogue import SLOW_CHECKOUT


def test_the_tour_a_live_step_and_an_answer_need_no_screen(demo_db, pytestconfig):
    program = (
        "import sys; from tests.debugger.tour import play_the_tour;"
        "play_the_tour(sys.argv[1]); assert not {'textual', 'rich'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program, demo_db], cwd=pytestconfig.rootpath, check=True)


def test_variables_are_paged_and_say_what_changed(start, demo_template):
    session = start(demo_template, "refund-4812", "3")
    here = session.state.here
    assert [v.label for v in variables(here) if v.changed] == ["order"]
    fields = variables(here, ("order",))
    assert [(v.label, v.before, v.value) for v in fields if v.changed] == [("discount", 0, 20)]
    assert variables(here, ("order",), 1, 2) == fields[1:3]


def test_two_sessions_keep_each_others_marks(start, demo_template):
    first, second = start(demo_template), start(demo_template)
    first.marks.add_bookmark(bookmark := Bookmark(*first.state.here.place, "here"))
    second.marks.add_watch("order.total")
    first.marks.add_breakpoint(Breakpoint("error"))
    second.marks.remove("order.total")
    saved = load(first.state.db)
    assert saved == second.state.saved
    assert (saved.bookmarks, saved.watches) == ((bookmark,), ())
    assert saved.breakpoints == (Breakpoint("error"),)


def test_marks_outlast_a_file_that_cannot_be_read(start, demo_template):
    session = start(demo_template)
    news = []
    session.subscribe(news.append)
    session.marks.add_watch("order")
    (file := saved_file(session.state.db)).write_text("{")
    session.marks.add_watch("order.total")
    assert any(isinstance(item, Trouble) for item in news)
    assert (file.read_text(), session.state.saved.watches) == ("{", ("order", "order.total"))
    file.unlink()
    session.marks.add_watch("order.id")
    assert load(session.state.db).watches == ("order.total", "order.id")


def test_an_editors_breakpoints_are_not_saved(start, demo_template):
    session = start(demo_template, keep_marks=False)
    session.marks.set_breakpoints([Breakpoint("node", "coupon")])
    assert session.cursor.proceed(backwards=True).reason == "coupon is next"
    assert not saved_file(session.state.db).exists()


def test_steps_pass_over_what_changed_nothing_unless_it_is_marked(start, demo_template):
    session = start(demo_template, SLOW_CHECKOUT, "0")

    def walk(move):
        ran = []
        while session.cursor.step(move):
            ran += session.state.here.history.step(session.state.here.checkpoint).ran
        return ran

    guard = "ToolGuardMiddleware.after_model"
    assert walk("over") == ["model", "tools", "model", guard]
    assert walk("back") == ["model", "tools", "model", "__start__"]
    session.marks.add_breakpoint(Breakpoint("node", "tools"))
    assert walk("over") == ["__start__", "model", guard, "tools", "model", guard]
    session.marks.set_breakpoints([])
    session.cursor.toggle_folding()
    assert walk("back")[-3:] == ["model", "RequestMiddleware.before_agent", "__start__"]


def test_threads_are_filtered_by_title_metadata_and_age(start, tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "app.db")) as saver:
        graph = StateGraph(MessagesState).add_node("a", lambda _: {}).add_edge(START, "a")
        for thread, asked, user in [
            ("1", "Refund it", "a b"),
            ("2", "refund me", "c"),
            ("3", "Hi", "c"),
        ]:
            config = {"configurable": {"thread_id": thread}, "metadata": {"user": user, "n": 1}}
            graph.compile(saver).invoke({"messages": [asked]}, config)
    session = start(tmp_path / "app.db")

    def found(**typed):
        session.catalogue.set_filter(ThreadFilter(**typed))
        state = session.state
        return [thread.id for thread in matching(state.db, state.listing, state.thread_filter)]

    assert found(text="REFUND") == ["2", "1"]
    assert found(where="user=a b, n=1") == ["1"]
    assert found(text="refund", where="user=c", since="1h") == ["2"]
    assert found(since="2999-01-01") == []
    with pytest.raises(Refusal, match="is no time"):
        found(since="soon")
