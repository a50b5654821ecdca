import uuid
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.graph.message import add_messages

from inspector.analysis.compare import ComparedRun, compare_steps
from inspector.history import History
from inspector.sources import open_database
from tests.analysis.recording import damage, record, stages


class State(TypedDict, total=False):
    messages: Annotated[list, add_messages]
    note: str


@pytest.fixture
def db(tmp_path):
    return tmp_path / "state.db"


def model(city):
    """As a provider answers: with new ids and measurements each time."""

    def answer(state):
        call = {"name": "weather", "args": {"city": city}, "id": f"call_{uuid.uuid4().hex}"}
        metadata = {"created": uuid.uuid4().int % 1000}
        return {"messages": [AIMessage("", tool_calls=[call], response_metadata=metadata)]}

    return answer


def run(db, thread, *steps):
    record(db, stages(State, *steps), {"messages": [("user", "hi")]}, thread=thread)


def test_generated_ids_and_measurements_are_no_difference(db, inspector):
    for thread in "ab":
        run(db, thread, {"ask": model("Oslo")})
    document = inspector("compare", db, "a", "b", "--json").json
    assert document == {"diverged_at": None, "changes": []}


def test_other_values_diverge_and_are_shown_whole(db, inspector):
    for thread, city in (("a", "Oslo"), ("b", "Busan")):
        run(db, thread, {"plan": {"note": "x"}}, {"ask": model(city)})
    document = inspector("compare", db, "a", "b", "--json").json
    assert document["diverged_at"] == 2
    (change,) = document["changes"]
    assert (change["path"], change["kind"], change["by"]) == ("messages[1]", "changed", ["ask"])
    assert change["old"]["id"] != change["new"]["id"]
    text = inspector("compare", db, "a", "b").stdout
    assert 'tool_calls[0].args.city  "Oslo" → "Busan"' in text
    assert "They diverge at step 2." in text


def test_other_nodes_diverge_even_with_the_same_values(db, inspector):
    run(db, "a", {"one": {"note": "x"}})
    run(db, "b", {"other": {"note": "x"}})
    assert inspector("compare", db, "a", "b", "--json").json == {"diverged_at": 1, "changes": []}


def test_rows_are_aligned_by_step_and_a_shorter_run_diverges_where_it_ends(db, inspector):
    run(db, "a", {"one": {}})
    run(db, "b", {"one": {}}, {"two": {"messages": [AIMessage("more")]}}, {"three": {}})
    with open_database(str(db)) as opened:
        rows = list(
            compare_steps(ComparedRun(History(opened, "a")), ComparedRun(History(opened, "b")))
        )
    assert [(row.step, bool(row.left), row.differs, row.diverges) for row in rows[2:]] == [
        (1, True, False, False),
        (2, False, True, True),
        (3, False, True, False),
    ]
    (change,) = inspector("compare", db, "b", "a", "--json").json["changes"]
    assert (change["kind"], change["by"]) == ("removed", ["two"])


def test_a_fork_diverges_from_its_origin_at_the_edit(inspector, demo_db):
    edit = ("--at", "3", "--set", "order.discount=0.2", "--name", "f")
    graph = ("--graph", "sample_graphs.refund:builder")
    assert inspector("resume", demo_db, "refund-4812", *edit, *graph).status == 0
    document = inspector("compare", demo_db, "refund-4812", "f", "--json").json
    assert document["diverged_at"] == 3
    by = {change["path"]: change["by"] for change in document["changes"]}
    assert (by["order.discount"], by["order.total"]) == (["user"], ["price"])


def test_a_damaged_step_is_named_and_is_no_divergence(db, inspector):
    for thread in "ab":
        run(db, thread, {"one": {"note": "x"}}, {"two": {}})
    damage(db, "b", 1)
    text = inspector("compare", db, "a", "b").stdout
    assert "damaged" in text
    assert "The runs do not diverge." in text


def test_an_unknown_thread_is_refused(inspector, demo_template):
    outcome = inspector("compare", demo_template, "shipping-1", "shiping-2", "--json")
    assert (outcome.status, outcome.stdout) == (2, "")


def clearing(result):
    def clear(state):
        return {"messages": [RemoveMessage(message.id) for message in state["messages"]]}

    return stages(State, {"tool": {"messages": [AIMessage(result)]}}, {"clear": clear})


@pytest.mark.parametrize("nested", [False, True])
def test_the_first_difference_is_shown_though_the_messages_were_cleared(db, inspector, nested):
    for thread, result in (("a", "30 days"), ("b", "180 days")):
        builder = stages(State, {"sub": clearing(result).compile()}) if nested else clearing(result)
        record(db, builder, {"note": "n"}, thread=thread)

    text = inspector("compare", db, "a", "b").stdout

    assert f"The first difference, at step 1{' of sub' * nested}" in text
    assert "180" in text
    assert inspector("compare", db, "a", "b", "--json").json["diverged_at"] == 1
