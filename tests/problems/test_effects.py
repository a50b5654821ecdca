"""Changes beside their writes, and what crosses the edge of a graph. Each has a healthy twin."""

import operator
from dataclasses import dataclass, field
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from tests.analysis.small_graphs import CONFIG, chain, compiled
from tests.problems.diagnosing import asks, graded, problems_in, result, run, user

DURABILITIES = pytest.mark.parametrize("durability", ["sync", "exit"])


def steps(schema, **nodes):
    return StateGraph(schema).add_sequence(list(nodes.items())).add_edge(START, next(iter(nodes)))


class TestChangesInPlace:
    @pytest.mark.parametrize("returns", [False, True])
    def test_one_that_no_node_returned(self, problems, returns):
        def pack(state):
            state["text"].append("hat")
            return {"text": state["text"]} if returns else {"count": 1}

        found = problems(chain(pack=pack), {"text": ["boots"]})
        expected = [] if returns else [("unwritten", ("pack",), ("text",))]
        assert [(p.kind, p.nodes, p.channels) for p in found] == expected

    def test_one_that_a_late_saver_put_in_the_step_before(self, problems, monkeypatch):
        put = SqliteSaver.put

        def put_late(saver, config, checkpoint, *rest):
            if checkpoint["channel_values"].get("text") == ["boots"]:
                checkpoint["channel_values"]["text"] = ["boots", "hat"]
            return put(saver, config, checkpoint, *rest)

        monkeypatch.setattr(SqliteSaver, "put", put_late)
        graph = chain(fill=lambda _: {"text": ["boots"]}, pack={"count": 1})
        assert graded(problems(graph)) == [("unwritten", "warning")]

    @pytest.mark.parametrize(("early", "more"), [(1, []), (1, ["replied"]), (2, ["replied"])])
    def test_a_doubled_item_that_was_stored_early(self, problems, monkeypatch, early, more):
        put = SqliteSaver.put
        late = [["hello", *["asked"] * early], ["hello", "asked", "asked", *more]]
        late.append(["hello", "asked", "asked", "replied"])

        def put_late(saver, config, checkpoint, metadata, *rest):
            if metadata["step"] >= 0:
                checkpoint["channel_values"]["log"] = late[metadata["step"]]
            return put(saver, config, checkpoint, metadata, *rest)

        monkeypatch.setattr(SqliteSaver, "put", put_late)
        graph = chain(ask={"log": ["asked"]}, reply={"log": ["replied"]})
        (found,) = problems(graph, {"log": ["hello"]})
        assert (found.kind, found.nodes) == ("duplicated-items", ("ask",))


class TestValuesThatWereReplaced:
    def test_by_the_defaults_of_an_input(self, problems):
        @dataclass
        class Cart:
            item: str = ""
            items: list = field(default_factory=list)

        graph = steps(Cart, add=lambda state: {"items": [*state.items, state.item]})
        (found,) = problems(graph, Cart("hat"), Cart("map"))
        assert found.message == 'the input reset items to []: it was ["hat"].'
        assert problems(graph, {"item": "hat"}, {"item": "map"}) == []

    @pytest.mark.parametrize(
        ("first", "second", "merged"),
        [(["a"], ["b"], ["a", "b"]), ({"a": 1}, {"b": 2}, {"a": 1, "b": 2})],
    )
    def test_by_another_nodes_part(self, problems, first, second, merged):
        (found,) = problems(chain(one={"text": first}, two={"text": second}))
        assert found.message.startswith("two replaced what one wrote to text")
        assert problems(chain(one={"text": first}, two={"text": merged})) == []


class TestSums:
    def test_a_node_that_returns_its_state(self, problems):
        (found,) = problems(chain(echo=lambda state: state), {"total": 5, "text": "a", "log": []})
        assert "the 5 that it was given counts twice in 10" in found.message

    def test_a_counter_that_adds_to_itself(self, problems):
        graph = chain(count=lambda state: {"total": state["total"] + 1})
        assert graded(problems(graph, *[{}] * 4)) == [("duplicated-items", "info")]
        assert problems(chain(count={"total": 1}), *[{}] * 4) == []

    def test_a_zero_or_a_lower_score_is_no_lost_write(self, problems):
        class Scores(TypedDict):
            best: Annotated[int, lambda old, new: max(old, new)]
            cost: Annotated[int, operator.add]

        graph = steps(
            Scores, a=lambda _: {"best": 9, "cost": 2}, b=lambda _: {"best": 3, "cost": 0}
        )
        assert problems(graph, {}) == []


class TestSubgraphs:
    @pytest.mark.parametrize("is_last", [True, False], ids=["a result", "a draft"])
    def test_a_key_that_the_caller_lacks(self, problems, is_last):
        nodes = {
            "tell": lambda _: {"text": "Done."},
            "write": lambda _: {"report": "A long report"},
        }
        order = nodes if is_last else dict(reversed(nodes.items()))
        inner = steps(TypedDict("Inner", {"text": str, "report": str}), **order)
        found = problems(chain(inner=inner.compile()))
        assert [(p.kind, p.channels) for p in found] == [("lost-result", ("report",))] * is_last

    def test_a_removal_that_stays_inside(self, problems):
        def trim(state):
            return {"messages": [RemoveMessage(state["messages"][0].id)]}

        reply, given = {"messages": [AIMessage("Hi.")]}, {"messages": [user()]}
        (found,) = problems(
            chain(say=reply, inner=steps(MessagesState, trim=trim).compile()), given
        )
        assert found.message == "inner removed messages that its caller still has."
        assert problems(chain(say=reply, trim=trim), given) == []


class TestPydanticStates:
    class Order(BaseModel):
        items: list[str] = []
        note: str = ""

    @pytest.mark.parametrize("wrong", [{"items": ["hat", None]}, {"note": 7}])
    def test_a_value_that_it_refused(self, problems, wrong):
        graph = steps(self.Order, fill=lambda _: wrong, ship=lambda _: {})
        (found,) = problems(graph, {"note": "soon"})
        assert (found.nodes, found.channels) == (("fill",), tuple(wrong))

    def test_a_breakpoint_is_none(self, problems):
        graph = steps(self.Order, fill=lambda _: {"note": "now"}, ship=lambda _: {})
        assert problems(graph, {"note": "soon"}, interrupt_before=["ship"]) == []

    def test_the_command_says_that_the_run_is_not_over(self, tmp_path, inspector):
        path = run(tmp_path / "t.db", steps(self.Order, ship=lambda _: {}), {"note": 7})
        assert "has not got past ship" in inspector("problems", path, "t").stderr


def test_a_turn_in_which_no_node_wrote(problems):
    (found,) = problems(chain(answer={"txet": "Sleet."}), {"text": "well?"})
    assert (found.kind, found.nodes) == ("no-effect", ("answer",))


@pytest.mark.parametrize("has_edge", [True, False])
def test_a_goto_beside_an_edge(problems, has_edge):
    graph = chain(desk=lambda state: Command(goto=state["text"]))
    for name in ("rail", "boat"):
        graph.add_node(name, lambda _: {"total": 1})
    if has_edge:
        graph.add_edge("desk", "boat")
    found = problems(graph, {"text": "rail"}, {"text": "boat"})
    assert [(p.kind, p.nodes) for p in found] == [("ran-twice", ("desk",))] * has_edge


def test_a_second_answer_to_one_question(tmp_path):
    with compiled(tmp_path / "t.db", chain(ask=lambda _: {"text": interrupt("Send?")})) as graph:
        graph.invoke({}, CONFIG)
        question = graph.get_state(CONFIG).config
        got = [graph.invoke(Command(resume=answer), question)["text"] for answer in ("yes", "no")]
    assert graded(problems_in(tmp_path / "t.db")) == [("no-effect", "warning")] * (got[1] != "no")


@DURABILITIES
class TestHealthyRuns:
    def test_an_error_that_the_user_asks_about(self, problems, durability):
        graph = steps(TypedDict("Job", {"error": str, "fix": str}), explain=lambda _: {"fix": "…"})
        assert problems(graph, {"error": "KeyError: 'name'"}, durability=durability) == []

    def test_a_call_that_a_person_declined(self, problems, durability):
        declined = result("a", "The user declined.", status="error")
        graph = chain(work={"messages": [asks("a"), declined, AIMessage("Not sent.")]})
        assert problems(graph, {"messages": [user()]}, durability=durability) == []

    def test_a_client_that_keeps_the_conversation(self, problems, durability):
        def reply(state):
            return {"messages": [*state["messages"], AIMessage("Hi.", id="new")]}

        chat = [HumanMessage("one"), AIMessage("Hi."), HumanMessage("two")]
        graph = steps(TypedDict("Chat", {"messages": list}), reply=reply)
        turns = {"messages": chat[:1]}, {"messages": chat}
        assert problems(graph, *turns, durability=durability) == []


@DURABILITIES
def test_a_system_prompt_in_every_turn(problems, durability):
    turns = [{"messages": [SystemMessage("Be brief."), user()]} for _ in range(2)]
    graph = chain(say=lambda _: {"messages": [AIMessage("Hi.")]})
    assert graded(problems(graph, *turns, durability=durability)) == [("duplicated-items", "info")]
