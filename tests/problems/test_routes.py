import random
import threading
from collections import Counter
from typing import TypedDict

import pytest
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send

from tests.analysis.small_graphs import CONFIG, State, chain, compiled, fail
from tests.problems.diagnosing import kinds, problems_in, run

DURABILITIES = pytest.mark.parametrize("durability", ["sync", "exit"])


def wired(*edges, deferred=()):
    """Each node logs its name."""
    graph = StateGraph(State)
    ends = (
        end for edge in edges for part in edge for end in (part if type(part) is list else [part])
    )
    for name in dict.fromkeys(ends).keys() - {START}:
        graph.add_node(name, lambda state, name=name: {"log": [name]}, defer=name in deferred)
    for edge in edges:
        graph.add_edge(*edge)
    return graph


class TestRoutesToNoNode:
    def test_a_command(self, problems):
        (found,) = problems(chain(deliver={}, weigh=lambda state: Command(goto="delivr")), {}, {})
        assert (found.kind, found.nodes) == ("ended-early", ("weigh",))
        assert "'delivr'" in found.message and "2 times" in found.message
        assert found.mend.startswith("Did you mean 'deliver'?")

    def test_a_router_in_a_subgraph(self, problems):
        inner = chain(desk={}).add_conditional_edges("desk", lambda state: "billing")
        (found,) = problems(chain(team=inner.compile()).add_node("billing", fail))
        assert found.message.startswith("team › desk routed to 'billing'")
        assert "Command.PARENT" in found.mend

    def test_a_send(self, problems):
        graph = chain(plan=lambda state: Command(goto=[Send("work", {}), Send("wrok", {})]))
        (found,) = problems(graph.add_node("work", lambda state: {}))
        assert found.message.startswith("plan routed to 'wrok'")

    @pytest.mark.parametrize("goto", [END, "work", Send("work", {})])
    def test_near_misses(self, problems, goto):
        graph = chain(plan=lambda state: Command(goto=goto)).add_node("work", lambda state: {})
        assert problems(graph) == []


class TestJoins:
    @DURABILITIES
    @pytest.mark.parametrize("deferred", [(), ["choose"]])
    def test_one_that_never_fired(self, problems, deferred, durability):
        graph = wired((START, "rail"), (["rail", "boat"], "choose"), deferred=deferred)
        (found,) = problems(graph, durability=durability)
        assert found.message.endswith("choose: it heard from rail, and still waits for boat.")

    def test_in_a_subgraph(self, problems):
        graph = wired((START, "rail"), (["rail", "boat"], "choose"))
        (found,) = problems(chain(inner=graph.compile()))
        assert found.message.startswith("The run ended without inner › choose")

    def test_the_mend_works(self, problems):
        edges = (START, "rail"), ("rail", "choose"), ("boat", "choose")
        graph = wired(*edges, deferred=["choose"])
        assert problems(graph) == [] and graph.compile().invoke({})["log"] == ["rail", "choose"]

    def test_one_whose_other_source_is_still_to_run_is_none(self, problems):
        graph = wired((START, "rail"), ("rail", "boat"), (["rail", "boat"], "choose"))
        assert problems(graph, interrupt_before=["boat"]) == []

    def test_one_that_fired_before_a_last_round_is_none(self, problems):
        graph = wired(
            (START, "rail"), (START, "boat"), (["rail", "boat"], "choose"), ("choose", "rail")
        )
        assert problems(graph) == []


class TestUnevenBranches:
    BRANCHES = (START, "quick"), (START, "slow"), ("slow", "slower")

    def test_the_node_where_they_meet_is_named_alone(self, problems):
        graph = wired(*self.BRANCHES, ("quick", "mail"), ("slower", "mail"), ("mail", "file"))
        (found,) = problems(graph, {}, {})
        assert (found.kind, found.nodes) == ("ran-twice", ("mail",))
        assert "add_edge(['quick', 'slower'], 'mail')" in found.mend

    def test_both_mends_work(self, problems):
        joined = wired(*self.BRANCHES, (["quick", "slower"], "mail"))
        deferred = wired(*self.BRANCHES, ("quick", "mail"), ("slower", "mail"), deferred=["mail"])
        for graph in (joined, deferred):
            assert problems(graph) == [] and graph.compile().invoke({})["log"].count("mail") == 1

    def test_a_cycle_is_none(self, problems):
        graph = wired((START, "plan"), ("plan", "a"), ("plan", "b"), ("a", "sum"), ("b", "sum"))
        graph.add_conditional_edges("sum", lambda s: END if len(s["log"]) > 8 else "plan")
        assert problems(graph) == []


@pytest.mark.parametrize("seed", range(25))
def test_a_random_graph_is_accused_of_just_what_it_did(problems, seed):
    pick, names = random.Random(seed), "abcdef"
    edges = [(START, "a"), (START, "b")]
    for at, name in enumerate(names[2:], 2):
        sources = pick.sample(names[:at], pick.choice([0, 1, 1, 2, 2]))
        is_join = len(sources) > 1 and pick.random() < 0.5
        edges += [(sources, name)] if is_join else [(source, name) for source in sources]
    graph = wired(*edges)
    runs = Counter(graph.compile().invoke({})["log"])
    joins = [edge for edge in edges if type(edge[0]) is list]
    stuck = {node for sources, node in joins if not runs[node] and any(map(runs.get, sources))}
    found = problems(graph)
    twice = {p.nodes[0] for p in found if p.kind == "ran-twice"}
    assert {p.nodes[0] for p in found if p.kind != "ran-twice"} == stuck
    assert all(runs[node] > 1 for node in twice) and bool(twice) == (max(runs.values()) > 1)


class TestDroppedKeys:
    def test_a_misspelt_key(self, problems):
        (found,) = problems(chain(a={"total": 1}), {"totl": 3}, {"totl": 4})
        assert (found.kind, found.channels) == ("dropped-key", ("totl",))
        assert found.mend.startswith("Did you mean 'total'?")

    def test_a_key_of_the_state_that_the_input_schema_lacks(self, problems):
        graph = StateGraph(State, input_schema=TypedDict("In", {"count": int}))
        graph.add_node("a", lambda state: {"text": "a"}).add_edge(START, "a")
        (found,) = problems(graph, {"count": 1}, {"text": "b"})
        assert found.channels == ("text",)

    @pytest.mark.parametrize(
        ("key", "dropped"), [("counts", True), ("text", False), ("extra", False)]
    )
    def test_of_a_subgraph_only_a_misspelt_key(self, problems, key, dropped):
        inner = StateGraph(TypedDict("In", {"count": int})).add_node("a", lambda _: {"count": 1})
        inner = inner.add_edge(START, "a").compile()
        found = problems(chain(call=lambda state: inner.invoke({key: 1})), {"text": "a"})
        assert kinds(found) == ["dropped-key"] * dropped

    def test_a_state_with_no_schema_takes_any(self, problems):
        graph = StateGraph(dict).add_node("a", lambda state: state).add_edge(START, "a")
        assert problems(graph, {"any": 1}) == []


class TestRaces:
    @pytest.mark.parametrize("overtakes", [True, False], ids=["ends first", "ends last"])
    def test_a_second_run_while_the_first_is_in_a_node(self, tmp_path, overtakes):
        path, second_in, first_out = tmp_path / "t.db", threading.Event(), threading.Event()

        def respond(state):
            if state["text"] == "one":
                second.start()
                second.join() if overtakes else second_in.wait(30)
            elif not overtakes:
                second_in.set()
                first_out.wait(30)
            return {"log": [state["text"]]}

        second = threading.Thread(target=run, args=(path, chain(respond=respond), {"text": "two"}))
        run(path, chain(respond=respond), {"text": "one"})
        first_out.set()
        second.join()
        (found,) = problems_in(path)
        assert (found.kind, found.nodes) == ("racing-runs", ("respond",))

    def test_going_back_and_forth_in_time_is_none(self, tmp_path):
        with compiled(tmp_path / "t.db", chain(a={"total": 1}, b={"total": 1})) as graph:
            graph.invoke({}, CONFIG)
            last, middle, *_ = graph.get_state_history(CONFIG)
            graph.invoke(None, middle.config)
            graph.invoke({}, last.config)
            graph.invoke(None, graph.update_state(middle.config, {"text": "x"}))
            graph.invoke(None, middle.config)
        assert problems_in(tmp_path / "t.db") == []
