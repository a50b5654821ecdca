"""The README's tour. Apart from the tests, whose import of LangGraph brings rich along."""

import pytest

from inspector.debugger.answers import offers, open_questions
from inspector.debugger.engine import NeedsConsent
from inspector.debugger.live import Goal
from inspector.debugger.runs import NotAtFront
from inspector.debugger.session import Session
from inspector.debugger.state import Changed, Paused, Recorded
from inspector.sources import open_database


def step_of(session):
    history, checkpoint = session.state.here
    return history.record(checkpoint).step


def play_the_tour(database):
    with open_database(database) as db, Session(db) as session:
        session.start()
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
