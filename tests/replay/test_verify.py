"""Running recorded tasks again: alone, in memory, under the debugger, and from a pytest file."""

import pytest
from click.testing import CliRunner
from langgraph.types import Command

from inspector.cli.main import cli
from tests.support.forking import run_pytest

SHOP = """
    def price(state):
        called("price")
        return {"n": state["n"] * 2}

    builder = chain(price=price).add_node("stock", logs("stock")).add_edge(START, "stock")
    builder.add_node("ship", logs("ship"))
    builder.add_conditional_edges("price", lambda state: "ship" if state["n"] < 9 else END)
"""

CHAT = """
    import random, uuid

    def model(state):
        call = {"name": "add", "args": {"to": state["messages"][0].content}, "id": uuid.uuid4().hex}
        reply = AIMessage("", id=uuid.uuid4().hex, tool_calls=[call])
        counts = ["input_tokens", "output_tokens", "total_tokens"]
        reply.usage_metadata = dict.fromkeys(counts, random.getrandbits(20))
        reply.response_metadata = {"seconds": random.random()}
        return {"messages": [reply]}

    def forget(state):
        return {"messages": [RemoveMessage(state["messages"][0].id)]}

    builder = chain(MessagesState, model=model, forget=forget)
"""


@pytest.fixture
def shop(make_app):
    app = make_app(SHOP)
    app.record({"n": 3})
    return app


def results(outcome):
    return [(row["node"], row["result"]) for row in outcome.json]


def test_only_the_named_node_runs_and_nothing_is_stored(shop, rows):
    before = rows(shop.db)

    outcome = shop.command("verify", "--node", "price")

    assert (outcome.status, shop.calls()) == (0, ["price"])
    expected = {"checkpoint": shop.before("price"), "step": 0, "result": "same", "changes": []}
    assert expected.items() <= outcome.json[0].items()
    assert rows(shop.db) == before


def test_a_difference_has_its_diff_with_the_routing(shop):
    outcome = shop.changed("* 2", "* 4").command("verify", "--all")

    assert outcome.status == 1
    assert results(outcome) == [("price", "different"), ("stock", "same"), ("ship", "same")]
    assert outcome.json[0]["changes"] == [
        {"path": "n", "kind": "changed", "old": 6, "new": 12, "by": ["price"]},
        {"path": "__goto__", "kind": "removed", "old": ["ship"], "new": None, "by": ["price"]},
    ]


def test_ignored_paths_are_no_difference(shop):
    changed = shop.changed('{"n": state["n"] * 2}', '{"n": 7}')

    assert changed.command("verify", "--node", "price", "--ignore", "n").status == 0
    assert changed.command("verify", "--node", "price", "--ignore", "log").status == 1


@pytest.mark.parametrize("fault", ["1 / 0", "os._exit(1)"])
def test_a_failure_spoils_only_its_own_row(shop, fault):
    outcome = shop.changed('state["n"] * 2', fault).command("verify", "--all")

    assert outcome.status == 1
    assert results(outcome) == [("price", "failed"), ("stock", "same"), ("ship", "same")]


def test_a_failed_task_that_is_mended_is_different(make_app):
    app = make_app("builder = chain(a=lambda s: {'n': 1 // 0})")
    app.record({}, raises=ZeroDivisionError)

    (row,) = app.changed("// 0", "// 1").command("verify", "--all").json

    assert [(c["path"], c["kind"]) for c in row["changes"]] == [
        ("__error__", "removed"),
        ("n", "added"),
    ]


def test_a_handled_error_that_happens_again_is_the_same(make_app):
    app = make_app("""
        builder = StateGraph(Log).add_node("a", lambda s: 1 // 0, error_handler=logs("handler"))
        builder.add_edge(START, "a")
    """)
    app.record({})

    assert (results(app.command("verify", "--all")), app.calls()) == ([("a", "same")], [])
    assert app.resume("--at", 0)["ran"] == ["__error_handler__a"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], "--node NODE or --all"),
        (["--all", "--node", "price"], "--node NODE or --all"),
        (["--node", "prize"], "Did you mean 'price'"),
        (["--node", "price", "--at", "1"], "It starts from"),
        (["--all", "--at", "head"], "No task is recorded"),
        (["--all", "--write-test", __file__], "never overwritten"),
    ],
)
def test_a_bad_choice_runs_nothing(shop, words, expected):
    assert expected in shop.refusal("verify", *words)
    assert shop.calls() == []


def test_generated_ids_usage_and_timings_are_no_difference_but_a_known_id_is(make_app):
    app = make_app(CHAT)
    app.record({"messages": [("user", "one")]})

    assert app.command("verify", "--all").status == 0
    changed = app.changed("[0].id", "[1].id").changed("[0].content", "[0].type")
    assert results(changed.command("verify", "--all")) == [
        ("model", "different"),
        ("forget", "different"),
    ]
    assert (
        changed.command("verify", "--node", "model", "--ignore", "messages.*.tool_calls").status
        == 0
    )


def test_each_send_gets_its_own_input(make_app):
    app = make_app("""
        def work(arg):
            called(f"work{arg}")
            return {"log": [arg]}

        builder = StateGraph(Log).add_node(work)
        builder.add_conditional_edges(START, lambda s: [Send("work", n) for n in (1, 2, 3)])
    """)
    app.record({})

    outcome = app.changed("[arg]", "[arg if arg != 2 else 0]").command("verify", "--all")

    assert [result for _, result in results(outcome)] == ["same", "different", "same"]


@pytest.mark.parametrize(
    ("inner", "calls"),
    [("GRAPHS['built']", ["deep_y"]), ("make()", ["outer", "deep_y"])],
    ids=["hidden", "built-on-the-fly"],
)
def test_a_node_of_a_subgraph_that_langgraph_cannot_find(make_app, inner, calls):
    app = make_app(f"""
        def make():
            builder = chain(**{{__name__: logs("deep_x")}}, deep_y=logs("deep_y"))
            return builder.compile()

        GRAPHS = {{"built": make()}} if "{inner}" != "make()" else {{}}

        def outer(state):
            called("outer")
            result = {inner}.invoke(state)
            called("after")
            return result

        builder = chain(outer=outer)
    """)
    app.record({})

    assert results(app.command("verify", "--node", "deep_y")) == [("deep_y", "same")]
    assert app.calls() == calls


def test_recorded_questions_get_their_recorded_answers(make_app):
    app = make_app("""
        inner = chain(ask=lambda s: {"log": [interrupt("A"), interrupt("B")]}).compile()
        builder = chain(sub=inner, last=lambda s: {"n": interrupt("open")})
    """)
    app.record({}, Command(resume="a"), Command(resume="b"))

    assert results(app.command("verify", "--all")) == [
        ("sub", "same"),
        ("ask", "same"),
        ("last", "same"),
    ]


def test_an_answer_that_langgraph_did_not_store_is_said_to_be_missing(make_app):
    app = make_app("builder = chain(ask=lambda s: {'log': [interrupt('A'), interrupt('B')]})")
    result = app.record({})
    for answer in "ab":
        result = app.record(Command(resume={result["__interrupt__"][0].id: answer}))

    (row,) = app.command("verify", "--all").json

    assert (row["result"], row["error"].partition(":")[0]) == ("failed", "AnswerNotRecorded")


def debug(app, node, commands):
    words = ["verify", str(app.db), "t", "--graph", app.target, "--node", node, "--pdb"]
    return CliRunner().invoke(cli, words, input=commands, catch_exceptions=False)


@pytest.mark.parametrize("beside", ["", "async def other(s): ...\nbuilder.add_node(other)"])
@pytest.mark.parametrize("kind", ["def", "async def"])
def test_the_debugger_stops_at_the_nodes_first_line(shop, kind, beside):
    app = shop.changed("def price", f"{kind} price").changed("else END)", f"else END)\n{beside}")

    outcome = debug(app, "price", "p state['n'] * 111\nc\n")

    assert '-> called("price")' in outcome.stderr
    assert "333" in outcome.stderr
    assert outcome.exit_code == 0


def test_quitting_the_debugger_stops_the_node(shop):
    outcome = debug(shop, "price", "q\n")

    assert (outcome.exit_code, shop.calls()) == (2, [])
    assert shop.command("verify", "--node", "price").status == 0


def test_the_written_test_passes_and_then_catches_a_change(make_app, tmp_path):
    app = make_app(CHAT)
    text = 'say """ \\ \n\x1b 서울'
    app.record({"messages": [("user", text)]}, config={"api_key": "sk-very-secret"})
    file = tmp_path / "tests/test_chat.py"

    assert app.command("verify", "--all", "--write-test", file).status == 0
    app.db.unlink()

    assert "2 passed" in run_pytest(file, folder=tmp_path)
    assert b"sk-very-secret" not in file.with_suffix(".db").read_bytes()
    app.file.write_text(app.file.read_text().replace('"name": "add"', '"name": "sub"'))
    failed = run_pytest(file, folder=tmp_path)
    assert "1 failed, 1 passed" in failed
    assert "Differing items" in failed


def test_reveal_puts_no_config_secret_in_a_tests_database(make_app, tmp_path):
    app = make_app("builder = chain(a=logs('a'))")
    app.record({}, config={"api_key": "very-secret", "model": "very-small"})

    app.command("verify", "--all", "--reveal", "--write-test", tmp_path / "test_a.py")

    stored = (tmp_path / "test_a.db").read_bytes()
    assert (b"very-secret" in stored, b"very-small" in stored) == (False, True)


def test_the_test_of_a_failed_task_expects_the_mended_writes(make_app, tmp_path):
    app = make_app("builder = chain(a=lambda s: {'n': 7 // 0})")
    app.record({}, raises=ZeroDivisionError)
    file = tmp_path / "test_a.py"

    assert app.command("verify", "--all", "--write-test", file).status == 2
    assert not file.with_suffix(".db").exists()
    app.changed("// 0", "// 1").command("verify", "--all", "--write-test", file)
    assert 'assert replayed.writes == {"n": 7}' in file.read_text()


DESK = """
    def hand_over(state):
        return Command(graph=Command.PARENT, goto="sales", update={"n": 1})

    builder = chain(desk=chain(hand_over=hand_over).compile()).add_node("sales", logs("sales"))
"""


def test_a_handoff_is_compared_by_what_it_gave_its_parent(make_app):
    app = make_app(DESK)
    app.record({"n": 0})

    same = app.command("verify", "--node", "desk/hand_over")
    (other,) = app.changed('"n": 1', '"n": 2').command("verify", "--node", "hand_over").json

    assert (results(same), app.calls()) == ([("hand_over", "same")], [])
    assert [(c["path"], c["old"], c["new"]) for c in other["changes"]] == [("n", 1, 2)]


def test_a_handoff_that_is_new_or_gone_is_a_difference(make_app):
    handing = make_app(DESK)
    staying = handing.changed('graph=Command.PARENT, goto="sales", ', "")
    handing.record({"n": 0}, thread="handed")
    staying.record({"n": 0}, thread="stayed")

    for app, thread, kind in ((handing, "stayed", "added"), (staying, "handed", "removed")):
        (row,) = app.command("verify", "--node", "hand_over", thread=thread).json
        assert [(c["path"], c["kind"]) for c in row["changes"]] == [("__goto__", kind)]


def test_a_task_that_wrote_before_its_router_raised_is_not_the_same_once_mended(make_app):
    app = make_app("""
        builder = chain(a=logs("a")).add_conditional_edges("a", lambda state: END if 1 / 0 else END)
    """)
    app.record({}, raises=ZeroDivisionError)

    (mended,) = app.changed("1 / 0", "1").command("verify", "--node", "a").json

    assert results(app.command("verify", "--node", "a")) == [("a", "failed")]
    assert [(c["path"], c["kind"]) for c in mended["changes"]] == [("__error__", "removed")]


def test_a_value_that_changed_in_place_is_given_as_the_reason(make_app):
    app = make_app("""
        class Basket(TypedDict, total=False):
            items: list
            n: int

        def count(state):
            while not flag("recorded") and len(state["items"]) < 2:
                time.sleep(0.01)
            return {"n": len(state["items"])}

        builder = chain(Basket, count=count).add_edge(START, "add")
        builder.add_node("add", lambda state: state["items"].append("pear"))
    """)
    app.record({"items": ["fig"]})
    app.flag("recorded")

    (row,) = app.command("verify", "--node", "count").json

    assert row["result"] == "different"
    assert row["reason"].startswith("items[1] changed in place")


def test_a_change_that_json_would_hide_is_a_difference(make_app):
    app = make_app("""
        from datetime import date
        from decimal import Decimal
        from pydantic import SecretStr

        SIDE = 0
        PAIRS = {
            "price": (Decimal("1.5"), "1.5"),
            "day": ("2026-01-01", date(2026, 1, 1)),
            "tags": ({"a"}, ["a"]),
            "rows": ({1: "a"}, {"1": "a"}),
            "key": (SecretStr("the-first-key"), SecretStr("the-other-key")),
            "count": (1, 1.0),
        }
        builder = chain(write=lambda state: {"log": [{k: v[SIDE] for k, v in PAIRS.items()}]})
    """)
    app.record({})
    assert app.command("verify", "--all").status == 0

    outcome = app.changed("SIDE = 0", "SIDE = 1").command(
        "verify", "--all", "--ignore", "log.*.day"
    )

    (row,) = outcome.json
    paths = [f"log[0].{name}" for name in ("price", "tags", "rows", "key")]
    assert [change["path"] for change in row["changes"]] == paths
    assert row["reason"].startswith("The type of log[0].price was Decimal, and is now str.")
    assert "-key" not in outcome.stdout
