"""Runs in memory, experiments with a budget, and the one check of what a runner takes."""

import pytest

from inspector.errors import Refusal
from inspector.history import History
from inspector.replay import (
    TO_THE_END,
    Assignment,
    Attempt,
    Budget,
    Job,
    ModelChanges,
    RunOptions,
    Start,
    Steps,
    Where,
    run_attempts,
)
from inspector.sources.server.runner import ServerRunner

COUNTING = """
    inner = chain(double=lambda state: {"n": state["n"] * 2}).compile()
    builder = chain(a=logs("a"), inner=inner, add=lambda state: {"n": state["n"] + 1})
"""


def files_of(app):
    return {file.name: file.read_bytes() for file in app.db.parent.iterdir() if file.is_file()}


def in_memory(history, numbers):
    at = history.branch()[2]
    for n in numbers:
        yield Attempt(Start(history, at, [Assignment(("n",), n)]), TO_THE_END, keep=False)


def test_fifty_attempts_in_memory_leave_the_database_as_it_was(make_app, warm):
    app = make_app(COUNTING)
    app.record({"n": 0})
    before = files_of(app)

    ended = list(run_attempts(warm, in_memory(app.history(), range(50)), Job(), at_once=2))

    results = {attempt.start.edits[0].value: future.result() for attempt, future in ended}
    assert {n: outcome.values["n"] for n, outcome in results.items()} == {
        n: 2 * n + 1 for n in range(50)
    }
    assert files_of(app) == before
    with results[7].destination.open() as db:
        fork = History(db, results[7].thread)
        assert [fork.values(each).get("n") for each in fork.branch()] == [None, 0, 7, 14, 15]


def test_an_experiment_takes_no_attempt_past_its_budget(make_app, warm):
    app = make_app(COUNTING)
    app.record({"n": 0})
    numbers, budget = iter(range(9)), Budget(most_runs=3)

    ended = list(run_attempts(warm, in_memory(app.history(), numbers), Job(), budget=budget))

    assert (len(ended), budget.runs, next(numbers)) == (3, 3, 3)


def test_a_server_refuses_all_that_it_would_not_heed(make_app):
    app = make_app(COUNTING)
    app.record({"n": 0})
    history = app.history()
    inside = history.by_id[app.before("double")]

    def refusal(start, keep=True, **options):
        with pytest.raises(Refusal, match="An Agent Server cannot") as refused:
            ServerRunner().plan(Attempt(start, Steps(1), keep), Job(RunOptions(**options)))
        return refused.value.cause

    for changes in ({"system": "Be brief."}, {"parameters": {"seed": 1}}, {"replies": ["Yes."]}):
        assert "change a model's" in refusal(Start(history, models=ModelChanges(**changes)))
    assert "inside a subgraph" in refusal(Start(history, inside))
    assert "the name" in refusal(Start(history, where=Where("mine")))
    assert "no fork" in refusal(Start(history, in_place=True))
    assert "without storing" in refusal(Start(history), keep=False)
    assert "from the recording, nor reuse" in refusal(
        Start(history), recorded_replies=True, reuse=["a"]
    )
    assert "ainvoke" in refusal(Start(history), awaited=True)
