from typing import TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Overwrite

from tests.analysis.small_graphs import State, chain
from tests.problems.diagnosing import user

DURABILITIES = pytest.mark.parametrize("durability", ["sync", "exit"])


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

    @pytest.mark.parametrize(
        ("update", "schema", "log"),
        [({}, "output_schema", ["a"]), ({"log": ["b"]}, "input_schema", ["a", "b"])],
    )
    def test_the_schema_that_mends_a_subgraph(self, problems, update, schema, log):
        (found,) = problems(chain(inner=subgraph(update)), {"log": ["a"]})
        assert f"{schema} without log" in found.mend
        mended = chain(inner=subgraph(update, **{schema: Bare}))
        assert mended.compile().invoke({"log": ["a"]})["log"] == log

    def test_a_handoff_is_told_to_change_its_command(self, problems):
        def graph(items):
            def hand_over(state):
                return Command(graph=Command.PARENT, goto="bill", update={"log": items(state)})

            return chain(desk=chain(hand_over=hand_over).compile()).add_node("bill", lambda _: {})

        (found,) = problems(graph(lambda state: [*state["log"], "over"]), {"log": ["a"]})
        assert "Command that hand_over sends" in found.mend and "schema" not in found.mend
        assert problems(graph(lambda state: ["over"]), {"log": ["a"]}) == []


class Bare(TypedDict, total=False):
    text: str


def subgraph(update, **schemas):
    graph = StateGraph(State, **schemas).add_node("work", lambda state: update)
    return graph.add_edge(START, "work").compile()


class TestNumbers:
    def test_one_that_passes_through_a_subgraph(self, problems):
        (found,) = problems(chain(inner=subgraph({"total": 2})), {"total": 5})
        assert "the 5 that it was given counts twice in 12" in found.message
        assert "input_schema without total" in found.mend
        mended = chain(inner=subgraph({"total": 2}, input_schema=Bare))
        assert problems(mended, {"total": 5}) == []
        assert mended.compile().invoke({"total": 5})["total"] == 7

    def test_near_misses(self, problems):
        assert problems(chain(inner=subgraph({"total": 2})), {"total": 0}) == []
        assert problems(chain(inner=subgraph({"count": 10})), {"count": 5, "text": "a"}) == []
        own = StateGraph(TypedDict("Own", {"total": int})).add_node("set", lambda _: {"total": 7})
        assert problems(chain(inner=own.add_edge(START, "set").compile()), {"total": 5}) == []


@DURABILITIES
class TestHistorySentAgain:
    GRAPH = chain(
        reply=lambda state: {"messages": [AIMessage("hello", id=f"r{len(state['messages'])}")]}
    )

    def turns(self, *turns):
        return [{"messages": messages} for messages in turns]

    def test_the_whole_chat_with_each_turn(self, problems, durability):
        chat = [("user", "hi"), ("assistant", "hello"), ("user", "and?")]
        (found,) = problems(self.GRAPH, *self.turns(chat[:1], chat), durability=durability)
        assert (found.kind, found.channels) == ("duplicated-items", ("messages",))
        assert "2 messages came twice" in found.message

    def test_with_ids_it_is_none(self, problems, durability):
        chat = [HumanMessage("hi", id="a"), AIMessage("hello", id="r1"), HumanMessage("and?")]
        assert problems(self.GRAPH, *self.turns(chat[:1], chat), durability=durability) == []

    def test_a_user_who_repeats_themselves_is_none(self, problems, durability):
        turn = [SystemMessage("Be brief.", id="prompt"), ("user", "hi")]
        assert problems(self.GRAPH, *self.turns(turn, turn, turn), durability=durability) == []
