"""What a model was sent: rebuilt, captured, and compared with what a real client sent."""

import asyncio
import json
import sqlite3
from contextlib import closing

import pytest

from inspector import api
from inspector.analysis.calls import calls_of, context_parts
from inspector.analysis.calls.model import same_model
from tests.replay import model_apps
from tests.replay.model_apps import AGENT, ASK, as_received
from tests.support.commands import run_command
from tests.support.models import Reply

agent, server, shared_server = model_apps.agent, model_apps.server, model_apps.shared_server

PROVIDERS = ["openai", "anthropic"]
WAYS = {
    "invoke": "def ask(state): return {'messages': [bound.invoke(prompt(state))]}",
    "ainvoke": "async def ask(state): return {'messages': [await bound.ainvoke(prompt(state))]}",
    "stream": "def ask(state): return {'messages': [joined(list(bound.stream(prompt(state))))]}",
    "astream": """async def ask(state):
    return {'messages': [joined([chunk async for chunk in bound.astream(prompt(state))])]}""",
    "events": """def ask(state):
    return {'messages': [bound.stream_events(prompt(state), version='v3').output]}""",
    "aevents": """async def ask(state):
    return {'messages': [await (await bound.astream_events(prompt(state), version='v3'))]}""",
}
ONE_NODE = '''
def look_up(order: int):
    """Find an order."""
bound = model.bind_tools([look_up])
prompt = lambda state: [("system", "Be brief."), *state["messages"]]
joined = lambda chunks: sum(chunks[1:], chunks[0])
{}
builder = chain(MessagesState, ask=ask)
'''
ROUTER = '''
class Route(BaseModel):
    """Where to go."""
    team: str
    password: str

router = model.with_structured_output(Route, method={!r})
def route(state):
    team = router.invoke([("system", "Route it."), *state["messages"]]).team
    called("after the call")
    return {{"messages": [HumanMessage(team)]}}
builder = chain(MessagesState, route=route, pay=lambda state: called("pay"))
'''


def record(app, **options):
    """As an app would, on a saver that serves asynchronous nodes too."""
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    async def run():
        with app.graph() as graph:
            async with AsyncSqliteSaver.from_conn_string(str(app.db)) as saver:
                config = {"configurable": {"thread_id": "t"}}
                await graph.copy({"checkpointer": saver}).ainvoke(ASK, config, durability="sync")

    asyncio.run(run())


def assert_as_received(call, request):
    shown = as_received(call)
    assert shown == (request.model, request.system, request.turns, request.tools)
    for tool, sent in zip(call["tools"], request.body.get("tools", []), strict=True):
        sent = sent.get("function", sent)
        assert tool["description"] == sent["description"]
        assert tool["parameters"] == sent.get("parameters", sent.get("input_schema"))
    apart = {"model", "messages", "input", "system", "tools", "stream", "stream_options"}
    assert call["parameters"] == {k: v for k, v in request.body.items() if k not in apart}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_request_is_what_the_server_received_however_it_is_made(make_app, server, provider, way):
    app = make_app(server.client_source(provider, temperature=0.3) + ONE_NODE.format(WAYS[way]))
    server.script = lambda _: Reply("One moment.", [("look_up", {"order": 7})])
    record(app)
    (received,) = server.requests

    (rebuilt,) = app.command("calls", "--rebuild").json
    replayed = app.command("verify", "--all", "--recorded-replies")
    assert (len(server.requests), replayed.status) == (1, 0), replayed.stdout
    fork = app.resume("--at", "0")["thread"]
    (captured,) = app.command("calls", thread=fork).json

    assert server.requests[1].body == received.body, "watching changes nothing"
    for call, source in ((rebuilt, "rebuilt"), (captured, "captured")):
        assert (call["source"], call["step"], call["node"]) == (source, 0, "ask")
        assert call["reply"]["tool_calls"][0]["args"] == {"order": 7}
        assert_as_received(call, received)


@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_structured_output_is_rebuilt_captured_and_answered(make_app, server, provider, method):
    app = make_app(server.client_source(provider) + ROUTER.format(method))
    route = {"team": "billing", "password": "none"}
    server.script = lambda r: Reply(calls=[("Route", route)]) if r.tools else json.dumps(route)
    app.record(ASK)

    (call,) = app.command("calls", "--rebuild").json

    assert_as_received(call, server.requests[0])
    assert (call["reply"], app.calls(), len(server.requests)) == (None, [], 1)
    assert "No reply to this call is recorded" in call["warnings"][0]

    (unanswered,) = app.command("verify", "--node", "route", "--recorded-replies").json
    assert unanswered["error"].startswith("NoRecordedReply: route calls")
    by_hand = json.dumps({"content": {**route, "team": "sales"}})
    fork = app.resume("--at", "0", "--reply", by_hand)
    assert fork["values"]["messages"][-1]["content"] == "sales"
    fork = app.resume("--at", "0")["thread"]
    assert app.command("verify", "--all", "--recorded-replies", thread=fork).status == 0
    assert len(server.requests) == 2


@pytest.mark.parametrize("provider", ["responses", "gemini"])
def test_an_agent_on_the_other_clients(make_app, server, provider):
    app = make_app(server.client_source(provider) + AGENT)
    app.record(ASK)

    first, second = app.command("calls", "--rebuild").json

    sent = server.requests[0]
    assert as_received(first) == (sent.model, sent.system, sent.turns, sent.tools)
    assert first["tools"][0]["parameters"]["properties"].keys() == {"message"}
    assert (len(second["messages"]), len(server.requests), app.calls()) == (4, 2, [])
    assert app.command("verify", "--all", "--recorded-replies").status == 0


def test_without_code_only_the_replies_are_known(agent, inspector):
    calls = inspector("calls", agent.db, "t", "--json").json

    assert [(c["source"], c["step"], c["messages"], c["tools"]) for c in calls] == [
        ("stored", 0, None, None),
        ("stored", 2, None, None),
    ]
    assert same_model("gpt-4.1", calls[0]["model"])
    assert [c["step"] for c in inspector("calls", agent.db, "t", "--at", 2, "--json").json] == [2]
    assert "--rebuild" in inspector("calls", agent.db, "t").stderr
    assert "Did you mean 'model'" in agent.refusal("calls", "--node", "modle")


def test_a_reply_that_a_node_only_passes_on_is_no_call_of_its_own(make_app, server):
    inner = ONE_NODE.format(WAYS["invoke"])
    outer = """
echo = lambda state: {"messages": [state["messages"][-1], AIMessage("by hand")]}
builder = chain(MessagesState, inner=builder.compile(), echo=echo)
"""
    app = make_app(server.client_source("openai") + inner + outer)
    app.record(ASK)

    for flags in ((), ("--rebuild",), ("--node", "inner")):
        assert [call["node"] for call in app.command("calls", *flags).json] == ["ask"]


@pytest.mark.parametrize("caught", ["except Exception", "except"])
def test_no_retry_fallback_or_except_runs_because_of_a_rebuild(make_app, server, caught):
    source = f"""
from langchain_core.runnables import RunnableLambda
from langgraph.types import RetryPolicy
safe = model.with_retry().with_fallbacks([RunnableLambda(lambda _: called("fallback"))])
def ask(state):
    called("before")
    try:
        return {{"messages": [safe.invoke(state["messages"])]}}
    {caught}:
        called("except")
builder = StateGraph(MessagesState).add_edge(START, "ask")
builder.add_node(ask, retry_policy=RetryPolicy(), error_handler=lambda state: called("handler"))
"""
    app = make_app(server.client_source("openai") + source)
    app.record(ASK)

    outcome = app.command("calls", "--rebuild")

    assert ([c["source"] for c in outcome.json], outcome.status) == (["rebuilt"], 0)
    assert (app.calls(), len(server.requests)) == (["before"], 1)


def test_a_second_call_is_reached_only_through_a_recorded_reply(make_app, server):
    source = """
def twice(state):
    draft = model.invoke(state["messages"])
    return {"messages": [draft, model.invoke([draft, ("user", "Shorter.")])]}
class Route(BaseModel):
    team: str = 'any'
def routed(state):
    model.with_structured_output(Route).invoke("Which?")
    return {"messages": [model.invoke("Answer.")]}
builder = chain(MessagesState, twice=twice, routed=routed)
"""
    app = make_app(server.client_source("openai") + source)
    server.script = lambda r: "{}" if r.schema else f"Reply {len(server.requests)}"
    app.record(ASK)

    calls = app.command("calls", "--rebuild").json

    assert [(c["source"], c["reply"] and c["reply"]["content"]) for c in calls] == [
        ("rebuilt", "Reply 1"),
        ("rebuilt", "Reply 2"),
        ("rebuilt", None),
        ("stored", "Reply 4"),
    ]
    assert [each["content"] for each in calls[1]["messages"]] == ["Reply 1", "Shorter."]


def test_a_named_node_that_calls_no_model_is_said_to_have_run(agent):
    outcome = agent.command("calls", "--rebuild", "--node", "tools")

    assert (outcome.json, agent.calls()) == ([], ["page_oncall"])
    assert "ran to its end with no call" in outcome.stderr


def test_another_model_than_the_recorded_one_is_warned_of(agent):
    changed = agent.changed("gpt-4.1", "gpt-4.1-mini")

    for words in (("calls", "--rebuild"), ("resume", "--at", "0")):
        assert "now calls gpt-4.1-mini" in changed.command(*words).stderr
        assert "now calls" not in agent.command(*words).stderr


@pytest.mark.parametrize(
    ("asked", "reported", "same"),
    [
        ("gpt-4.1", "gpt-4.1-2025-04-14", True),
        ("claude-sonnet-4-5", "claude-sonnet-4-5-20250929", True),
        ("claude-sonnet-4-0", "claude-sonnet-4-20250514", True),
        ("models/gemini-2.5-pro", "gemini-2.5-progemini-2.5-pro", True),
        ("us.anthropic.claude-opus-4-1-20250805-v1:0", "claude-opus-4-1", True),
        ("gpt-4.1", "gpt-4.1-mini-2025-04-14", False),
        ("claude-sonnet-4", "claude-sonnet-4-5", False),
    ],
)
def test_a_dated_name_is_the_same_model(asked, reported, same):
    assert same_model(asked, reported) == same


def test_the_parts_add_up_and_a_request_is_compared_with_the_last(agent, inspector):
    fork = agent.resume("--at", "0")["thread"]
    second = list(calls_of(agent.history(fork)))[1]

    parts = context_parts(second)
    difference = inspector("calls", agent.db, fork, "--diff", "--at", 2).stdout

    assert [part.kind for part in parts] == ["system", "tool", "tool", *["message"] * 3]
    assert sum(part.tokens for part in parts) == second.usage.read > 0
    assert [line.split()[:2] for line in difference.splitlines() if "messages" in line] == [
        ["+", "messages[1]"],
        ["+", "messages[2]"],
    ]
    assert "Page someone" in inspector("calls", agent.db, fork).stdout


def test_calls_follow_a_fork_and_an_export_and_can_be_searched(agent, inspector, tmp_path):
    def sources(db, thread):
        return [call["source"] for call in inspector("calls", db, thread, "--json").json]

    run = agent.resume("--at", "0")["thread"]
    beside = agent.command("fork", "--at", "2", thread=run).json["thread"]
    agent.command("fork", "--into", tmp_path / "far.db", "--name", "far", thread=run)
    inspector("export", agent.db, beside, tmp_path / "bug.db")
    hits = inspector("search", agent.db, "page someone", "--json").json

    assert sources(agent.db, "t") == ["stored"] * 2
    assert sources(agent.db, beside) == sources(tmp_path / "bug.db", beside) == ["captured"]
    assert sources(tmp_path / "far.db", "far") == ["captured"] * 2
    assert {hit["thread"] for hit in hits} - {beside} == {run}
    assert {(hit["step"], hit["path"]) for hit in hits} == {(0, "__model__.system.content")}
    with closing(sqlite3.connect(agent.db)) as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    assert sorted(tables) == [("checkpoints",), ("writes",)]


def test_a_failed_call_keeps_its_request_and_error_but_no_key_or_header(make_app, server):
    client = server.client_source("openai", default_headers={"X-Team": "hush-1"})
    bound = """
model = model.bind(extra_headers={"X-Id": "hush-2"}, extra_body={"api_key": "hush-3", "top_k": 2})
builder = chain(MessagesState, ask=lambda state: {"messages": [model.invoke(state["messages"])]})
"""
    app = make_app(client + bound)
    server.script = lambda _: Reply(error=(401, "Wrong key: not-a-real-key"))
    thread = app.command("run", "--input", json.dumps(ASK)).json["thread"]

    outcome = app.command("calls", "--reveal", thread=thread)

    (call,) = outcome.json
    assert (call["source"], call["reply"], len(call["messages"])) == ("captured", None, 1)
    assert "401" in call["error"]
    assert call["parameters"] == {"top_k": 2}
    assert "hush" not in outcome.stdout
    assert "not-a-real-key" not in outcome.stdout


@pytest.mark.parametrize(
    ("damage", "cause"),
    [("PRAGMA user_version = 99", "A newer inspector"), ("DROP TABLE calls", "cannot be used")],
)
def test_a_file_of_calls_that_cannot_be_used_is_named_and_stops_no_run(agent, damage, cause):
    agent.resume("--at", "0")
    with closing(sqlite3.connect(f"{agent.db}.calls")) as file:
        file.execute(damage)

    outcome = agent.command("resume", "--at", "0")

    assert (outcome.json["status"], cause in outcome.stderr) == ("done", True)
    assert cause in agent.refusal("calls")


def test_a_deep_agents_subagent(make_app, server):
    source = """
from deepagents import create_deep_agent
analyst = {"name": "analyst", "description": "Reads metrics.", "system_prompt": "You analyse."}
graph = create_deep_agent(model, system_prompt="You lead.", subagents=[analyst])
"""

    def script(request):
        if "You lead." in request.system and len(request.turns) == 1:
            return Reply(calls=[("task", {"description": "Why?", "subagent_type": "analyst"})])
        return "The database is slow."

    app = make_app(server.client_source("anthropic") + source)
    server.script = script
    app.record(ASK)

    calls = app.command("calls", "--rebuild").json
    replayed = app.command("verify", "--all", "--recorded-replies")

    assert [call["agent"] for call in calls] == [None, "analyst", None]
    assert [as_received(call) for call in calls] == [
        (each.model, each.system, each.turns, each.tools) for each in server.requests
    ]
    assert {row["result"] for row in replayed.json} == {"same"}
    assert app.resume("--at", "0", "--recorded-replies")["status"] == "done"
    assert len(server.requests) == 3

    fork = app.resume("--at", "0", "--system", "You lead. Be kind.")["thread"]
    prompts = [request.system.split("\n")[0] for request in server.requests[3:]]
    assert prompts == ["You lead. Be kind.", "You analyse.", "You lead. Be kind."]
    assert [call["changed"] for call in app.command("calls", thread=fork).json] == [
        ["system"],
        [],
        ["system"],
    ]


def test_the_api_offers_calls(agent):
    with api.open(agent.db, graph=agent.target) as database:
        thread = database.thread("t")
        stored, rebuilt = thread.calls("model"), thread.calls(at=0, rebuild=True)

    assert [call.source for call in (*stored, *rebuilt)] == ["stored", "stored", "rebuilt"]
    assert rebuilt[0].messages[0]["content"] == "You are on call. Page someone."


ELSEWHERE = {
    "a thread of its own": """
from concurrent.futures import ThreadPoolExecutor
def ask(state):
    with ThreadPoolExecutor() as pool:
        return {"messages": [pool.submit(model.invoke, "first").result()]}
builder = chain(MessagesState, ask=ask)
""",
    "a subgraph with no checkpoints": """
inner = chain(MessagesState, deep=lambda state: {"messages": [model.invoke("first")]})
builder = chain(MessagesState, ask=inner.compile(checkpointer=False))
""",
    "a task of an entrypoint": """
from langgraph.func import entrypoint, task
@task
def draft(text):
    return model.invoke(text)
@entrypoint()
def ask(state):
    return draft("first").result().text
graph = ask
""",
}


@pytest.mark.parametrize("where", ELSEWHERE)
def test_a_call_belongs_to_the_node_that_waits_for_it(make_app, server, where):
    app = make_app(server.client_source("openai") + ELSEWHERE[where])
    app.record(ASK, durability="async")  # Under "sync", LangGraph fails in an unsaved subgraph.

    (rebuilt,) = app.command("calls", "--rebuild").json
    assert app.command("verify", "--all", "--recorded-replies").status == 0
    assert len(server.requests) == 1
    run = app.command("run", "--input", json.dumps(ASK)).json["thread"]
    (captured,) = app.command("calls", thread=run).json

    for call in (rebuilt, captured):
        assert (call["node"], call["messages"][0]["content"]) == ("ask", "first")
        assert call["reply"]["tool_calls"][0]["name"] == "page_oncall"


def test_each_of_many_sends_gets_its_own_recorded_reply(make_app, server):
    source = """
builder = StateGraph(MessagesState).add_node("ask", lambda n: {"messages": [model.invoke(n)]})
builder.add_conditional_edges(START, lambda _: [Send("ask", text) for text in "abc"])
"""
    app = make_app(server.client_source("openai") + source)
    server.script = lambda request: request.turns[0].text.upper()
    app.record({"messages": []})

    calls = app.command("calls", "--rebuild").json
    replayed = app.resume("--at", "0", "--recorded-replies")["values"]["messages"]

    assert [c["messages"][0]["content"] + c["reply"]["content"] for c in calls] == [
        "aA",
        "bB",
        "cC",
    ]
    assert ([each["content"] for each in replayed], len(server.requests)) == ([*"ABC"], 3)


def test_the_request_of_a_step_that_failed_is_rebuilt_beside_its_error(make_app, server):
    app = make_app(server.client_source("anthropic") + AGENT)
    server.script = lambda _: Reply(error=(400, "prompt is too long"))
    app.record(ASK, raises=Exception)

    (call,) = app.command("calls", "--rebuild").json

    assert_as_received(call, *server.requests)
    assert "prompt is too long" in call["error"]


def test_a_summary_and_an_agents_response_format_are_seen_in_its_requests(make_app, server):
    source = """
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
class Answer(BaseModel):
    cause: str
summary = SummarizationMiddleware(model, trigger=("messages", 3), keep=("messages", 1))
graph = create_agent(model, system_prompt="Help.", middleware=[summary], response_format=Answer)
"""
    app = make_app(server.client_source("openai") + source)
    server.script = lambda request: '{"cause": "cache"}' if request.schema else "They asked twice."
    app.record({"messages": ["one", "two", "three"]})

    calls = app.command("calls", "--rebuild").json
    assert app.command("verify", "--node", "model", "--recorded-replies").status == 0
    app.resume("--at", "0", "--system", "Other.")

    for call, received in zip(calls, server.requests[:2], strict=True):
        assert_as_received(call, received)
    assert [request.system for request in server.requests[2:]] == ["", "Other."]


def test_stats_count_each_captured_call_once_whether_or_not_its_reply_is_kept(make_app, server):
    nodes = """
def draft(state): return {"messages": [HumanMessage(model.invoke("Draft it.").text)]}
def reply(state): return {"messages": [model.invoke(state["messages"])]}
builder = chain(MessagesState, draft=draft, reply=reply)
"""
    app = make_app(server.client_source("openai") + nodes)
    server.script = lambda _: "Done."
    app.record(ASK)
    fork = app.resume("--at", "0")["thread"]

    calls = app.command("calls", thread=fork).json
    stats = run_command("stats", app.db, fork, "--json").json

    used = [call["reply"]["usage_metadata"]["input_tokens"] for call in calls]
    assert [node["input_tokens"] for node in stats["nodes"]] == used and all(used)
