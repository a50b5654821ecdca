"""Prebuilt agents on the real model clients: their troubles are named, and nothing else is."""

from contextlib import suppress

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent, middleware
from langchain.tools import ToolRuntime
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from tests.problems.diagnosing import graded, kinds, problems_in
from tests.support.models import ModelServer, Reply

CONFIG = {"configurable": {"thread_id": "t"}}


def look_up(order: int) -> str:
    """Find an order."""
    if order < 0:
        raise LookupError("no such order")
    return f"Order {order} is in Oslo."


def ask(text="Where is it?"):
    return {"messages": [{"role": "user", "content": text}]}


def calling(*calls):
    return Reply(calls=calls)


@pytest.fixture(scope="module")
def server():
    with ModelServer(None) as server:
        yield server


@pytest.fixture
def talk(server, tmp_path):
    """The model gives `replies` in turn. `build` makes the agent of a checkpointer."""

    def problems(build, replies, *inputs, durability="async"):
        remaining = list(replies)
        server.script = lambda request: remaining.pop(0)
        with SqliteSaver.from_conn_string(str(tmp_path / "t.db")) as saver:
            saver.conn.execute("PRAGMA synchronous=OFF")
            agent = build(saver)
            for given in inputs or [ask()]:
                with suppress(Exception):
                    agent.invoke(given, CONFIG, durability=durability)
        assert remaining == []
        return problems_in(tmp_path / "t.db")

    return problems


@pytest.fixture
def agent(server):
    def builder(*layers, api="openai"):
        model = server.client(api)
        return lambda saver: create_agent(model, [look_up], middleware=layers, checkpointer=saver)

    return builder


@pytest.mark.parametrize(
    ("api", "stop"),
    [
        ("openai", "length"),
        ("openai", "content_filter"),
        ("responses", "max_output_tokens"),
        ("anthropic", "max_tokens"),
        ("anthropic", "refusal"),
        ("gemini", "MAX_TOKENS"),
    ],
)
def test_a_reply_that_did_not_end_well(talk, agent, api, stop):
    (found,) = talk(agent(api=api), [calling(("look_up", {"order": 1})), Reply("It", stop=stop)])
    assert (found.kind, found.severity, found.nodes) == ("bad-reply", "warning", ("model",))


@pytest.mark.parametrize("api", ["openai", "responses"])
def test_a_call_that_did_not_parse(talk, agent, api):
    (found,) = talk(agent(api=api), [calling(("look_up", '{"order": 4]'))])
    assert found.message.startswith("A call of look_up from model did not parse")


@pytest.mark.parametrize(
    ("api", "said"),
    [("openai", "context_length_exceeded"), ("anthropic", "prompt is too long: 9 tokens > 8")],
)
def test_an_overflow(talk, agent, api, said):
    assert kinds(talk(agent(api=api), [Reply(error=(400, said))])) == ["error", "context-overflow"]


@pytest.mark.parametrize(
    ("layer", "reply", "kind"),
    [
        (
            middleware.ModelCallLimitMiddleware(run_limit=1),
            calling(("look_up", {"order": 1})),
            "step-limit",
        ),
        (
            middleware.ModelRetryMiddleware(max_retries=0),
            Reply(error=(500, "down")),
            "swallowed-error",
        ),
    ],
)
def test_middleware_that_answers_in_the_models_place(talk, agent, layer, reply, kind):
    assert graded(talk(agent(layer), [reply])) == [(kind, "warning")]


def test_a_tool_whose_retries_ran_out(talk, agent):
    retry = middleware.ToolRetryMiddleware(max_retries=0)
    (found,) = talk(agent(retry), [calling(("look_up", {"order": -1})), "It is on its way."])
    assert found.kind == "swallowed-error" and "look_up" in found.message


def test_middleware_that_raised(talk, agent):
    @middleware.after_model
    def audit(state, runtime):
        raise PermissionError("no log")

    (found,) = talk(agent(audit), ["Soon."])
    assert found.message == "audit.after_model failed: PermissionError('no log')"


@pytest.mark.parametrize("durability", ["async", "exit"])
class TestHealthy:
    @pytest.mark.parametrize("api", ["responses", "anthropic", "gemini"])
    def test_an_agent_with_middleware(self, talk, agent, api, durability):
        build = agent(
            middleware.HumanInTheLoopMiddleware({"look_up": True}),
            middleware.TodoListMiddleware(),
            middleware.ModelCallLimitMiddleware(run_limit=9),
            middleware.ToolCallLimitMiddleware(run_limit=9),
            middleware.PIIMiddleware("email"),
            api=api,
        )
        both = calling(("look_up", {"order": 1}), ("look_up", {"order": 2}))
        replies = [both, "In Oslo.", calling(("look_up", {"order": 3})), "As you wish."]
        approve, reject = {"type": "approve"}, {"type": "reject", "message": "Not now."}
        inputs = (
            ask("I am kim@example.com."),
            Command(resume={"decisions": [approve, approve]}),
            ask(),
            Command(resume={"decisions": [reject]}),
        )
        assert talk(build, replies, *inputs, durability=durability) == []

    def test_an_agent_that_summarises(self, talk, agent, server, durability):
        summarise = middleware.SummarizationMiddleware(
            server.client("openai"), trigger=("messages", 5), keep=("messages", 2)
        )
        replies = [calling(("look_up", {"order": 1})), "In Oslo.", "They asked.", "Still there."]
        assert talk(agent(summarise), replies, ask(), ask(), durability=durability) == []

    def test_a_deep_agent(self, talk, server, durability):
        helper = {
            "name": "finder",
            "description": "Finds.",
            "system_prompt": "Find.",
            "tools": [look_up],
        }
        delegate = calling(("task", {"description": "Order 1", "subagent_type": "finder"}))
        replies = [
            calling(("read_file", {"file_path": "/notes.md"})),
            calling(("write_file", {"file_path": "/notes.md", "content": "Order 1"})),
            *[delegate, calling(("look_up", {"order": 1})), "In Oslo.", "It is in Oslo."] * 2,
        ]

        def build(saver):
            model = server.client("anthropic")
            return create_deep_agent(model, subagents=[helper], checkpointer=saver)

        assert talk(build, replies, ask(), ask(), durability=durability) == []

    def test_a_supervisor_that_hands_off(self, talk, server, durability):
        def transfer(runtime: ToolRuntime) -> Command:
            """Ask the finder."""
            done = {"role": "tool", "content": "Transferred.", "tool_call_id": runtime.tool_call_id}
            update = {"messages": [*runtime.state["messages"], done]}
            return Command(graph=Command.PARENT, goto="finder", update=update)

        team = StateGraph(MessagesState)
        team.add_node("boss", create_agent(server.client("openai"), [transfer]))
        team.add_node("finder", create_agent(server.client("openai"), [look_up]))
        team.add_edge(START, "boss").add_edge("finder", "boss")
        replies = [
            calling(("transfer", {})),
            calling(("look_up", {"order": 1})),
            "Oslo.",
            "In Oslo.",
        ]
        assert talk(team.compile, replies * 2, ask(), ask(), durability=durability) == []


def test_a_deep_agents_subagent_that_was_cut_off(talk, server):
    delegate = calling(("task", {"description": "Order 1", "subagent_type": "general-purpose"}))
    (found,) = talk(
        lambda saver: create_deep_agent(server.client("anthropic"), checkpointer=saver),
        [delegate, Reply("It is", stop="max_tokens"), "It is."],
    )
    assert found.severity == "warning" and "from tools › model was cut off" in found.message


def test_an_error_names_its_tool_and_its_subagent(talk, server):
    finder = {
        "name": "finder",
        "description": "Finds.",
        "system_prompt": "Find.",
        "tools": [look_up],
    }
    delegate = calling(("task", {"description": "Find -1", "subagent_type": "finder"}))

    def build(saver):
        return create_deep_agent(server.client("anthropic"), subagents=[finder], checkpointer=saver)

    (problem,) = talk(build, [delegate, calling(("look_up", {"order": -1}))])

    assert problem.message.endswith("no such order') (in the tool look_up of the subagent finder)")
