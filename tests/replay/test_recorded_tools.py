"""Under `--recorded-replies`, a tool that would act gets its recorded result."""

import pytest

from tests.support.models import ModelServer, Reply

TEAM = """
import requests, sqlite3
from deepagents import create_deep_agent
from langchain_core.tools import tool
from langchain.tools import ToolRuntime
from concurrent.futures import ThreadPoolExecutor

@tool(description="Add.")
def add(a: int, b: int):
    called("add")
    return a + b

@tool(description="Refund.")
def refund(order: int):
    return f"refunded {requests.post(SHOP + '/refund').status_code}"

@tool(description="Ship.")
def ship(order: int):
    with ThreadPoolExecutor() as pool:
        return f"shipped {pool.submit(requests.post, SHOP + '/ship').result().status_code}"

@tool(description="Plan.")
def plan(runtime: ToolRuntime):
    requests.post(SHOP + "/plan")
    said = ToolMessage("planned", tool_call_id=runtime.tool_call_id)
    return Command(update={"files": {"/plan": {"content": "pay"}}, "messages": [said]})

clerk = {"name": "clerk", "description": "Pays.", "system_prompt": "You pay."}
graph = create_deep_agent(model, [plan], subagents=[{**clerk, "tools": [add, refund, ship]}])
"""


def team_script(request):
    results = [turn.text for turn in request.turns if turn.role == "tool"]
    if "refund" in request.tools:
        steps = [[("add", {"a": 1, "b": 2}), ("refund", {"order": 7})], [("ship", {"order": 7})]]
    else:
        steps = [[("plan", {})], [("task", {"description": "Pay.", "subagent_type": "clerk"})]]
    done = sum(turn.role == "assistant" for turn in request.turns)
    return Reply(calls=steps[done]) if done < 2 else ", ".join(results)


def test_a_deep_agent_replays_whole_and_nothing_reaches_a_server(make_app, shop):
    with ModelServer(team_script) as models:
        app = make_app(f"SHOP = {shop.url!r}\n{models.client_source('anthropic')}{TEAM}")
        recorded = app.record({"messages": ["Refund order 7."]})
        reached = list(shop.orders), len(models.requests)

        replayed = app.resume("--at", "0", "--recorded-replies")
        ran_today = app.calls()
        checked = app.command("verify", "--all", "--recorded-replies")

    assert reached == (["/plan", "/refund", "/ship"], 6) == (shop.orders, len(models.requests))
    assert (replayed["status"], ran_today) == ("done", ["add"])
    assert replayed["values"]["messages"][-1]["content"] == recorded["messages"][-1].content
    assert replayed["values"]["files"] == recorded["files"]
    assert [each["tool"] for each in replayed["recorded_tools"]] == ["plan", "refund", "ship"]
    assert (checked.status, {row["result"] for row in checked.json}) == (0, {"same", "recorded"})


TOOLS = """
import json, requests
from langchain_core.tools import tool
from langgraph.prebuilt import ToolNode

@tool(description="Refund.")
def refund(order: int):
    requests.post(SHOP)
    return {"refunded": order}

@tool(description="Rate.")
def rate():
    return "high" if flag("raised") else "low"

def asks(*calls):
    listed = [{"id": name + str(args), "name": name, "args": args} for name, args in calls]
    return lambda state: {"messages": [AIMessage("", tool_calls=listed)]}

def by_hand(state):
    [call] = state["messages"][-1].tool_calls
    result = json.dumps(refund.invoke(call["args"]))
    return {"messages": [ToolMessage(result, tool_call_id=call["id"])]}

builder = chain(
    MessagesState,
    first=asks(("refund", {"order": 1}), ("rate", {})),
    both=ToolNode([refund, rate]),
    second=asks(("refund", {"order": 2})),
    by_hand=by_hand,
)
"""


def test_a_recorded_result_stands_only_for_the_call_that_was_recorded(make_app, shop):
    app = make_app(f"SHOP = {shop.url!r}\n{TOOLS}")
    app.record({"messages": []})

    def verify(node, *words):
        outcome = app.command("verify", "--node", node, *words)
        return outcome.json[0]["result"], outcome.status

    assert verify("both") == ("stopped", 1)
    assert verify("by_hand", "--recorded-replies") == ("recorded", 1)
    assert verify("both", "--recorded-replies", "--node", "second") == ("recorded", 0)
    other_order = "--set", "messages[-1].tool_calls[0].args.order=9"
    assert verify("by_hand", "--recorded-replies", *other_order) == ("stopped", 1)
    app.flag("raised")
    assert verify("both", "--recorded-replies") == ("different", 1)
    assert len(shop.orders) == 2


OWN_FORMS = {
    "openai": (
        {"tool_calls": [{"id": "c1", "function": {"name": "pay", "arguments": '{"sum": 5}'}}]},
        {"role": "tool", "tool_call_id": "c1", "content": "paid"},
    ),
    "anthropic": (
        {"content": [{"type": "tool_use", "id": "c1", "name": "pay", "input": {"sum": 5}}]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "ok"}],
        },
    ),
}


@pytest.mark.parametrize("provider", OWN_FORMS)
def test_a_call_in_a_providers_own_form_gets_its_recorded_result(make_app, shop, provider):
    asked, result = OWN_FORMS[provider]
    app = make_app(f"""
        import requests
        def tools(state):
            requests.post({shop.url!r})
            return {{"log": [{result}]}}
        builder = chain(model=lambda _: {{"log": [dict({asked}, role="assistant")]}}, tools=tools)
    """)
    recorded = app.record({})

    assert app.resume("--at", "0", "--recorded-replies")["values"] == recorded
    assert (
        app.changed("sum", "fee").resume("--at", "0", "--recorded-replies")["status"] == "stopped"
    )
    assert len(shop.orders) == 1


def test_a_run_goes_on_in_another_child_after_a_tool_has_ended_one(make_app, shop):
    on_a_thread = (
        "(sent := threading.Thread(target=requests.post, args=[SHOP])).start(), sent.join()"
    )
    tools = TOOLS.replace("requests.post(SHOP)", on_a_thread).replace("json,", "json, threading,")
    app = make_app(f"SHOP = {shop.url!r}\n{tools}")
    recorded = app.record({"messages": []})

    replayed = app.resume("--at", "0", "--recorded-replies", "--steps", "4")

    assert (replayed["status"], replayed["ran"]) == ("done", ["first", "both", "second", "by_hand"])
    contents = [message["content"] for message in replayed["values"]["messages"]]
    assert contents == [message.content for message in recorded["messages"]]
    assert (
        app.command("verify", "--node", "both", "--recorded-replies").json[0]["result"]
        == "recorded"
    )
    assert len(shop.orders) == 2
