"""The debugger with no screen, as any front end drives it."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

from inspector.debugger.answers import offers, open_questions
from inspector.debugger.engine import NeedsConsent
from inspector.debugger.live import Goal
from inspector.debugger.runs import NotAtFront
from inspector.debugger.saved import Bookmark, Breakpoint, load, saved_file
from inspector.debugger.session import Session
from inspector.debugger.state import Changed, Paused, Recorded, Settings, Trouble
from inspector.debugger.variables import variables
from inspector.sources import open_database


@contextmanager
def started(database, thread=None, at=None, **settings):
    with open_database(str(database)) as db, Session(db, Settings(**settings)) as session:
        session.start(thread, at)
        yield session


def step_of(session):
    history, checkpoint = session.state.here
    return history.record(checkpoint).step


def play_the_tour(database):
    with started(database) as session:
        modes = []
        session.subscribe(lambda news: isinstance(news, Changed) and modes.append(news.new.mode))
        session.marks.add_breakpoint(session.marks.parse_breakpoint("order.total < 0"))
        assert "became true" in session.cursor.proceed(backwards=True).reason
        assert session.evaluate("order.total") == -2280
        session.cursor.step("back")
        fork = session.runs.fork(session.state.here, {("order", "discount"): 0.2})
        assert session.state.here.thread == fork.thread == "refund-4812-fork-1"

        with pytest.raises(NeedsConsent) as asked:
            session.runs.go_live().result()
        assert fork.thread in asked.value.facts["Stores"]
        assert set(modes) == {Recorded()}
        session.engine.agreed = True
        session.runs.go_live().result()
        assert session.runs.run(Goal("over")).result() == Paused(session.state.here.place)
        assert (step_of(session), session.evaluate("order.total")) == (4, 96)
        session.cursor.step("back")
        with pytest.raises(NotAtFront):
            session.runs.run(Goal("over"))
        session.cursor.to_front()
        assert session.runs.run(Goal("end")).result().status == "done"
        assert session.state.mode == Recorded()

        session.cursor.open("notice-7")
        (question,) = open_questions(session.state.here)
        answer = offers(question)[0].value
        assert session.runs.answer(session.state.here, question, answer).result().status == "done"
        assert session.evaluate("outcome") == "published"
        answered = step_of(session)
        session.cursor.step("back")
        assert step_of(session) == answered - 1


def test_the_tour_a_live_step_and_an_answer_need_no_screen(demo_db, pytestconfig):
    program = (
        "import sys; from tests.debugger.test_session import play_the_tour;"
        "play_the_tour(sys.argv[1]); assert not {'textual', 'rich'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program, demo_db], cwd=pytestconfig.rootpath, check=True)


def test_variables_are_paged_and_say_what_changed(demo_template):
    with started(demo_template, "refund-4812", "3") as session:
        here = session.state.here
        assert [v.label for v in variables(here) if v.changed] == ["order"]
        fields = variables(here, ("order",))
        assert [(v.label, v.before, v.value) for v in fields if v.changed] == [("discount", 0, 20)]
        assert variables(here, ("order",), 1, 2) == fields[1:3]


def test_two_sessions_keep_each_others_marks(demo_template):
    with started(demo_template) as first, started(demo_template) as second:
        first.marks.add_bookmark(bookmark := Bookmark(*first.state.here.place, "here"))
        second.marks.add_watch("order.total")
        first.marks.add_breakpoint(Breakpoint("error"))
        second.marks.remove("order.total")
        saved = load(first.state.db)
        assert saved == second.state.saved
        assert (saved.bookmarks, saved.watches) == ((bookmark,), ())
        assert saved.breakpoints == (Breakpoint("error"),)


def test_marks_outlast_a_file_that_cannot_be_read(demo_template):
    with started(demo_template) as session:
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


def test_an_editors_breakpoints_are_not_saved(demo_template):
    with started(demo_template, keep_marks=False) as session:
        session.marks.set_breakpoints([Breakpoint("node", "coupon")])
        assert session.cursor.proceed(backwards=True).reason == "coupon is next"
        assert not saved_file(session.state.db).exists()
