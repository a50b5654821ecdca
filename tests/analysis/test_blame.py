import operator
import random
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.graph.message import add_messages

from inspector.analysis.diff.blame import blame
from inspector.analysis.rereading import channel_at
from inspector.cancel import Cancel
from inspector.history import History
from inspector.sources import open_database
from inspector.values import MISSING, children, opened, same
from tests.analysis.recording import damage, record, stages
from tests.support.corpus import SQLITE_CASES, expected


class State(TypedDict, total=False):
    messages: Annotated[list, add_messages]
    log: Annotated[list, operator.add]
    order: dict


@pytest.fixture
def db(tmp_path):
    return tmp_path / "state.db"


@pytest.fixture
def story(inspector):
    def of(db, thread, path, *options):
        entries = inspector("blame", db, thread, path, *options, "--json").json
        return [(*entry["by"], entry["old"], entry["new"]) for entry in entries]

    return of


def test_the_planted_bug_is_found(story, demo_template):
    assert story(demo_template, "refund-4812", "order.total") == [
        ("price", 120, -2280),
        ("look_up", None, 120),
    ]
    assert story(demo_template, "refund-4812", "order.total", "--at", "3") == [
        ("look_up", None, 120)
    ]


@pytest.mark.parametrize("seed", range(4))
def test_a_message_is_followed_by_its_id_through_random_edits(db, story, seed):
    rng, held, steps = random.Random(seed), set(), []
    for number in range(25):
        id = rng.choice("abcde")
        removes = id in held and rng.random() < 0.4
        held = held - {id} if removes else held | {id}
        message = RemoveMessage(id) if removes else AIMessage(str(rng.randrange(3)), id=id)
        steps.append({f"n{number}": {"messages": [message]}})
    snapshots = record(db, stages(State, *steps), {"messages": []})
    for position, message in enumerate(snapshots[-1].values["messages"]):
        said = [{m.id: m.content for m in s.values["messages"]}.get(message.id) for s in snapshots]
        wanted = [
            (*snapshot.next, old, new)
            for snapshot, old, new in zip(snapshots, said, said[1:], strict=False)
            if old != new
        ]
        assert story(db, "t", f"messages[{position}].content") == wanted[::-1]


def test_an_item_without_an_id_is_followed_as_it_shifts(db, story):
    pen, ink = {"name": "pen", "qty": 1}, {"name": "ink", "qty": 5}
    steps = (
        {"more": {"order": {"items": [pen, ink | {"qty": 6}]}}},
        {"drop": {"order": {"items": [ink | {"qty": 6}]}}},
    )
    record(db, stages(State, *steps), {"order": {"items": [pen, ink]}})
    assert story(db, "t", "order.items[0].qty") == [("more", 5, 6), ("__start__", None, 5)]


def test_a_field_that_is_gone_shows_who_removed_it(db, story):
    record(db, stages(State, {"wipe": {"order": {}}}), {"order": {"coupon": "X"}})
    assert story(db, "t", "order.coupon") == [("wipe", "X", None), ("__start__", None, "X")]


def test_parallel_writers_are_told_apart(db, story):
    record(db, stages(State, {"a": {"log": ["x"]}, "b": {"log": ["x"]}}), {"order": {}})
    assert story(db, "t", "log[0]") == [("a", None, "x")]
    assert story(db, "t", "log[-1]") == [("b", None, "x")]
    assert story(db, "t", "log")[0][:2] == ("a", "b")


def test_it_goes_down_into_nested_subgraphs(db, inspector):
    inner = stages(State, {"tax": {"order": {"total": 3}}}, {"idle": {}}).compile()
    middle = stages(State, {"price": {"order": {"total": 2}}}, {"inner": inner}).compile()
    record(db, stages(State, {"middle": middle}), {"order": {"total": 1}})
    entries = inspector("blame", db, "t", "order.total", "--json").json
    assert [(e["within"], e["by"], e["old"], e["new"]) for e in entries] == [
        (["middle", "inner"], ["tax"], 2, 3),
        (["middle"], ["price"], 1, 2),
        ([], ["__start__"], None, 1),
    ]
    for entry in entries:
        shown = inspector("show", db, "t", "--at", entry["checkpoint"], "--json").json
        assert shown["values"]["order"]["total"] == entry["new"]


def test_in_a_fan_out_it_goes_into_the_call_that_made_the_item(inspector, demo_template):
    (entry,) = inspector("blame", demo_template, "survey-4", "scores[1]", "--json").json
    assert (entry["within"], entry["by"], entry["new"]) == (["rate"], ["score"], -1)
    whole = inspector("blame", demo_template, "survey-4", "scores", "--json").json[0]
    assert whole["by"] == ["rate"]
    assert sorted(inner["new"] for inner in whole["inside"]) == [[-1], [0], [3]]


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_forks_edit_is_the_users(inspector, story, demo_db, db, elsewhere):
    into = ("--into", db) if elsewhere else ()
    edit = ("--at", "3", "--set", "order.discount=0.2", "--name", "f")
    assert inspector("fork", demo_db, "refund-4812", *edit, *into).status == 0
    forked = db if elsewhere else demo_db
    assert story(forked, "f", "order.discount") == [
        ("user", 20, 0.2),
        ("coupon", 0, 20),
        ("look_up", None, 0),
    ]
    assert story(forked, "f", "order.total") == [("look_up", None, 120)]


def test_a_change_beside_a_damaged_row_is_not_pinned_on_a_node(story, demo_db):
    damage(demo_db, "refund-4812", 4)
    assert story(demo_db, "refund-4812", "order.total")[0] == ("(unknown)", 120, -2280)


@pytest.mark.parametrize(
    ("path", "told"),
    [("ordr", "'order'"), ("order.totl", "'total'"), ("messages[99]", "no messages[99]"),
     ("order..x", "not a path")],
)  # fmt: skip
def test_a_wrong_path_is_refused(inspector, demo_template, path, told):
    outcome = inspector("blame", demo_template, "refund-4812", path, "--json")
    assert (outcome.status, outcome.stdout) == (2, "")
    assert told in outcome.stderr


def test_it_stops_when_cancelled(demo_template):
    with open_database(str(demo_template)) as opened_db:
        history = History(opened_db, "refund-4812")
        (cancel := Cancel()).set()
        assert list(blame(history, ("order",), cancel=cancel)) == []


@pytest.mark.parametrize("case", SQLITE_CASES)
def test_in_every_release_the_changes_chain_from_nothing_to_the_value(corpus, case):
    with open_database(corpus(case)) as opened_db:
        for thread in expected(case)["threads"]:
            history = History(opened_db, thread)
            for channel in history.channels(history.head):
                whole = channel_at(history, history.head, channel).value
                parts = [((channel, key), opened(item)) for key, item in children(whole)]
                for path, value in [((channel,), whole), *parts[-2:]]:
                    for entry in blame(history, path):
                        assert same(entry.new, value), (thread, path)
                        value = entry.old
                    assert value is MISSING, (thread, path)


def test_it_goes_through_a_subgraphs_door(db):
    inner = stages(State, {"pay": {"log": ["paid"]}}).compile()
    record(
        db,
        stages(
            State,
            {"look_up": {"order": {"rate": 19}}},
            {"whole": inner},
            {"part": lambda state: inner.invoke({"order": {"rate": 7}})},
        ),
        {},
    )

    with open_database(str(db)) as opened_db:
        history = History(opened_db, "t")
        ends = [call.checkpoints[-1] for call in sorted(history.all_calls, key=lambda c: c.node)]
        found = [[(e.by, e.new) for e in blame(history, ("order", "rate"), at)] for at in ends]

    assert found == [[(("part",), 7)], [(("look_up",), 19)]]
