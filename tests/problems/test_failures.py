import asyncio
import operator
import sqlite3
import threading
from contextlib import closing, suppress
from itertools import count
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import (
    RemoveMessage,
)
from langgraph.channels import UntrackedValue
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Overwrite, Send, interrupt

from tests.analysis.small_graphs import CONFIG, State, chain, fail, parallel
from tests.problems.diagnosing import kinds, problems_in, run, user

DURABILITIES = pytest.mark.parametrize("durability", ["sync", "exit"])


class TestErrors:
    def test_once_at_the_depth_where_it_began(self, problems):
        inner = chain(middle=chain(broken=fail).compile()).compile()
        (found,) = problems(chain(outer=inner))
        assert found.message == "outer › middle › broken failed: LookupError('no such order')"

    def test_one_that_a_fallback_made_good_is_none(self, problems):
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

    def test_a_subgraphs_crash_that_its_caller_hid(self, problems):
        inner = chain(dig=fail).compile()

        def lead(state):
            with suppress(LookupError):
                inner.invoke(state)

        (found,) = problems(chain(outer=chain(lead=lead).compile()))
        assert (found.kind, found.severity) == ("swallowed-error", "info")
        assert found.message.startswith("outer › lead went on although outer › lead › dig failed")


@DURABILITIES
class TestRouters:
    @pytest.fixture
    def graph(self):
        return chain(weigh={"total": 1}).add_conditional_edges("weigh", fail)

    def test_one_that_raised(self, problems, graph, durability):
        (found,) = problems(graph, durability=durability)
        assert (found.kind, found.severity, found.nodes) == ("error", "error", ("weigh",))
        assert "router" in found.mend

    def test_one_that_the_app_ran_past(self, problems, graph, durability):
        (found,) = problems(graph, {}, None, durability=durability)
        assert (found.kind, found.severity) == ("ended-early", "warning")
        assert "weigh failed after it had written: LookupError" in found.message


class Prices(TypedDict, total=False):
    prices: Annotated[dict, operator.or_]
    stock: Annotated[int, lambda held, taken: held + taken if taken < 5 else fail(held)]
    note: str


def pricing(edges, **updates):
    graph = StateGraph(Prices)
    for name, update in updates.items():
        graph.add_node(name, lambda state, update=update: update)
    for edge in edges:
        graph.add_edge(*edge)
    return graph


@DURABILITIES
@pytest.mark.parametrize("source", [START, "rail"], ids=["in parallel", "in turn"])
class TestReducers:
    def test_a_value_of_another_type(self, problems, source, durability):
        def graph(boat):
            edges = [(START, "rail"), (source, "boat")]
            return pricing(edges, rail={"prices": {"rail": 4}}, boat=boat)

        (found,) = problems(graph({"prices": None}), {}, durability=durability)
        assert (found.kind, found.nodes, found.channels) == ("error", ("boat",), ("prices",))
        assert "leave the key out" in found.mend
        assert problems(graph({}), {}, durability=durability) == []

    def test_one_that_exists_is_not_flatly_called_missing(self, problems, source, durability):
        edges = [(START, "rail"), (source, "boat")]
        graph = pricing(edges, rail={"stock": 1}, boat={"stock": 9})
        (found,) = problems(graph, {"stock": 1}, durability=durability)
        assert "boat" in found.nodes and found.channels == ("stock",)
        assert "reducer raised" in found.message + found.mend


def test_a_step_that_a_new_turn_left_unapplied_is_a_note(problems):
    graph = chain(add=lambda state: {"total": state["text"]})
    (found,) = problems(graph, {"total": 1, "text": None}, {"text": 1})
    assert (found.severity, found.nodes, found.channels) == ("info", ("add",), ("total",))


def test_an_input_that_a_reducer_refused(problems):
    *_, found = problems(chain(a={}), {"log": ["a"]}, {"log": "b"})
    assert found.message.startswith('the input wrote "b" to the list log')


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

    @DURABILITIES
    def test_it_is_found_under_each_durability(self, problems, durability):
        (found,) = problems(parallel(a={"text": 1}, b={"text": 2}), durability=durability)
        assert (found.kind, found.channels) == ("write-conflict", ("text",))

    def test_subgraphs_that_echo_their_input(self, problems):
        def teams(**schema):
            team = StateGraph(State, **schema).add_node("work", lambda state: {"total": 1})
            team = team.add_edge(START, "work").compile()
            return parallel(north=team, south=team)

        (found,) = problems(teams(), {"text": "tea"})
        assert "Give it an output_schema without text" in found.mend
        assert (
            problems(teams(output_schema=TypedDict("Out", {"total": int})), {"text": "tea"}) == []
        )


class TestUnstored:
    def leave_writes(self, path, graph):
        """LangGraph saves in the background, and now and then drops the later writes too."""
        for attempt in range(50):
            target = run(path / f"{attempt}.db", graph, durability="async")
            with closing(sqlite3.connect(target)) as connection:
                if connection.execute("SELECT 1 FROM writes WHERE channel = 'total'").fetchone():
                    return target
        raise AssertionError("no write was left")

    def test_nodes_that_ran_on_with_no_checkpoint(self, tmp_path):
        graph = chain(connect=lambda state: {"text": threading.Lock()}, notify={"total": 1})
        (found,) = problems_in(self.leave_writes(tmp_path, graph))
        assert (found.kind, found.nodes) == ("unstored", ("connect", "notify"))

    def test_a_gap_is_not_called_damage(self, tmp_path):
        graph = chain(
            connect=lambda state: {"text": threading.Lock()}, close={"text": 0, "total": 1}
        )
        assert kinds(problems_in(self.leave_writes(tmp_path, graph))) == ["unstored"]

    def test_the_mend_works(self, problems):
        class Untracked(TypedDict):
            lock: Annotated[object, UntrackedValue]

        graph = StateGraph(Untracked).add_node("connect", lambda _: {"lock": threading.Lock()})
        assert problems(graph.add_edge(START, "connect"), {"lock": 0}) == []

    def test_a_breakpoint_is_none(self, problems):
        assert problems(chain(a={}, b={}), interrupt_before=["b"]) == []
