"""Answers reach the question that they are meant for, and only once."""

import json

import pytest
from langgraph.types import Command

from inspector.replay import (
    TO_THE_END,
    Attempt,
    Job,
    RunOptions,
    Start,
)

ONE = "builder = chain(ask=lambda s: {'log': [interrupt('sure?')]}, end=logs('end'))"
THREE_IN_A_ROW = "builder = chain(ask=lambda s: {'log': [interrupt(q) for q in 'ABC']})"
PARALLEL = """
    builder = StateGraph(Log)
    for name in ("left", "right"):
        builder.add_node(name, lambda s, name=name: {"log": [[name, interrupt(name)]]})
        builder.add_edge(START, name)
"""


def questions(result):
    return {asked["value"]: asked["id"] for asked in result["interrupts"]}


@pytest.mark.parametrize("answer", [None, False, 0, "", [], {}, {"a" * 32: 1}, "yes"])
def test_any_value_is_an_answer(make_app, answer):
    app = make_app(ONE)
    app.record({"log": []})

    assert app.resume("--answer", json.dumps(answer))["values"]["log"] == [answer, "end"]


def test_an_answered_question_is_answered_anew(make_app, rows):
    app = make_app(ONE)
    app.record({"log": []}, Command(resume="old"))
    before = rows(app.db, "t")

    assert app.resume("--at", 0, "--answer", "new")["values"]["log"] == ["new", "end"]
    assert app.resume("--at", 0)["status"] == "interrupted"
    assert rows(app.db, "t") == before


def test_a_question_inside_a_subgraph_is_answered_anew_from_the_root(make_app):
    app = make_app("""
        inner = chain(x=logs("x"), ask=lambda s: {"log": [interrupt("?")]}).compile()
        builder = chain(sub=chain(deeper=inner).compile())
    """)
    app.record({"log": []}, Command(resume="old"))

    assert app.resume("--at", 0, "--answer", "new")["values"]["log"] == ["x", "new"]
    assert app.calls() == []


def test_an_answer_without_an_id_is_not_used_twice(make_app):
    app = make_app(THREE_IN_A_ROW)
    app.record({"log": []}, Command(resume="a"))

    second = app.resume("--answer", "b")

    assert list(questions(second)) == ["C"]
    assert list(questions(app.resume(thread=second["thread"]))) == ["C"]
    assert app.resume("--answer", "c", thread=second["thread"])["values"]["log"] == list("abc")


def test_the_last_of_a_nodes_questions_is_answered_anew(make_app):
    app = make_app(THREE_IN_A_ROW)
    app.record({"log": []}, *(Command(resume=answer) for answer in "abc"))

    again = app.resume("--at", 0, "--answer", "z")
    assert again["values"]["log"] == list("abz")
    assert app.resume("--at", 0, "--answer", "y", thread=again["thread"])["values"]["log"] == list(
        "aby"
    )
    assert list(questions(app.resume("--at", 0))) == ["A"]


def test_one_of_several_questions(make_app):
    app = make_app(PARALLEL)
    ids = {asked.value: asked.id for asked in app.record({"log": []})["__interrupt__"]}

    assert ids["right"] in app.refusal("resume", "--answer", "1")
    assert "does not name one question" in app.refusal("resume", "--answer-to", "f" * 32, "1")
    half = app.resume("--answer-to", ids["right"][:8], "1")
    assert (half["status"], questions(half)) == ("interrupted", {"left": ids["left"]})
    assert "does not name" in app.refusal(
        "resume", "--answer-to", ids["right"], "1", thread=half["thread"]
    )
    done = app.resume("--answer", "2", thread=half["thread"])
    assert done["values"]["log"] == [["left", 2], ["right", 1]]


def test_a_breakpoint_takes_no_answer_for_the_question_after_it(make_app):
    app = make_app(f"{ONE}\ngraph = builder.compile(interrupt_before=['ask'])")
    app.record({"log": []})

    assert "not waiting for an answer" in app.refusal("resume", "--answer", "1")
    assert list(questions(app.resume())) == ["sure?"]


def test_an_answer_that_made_its_node_fail_can_be_replaced(make_app):
    app = make_app(
        "builder = chain(ask=lambda s: {'log': [10 // interrupt('?'), interrupt('more?')]})"
    )
    app.record({"log": []}, Command(resume=0), raises=ZeroDivisionError)

    failed = app.command("resume")
    assert (failed.status, failed.json["status"]) == (1, "error")
    again = app.resume("--answer", "5", thread=failed.json["thread"])
    assert (again["status"], list(questions(again))) == ("interrupted", ["more?"])
    assert app.resume("--answer", "x", thread=again["thread"])["values"]["log"] == [2, "x"]


def test_a_question_comes_with_its_schema_and_a_wrong_answer_can_be_retried(make_app, warm):
    app = make_app("builder = chain(ask=lambda s: {'n': interrupt('?', response_schema=int)})")
    app.record({"log": []})

    asked = warm.run(Attempt(Start(app.history()), TO_THE_END), Job())
    fork = asked.thread
    wrong = warm.run(Attempt(Start(app.history(fork)), TO_THE_END), Job(RunOptions(answer="many")))

    assert [question.schema for question in asked.interrupts] == [{"type": "integer"}]
    assert wrong.failure.type == "ValidationError"
    assert app.resume("--answer", "3", thread=fork)["values"]["n"] == 3


def test_a_new_turn_says_what_it_drops(make_app):
    app = make_app(ONE)
    app.record({"log": ["one"]})

    turn = app.command("resume", "--input", '{"log": ["two"]}')

    assert turn.json["values"]["log"] == ["one", "two"]
    assert "drops what was next: ask" in turn.stderr
