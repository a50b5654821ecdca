"""Who is credited with a change. The oracle is what each node was made to return."""

import operator
import random
import sqlite3
from collections import defaultdict
from contextlib import closing
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.graph import START, StateGraph
from langgraph.graph.message import add_messages
from langgraph.types import Command, Overwrite, Send, interrupt

from inspector.analysis.diff.checkpoints import diff_checkpoints, diff_step
from inspector.history import History
from inspector.sources import open_database
from tests.analysis.recording import compiled, config, record, stages
from tests.support.corpus import SQLITE_CASES, expected


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    window: Annotated[list, lambda old, new: (old + new)[-4:]]
    messages: Annotated[list, add_messages]
    facts: Annotated[dict, operator.or_]
    total: Annotated[int, operator.add]
    best: Annotated[int, lambda old, new: max(old, new)]
    note: str


@pytest.fixture
def db(tmp_path):
    return tmp_path / "state.db"


@pytest.fixture
def credits(inspector, db):
    def of(*options, thread="t"):
        changes = inspector("diff", db, thread, *options, "--json").json["changes"]
        return {f"{change['kind']} {change['path']}": change["by"] for change in changes}

    return of


def test_parallel_writers_are_told_apart(db, credits):
    start = {"log": ["x"], "facts": {"k": 0}, "total": 2, "best": 1, "messages": [("user", "hi")]}
    a = {"log": ["x", "a"], "facts": {"k": 1}, "total": 5, "best": 9, "messages": [("ai", "A")]}
    b = {"log": ["x"], "facts": {"m": 2}, "total": -2, "best": 3, "messages": "B", "note": "b"}
    record(db, stages(State, {"a": a, "b": b}), start)
    assert credits() == {
        "added log[1]": ["a"],
        "added log[2]": ["a"],
        "added log[3]": ["b"],
        "changed facts.k": ["a"],
        "added facts.m": ["b"],
        "changed total": ["a", "b"],
        "changed best": ["a"],
        "added messages[1]": ["a"],
        "added messages[2]": ["b"],
        "added note": ["b"],
    }


def test_a_removal_a_replacement_and_an_append_in_parallel(db, credits):
    step = {
        "trim": {"messages": [RemoveMessage("1")]},
        "edit": {"messages": [AIMessage("new", id="2")]},
        "say": {"messages": [AIMessage("more", id="3")]},
    }
    record(db, stages(State, step), {"messages": [AIMessage("old", id=id) for id in "12"]})
    assert credits() == {
        "removed messages[0]": ["trim"],
        "changed messages[0]": ["edit"],
        "added messages[1]": ["say"],
    }


def test_an_overwrite_beats_its_sibling(db, credits):
    step = {"a": {"log": ["lost"]}, "b": {"log": Overwrite([])}}
    record(db, stages(State, step), {"log": ["x"]})
    assert credits() == {"removed log[0]": ["b"]}


def test_a_fan_out_is_credited_by_item(db, credits):
    builder = StateGraph(State)
    for name in ("even", "odd"):
        builder.add_node(name, lambda n: {"log": [n]})
    builder.add_conditional_edges(
        START, lambda _: [Send("odd" if n % 2 else "even", n) for n in range(200)]
    )
    record(db, builder, {"note": ""})
    assert credits() == {f"added log[{n}]": ["odd" if n % 2 else "even"] for n in range(200)}


@pytest.mark.parametrize("seed", range(3))
def test_over_any_range_an_item_is_credited_to_its_writer(db, seed):
    rng = random.Random(seed)
    names = [[f"n{step}_{n}" for n in range(rng.randint(1, 3))] for step in range(7)]
    steps = [{name: {"window": [name], "log": ["tick"]} for name in step} for step in names]
    record(db, stages(State, *steps), {"window": [], "log": []})
    in_order = [name for step in names for name in step]
    with open_database(str(db)) as opened:
        history = History(opened, "t")
        line = history.branch()[1:]
        for old, new in ((a, b) for a in line for b in line if a != b):
            for change in diff_checkpoints(history, old, new).changes:
                later = change if old.id < new.id else change.reversed()
                if later.path[0] == "log":
                    assert change.by == (in_order[later.path[1]],)
                elif later.kind != "removed":
                    assert later.new in change.by
                    assert later.kind == "changed" or change.by == (later.new,)


def test_a_range_names_only_those_who_touched_the_place(db, credits):
    steps = {"a": {"facts": {"k": 1}}}, {"b": {"facts": {"m": 1}}}, {"c": {"facts": {"k": 2}}}
    record(db, stages(State, *steps), {"facts": {"k": 0, "m": 0}})
    assert credits("--from", "0") == {"changed facts.k": ["a", "c"], "changed facts.m": ["b"]}


def test_an_update_is_not_the_work_of_the_node_it_stands_for(db, credits):
    graph = compiled(db, stages(State, {"a": {"note": "a"}}))
    graph.invoke({"note": ""}, config())
    graph.update_state(config(), {"note": "by hand"}, as_node="a")
    assert credits() == {"changed note": ["(update)"]}


def test_a_command_given_as_input_is_not_the_work_of_the_resumed_node(db, credits):
    builder = stages(State, {"ask": lambda state: {"log": [interrupt("?")]}})
    record(db, builder, {"log": []}, Command(resume="yes", update={"log": ["in"], "note": "in"}))
    assert credits() == {
        "added log[0]": ["(input)"],
        "added log[1]": ["ask"],
        "added note": ["(input)"],
    }


def test_a_value_that_only_its_reducer_knows_is_not_called_unchanged(db, credits, inspector):
    delta = pytest.importorskip("langgraph.channels.delta")

    class Sum(TypedDict):
        total: Annotated[int, delta.DeltaChannel(lambda old, writes: old + sum(writes))]

    record(db, stages(Sum, {"a": {"total": 2}}, {"b": {"total": 3}}), {"total": 1})
    assert credits() == {"changed total": ["b"]}
    entries = inspector("blame", db, "t", "total", "--json").json
    assert [entry["by"] for entry in entries] == [["b"], ["a"], ["__start__"]]
    assert "$unknown" in entries[0]["new"]

    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("DELETE FROM writes")
    assert list(credits()) == ["changed total"]


def test_steps_that_were_not_stored_are_not_guessed(db, credits):
    builder = stages(State, {"a": {"note": "a"}}, {"b": {"total": 1}})
    record(db, builder, {"note": ""}, durability="exit")
    assert credits()["added note"] == ["(unknown)"]


def test_an_edit_is_the_users_and_the_rest_of_the_step_the_nodes(db, credits, inspector):
    record(db, stages(State, {"a": {"facts": {"k": 1, "m": 1}, "note": "a"}}), {"log": ["x", "y"]})
    edits = ("--set", "facts.k=2", "--set", "note=mine", "--unset", "log[0]")
    assert inspector("fork", db, "t", "--name", "f", *edits).status == 0
    assert credits(thread="f") == {
        "added facts.k": ["user"],
        "added facts.m": ["a"],
        "added note": ["user"],
        "removed log[0]": ["user"],
    }
    changes = inspector("compare", db, "t", "f", "--json").json["changes"]
    assert {change["path"]: change["by"] for change in changes} == {
        path: ["user"] for path in ("facts.k", "note", "log[0]")
    }


def test_an_edit_of_the_input_stays_the_users(inspector, demo_db):
    graph = ("--graph", "sample_graphs.parallel:builder")
    edit = ("--at", "-1", "--set", "kilos=7", "--name", "f")
    assert inspector("resume", demo_db, "shipping-1", *edit, *graph).status == 0
    (entry,) = inspector("blame", demo_db, "f", "kilos", "--json").json
    assert (entry["by"], entry["new"]) == (["user"], 7)


@pytest.mark.parametrize("case", SQLITE_CASES)
def test_in_every_release_only_nodes_that_ran_are_credited(corpus, case):
    credited = defaultdict(int)
    with open_database(corpus(case)) as opened:
        for thread, answer in expected(case)["threads"].items():
            history = History(opened, thread)
            for row in answer["checkpoints"]:
                changes = diff_step(history, history.by_id[row["id"]]).changes
                for change in changes if "ran" in row else ():
                    others = {"(input)", "(unknown)"}
                    if change.path[0] == "news":  # This Topic was saved with the next step's item.
                        others.add("(in place)")
                    assert set(change.by) <= {*row["ran"], *others}, (thread, row)
                    credited[bool(set(change.by) & set(row["ran"]))] += 1
    assert credited[True] > 10 * credited[False]
