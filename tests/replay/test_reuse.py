"""`resume --reuse`: a node is not run where it gets the input that it had."""

import pytest

AGENT = """
    import uuid

    def model(state):
        called("model")
        results = [m.content for m in state["messages"] if m.type == "tool"]
        if len(results) == 2:
            removal = RemoveMessage(state["messages"][2].id)
            return {"messages": [AIMessage(" ".join(results)), removal]}
        call = {"name": "look", "args": {"n": len(results)}, "id": uuid.uuid4().hex}
        return {"messages": [AIMessage("", tool_calls=[call])]}

    def tools(state):
        called("tools")
        (call,) = state["messages"][-1].tool_calls
        found = ["one", "two"][call["args"]["n"]]
        return {"messages": [ToolMessage(found, tool_call_id=call["id"])]}

    def route(state):
        return "tools" if state["messages"][-1].tool_calls else END

    builder = chain(MessagesState, model=model).add_node(tools).add_edge("tools", "model")
    builder.add_conditional_edges("model", route)
"""


@pytest.fixture
def agent(make_app):
    app = make_app(AGENT)
    app.record({"messages": [("user", "go")]})
    return app


def test_the_model_is_never_called_while_the_tools_give_the_same(agent):
    outcome = agent.command("resume", "--at", 0, "--reuse", "model")

    assert agent.calls() == ["tools", "tools"]
    assert [(each["node"], each["step"]) for each in outcome.json["reused"]] == [
        ("model", s) for s in (0, 2, 4)
    ]
    assert [m["content"] for m in outcome.json["values"]["messages"]] == [
        "go",
        "",
        "",
        "two",
        "one two",
    ]
    assert "model is not run" in outcome.stderr


def test_the_model_is_called_from_where_its_input_differs(agent):
    changed = agent.changed('"two"', '"deux"')

    result = changed.resume("--at", 0, "--reuse", "model")

    assert changed.calls() == ["tools", "tools", "model"]
    assert result["values"]["messages"][-1]["content"] == "one deux"


def test_a_fork_that_is_continued_reuses_its_origin(agent):
    fork = agent.command("fork", "--at", 0).json["thread"]

    assert len(agent.resume("--reuse", "model", thread=fork)["reused"]) == 3


def test_only_what_the_node_reads_counts_also_for_sends_and_in_subgraphs(make_app):
    app = make_app("""
        class Narrow(TypedDict):
            n: int

        def narrow(state: Narrow):
            called("narrow")
            return {"n": state["n"] + 1}

        def work(arg):
            called(f"work{arg}")
            return {"log": [arg]}

        builder = chain(sub=chain(narrow=narrow).compile()).add_node(work)
        builder.add_conditional_edges("sub", lambda s: [Send("work", x) for x in s["log"][:2]])
    """)
    app.record({"n": 0, "log": ["a", "b"]})

    result = app.resume("--at", 0, "--set", "log[0]=c", "--reuse", "sub/narrow", "--reuse", "work")

    assert (app.calls(), result["values"]["n"]) == (["workc"], 1)


def test_a_reused_tool_answers_the_call_of_this_run(agent):
    result = agent.resume("--at", 0, "--reuse", "tools", "--steps", 2)

    _, call, answer = result["values"]["messages"]
    assert (agent.calls(), answer["tool_call_id"]) == (["model"], call["tool_calls"][0]["id"])
