import copy
import random

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from inspector.analysis.diff.values import diff_values
from inspector.analysis.rereading import Rereader
from inspector.cli.painting import row_lines
from inspector.values import MISSING, Cell, format_path, same, to_json
from inspector.views.change import change_rows
from tests.analysis.recording import damage


def stored(value):
    return Cell(*JsonPlusSerializer().dumps_typed(value)).value


def summary(old, new):
    return [(c.kind, format_path(c.path)) for c in diff_values(stored(old), stored(new), ("x",))]


def lines(old, new, **options):
    changes = diff_values(stored(old), stored(new), ("x",))
    return [line.strip() for line in row_lines(change_rows(changes, **options))]


def applied(value, changes, depth=0):
    """`value` after the changes, from nothing but what they say."""
    whole = [c for c in changes if len(c.path) == depth]
    if whole:
        return whole[-1].new
    own = [c for c in changes if len(c.path) == depth + 1]
    result = copy.copy(value)
    if isinstance(value, list):
        leaving = {c.old_path[-1] for c in own if c.kind in ("removed", "moved")}
        result = [item for at, item in enumerate(value) if at not in leaving]
        for c in sorted((c for c in own if c.kind in ("added", "moved")), key=lambda c: c.path[-1]):
            result.insert(c.path[-1], c.new if c.kind == "added" else value[c.old_path[-1]])
    for c in own:
        if c.kind == "changed" or (c.kind == "added" and not c.in_list):
            result[c.path[-1]] = c.new
        elif c.kind == "removed" and not c.in_list:
            del result[c.path[-1]]
    deeper = [c for c in changes if len(c.path) > depth + 1]
    for key in {c.new_path[depth] for c in deeper}:
        inside = [c for c in deeper if c.new_path[depth] == key]
        result[key] = applied(result[key], inside, depth + 1)
    return result


def random_value(rng, depth=0):
    roll = rng.random()
    if depth > 3 or roll < 0.35:
        return rng.choice([None, True, False, 0, 1, 2.5, float("nan"), "", "a", "b", b"a"])
    if roll < 0.45:
        return {
            "role": rng.choice(["user", "ai"]),
            "content": "x",
            "id": rng.choice([None, *"pqrs"]),
        }
    if roll < 0.75:
        return [random_value(rng, depth + 1) for _ in range(rng.randrange(7))]
    return {rng.choice(["id", "k", "l", 3]): random_value(rng, depth + 1) for _ in range(3)}


def mutated(rng, value):
    if rng.random() < 0.1:
        return random_value(rng, 2)
    if isinstance(value, dict):
        return {key: mutated(rng, item) for key, item in value.items() if rng.random() < 0.9}
    if not isinstance(value, list):
        return value
    items = [mutated(rng, item) for item in value if rng.random() < 0.85]
    for _ in range(rng.randrange(3)):
        item = items.pop() if items and rng.random() < 0.5 else random_value(rng, 2)
        items.insert(rng.randint(0, len(items)), item)
    return items


def test_applying_a_diff_to_the_old_value_gives_the_new():
    rng = random.Random(1)
    for _ in range(2000):
        old = random_value(rng)
        new = mutated(rng, old)
        changes = diff_values(old, new)
        assert same(applied(old, changes), new), (old, new)
        assert same(applied(new, [change.reversed() for change in changes]), old), (old, new)
        assert bool(changes) != same(old, new)


CHAT = [HumanMessage("hi", id="a"), AIMessage("hello", id="b"), HumanMessage("bye", id="c")]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (CHAT[:2], CHAT, [("added", "x[2]")]),
        (CHAT, CHAT[1:], [("removed", "x[0]")]),
        (CHAT, [CHAT[0], AIMessage("other", id="b", name="n"), CHAT[2]], [("changed", "x[1]")]),
        (CHAT, [CHAT[2], *CHAT[:2]], [("moved", "x[0]")]),
        (CHAT[:1], [HumanMessage("hi", id="z")], [("removed", "x[0]"), ("added", "x[0]")]),
        ([1, 2, 3], [0, 1, 2, 3], [("added", "x[0]")]),
        ([{"q": 1, "n": "a"}, {"q": 1, "n": "b"}], [{"q": 2, "n": "b"}],
         [("removed", "x[0]"), ("changed", "x[0].q")]),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, []),
        ({"a b": None}, {}, [("removed", 'x["a b"]')]),
        ({"a", "b"}, {"a", "c"}, [("removed", "x[1]"), ("added", "x[1]")]),
        (1, True, [("changed", "x")]),
        (float("nan"), float("nan"), []),
    ],
)  # fmt: skip
def test_each_edit_is_one_change(old, new, expected):
    assert summary(old, new) == expected


def test_a_long_repetitive_list_shows_only_its_edits():
    old = [n % 3 for n in range(100_000)]
    new = [*old[:10], "in", *old[10:90_000], *old[90_001:]]
    assert summary(old, new) == [("added", "x[10]"), ("removed", "x[90000]")]


def test_nesting_past_the_limit_is_one_change():
    old, new = 1, 2
    for _ in range(2000):
        old, new = {"k": old}, {"k": new}
    assert [change.kind for change in diff_values(old, new)] == ["changed"]


def test_a_replaced_message_is_described_by_its_fields():
    old = AIMessage("", id="a", tool_calls=[{"name": "pay", "args": {"sum": 5}, "id": "c"}])
    new = AIMessage("", id="a", tool_calls=[{"name": "pay", "args": {"sum": 50}, "id": "c"}])
    assert lines([old], [new]) == ["~ x[0]  AIMessage", "~ tool_calls[0].args.sum  5 → 50"]


def test_a_description_holds_no_control_codes():
    shown = "".join(lines({"k\x1b": "a\x1b[2J" * 20}, {"k\x1b": "a\x1b[3J" * 20, "n": "\x9b"}))
    assert shown.isprintable()
    assert "\\x1b" in shown


def test_a_cut_in_what_was_added_is_counted():
    (line,) = lines({}, {"k": "a" * 5000 + "z"})
    assert "…3,003 more added…" in line
    assert line.endswith('az"')
    assert "…" not in lines({}, {"k": "a" * 5000}, full=True)[0]


def test_rereading_gives_what_decoding_gives():
    rng, reader, items = random.Random(2), Rereader(), []
    for _ in range(300):
        more = [rng.choice([1, "a", CHAT[1], [2]]) for _ in range(rng.randrange(12))]
        items = rng.choice([items + more, items + more, items[:-3], items[1:], more + items])
        blob = JsonPlusSerializer().dumps_typed(items)
        assert to_json(reader.value(Cell(*blob))) == to_json(Cell(*blob).value)
    assert reader.value(None) is MISSING


def test_the_command_shows_the_head_against_its_parent(inspector, demo_template):
    *_, parent, head = inspector("history", demo_template, "shipping-1", "--json").json
    document = inspector("diff", demo_template, "shipping-1", "--json").json
    assert (document["from"], document["to"]) == (parent["id"], head["id"])
    assert document["changes"] == [
        {"path": "courier", "kind": "added", "old": None, "new": "air", "by": ["choose"]}
    ]
    assert '+ courier  "air"  (by choose)' in inspector("diff", demo_template, "shipping-1").stdout


def test_internal_channels_show_only_when_asked(inspector, demo_template):
    asked = inspector("diff", demo_template, "shipping-1", "--to", "1", "--internal")
    assert "branch:to:by_air" in asked.stdout
    assert "branch:" not in inspector("diff", demo_template, "shipping-1", "--to", "1").stdout


def test_a_damaged_side_is_refused_and_not_shown_as_empty(inspector, demo_db):
    damage(demo_db, "shipping-1", 2)
    outcome = inspector("diff", demo_db, "shipping-1")
    assert (outcome.status, outcome.stdout) == (2, "")
    assert "cannot be read" in outcome.stderr
    across = inspector("diff", demo_db, "shipping-1", "--from", "1", "--json").json
    assert {c["path"]: c["by"] for c in across["changes"]}["quotes"] == ["(unknown)"]
