"""An edit of a tool call holds: in every provider's copy, in its Send, and over a reviewer."""

import json

import pytest
from langgraph.types import Command

from inspector.debugger.answers import offers
from tests.support.models import CLIENTS, ModelServer, Reply

AGENT = """
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware as Review
from langchain_core.tools import tool

@tool(description="Pay.")
def pay(amount: int):
    time.sleep(0.2 if amount == 666 else 0)
    assert amount != 666
    called(str(amount))
    return f"paid {amount}"

graph = create_agent(model, [pay], middleware=[MIDDLEWARE])
"""
CALLS = "messages[1].tool_calls"


def script(request):
    if len(request.turns) > 1:
        return "Done."
    amounts = request.turns[0].text.split()
    return Reply("Paying.", calls=[("pay", {"amount": int(amount)}) for amount in amounts])


@pytest.fixture(scope="module")
def server():
    with ModelServer(script) as server:
        yield server


@pytest.fixture
def agent(make_app, server):
    def make(middleware="", api="openai", **options):
        source = AGENT.replace("MIDDLEWARE", middleware)
        return make_app(server.client_source(api, **options) + source)

    return make


def edited_to(amount):
    return {"type": "edit", "edited_action": {"name": "pay", "args": {"amount": amount}}}


def mentions(value, amount):
    text = json.dumps(value).replace("\\", "").replace(" ", "")
    return f'"amount":{amount}' in text


@pytest.mark.parametrize("options", [{}, {"streaming": True}, {"output_version": "v1"}])
@pytest.mark.parametrize("api", CLIENTS)
def test_a_removed_or_changed_call_reaches_neither_tool_nor_model(agent, server, api, options):
    app = agent(api=api, **options)
    app.record({"messages": ["111 222"]}, interrupt_before=["tools"])

    result = app.resume("--set", f"{CALLS}[1].args.amount=333", "--unset", f"{CALLS}[0]")

    assert (result["status"], app.calls()) == ("done", ["333"])
    for seen in (server.requests[-1].body, result["values"]):
        assert [mentions(seen, amount) for amount in (111, 222, 333)] == [False, False, True]


@pytest.mark.parametrize("with_graph", [True, False])
def test_emptied_calls_do_not_come_back_from_the_providers_copy(make_app, inspector, with_graph):
    app = make_app("""
        raw = {"id": "c1", "type": "function", "function": {"name": "pay", "arguments": "{}"}}
        asks = lambda s: {"messages": AIMessage("", additional_kwargs={"tool_calls": [raw]})}
        builder = chain(MessagesState, ask=asks, last=lambda s: {})
    """)
    app.record({"messages": ["pay"]}, interrupt_before=["last"])
    graph = ["--graph", app.target] if with_graph else []

    inspector("fork", app.db, "t", "--name", "f", "--set", f"{CALLS}=[]", *graph)

    assert app.state("f").values["messages"][1].tool_calls == []


def test_an_edit_of_a_copy_alone_is_refused(agent):
    app = agent(api="anthropic")
    app.record({"messages": ["111"]}, interrupt_before=["tools"])

    assert "only a copy" in app.refusal("fork", "--set", "messages[1].content[1].input.amount=5")


def test_a_failed_call_is_removed_unless_a_later_one_would_run_twice(agent):
    app = agent()
    for thread, amounts in (("last", "111 666"), ("first", "666 111")):
        app.record({"messages": [amounts]}, thread=thread, raises=AssertionError)

    assert app.resume("--unset", f"{CALLS}[1]", thread="last")["status"] == "done"
    assert app.calls() == []
    assert "under way" in app.refusal("resume", "--unset", f"{CALLS}[0]", thread="first")


@pytest.mark.parametrize(
    "edit", [f"{CALLS}[0].args.amount=111", "__pregel_tasks[0].arg[0].args.amount=111"]
)
def test_an_edit_goes_before_a_reviewers(agent, edit):
    app = agent("Review({'pay': True})")
    answer = Command(resume={"decisions": [edited_to(7), edited_to(8)]})
    app.record({"messages": ["111 222"]}, answer, interrupt_before=["tools"])

    assert "reviewer's edit" in app.command("resume", "--set", edit).stderr
    assert sorted(app.calls()) == ["111", "8"]


def test_an_edit_goes_before_the_answer_of_a_call_that_failed(agent):
    app = agent("Review({'pay': True}, interrupt_mode='per_call')")
    app.record({"messages": ["111"]}, Command(resume=edited_to(666)), raises=AssertionError)

    assert app.resume("--set", f"{CALLS}[0].args.amount=9")["status"] == "done"
    assert app.calls() == ["9"]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize("allowed", [["approve"], ["approve", "edit"]])
def test_both_forms_of_approval_take_a_word_that_they_allow(agent, mode, allowed):
    app = agent(f"Review({{'pay': {{'allowed_decisions': {allowed}}}}}, interrupt_mode='{mode}')")
    app.record({"messages": ["111 111"]})

    assert [offer.label for offer in offers(app.history().status().interrupts[0])] == allowed
    assert ", ".join(allowed) in app.refusal("resume", "--answer", "reject")
    assert (app.resume("--answer", "approve")["status"], app.calls()) == ("done", ["111"] * 2)
