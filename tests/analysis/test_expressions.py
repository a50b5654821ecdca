import operator
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, TypedDict

import pytest
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.graph.message import add_messages
from pydantic import SecretStr

from inspector.analysis.expressions.expression import (
    Expression,
    ExpressionError,
    NoValue,
    TooCostly,
    UnknownName,
)
from inspector.history import History
from inspector.sources import open_database
from inspector.values import to_json
from tests.analysis.recording import damage, record, stages


@dataclass
class Line:
    price: Decimal
    qty: int


class State(TypedDict, total=False):
    order: dict
    messages: Annotated[list, add_messages]
    numbers: Annotated[list, operator.add]
    key: Any
    sum: int
    nothing: None


ORDER = {"items": [Line(Decimal("19.99"), 2), Line(Decimal("100"), 1)], "a b": 1, "_id": 7}


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("expressions") / "state.db"
    says = [{f"say{n}": {"messages": [AIMessage("x" * n, id=str(n))]}} for n in range(1, 20)]
    builder = stages(
        State,
        {"first": {"order": {"draft": True}, "numbers": [3, 1]}},
        *says[:17],
        {"edit": {"messages": [AIMessage("edited", id="5"), RemoveMessage("2")]}},
        *says[17:],
        {"last": {"order": ORDER, "numbers": [2]}},
    )
    start = {"key": SecretStr("hunter2"), "sum": 4, "nothing": None, "messages": [("user", "Hi")]}
    return path, record(path, builder, start)


@pytest.fixture
def history(recording):
    with open_database(str(recording[0])) as db:
        yield History(db, "t")


def at_head(history, source):
    return to_json(Expression(source).evaluate(history, history.head))


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("order.items[0].qty", 2),
        ("len(order.items())", 3),
        ("order['a b'] + order._id", 8),
        ("order.items[1].price > 20", True),
        ("order.items[0].price == 19.99", True),
        ("sum(i.price * i.qty for i in order.items) + 0.02", "140.00"),
        ("max(i.price for i in order.items)", "100"),
        ("type(order.items[0])", "Line"),
        ("sum(numbers) + sum", 10),
        ("numbers == (3, 1, 2) and numbers == {1, 2, 3}", True),
        ("sorted(numbers, reverse=True)[:2]", [3, 2]),
        ("{k: n for n, k in enumerate('ab')}", {"a": 0, "b": 1}),
        ("[a * b for a in numbers for b in numbers if a < b]", [3, 2, 6]),
        ("messages[0].content.lower().startswith('h')", True),
        ("f'{sum:03} {numbers}'", "004 [3, 1, 2]"),
        ("json('{\"a\": [1]}').a[0]", 1),
        ("has(order.draft) or order.get('draft', 'no')", "no"),
        ("state['sum'] if nothing == null else 0", 4),
        ("'order' in state and 2 in numbers and 1 < sum <= 4", True),
        ("[key, str(key)]", ["**********", "**********"]),
    ],
)
def test_values(history, source, value):
    assert at_head(history, source) == value


@pytest.mark.parametrize(
    "source",
    [
        "len(messages)",
        "messages[-1].content",
        "[m.content for m in messages if m.type == 'ai']",
        "sum(len(m.content) for m in messages)",
        "[len(m.content) + len(messages) for m in messages]",
        "{m.id: [c for c in m.content] for m in messages}",
        "any('edit' in m.content for m in messages)",
    ],
)
@pytest.mark.parametrize("direction", [1, -1])
def test_along_a_branch_it_agrees_with_python_on_langgraphs_states(
    history, recording, source, direction
):
    wanted = [
        eval(source, {"messages": snapshot.values["messages"]}) for snapshot in recording[1][1:]
    ]
    readings = Expression(source).along(history, history.branch()[1:][::direction])
    assert [to_json(reading.value) for reading in readings] == wanted[::direction]


def test_it_is_evaluated_again_only_when_its_channels_change(history):
    values = [reading.value for reading in Expression("numbers + [0]").along(history)][2:]
    assert len({id(value) for value in values}) == 2 < len(values)


@pytest.mark.parametrize("source", ["order.items[0].qty", "numbers[2]", "order.draft", "numbers"])
def test_what_is_absent_only_here_is_no_misspelling(history, source):
    expression = Expression(source)
    expression.check(history)
    errors = {type(reading.error) for reading in expression.along(history)}
    assert errors == {NoValue, type(None)}


@pytest.mark.parametrize(
    ("source", "meant"),
    [
        ("mesages", "messages"),
        ("False and ordr.items", "order"),
        ("order.itmes", "items"),
        ("order.items[-1].qyt > 1", "qty"),
        ("any(m.contnt for m in messages)", "content"),
        ("has(state['numbrs'])", "numbers"),
    ],
)
def test_a_misspelt_name_gets_a_suggestion(history, source, meant):
    with pytest.raises(UnknownName, match=f"Did you mean '{meant}'"):
        Expression(source).check(history)


@pytest.mark.parametrize(
    "source",
    [
        "",
        "sum = 1",
        "(sum := 1)",
        "numbers.clear()",
        "order.pop('items')",
        "open('file')",
        "'{0}'.format(key)",
        "(lambda: 1)()",
        "[*numbers]",
        "1" + "+1" * 500,
        "(" * 500 + ")" * 500,
    ],
)
def test_what_is_no_reading_is_refused_when_parsed(source):
    with pytest.raises(ExpressionError):
        Expression(source)


@pytest.mark.parametrize(
    "source",
    ["key._hidden", "key == 'hunter2'", "'h' in key", "len(key)", "key[0]", "f'{key:>9}'",
     "numbers.__class__", "1 / 0", "sum > 'a'", "'%s' % key"],
)  # fmt: skip
def test_a_failure_is_an_error_that_tells_no_secret(history, source):
    with pytest.raises(ExpressionError) as caught:
        at_head(history, source)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "source",
    ["9 ** 9 ** 9", "'x' * 10 ** 10", "range(10 ** 10)", "f'{1:9999999999}'",
     "('x' * 99999).replace('x', 'y' * 99999)", "[['x' * 99999] * 999] * 999"],
)  # fmt: skip
def test_cost_is_bounded(history, source):
    with pytest.raises(TooCostly):
        at_head(history, source)


def test_the_command_gives_a_value_or_an_error_for_each_step(inspector, demo_db):
    damage(demo_db, "refund-4812", 3)
    rows = inspector("eval", demo_db, "refund-4812", "-order.total", "--json").json
    assert [row.get("value") for row in rows] == [None, None, None, -120, None, 2280, 2280]
    assert rows[0]["error"] == "order has no value here."
    assert "cannot be read" in rows[4]["error"]


def test_the_command_refuses_a_misspelt_name(inspector, demo_template):
    outcome = inspector("eval", demo_template, "refund-4812", "order.totl > 1", "--json")
    assert (outcome.status, outcome.stdout) == (2, "")
    assert "Did you mean 'total'?" in outcome.stderr


def test_eval_and_blame_say_when_a_value_is_rebuilt(demo_template, inspector):
    for command in ("eval", "blame"):
        assert "Rebuilt" in inspector(command, demo_template, "journal-9", "entries").stderr
        assert inspector(command, demo_template, "journal-9", "days").stderr == ""
