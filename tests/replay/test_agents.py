"""LangChain's `create_agent`, with approval by a person and a subagent inside a tool."""

import json

import pytest
from langgraph.types import Command

from inspector import api
from inspector.replay import (
    TO_THE_END,
    Attempt,
    Job,
    RunOptions,
    Start,
)

AGENT = """
    import uuid
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langchain_core.tools import tool

    class Model(GenericFakeChatModel):
        calls: dict

        def bind_tools(self, tools, **options):
            return self

        def _generate(self, messages, *args, **options):
            reply = AIMessage(" & ".join(m.content for m in messages if m.type == "tool"))
            if not reply.content:
                reply.tool_calls = [
                    {"name": name, "args": args, "id": uuid.uuid4().hex, "type": "tool_call"}
                    for name, args in self.calls.items()
                ]
            return ChatResult(generations=[ChatGeneration(message=reply)])

    @tool(description="Look it up.")
    def look():
        called("look")
        return "found"

    @tool(description="Ask a subagent.")
    def research():
        return helper.invoke({"messages": ["go"]})["messages"][-1].content

    @tool(description="Pay.")
    def pay(amount: int):
        time.sleep(0.2 if amount < 0 else 0)
        assert amount > 0
        return f"paid {amount}"

    helper = create_agent(Model(messages=iter([]), calls={"look": {}}), [look])
    model = Model(messages=iter([]), calls={"research": {}, "pay": {"amount": -5}})
    approval = HumanInTheLoopMiddleware({"pay": True})
    graph = create_agent(model, [research, pay], middleware=[approval])
"""
APPROVE = {"decisions": [{"type": "approve"}]}


@pytest.fixture
def agent(make_app):
    app = make_app(AGENT)
    app.record({"messages": ["hi"]}, Command(resume=APPROVE), raises=AssertionError)
    return app


def test_a_failed_tool_call_is_edited_and_sent_again(agent):
    edit = "messages[-1].tool_calls[1].args.amount=5"

    result = agent.resume("--set", edit, "--as-node", "HumanInTheLoopMiddleware.after_model")

    assert result["values"]["messages"][-1]["content"] == "found & paid 5"


def test_the_approval_is_given_anew(agent):
    answer = json.dumps({"decisions": [{"type": "reject", "message": "too little"}]})

    result = agent.resume("--at", 1, "--answer", answer)

    assert result["status"] == "done"
    assert "too little" in result["values"]["messages"][-1]["content"]


def test_generated_tool_call_ids_are_no_difference_in_sends_either(agent):
    rows = agent.command("verify", "--all").json

    assert [row["node"] for row in rows if row["result"] != "same"] == ["tools"]
    assert any(row["ns"] for row in rows)


def test_the_api_tells_a_node_from_its_namesake_in_the_subagent(agent):
    with api.open(agent.db, graph=agent.target) as database:
        replayed = database.thread("t").replay("tools", at=2, send=0)

    assert replayed.writes["messages"][0]["name"] == "research"


def test_watching_tokens_does_not_cost_a_fake_model_its_tool_calls(agent, warm):
    history = agent.history()

    outcome = warm.run(
        Attempt(Start(history, history.branch()[1]), TO_THE_END), Job(RunOptions(tokens=True))
    )

    assert outcome.status == "interrupted"


def test_a_pending_tool_call_that_is_edited_runs_with_the_new_arguments(agent):
    result = agent.resume("--set", "messages[-1].tool_calls[1].args.amount=5")

    assert result["values"]["messages"][-1]["content"] == "found & paid 5"
    assert agent.calls() == []


def test_an_edit_to_a_call_that_has_run_starts_it_again(agent):
    outcome = agent.command("fork", "--set", "messages[-1].tool_calls[0].args.deep=true")

    assert "tools starts again" in outcome.stderr


def test_a_decision_can_be_given_as_a_word(agent):
    assert agent.resume("--at", 1, "--answer", "reject")["status"] == "done"
    assert "decisions" in agent.refusal("resume", "--at", 1, "--answer", "yes")


def test_tools_that_ask_within_one_task_get_their_own_answers(make_app):
    app = make_app("""
        from langchain_core.tools import tool
        from langgraph.prebuilt import ToolNode

        @tool(description="Ask.")
        def ask(what: str):
            time.sleep(0.3 if (what == "a") == flag("swapped") else 0)
            return interrupt(what)

        calls = [{"name": "ask", "args": {"what": w}, "id": w} for w in "ab"]
        plan = lambda state: {"messages": [AIMessage("", tool_calls=calls)]}
        builder = chain(MessagesState, plan=plan, tools=ToolNode([ask]))
    """)
    app.record({"messages": ["hi"]}, Command(resume="for a"))
    app.flag("swapped")

    results = app.resume("--answer", "for b")["values"]["messages"][-2:]

    assert [message["content"] for message in results] == ["for a", "for b"]
