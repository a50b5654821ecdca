import asyncio
import sqlite3
from contextlib import suppress
from itertools import count

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.errors import GraphRecursionError
from langgraph.func import entrypoint, task
from langgraph.types import Command, Overwrite, Send, interrupt

from inspector.analysis.problems import KINDS, database_problems, thread_problems
from inspector.history import History
from inspector.storage import open_database
from tests.analysis.small_graphs import CONFIG, chain, compiled, cycle, fail, parallel, record
from tests.support.corpus import CASES, expected


def problems_in(path, thread="t"):
    with open_database(str(path)) as db:
        found = list(thread_problems(History(db, thread)))
        # The sweep of a database takes short cuts, which must lose nothing.
        swept = [problem for problems, _ in database_problems(db) for problem in problems]
    assert [problem for problem in swept if problem.thread == thread] == found
    return found


@pytest.fixture
def problems(tmp_path):
    return lambda *run, **options: problems_in(record(tmp_path / "t.db", *run, **options))


def kinds(found):
    return [problem.kind for problem in found]


def asks(id, city="Oslo"):
    return AIMessage("", tool_calls=[{"name": "weather", "args": {"city": city}, "id": id}])


def result(id):
    return ToolMessage("sleet", tool_call_id=id)


def user():
    return HumanMessage("well?")


def test_the_samples_show_each_kind_and_nothing_else(inspector, demo_template):
    outcome = inspector("problems", demo_template, "--json")
    assert outcome.status == 1
    assert [(p["thread"], p["kind"], p["nodes"], p["channels"]) for p in outcome.json] == [
        ("refund-4812", "error", ["pay"], []),
        ("notice-7", "waiting", ["review"], []),
        ("contract-2", "waiting", ["finance"], []),
        ("contract-2", "waiting", ["security"], []),
        ("release-2", "waiting", ["promote"], []),
        ("shipping-3", "write-conflict", ["book_air", "book_sea"], ["courier"]),
        ("parcel-7", "loop", ["model", "tools"], ["messages"]),
        ("parcel-6", "unanswered-tool-call", [], ["messages"]),
        ("packing-2", "duplicated-items", ["add_charger"], ["bag"]),
        ("crawl-10", "bloat", [], ["pages"]),
    ]
    assert {p["kind"] for p in outcome.json} == set(KINDS) - {"unreadable"}


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["refund-4812"], 1, "checkout › pay failed: ValueError"),
        (["notice-7"], 0, "review has waited for an answer since"),
        (["chat-3"], 0, "No problems found."),
        (["--kind", "waiting"], 0, "4 notes."),
        (["refund-481"], 2, "Did you mean 'refund-4812'"),
    ],
)
def test_the_command(inspector, demo_template, words, status, said):
    outcome = inspector("problems", demo_template, *words)
    assert outcome.status == status
    assert said in outcome.stdout + outcome.stderr


@pytest.mark.parametrize("case", CASES)
def test_nothing_untrue_is_said_of_the_corpus(case, corpus, inspector):
    kind_of = {"error": "error", "interrupted": "waiting"}
    truth = [
        (name, kind)
        for name, thread in expected(case)["threads"].items()
        if (kind := kind_of.get(thread["status"]))
    ]
    # 0.2.20 did not store the second writer's rows.
    if "parallel_conflict" in expected(case)["threads"] and case != "py-0.2.20":
        truth.append(("parallel_conflict", "write-conflict"))
    found = inspector("problems", corpus(case), "--json").json
    assert sorted((p["thread"], p["kind"]) for p in found) == sorted(truth)
    assert all(p["channels"] == ["text"] for p in found if p["kind"] == "write-conflict")


def test_a_scan_can_be_cancelled_inside_a_thread(demo_template):
    asked = count()
    with open_database(str(demo_template)) as db:
        assert list(database_problems(db, cancelled=lambda: next(asked) > 3)) == []


def test_a_fork_has_only_its_own_problems(inspector, demo_db):
    mend = ["--at", 3, "--set", "order.discount=0.2", "--graph", "sample_graphs.refund:graph"]
    inspector("resume", demo_db, "refund-4812", "--name", "mended", *mend)
    inspector("fork", demo_db, "refund-4812", "--name", "copy")
    inspector("fork", demo_db, "crawl-10", "--name", "light")
    found = {name: kinds(problems_in(demo_db, name)) for name in ("mended", "copy", "light")}
    assert found == {"mended": [], "copy": ["error"], "light": []}


class TestErrors:
    def test_once_at_the_depth_where_it_began(self, problems):
        inner = chain(middle=chain(broken=fail).compile()).compile()
        (found,) = problems(chain(outer=inner))
        assert found.message == "outer › middle › broken failed: LookupError('no such order')"

    def test_one_that_the_caller_caught_is_none(self, problems):
        inner = chain(broken=fail).compile()
        assert problems(chain(careful=inner.with_fallbacks([chain(ok={}).compile()]))) == []

    def test_a_successful_retry_is_none(self, problems):
        tries = count()
        assert problems(chain(flaky=lambda state: {"text": 1 / next(tries)}), {}, None) == []

    def test_one_left_behind_by_a_new_turn_is_a_note(self, problems):
        graph = chain(divide=lambda state: {"text": 1 / state["count"]})
        (found,) = problems(graph, {"count": 0}, {"count": 1})
        assert (found.kind, found.severity) == ("error", "info")

    def test_failing_after_an_answer_is_not_waiting(self, problems):
        inner = chain(ask=lambda state: fail(interrupt("ok?"))).compile()
        assert kinds(problems(chain(outer=inner), {}, Command(resume="yes"))) == ["error"]

    def test_a_cancelled_sibling_is_no_cause(self, tmp_path):
        async def slow(state):
            await asyncio.Event().wait()

        async def run():
            async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "t.db")) as saver:
                await parallel(slow=slow, broken=fail).compile(saver).ainvoke({}, CONFIG)

        with pytest.raises(LookupError):
            asyncio.run(run())
        assert [problem.nodes for problem in problems_in(tmp_path / "t.db")] == [("broken",)]

    @pytest.mark.parametrize(
        ("update", "said"),
        [
            ({"log": "b"}, 'write wrote "b" to the list log,'),
            ({"messages": [RemoveMessage("gone")]}, "'gone', which is not in messages,"),
        ],
    )
    def test_a_reducer_that_raised(self, problems, update, said):
        (found,) = problems(chain(write=update), {"log": ["a"], "messages": [user()]})
        assert found.kind == "error" and said in found.message

    @pytest.mark.parametrize(
        ("answers", "said"), [([], ["waiting"]), ([Command(resume=1)], [])], ids=["waits", "done"]
    )
    def test_a_task_whose_error_the_entrypoint_caught(self, tmp_path, answers, said):
        def workflow(given):
            with suppress(LookupError):
                task(fail)(given).result()
            return interrupt("ok?")

        with SqliteSaver.from_conn_string(str(tmp_path / "t.db")) as saver:
            for given in (1, *answers):
                entrypoint(saver)(workflow).invoke(given, CONFIG)
        assert kinds(problems_in(tmp_path / "t.db")) == said

    def test_control_codes_stay_text(self, problems):
        (found,) = problems(chain(**{"a\x1b[2J\nb": fail}))
        assert found.message.isprintable()


class TestWriteConflicts:
    def test_a_reducer_is_not_blamed(self, problems):
        update = {"text": "x", "log": ["x"], "total": 1}
        graph = parallel(a=update, b=update)
        (found,) = problems(graph, {"total": 1}, {"total": 1})
        assert (found.kind, found.channels) == ("write-conflict", ("text",))

    def test_sends_to_one_node(self, problems):
        graph = chain(plan={}).add_node("work", lambda state: {"text": ["x"]})
        graph.add_conditional_edges("plan", lambda state: [Send("work", {})] * 3)
        (found,) = problems(graph)
        assert found.message.startswith("3 tasks of work wrote text")

    def test_two_overwrites(self, problems):
        update = {"log": Overwrite(["x"])}
        assert [p.channels for p in problems(parallel(a=update, b=update))] == [("log",)]

    def test_inside_a_subgraph(self, problems):
        found = problems(chain(outer=parallel(a={"text": 1}, b={"text": 2}).compile()))
        assert kinds(found) == ["error", "write-conflict"]
        assert found[1].message.startswith("outer › a and outer › b wrote text")

    def test_writers_that_wait_for_a_sibling_are_none(self, problems):
        graph = parallel(a={"total": 1}, b={"total": 1}, c=lambda state: interrupt("ok?"))
        assert kinds(problems(graph)) == ["waiting"]


class TestLoops:
    def test_nothing_changes(self, problems):
        (found,) = problems(cycle(ping={"text": "ping"}, pong={"text": "pong"}))
        assert (found.kind, set(found.nodes)) == ("loop", {"ping", "pong"})

    def test_only_the_same_message_is_added(self, problems):
        (found,) = problems(cycle(nag=lambda state: {"messages": [AIMessage("Not yet.")]}))
        assert "only adding the same to messages" in found.message

    def test_the_limit_hit_inside_a_subgraph(self, problems):
        assert kinds(problems(chain(outer=cycle(spin={}).compile()))) == ["error", "loop"]

    @pytest.mark.parametrize(
        "node", [{"total": 1}, lambda state: {"log": [len(state["log"])]}], ids=["sum", "list"]
    )
    def test_progress_is_none(self, problems, node):
        assert problems(cycle(work=node)) == []

    def test_a_repeated_call_with_only_the_last_step_stored(self, tmp_path):
        ids = map(str, count())
        graph = cycle(search=lambda state: {"messages": [asks(id := next(ids)), result(id)]})
        with compiled(tmp_path / "t.db", graph) as graph, pytest.raises(GraphRecursionError):
            graph.invoke({}, CONFIG, durability="exit")
        (found,) = problems_in(tmp_path / "t.db")
        assert found.message.startswith('weather(city="Oslo") was called 12 times')

    def test_calls_with_new_arguments_are_none(self, problems):
        ids = map(str, count())

        def search(state):
            id = next(ids)
            return {"messages": [asks(id, city=id), result(id)]}

        assert problems(cycle(search=search)) == []

    def test_a_loop_that_a_person_drives_is_none(self, problems):
        graph = cycle(ask=lambda state: {"text": interrupt("again?")})
        assert kinds(problems(graph, {}, *[Command(resume="yes")] * 5)) == ["waiting"]

    def test_a_run_that_finished_is_none(self, problems):
        repeats = [message for id in "abcd" for message in (asks(id), result(id))]
        assert problems(chain(a={}, b={}, c={}, d={"messages": repeats})) == []


class TestToolCalls:
    @pytest.mark.parametrize(
        ("messages", "said"),
        [
            ([user(), asks("a"), user()], "past a call of weather (a) that has no result"),
            ([user(), asks("a"), asks("b"), result("b")], "past a call of weather (a)"),
            ([user(), asks("a"), user(), result("a")], "between a call of weather (a) and its"),
            ([user(), result("a")], "(a) with no call before it"),
        ],
    )
    def test_what_providers_reject(self, problems, messages, said):
        (found,) = problems(chain(write={"messages": messages}))
        assert found.kind == "unanswered-tool-call" and said in found.message

    def test_it_points_at_the_step_that_trimmed_the_call(self, problems):
        call = asks("a").model_copy(update={"id": "call"})
        graph = chain(
            talk={"messages": [user(), call, result("a")]},
            trim={"messages": [RemoveMessage("call")]},
            reply={"messages": [AIMessage("Sleet.")]},
        )
        (found,) = problems(graph)
        assert (found.nodes, found.step) == (("trim",), 2)

    @pytest.mark.parametrize(
        "update",
        [
            {"messages": [user(), asks("a")]},
            {"messages": [user(), asks("a"), result("a"), user()]},
            {"log": [result("a"), result("b")]},
            {"messages": [AIMessage("", invalid_tool_calls=[{"id": "a"}]), result("a")]},
            {"messages": [asks("a"), HumanMessage([{"type": "tool_result", "tool_use_id": "a"}])]},
        ],
        ids=["waits", "answered", "no conversation", "invalid call", "Anthropic's format"],
    )
    def test_near_misses(self, problems, update):
        assert problems(chain(write=update)) == []


class TestDuplicatedItems:
    def test_a_subgraph_returns_what_it_inherited(self, problems):
        (found,) = problems(chain(inner=chain(idle={}).compile()), {"log": ["a"]})
        assert (found.kind, found.nodes) == ("duplicated-items", ("inner",))
        assert "subgraph" in found.mend

    def test_a_node_returns_the_whole_state(self, problems):
        found = problems(chain(echo=lambda state: state), {"log": ["a"], "text": "x"})
        assert [problem.channels for problem in found] == [("log",)]

    def test_it_is_told_once_however_often_it_happens(self, problems):
        graph = chain(grow=lambda state: {"log": [*state["log"], "new"]})
        (found,) = problems(graph, {"log": ["a"]}, {}, {})
        assert "That happened 3 times." in found.message

    @pytest.mark.parametrize(
        "graph",
        [
            chain(a={"log": ["tick"]}, b={"log": ["tick"]}),
            chain(a={"log": ["open", "close"]}),
            chain(a=lambda state: {"messages": [*state["messages"], user()]}),
            chain(a=lambda state: {"text": [*state.get("text", "ab"), "c"]}),
            chain(a=lambda state: {"log": Overwrite([*state["log"], "a", "b"])}),
        ],
        ids=["same item", "same node", "merged by id", "no reducer", "overwrite"],
    )
    def test_near_misses(self, problems, graph):
        assert problems(graph, {}, {}, {}) == []


class TestBloat:
    def test_a_large_value_that_never_changes(self, problems):
        (found,) = problems(chain(load={"text": "x" * 500_000}, a={}, b={}, c={}, d={}))
        assert (found.kind, found.channels) == ("bloat", ("text",))
        assert "3.0 MB, 100% of this thread. It stays at about 500.0 kB" in found.message

    def test_one_large_result_at_the_end_is_none(self, problems):
        assert problems(chain(a={}, report={"text": "x" * 1_500_000})) == []


class TestUnreadable:
    STEP = "thread_id = 'handbook-8' AND json_extract(CAST(metadata AS TEXT), '$.step')"

    @pytest.mark.parametrize(
        ("sql", "said"),
        [
            (f"UPDATE checkpoints SET checkpoint = x'87a176' WHERE {STEP} > 4", "2 checkpoints"),
            (f"UPDATE checkpoints SET type = 'novel' WHERE {STEP} = 2", "unknown type tag"),
            (f"UPDATE checkpoints SET metadata = '{{' WHERE {STEP} = 2", "metadata is damaged"),
            (f"DELETE FROM checkpoints WHERE {STEP} = 2", "its parent is not in the database"),
            (
                f"UPDATE checkpoints SET parent_checkpoint_id = checkpoint_id WHERE {STEP} = 2",
                "its own ancestor",
            ),
            ("UPDATE writes SET value = x'9181a16191d46300' WHERE channel = 'answer'", "code 99"),
        ],
    )
    def test_damage(self, demo_db, sql, said):
        with sqlite3.connect(demo_db) as connection:
            connection.execute(sql)
        (found,) = problems_in(demo_db, "handbook-8")
        assert found.kind == "unreadable" and said in found.message

    def test_a_pruned_past_is_none(self, demo_db):
        with sqlite3.connect(demo_db) as connection:
            old = f"SELECT checkpoint_id FROM checkpoints WHERE {self.STEP} < 3"
            for table in ("writes", "checkpoints"):
                connection.execute(f"DELETE FROM {table} WHERE checkpoint_id IN ({old})")
        assert problems_in(demo_db, "handbook-8") == []

    def test_without_the_key(self, corpus, monkeypatch):
        path = corpus("py-1.3.6-encrypted")
        monkeypatch.delenv("LANGGRAPH_AES_KEY")
        (found,) = problems_in(path, "react_agent")
        assert found.kind == "unreadable" and "set LANGGRAPH_AES_KEY" in found.message
