"""Code that no longer fits a checkpoint, and checkpoints that must not be loaded."""

import sqlite3

import msgspec
import pytest

THREE = "builder = chain(first=logs('first'), second=logs('second'), third=logs('third'))"

ORDER = """
    @dataclass
    class Order:
        total: int

    class State(TypedDict):
        order: Any

    builder = chain(State, make=lambda s: {"order": Order(1)}, use=lambda s: {})
"""


def recorded(make_app, source):
    app = make_app(source)
    app.record({})
    return app


def test_a_renamed_next_node_is_refused_and_as_node_repairs_it(make_app):
    app = recorded(make_app, THREE).changed("second", "second_try")

    assert "'second' is next" in app.refusal("resume", "--at", 1)
    _, renamed, after = app.command("verify", "--all").json
    assert (renamed["result"], after["result"]) == ("failed", "same")
    assert "no node 'second'" in renamed["error"]
    assert app.resume("--at", 1, "--as-node", "first")["ran"] == ["second_try", "third"]


def test_a_send_to_a_node_that_is_gone(make_app):
    source = """
        builder = chain(plan=logs("plan")).add_node("work", logs("work"))
        builder.add_conditional_edges("plan", lambda s: [Send("work", {})])
    """
    assert "'work' is next" in recorded(make_app, source).changed("work", "job").refusal(
        "resume", "--at", 1
    )


def test_a_renamed_node_of_a_paused_subgraph(make_app):
    app = recorded(make_app, "builder = chain(sub=chain(ask=lambda s: interrupt('?')).compile())")

    assert "the subgraph of sub" in app.changed("ask=", "query=").refusal("resume", "--answer", 1)


def test_a_join_that_has_changed(make_app):
    source = """
        builder = chain(a=logs("a"), b=logs("b")).add_node("c", logs("c")).add_node("d", logs("d"))
        builder.add_edge(START, "c").add_edge(["b", "c"], "d")
    """
    app = recorded(make_app, source).changed('["b", "c"]', '["a", "b", "c"]')

    assert "'d' waits for b+c" in app.refusal("resume", "--at", 1)


def test_another_graph_altogether(make_app):
    app = recorded(make_app, THREE).changed(THREE, "builder = chain(MessagesState, x=lambda s: {})")

    assert "made by another graph" in app.refusal("resume")
    assert "made by another graph" in app.refusal("resume", "--input", '{"messages": []}')


def test_a_node_inserted_before_the_next_one_is_reported(make_app):
    app = recorded(make_app, THREE).changed("second=", "new=logs('new'), second=")

    outcome = app.command("resume", "--at", 1)

    assert outcome.json["ran"] == ["second", "third"]
    assert "route again from first: --as-node first" in outcome.stderr
    assert app.resume("--at", 1, "--as-node", "first")["ran"] == ["new", "second", "third"]


def test_a_channel_that_is_gone_is_reported(make_app):
    app = recorded(make_app, THREE).changed("chain(", "chain(MessagesState, ")

    assert "log is no longer in the state" in app.command("resume", "--at", 1).stderr


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Order", "Purchase"),
        ("total: int", "amount: int"),
        ("total: int", "total: int = field(init=False)"),
    ],
)
def test_an_object_that_would_lose_its_class(make_app, old, new):
    app = recorded(make_app, ORDER)
    app.file.write_text(app.file.read_text().replace(old, new))

    assert f"{app.name}.Order, which today's code cannot rebuild" in app.refusal(
        "resume", "--at", 1
    )


def test_a_blob_that_names_a_function_is_not_loaded(make_app, tmp_path):
    app = recorded(make_app, ORDER)
    folder = tmp_path / "made"
    with sqlite3.connect(app.db) as connection:
        place = [app.before("use")]
        select = "SELECT checkpoint FROM checkpoints WHERE checkpoint_id = ?"
        checkpoint = msgspec.msgpack.decode(connection.execute(select, place).fetchone()[0])
        call = msgspec.msgpack.encode(["os", "mkdir", str(folder)])
        checkpoint["channel_values"]["order"] = msgspec.msgpack.Ext(0, call)
        update = "UPDATE checkpoints SET checkpoint = ? WHERE checkpoint_id = ?"
        connection.execute(update, [msgspec.msgpack.encode(checkpoint), *place])

    assert "os.mkdir" in app.refusal("resume", "--at", 1)
    assert "os.mkdir" in app.refusal("verify", "--node", "use")
    assert not folder.exists()


def test_a_value_whose_class_is_gone_can_be_replaced(make_app):
    app = recorded(make_app, ORDER)
    app.file.write_text(app.file.read_text().replace("Order", "Purchase"))

    assert app.resume("--at", 1, "--set", "order=null")["values"] == {"order": None}
