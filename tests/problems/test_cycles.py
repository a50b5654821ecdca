import threading
from itertools import count

import pytest
from langchain_core.messages import AIMessage
from langgraph.errors import GraphRecursionError
from langgraph.graph import END
from langgraph.types import Command, interrupt

from tests.analysis.small_graphs import CONFIG, chain, compiled, cycle, fail
from tests.problems.diagnosing import asks, graded, kinds, problems_in, result, run

DURABILITIES = pytest.mark.parametrize("durability", ["sync", "exit"])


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
    def test_progress_is_no_loop(self, problems, node):
        assert graded(problems(cycle(work=node), limit=25)) == [("step-limit", "warning")]

    def test_a_repeated_call_with_only_the_last_step_stored(self, tmp_path):
        ids = map(str, count())
        graph = cycle(search=lambda state: {"messages": [asks(id := next(ids)), result(id)]})
        with compiled(tmp_path / "t.db", graph) as graph, pytest.raises(GraphRecursionError):
            graph.invoke({}, CONFIG, durability="exit")
        (found,) = problems_in(tmp_path / "t.db")
        assert found.message.startswith('weather(city="Oslo") was called 12 times')

    def test_calls_with_new_arguments_are_no_loop(self, problems):
        ids = map(str, count())

        def search(state):
            id = next(ids)
            return {"messages": [asks(id, city=id), result(id)]}

        assert kinds(problems(cycle(search=search), limit=10)) == ["step-limit"]

    def test_a_loop_that_a_person_drives_is_none(self, problems):
        graph = cycle(ask=lambda state: {"text": interrupt("again?")})
        assert kinds(problems(graph, {}, *[Command(resume="yes")] * 5)) == ["waiting"]

    def test_a_run_that_finished_is_none(self, problems):
        repeats = [message for id in "abcd" for message in (asks(id), result(id))]
        assert problems(chain(a={}, b={}, c={}, d={"messages": repeats})) == []


class TestStepLimit:
    def test_a_poll_that_moves_on_only_needs_more_steps(self, tmp_path):
        def poll(state):
            id = str(done := len(state["messages"]) // 2)
            update = {"messages": [asks(id), result(id, f"{done * 5}%")]}
            return Command(update=update, goto=END if done == 20 else "poll")

        (found,) = problems_in(run(tmp_path / "t.db", chain(poll=poll), limit=10))
        assert found.kind == "step-limit" and "run on with a higher recursion_limit" in found.mend
        assert problems_in(run(tmp_path / "t.db", chain(poll=poll), None, limit=25)) == []

    @DURABILITIES
    def test_the_steps_are_those_of_the_last_run(self, problems, durability):
        graph = cycle(write={"total": 1}, judge={})
        (found,) = problems(graph, {}, {}, None, limit=15, durability=durability)
        assert "after 15 steps in the cycle" in found.message
        assert set(found.nodes) == {"write", "judge"}

    def test_inside_a_subgraph(self, problems):
        found = problems(chain(outer=cycle(work={"total": 1}).compile()))
        assert graded(found) == [("error", "error"), ("step-limit", "warning")]

    def test_a_few_steps_that_stopped_just_now_are_in_doubt(self, problems):
        assert graded(problems(cycle(work={"total": 1}), durability="exit")) == [
            ("step-limit", "info")
        ]

    def test_a_breakpoint_in_a_cycle_is_none(self, problems):
        graph = cycle(think={}, act={})
        assert problems(graph, {}, *[None] * 12, interrupt_before=["act"]) == []

    def test_a_fork_from_the_middle_of_a_cycle_is_none(self, tmp_path, inspector):
        def work(state):
            return Command(update={"total": 1}, goto=END if state["total"] > 30 else "work")

        path = run(tmp_path / "t.db", chain(work=work), {"total": 0}, limit=99)
        assert inspector("fork", path, "t", "--at", 25, "--name", "copy").status == 0
        assert problems_in(path, "copy") == []

    def test_a_cycle_that_failed_is_only_an_error(self, problems):
        graph = cycle(work=lambda state: {"total": 1} if state["total"] < 10 else fail(state))
        assert kinds(problems(graph, {"total": 0})) == ["error"]

    @pytest.mark.parametrize("update", [{"total": 1}, {}], ids=["moving", "waiting"])
    def test_a_run_in_progress_is_not_accused(self, tmp_path, update):
        laps, far_on, seen = count(), threading.Event(), threading.Event()

        def work(state):
            if next(laps) >= 25:
                far_on.set()
                seen.wait(0.1)
            return Command(update=update, goto=END if seen.is_set() else "work")

        app = threading.Thread(
            target=run, args=(tmp_path / "t.db", chain(work=work)), kwargs={"limit": 999}
        )
        app.start()
        try:
            far_on.wait(30)
            assert problems_in(tmp_path / "t.db") == []
        finally:
            seen.set()
            app.join()
