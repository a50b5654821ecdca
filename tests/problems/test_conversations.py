from contextlib import suppress
from functools import reduce
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    RemoveMessage,
)
from langgraph.channels import DeltaChannel
from langgraph.errors import GraphBubbleUp
from langgraph.graph import START, StateGraph, add_messages
from langgraph.types import Command, interrupt

from tests.analysis.small_graphs import chain
from tests.problems.diagnosing import asks, graded, kinds, result, user

DURABILITIES = pytest.mark.parametrize("durability", ["sync", "exit"])


def unparsed(id):
    return AIMessage("", invalid_tool_calls=[{"name": "weather", "args": '{"city": "Os', "id": id}])


def failed(id, text="Error: no route"):
    return result(id, text, status="error")


def cut(**metadata):
    return AIMessage("First, take the", response_metadata=metadata or {"finish_reason": "length"})


def says(*messages):
    return lambda state: {"messages": [message.model_copy() for message in messages]}


class Delta(TypedDict):
    messages: Annotated[list, DeltaChannel(lambda held, writes: reduce(add_messages, writes, held))]


def in_delta(node):
    return StateGraph(Delta).add_node("think", node).add_edge(START, "think")


ANTHROPIC_RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "sleet"}
ASK = {"messages": [("user", "well?")]}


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
            {"messages": [user(), asks("a", tool="FinalAnswer")]},
            {"messages": [user(), asks("a"), result("a"), user()]},
            {"log": [result("a"), result("b")]},
            {"messages": [unparsed("a"), result("a"), asks("b"), result("b")]},
            {"messages": [asks("a"), HumanMessage([ANTHROPIC_RESULT])]},
        ],
        ids=["last word", "answered", "no conversation", "invalid call", "Anthropic's format"],
    )
    def test_near_misses(self, problems, update):
        assert problems(chain(write=update)) == []


@DURABILITIES
@pytest.mark.parametrize(
    "build",
    [
        lambda node: chain(think=node),
        lambda node: chain(team=chain(think=node).compile()),
        in_delta,
    ],
    ids=["plain", "subgraph", "delta"],
)
@pytest.mark.parametrize(
    ("messages", "kind", "said"),
    [
        ([cut()], "bad-reply", "was cut off (finish reason: length)"),
        ([unparsed("a")], "invalid-tool-call", "A call of weather from"),
        (
            [asks("a"), failed("a"), AIMessage("Sunny.")],
            "swallowed-error",
            "The tool weather failed",
        ),
        ([AIMessage("Sorry, need more steps to process this request.")], "step-limit", "of steps"),
    ],
    ids=["cut off", "unparsed", "tool error", "out of steps"],
)
def test_each_is_told_once_wherever_it_is_stored(problems, build, durability, messages, kind, said):
    (found,) = problems(build(says(*messages)), ASK, durability=durability)
    assert (found.kind, found.severity) == (kind, "warning") and said in found.message
    assert found.nodes == ("think",) or durability == "exit"


@pytest.mark.parametrize(
    "metadata",
    [
        {"stopReason": "max_tokens"},
        {"done_reason": "length"},
        {"finish_reason": "SAFETY"},
        {"finish_reason": "MALFORMED_FUNCTION_CALL"},
        {"prompt_feedback": {"block_reason": "PROHIBITED_CONTENT"}},
        {"status": "incomplete"},
    ],
)
def test_each_providers_finish_reason(problems, metadata):
    assert kinds(problems(chain(think=says(cut(**metadata))), ASK)) == ["bad-reply"]


@pytest.mark.parametrize(
    "messages",
    [
        [cut(finish_reason="stop")],
        [cut(), AIMessage("… train.")],
        [asks("a"), failed("a"), asks("b", "Bergen"), result("b")],
        [asks("a"), failed("a", "User rejected the tool call for `weather` with id a")],
        [
            asks("a", tool="read_file"),
            failed("a", "File not found"),
            asks("b", tool="ls"),
            result("b"),
        ],
        [
            asks("a", tool="wether"),
            failed("a", "wether is not a valid tool"),
            asks("b"),
            result("b"),
        ],
        [asks("a"), result("a", "It prints {'__interrupt__': (Interrupt(value=1),)} and stops.")],
        [AIMessage('Agents say "Sorry, need more steps to process this request." at the limit.')],
    ],
    ids=["whole", "went on", "retried", "rejected", "no file", "no tool", "manual", "quoted"],
)
def test_what_stays_silent(problems, messages):
    assert problems(chain(think=says(*messages)), ASK) == []


def test_another_tools_success_does_not_excuse_a_failure(problems):
    messages = asks("a", tool="pay"), failed("a"), asks("b"), result("b"), AIMessage("Paid.")
    (found,) = problems(chain(think=says(*messages)), ASK)
    assert found.severity == "warning" and "The tool pay failed" in found.message


def test_a_subagent_that_succeeds_when_asked_again_is_none(problems):
    def asked(outcome):
        helper = chain(think=says(asks(outcome.tool_call_id), outcome)).compile()
        return lambda state: {"text": len(helper.invoke(ASK))}

    assert kinds(problems(chain(first=asked(failed("a"))))) == ["swallowed-error"]
    assert problems(chain(first=asked(failed("a")), again=asked(result("b")))) == []


def test_a_turn_that_may_still_recover_is_none(problems):
    graph = chain(tools=says(asks("a"), failed("a")), think={})
    assert problems(graph, ASK, interrupt_before=["think"]) == []


def test_a_reply_cut_off_in_an_earlier_turn_is_a_note(problems):
    replies = iter([cut(), AIMessage("… train.")])
    found = problems(chain(think=lambda state: {"messages": next(replies)}), ASK, ASK)
    assert graded(found) == [("bad-reply", "info")]


class TestCaughtInterrupts:
    @pytest.mark.parametrize(
        ("report", "who"),
        [
            (lambda error: {"messages": [asks("a"), failed("a", repr(error))]}, "The tool weather"),
            (lambda error: {"text": f"Could not pay: {error}"}, "pay"),
        ],
    )
    def test_it_is_found_and_the_mend_works(self, problems, report, who):
        def paying(let_through):
            def pay(state):
                try:
                    return interrupt("Pay it?")
                except let_through:
                    raise
                except Exception as error:
                    return report(error)

            return chain(pay=pay)

        (found,) = problems(paying(()))
        assert found.message.startswith(f"{who} caught an interrupt")
        assert kinds(problems(paying(GraphBubbleUp))) == ["waiting"]


def test_a_subgraphs_interrupt_that_its_caller_caught(problems):
    inner = chain(pay=lambda state: {"text": interrupt("Pay it?")}).compile()

    def careful(state):
        with suppress(Exception):
            inner.invoke(state)

    (found,) = problems(chain(careful=careful))
    assert found.message.startswith("careful caught the interrupt of careful › pay")
    assert problems(chain(plain=inner), {}, Command(resume="yes")) == []


def test_a_conversation_that_begins_with_a_bare_text(problems):
    (found,) = problems(chain(think={"log": [cut()]}), {"log": ["well?"]})
    assert (found.kind, found.channels) == ("bad-reply", ("log",))


class TestOverflow:
    def refusing(self, error):
        def think(state):
            raise RuntimeError(error)

        return think

    @pytest.mark.parametrize(
        "error",
        [
            "This model's maximum context length is 128000 tokens",
            "prompt is too long: 210000 tokens > 200000 maximum",
            "The input token count (1196265) exceeds the maximum number of tokens allowed",
            "Input is too long for requested model.",
        ],
    )
    def test_the_largest_message_is_named(self, problems, error):
        graph = chain(read=says(asks("a"), result("a", "word " * 900)), think=self.refusing(error))
        _, found = problems(graph, ASK)
        assert found.kind == "context-overflow"
        assert "One message from the tool weather" in found.message
        assert "messages[2] is 100%" in found.message

    def test_many_small_messages_need_trimming(self, problems):
        graph = chain(
            talk=says(*(AIMessage("word") for _ in range(20))),
            think=self.refusing("prompt is too long"),
        )
        assert "trim_messages" in problems(graph, ASK)[1].mend

    def test_a_rate_limit_is_none(self, problems):
        graph = chain(
            think=self.refusing("would exceed the limit of 30,000 input tokens per minute")
        )
        assert kinds(problems(graph, ASK)) == ["error"]
