"""An edit changes one value and nothing else, and is checked before it is stored."""

import datetime
import json
import sqlite3
from contextlib import closing

import pytest

from inspector.history import ForkEdit
from inspector.replay import (
    Assignment,
    Job,
    Start,
)
from inspector.values import MISSING, to_json

ROUTED = """
    builder = chain(first=logs("first"))
    builder.add_node("big", logs("big")).add_node("small", logs("small"))
    builder.add_conditional_edges("first", lambda state: "big" if state["n"] > 5 else "small")
"""

TYPED = """
    import datetime, decimal, enum

    class Size(enum.Enum):
        S = "s"
        L = "l"

    class Item(BaseModel):
        name: str
        qty: int = Field(gt=0)

    @dataclass(frozen=True)
    class Address:
        city: str

    class Totals(TypedDict):
        net: float

    class State(MessagesState):
        items: list[Item]
        address: Address | None
        totals: Totals
        due: datetime.date
        size: Size
        tags: set[str]
        scores: dict[int, str]
        extra: Any
        sloppy: int

    def fill(state):
        return {
            "messages": [HumanMessage("hi", id="1"), AIMessage("hello", id="2")],
            "items": [Item(name="mug", qty=1)],
            "address": Address("Oslo"),
            "totals": {"net": 1.5},
            "due": datetime.date(2026, 1, 1),
            "size": Size.S,
            "tags": {"a"},
            "scores": {1: "one"},
            "extra": {"a=b": 1, "price": decimal.Decimal("1.5"), "item": Item(name="pen", qty=2)},
            "sloppy": 0.5,
        }

    builder = chain(State, fill=fill, last=lambda state: {})
"""


@pytest.fixture
def typed(make_app):
    app = make_app(TYPED)
    app.record({"messages": []})
    return app


def forked(app, *words):
    return app.state(app.command("fork", "--at", 1, *words).json["thread"])


@pytest.mark.parametrize(
    ("edit", "read", "expected"),
    [
        ("items[0].qty=3", "items", "[Item(name='mug', qty=3)]"),
        ('items=[{"name": "a", "qty": 2}]', "items", "[Item(name='a', qty=2)]"),
        ('items[1]={"name": "b", "qty": 2}', "items", "Item(name='b', qty=2)]"),
        ("address.city=서울", "address", "Address(city='서울')"),
        ('address={"city": "Rome"}', "address", "Address(city='Rome')"),
        ("address=null", "address", "None"),
        ("totals.net=2", "totals", "{'net': 2.0}"),
        ("due=2027-02-03", "due", repr(datetime.date(2027, 2, 3))),
        ("size=l", "size", "<Size.L: 'l'>"),
        ('tags=["x"]', "tags", "{'x'}"),
        ("scores[1]=uno", "scores", "{1: 'uno'}"),
        ('scores={"2": "two"}', "scores", "{2: 'two'}"),
        ('extra["a=b"]=x=y', "extra", "'a=b': 'x=y'"),
        ('extra.price="2.5"', "extra", "Decimal('2.5')"),
        ('extra.item={"name": "ink", "qty": 1}', "extra", "Item(name='ink', qty=1)"),
        ("sloppy=0.75", "sloppy", "0.75"),
        ("messages[-1].content=bye", "messages", "AIMessage(content='bye'"),
        (
            'messages=[{"role": "user", "content": "new"}]',
            "messages",
            "[HumanMessage(content='new'",
        ),
    ],
)
def test_a_value_takes_the_type_of_its_place(typed, edit, read, expected):
    before, after = typed.state("t").values, forked(typed, "--set", edit).values

    assert expected in repr(after.pop(read))
    assert after == {name: value for name, value in before.items() if name != read}


def test_a_value_as_show_prints_it_can_be_set_again(typed, warm):
    history = typed.history()
    edits = [Assignment((c,), value) for c, value in to_json(history.values(history.head)).items()]

    fork = warm.fork(Start(history, edits=edits), Job())

    assert typed.state(fork.thread).values == typed.state("t").values


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--set", "item=1"], "Did you mean 'items'"),
        (["--set", "items[0].qty=0"], "greater than 0"),
        (["--set", "items[0].qty=lots"], "valid integer"),
        (["--set", "items[0].name=12"], "double quotes"),
        (["--set", "items[0].qt=1"], "Did you mean 'qty'"),
        (["--set", "items[5].qty=1"], "has 1 items"),
        (["--set", 'items=[{"name": "a", "qty": 1, "colour": 1}]'], "no field 'colour'"),
        (["--set", "totals.nett=1"], "Did you mean 'net'"),
        (["--set", "extra.nothing.x=1"], "there is no 'nothing'"),
        (["--set", "due=soon"], "valid date"),
        (["--set", "size=xl"], "'s' or 'l'"),
        (["--set", "messages[0]=hello"], "is no message"),
        (["--set", f"extra={10**30}"], "cannot store"),
        (["--set", "items["], "has no `=`"),
        (["--set", "items[x=1"], "is not a path"),
        (["--unset", "address.city"], "cannot be removed"),
        (["--unset", "extra.nothing"], "no value to remove"),
        (["--as-node", "fil"], "Did you mean 'fill'"),
    ],
)
def test_a_bad_edit_stores_nothing(typed, words, expected):
    assert expected in typed.refusal("fork", *words)


def test_unset_removes_a_channel_an_item_or_a_key(typed):
    values = forked(
        typed, "--unset", "due", "--unset", "messages[0]", "--unset", "extra.item"
    ).values

    assert "due" not in values
    assert [message.id for message in values["messages"]] == ["2"]
    assert list(values["extra"]) == ["a=b", "price"]


def test_pydantic_state_is_checked_as_a_whole(make_app):
    app = make_app("""
        from pydantic import model_validator

        class State(BaseModel):
            low: int = Field(ge=0)
            high: int

            @model_validator(mode="after")
            def ordered(self):
                assert self.low <= self.high, "low is above high"
                return self

        builder = chain(State, a=lambda s: {"high": s.high + 1}, b=lambda s: {"low": s.high})
    """)
    app.record({"low": 1, "high": 2})

    assert "low is above high" in app.refusal("resume", "--at", 1, "--set", "low=9")
    assert "greater than or equal to 0" in app.refusal("resume", "--at", -1, "--set", "low=-1")
    assert "required" in app.refusal("resume", "--at", 1, "--unset", "high")
    assert "high" in app.refusal("run", "--input", '{"low": 1}')
    assert app.resume("--at", 1, "--set", "low=9", "--set", "high=10")["values"]["low"] == 10


@pytest.mark.parametrize("base", ["BaseModel", "TypedDict"])
def test_an_invalid_value_is_refused_though_the_old_one_was_invalid(make_app, base):
    app = make_app(f"""
        class State({base}):
            count: int
            other: int

        builder = chain(State, guess=lambda s: dict(count="plenty"), pack=lambda s: None)
    """)
    app.record({"count": 0, "other": 0}, raises=ValueError)

    assert "valid integer" in app.refusal("fork", "--at", 1, "--set", "count=three")
    assert app.command("fork", "--at", 1, "--set", "other=1").status == 0
    assert app.resume("--at", 1, "--set", "count=3")["values"]["count"] == 3


def test_a_constraint_that_the_old_value_broke_holds_for_the_new(make_app):
    app = make_app("""
        class State(BaseModel):
            count: int = Field(0, ge=0)

        builder = chain(State, guess=lambda s: {"count": -1}, pack=lambda s: None)
    """)
    app.record({"count": 0}, raises=ValueError)

    assert "greater than or equal to 0" in app.refusal("fork", "--set", "count=-2")


@pytest.mark.parametrize("with_graph", [True, False])
def test_a_delta_channel_is_set_where_no_counter_tells_of_it(make_app, inspector, warm, with_graph):
    app = make_app("""
        from langgraph.channels import DeltaChannel

        def extend(old, writes):
            return [*old, *(item for write in writes for item in write)]

        class State(TypedDict):
            log: Annotated[list, DeltaChannel(extend)]

        builder = chain(State, a=logs("a"), b=logs("b"))
    """)
    app.record({"log": []}, interrupt_before=["b"])
    with closing(sqlite3.connect(app.db)) as connection, connection:
        without = "json_remove(CAST(metadata AS TEXT), '$.counters_since_delta_snapshot')"
        connection.execute(f"UPDATE checkpoints SET metadata = CAST({without} AS BLOB)")
    graph = ["--graph", app.target] if with_graph else []

    inspector("fork", app.db, "t", "--name", "f", "--set", 'log=["x"]', *graph)

    assert app.record(None, thread="f") == {"log": ["x", "b"]}


def test_an_edit_passes_the_reducer_by_and_keeps_what_is_next(make_app):
    app = make_app(ROUTED)
    app.record({"n": 1})

    result = app.resume("--at", 1, "--set", "n=9", "--set", 'log=["only"]')
    assert result["values"] == {"n": 9, "log": ["only", "small"]}
    assert app.resume("--at", 1, "--unset", "log")["values"]["log"] == ["small"]


def test_at_the_input_checkpoint_the_input_is_edited(make_app):
    app = make_app(ROUTED)
    app.record({"n": 1})

    assert app.resume("--at", -1, "--set", "n=9")["ran"] == ["first", "big"]


def test_the_edit_is_noted_for_the_timeline(make_app):
    app = make_app(ROUTED)
    app.record({"n": 1})
    first = app.command("fork", "--at", 1, "--set", "n=9").json["thread"]
    second = app.command("fork", "--unset", "log[0]", thread=first).json["thread"]

    history = app.history(second)
    assert history.edits(history.head) == [
        ForkEdit("n", 1, 9),
        ForkEdit("log[0]", "first", MISSING),
    ]
    assert history.origin.thread == first


def test_as_node_routes_again(make_app):
    app = make_app(ROUTED)
    app.record({"n": 1})

    assert app.command("fork", "--at", 1, "--set", "n=9", "--as-node", "first").json["next"] == [
        "big"
    ]
    part = app.resume("--at", 1, "--set", "log[0]=x", "--as-node", "first")
    assert part["values"]["log"] == ["x", "small"]
    whole = app.resume("--at", 0, "--set", 'log=["by hand"]', "--set", "n=9", "--as-node", "first")
    assert (whole["ran"], whole["values"]["log"]) == (["big"], ["by hand", "big"])
    merged = app.resume("--at", 1, "--set", 'log=["more"]', "--as-node", "first")
    assert merged["values"]["log"] == ["first", "more", "small"]


def test_as_node_calls_a_router_that_is_async_and_reads_the_context(make_app):
    app = make_app("""
        from langgraph.runtime import Runtime

        @dataclass
        class Context:
            limit: int

        async def route(state, runtime: Runtime[Context]):
            return "big" if state["n"] > runtime.context.limit else END

        builder = StateGraph(Log, context_schema=Context)
        builder.add_node("first", logs("first")).add_node("big", logs("big"))
        builder.add_edge(START, "first").add_conditional_edges("first", route)
    """)
    context = ["--context", '{"limit": 5}']
    app.command("run", "--input", '{"n": 1}', "--name", "t", *context)

    assert app.resume("--set", "n=9", "--as-node", "first", *context)["ran"] == ["big"]


def test_as_node_keeps_the_successors_of_parallel_nodes_and_a_goto(make_app):
    app = make_app("""
        builder = chain(a=logs("a"), after_a=logs("after_a"))
        builder.add_node("b", lambda s: Command(goto=["after_b", Send("sent", {})]))
        builder.add_node("after_b", logs("after_b")).add_node("sent", logs("sent"))
        builder.add_edge(START, "b")
    """)
    app.record({"log": []})

    for node in ("a", "b"):
        fork = app.command("fork", "--at", 1, "--set", "n=1", "--as-node", node).json
        assert sorted(fork["next"]) == ["after_a", "after_b", "sent"]


def test_as_node_stands_in_for_a_failed_node_beside_a_finished_one(make_app):
    app = make_app("""
        def broken(state):
            time.sleep(0.05)
            raise KeyError

        builder = StateGraph(Log).add_node("fine", logs("fine")).add_node(broken)
        builder.add_node("end", logs("end")).add_edge(["fine", "broken"], "end")
        builder.add_edge(START, "fine").add_edge(START, "broken")
    """)
    app.record({"log": []}, raises=KeyError)

    result = app.resume("--set", 'log=["stub"]', "--as-node", "broken")

    assert (result["status"], result["values"]["log"]) == ("done", ["stub", "fine", "end"])
    assert app.calls() == ["end"]
    assert app.resume("--at", 1, "--as-node", "end", thread=result["thread"])["ran"] == []


def test_as_node_inside_a_subgraph(make_app):
    app = make_app(ROUTED + "    builder = chain(sub=builder.compile(), last=logs('last'))")
    app.record({"n": 1})

    result = app.resume("--at", app.before("small"), "--set", "n=9", "--as-node", "first")

    assert result["values"] == {"log": ["first", "big", "last"], "n": 9}


def test_a_send_is_sent_again_or_edited_by_itself(make_app):
    app = make_app("""
        builder = chain(plan=logs("plan")).add_node("work", lambda arg: {"log": [arg["n"]]})
        builder.add_conditional_edges("plan", lambda s: [Send("work", {"n": s["n"]})] * 2)
    """)
    app.record({"n": 1})

    plain = app.command("resume", "--at", 1, "--set", "n=2")
    assert plain.json["values"]["log"] == ["plan", 2, 2]
    assert app.resume("--at", 1, "--set", "n=2", "--as-node", "plan")["values"]["log"] == [
        "plan",
        2,
        2,
    ]
    sent = app.resume("--at", 1, "--set", "__pregel_tasks[1].arg.n=3")
    assert (sent["ran"], sent["values"]["log"]) == (["work", "work"], ["plan", 1, 3])


def test_an_edit_inside_a_paused_subgraph_keeps_its_steps(make_app):
    app = make_app("""
        inner = chain(x=logs("x"), ask=lambda s: {"log": [interrupt("?"), s["n"]]}).compile()
        builder = chain(sub=inner)
    """)
    app.record({"n": 1})

    inside = app.resume("--at", app.before("ask"), "--set", "n=2", "--answer", "ok")

    assert (inside["values"]["log"], app.calls()) == (["x", "ok", 2], [])


def test_a_tool_call_of_an_agent_runs_with_edited_arguments(demo_db, inspector, warm):
    edit = "messages[-1].tool_calls[0].args.city=Oslo"

    words = ["--at", 1, "--set", edit, "--as-node", "model", "--json"]
    result = inspector("resume", demo_db, "weather-1", *words).json

    assert result["values"]["messages"][2]["content"] == "59.9N 10.8E"


def test_without_a_graph_an_edit_keeps_every_class(typed, inspector):
    edits = ["items[0].qty=3", "messages[-1].content=bye", 'address={"city": "Rome"}', "size=l"]
    words = [word for edit in edits for word in ("--set", edit)]

    unchecked = inspector("fork", typed.db, "t", "--at", 1, *words, "--json")

    assert "nothing checked" in unchecked.stderr
    assert typed.state(unchecked.json["thread"]).values == forked(typed, *words).values
    assert "Did you mean 'items'" in inspector("fork", typed.db, "t", "--set", "item=1").stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_value_from_a_file(typed, tmp_path, encoding, newline):
    document, text = tmp_path / "value.json", tmp_path / "value.txt"
    document.write_text(json.dumps({"net": 4}, indent=1), encoding, newline=newline)
    text.write_text("서울\nBusan\n", encoding, newline=newline)

    values = forked(typed, "--set", f"totals=@{document}", "--set", f"extra=@{text}").values

    assert (values["totals"], values["extra"]) == ({"net": 4}, "서울\nBusan")


def test_a_json_file_that_is_no_json_is_not_taken_for_text(typed, tmp_path):
    (tmp_path / "value.json").write_text('{"net": 4,}')

    assert "column 11" in typed.refusal("fork", "--set", f"extra=@{tmp_path / 'value.json'}")


def test_the_exact_state_has_what_only_the_graph_knows(make_app, warm):
    app = make_app(ROUTED)
    app.record({"n": 1})
    history = app.history()

    state = warm.state(history, history.branch()[0], Job())

    assert state == ({"log": []}, ["__start__"])
    assert "log" not in history.values(history.branch()[0])


def test_an_edit_that_a_finished_sibling_wrote_over_starts_it_again(make_app):
    app = make_app("""
        builder = chain(ask=lambda s: {"log": [interrupt("?")]})
        builder.add_node("count", lambda s: {"n": 1}).add_edge(START, "count")
    """)
    app.record({})

    assert "count starts again" in app.command("fork", "--set", "n=2").stderr


def test_reveal_puts_no_secret_in_the_note_of_an_edit(make_app):
    app = make_app("""
        from pydantic import SecretStr

        class Keyed(TypedDict):
            key: SecretStr

        builder = chain(Keyed, a=lambda s: {"key": SecretStr("old-secret")})
    """)
    app.record({})

    fork = app.command("fork", "--set", "key=new-secret", "--reveal").json["thread"]

    history = app.history(fork)
    assert history.edits(history.head) == [("key", "*" * 10, "*" * 10)]


def test_an_edit_starts_finished_task_calls_again(make_app):
    app = make_app("""
        from langgraph.func import entrypoint, task

        @task
        def double(n):
            return 2 * n

        @entrypoint()
        def graph(given):
            return [double(given["n"]).result(), interrupt("go on?")]

        graph = graph
    """)
    app.record({"n": 1})

    result = app.resume("--set", "__start__.n=5", "--answer", "yes")

    assert result["values"]["__end__"] == [10, "yes"]
