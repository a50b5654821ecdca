"""Calls as they leave, through LangChain and through each provider's own client."""

import json

import pytest

from inspector.analysis.calls.bodies import join_body, split_body
from inspector.analysis.calls.responses import read_response
from inspector.protocol.calls import HttpRequest, HttpResponse
from tests.replay import model_apps
from tests.replay.model_apps import AGENT, ASK, as_received
from tests.support.models import AWS, KEY, Reply

agent, server, shared_server = model_apps.agent, model_apps.server, model_apps.shared_server

OWN_CLIENTS = """
from concurrent.futures import ThreadPoolExecutor
import anthropic, boto3, json, ollama, openai, requests
from google import genai

reach = dict(base_url=URL, api_key=KEY, max_retries=0)
gpt, agpt = openai.OpenAI(**reach), openai.AsyncOpenAI(**reach)
claude = anthropic.Anthropic(**reach)
gemini = genai.Client(api_key=KEY, http_options={"base_url": URL})
aws, llama = boto3.client("bedrock-runtime", endpoint_url=URL, **AWS), ollama.Client(URL)
chat = lambda text: dict(model="m", messages=[{"role": "user", "content": text}])
converse = lambda text: dict(modelId="m", messages=[{"role": "user", "content": [{"text": text}]}])

def claude_stream(text):
    with claude.messages.stream(max_tokens=9, **chat(text)) as stream:
        return "".join(stream.text_stream)

WAYS = {
    "openai": lambda t: gpt.chat.completions.create(**chat(t)).choices[0].message.content,
    "openai stream": lambda t: "".join(
        choice.delta.content or ""
        for chunk in gpt.chat.completions.create(stream=True, **chat(t)) for choice in chunk.choices
    ),
    "responses": lambda t: gpt.responses.create(model="m", input=chat(t)["messages"]).output_text,
    "responses stream": lambda t: list(
        gpt.responses.create(model="m", input=chat(t)["messages"], stream=True)
    )[-1].response.output_text,
    "anthropic": lambda t: claude.messages.create(max_tokens=9, **chat(t)).content[0].text,
    "anthropic stream": claude_stream,
    "gemini": lambda t: gemini.models.generate_content(model="m", contents=t).text,
    "gemini stream": lambda t: "".join(
        chunk.text or "" for chunk in gemini.models.generate_content_stream(model="m", contents=t)
    ),
    "bedrock": lambda t: aws.converse(**converse(t))["output"]["message"]["content"][0]["text"],
    "bedrock stream": lambda t: "".join(
        event.get("contentBlockDelta", {}).get("delta", {}).get("text", "")
        for event in aws.converse_stream(**converse(t))["stream"]
    ),
    "bedrock invoke": lambda t: json.load(aws.invoke_model(modelId="m", body=json.dumps(
        {"anthropic_version": "bedrock-2023-05-31", "messages": chat(t)["messages"]}
    ))["body"])["content"][0]["text"],
    "ollama": lambda t: llama.chat(**chat(t)).message.content,
    "ollama stream": lambda t: "".join(
        chunk.message.content for chunk in llama.chat(stream=True, **chat(t))
    ),
    "requests": lambda t: requests.post(URL + "/v1/chat/completions", json=chat(t))
    .json()["choices"][0]["message"]["content"],
}

def pooled(state):
    with ThreadPoolExecutor() as pool:
        return {"log": list(pool.map(lambda name: WAYS[name](name), WAYS))}

async def awaited(state):
    whole = await agpt.chat.completions.create(**chat("async"))
    chunks = await agpt.chat.completions.create(stream=True, **chat("async stream"))
    pieces = [choice.delta.content or "" async for chunk in chunks for choice in chunk.choices]
    return {"log": [whole.choices[0].message.content, "".join(pieces)]}

def measured(state):
    count = claude.messages.count_tokens(**chat("count")).input_tokens
    return {"log": [count, gpt.embeddings.create(model="e", input="embed").data[0].embedding]}

builder = chain(pooled=pooled, awaited=awaited, measured=measured)
"""


def run(app, given=ASK):
    outcome = app.command("run", "--name", "t", "--input", json.dumps(given))
    assert outcome.json["status"] == "done", outcome.stderr
    return outcome.json


def test_each_providers_own_client_is_captured_replayed_and_changed(make_app, server):
    app = make_app(f"URL, KEY, AWS = {server.url!r}, {KEY!r}, {AWS!r}\n{OWN_CLIENTS}")
    server.script = lambda request: Reply(request.turns[0].text.upper(), [("look_up", {"n": 7})])
    values = run(app, {})["values"]
    sent = {request.turns[0].text: request for request in server.requests}

    *chats, count, embedding = app.command("calls").json
    replayed = app.command("resume", "--at", "0", "--recorded-replies")

    assert len(chats) == len(sent) == 16
    for call in chats:
        text = call["messages"][0]["content"]
        assert {"model": "m"} | call["http"]["body"] == {"model": "m"} | sent[text].body
        assert as_received(call) == ("m", "", sent[text].turns, [])
        assert call["reply"]["content"] == text.upper()
        assert [(c["name"], c["args"]) for c in call["reply"]["tool_calls"]] == [
            ("look_up", {"n": 7})
        ]
        assert call["reply"]["usage_metadata"]["input_tokens"] > 0
    assert [(c["node"], c["purpose"]) for c in (count, embedding)] == [
        ("measured", "token count"),
        ("measured", "embedding"),
    ]
    assert (replayed.json["values"], "by its place" in replayed.stderr) == (values, False)
    assert (len(server.requests), len(server.others)) == (16, 2)

    server.requests.clear()
    changes = "--system", "Be brief.", "--param", "temperature=0.25", "--param", "model=other"
    assert app.command("verify", "--node", "pooled", *changes).status == 0
    assert {(each.system, each.model) for each in server.requests} == {("Be brief.", "other")}
    for request in server.requests:
        group = {"gemini": "generationConfig", "bedrock": "inferenceConfig", "ollama": "options"}
        assert request.body.get(group.get(request.api), request.body)["temperature"] == 0.25

    (refused,) = app.command("verify", "--node", "awaited", "--reply", "Hello.").json
    assert refused["error"].startswith("ChangeRefused: awaited calls a provider's own client")
    assert len(server.requests) == 14


@pytest.mark.parametrize("provider", ["azure", "bedrock", "ollama", "gemini", "responses"])
def test_an_agent_on_each_other_provider(make_app, server, provider):
    app = make_app(server.client_source(provider) + AGENT)
    run(app)
    first, second = server.requests

    captured, rebuilt = app.command("calls").json, app.command("calls", "--rebuild").json
    replayed = app.command("verify", "--node", "model", "--recorded-replies").json
    app.command("verify", "--node", "model", "--at", "0", "--system", "No.", "--param", "model=b")

    assert [call["http"]["body"] for call in captured] == [first.body, second.body]
    assert as_received(captured[0]) == (first.model, first.system, first.turns, first.tools)
    roles = [(each["type"], each["content"]) for each in captured[1]["messages"][2:]]
    assert roles == [("ai", ""), ("tool", "paged")]
    assert captured[1]["messages"][2]["tool_calls"][0]["args"] == {"message": "status?"}
    assert [(call["messages"], call["warnings"]) for call in rebuilt] == [
        (call["messages"], []) for call in captured
    ]
    assert [(row["result"], row["request_changes"]) for row in replayed] == [("same", [])] * 2
    assert [(each.system, each.model) for each in server.requests[2:]] == [("No.", "b")]


def test_a_parameter_is_sent_as_the_code_would_send_it_or_is_refused(make_app, server):
    client = server.client_source("openai", temperature=0.3, use_responses_api=True)
    app = make_app(client + "model = model.bind(instructions='Old.')\n" + ASKS_ONCE)
    app.record(ASK)

    def error(*words):
        return app.command("verify", "--all", *words).json[0]["error"]

    assert error("--param", "model=gpt-5", "--system", "New.", "--param", "max_tokens=50") is None
    assert "leaves it out" in error("--param", "model=gpt-5", "--param", "temperature=0.5")
    assert "does not take your parameters: temperature" in error("--param", "temperature=hot")
    _, changed = server.requests
    assert (changed.system, "temperature" in changed.body) == ("New.", False)
    assert changed.body["max_output_tokens"] == 50


ASKS_ONCE = """
builder = chain(MessagesState, ask=lambda state: {"messages": [model.invoke(state["messages"])]})
"""


def test_a_providers_error_is_replayed_so_that_the_fallback_runs_again(make_app, server):
    source = """
def ask(state):
    try:
        return {"log": [model.invoke("all of it").text]}
    except Exception as error:
        return {"log": [error.status_code, model.invoke("half of it").text]}
builder = chain(ask=ask)
"""
    app = make_app(server.client_source("openai") + source)
    server.script = lambda r: Reply(error=(400, "too long")) if "all" in r.turns[0].text else "ok"
    run(app, {})

    replayed = app.resume("--at", "0", "--recorded-replies")

    assert (replayed["values"]["log"], len(server.requests)) == ([400, "ok"], 2)


@pytest.mark.parametrize(
    ("path", "body", "kind"),
    [
        ("/v1/messages", {"model": "m", "messages": []}, "chat"),
        ("/channels/7/messages", {"messages": ["Paid."]}, None),
        ("/survey/responses", {"input": "yes"}, None),
        ("/api/embed", {"model": "m", "input": ["a"]}, "embedding"),
        ("/model/amazon.titan-embed-text-v2%3A0/invoke", {"inputText": "a"}, "embedding"),
        ("/v1beta/models/m:countTokens", {"contents": []}, "token count"),
        ("/v1/files", {"model": "m", "messages": []}, None),
    ],
)
def test_only_a_known_path_with_a_known_body_is_a_models_request(path, body, kind):
    assert HttpRequest(path, body).kind == kind
    assert join_body(split_body(body)) == body


@pytest.mark.parametrize("data", [b"", b"<html>", b"[1]", b'{"choices": 3}', b"\xff\x00" * 9])
@pytest.mark.parametrize("kind", ["application/json", "application/vnd.amazon.eventstream"])
def test_a_response_in_no_known_form_has_no_reply(data, kind):
    assert read_response(HttpResponse(200, kind, data)) is None


def test_what_a_callback_posts_is_not_the_models_request(make_app, server):
    source = f"""
import httpx
from langchain_core.callbacks import BaseCallbackHandler
class Logs(BaseCallbackHandler):
    def on_chat_model_start(self, *_, **__):
        httpx.post("{server.url}/logs/count_tokens", json={{"prompt": "hello"}})
model = model.with_config(callbacks=[Logs()])
"""
    app = make_app(server.client_source("openai") + source + ASKS_ONCE)
    run(app)
    server.others.clear()

    (call,), (row,) = app.command("calls").json, app.command("verify", "--all").json

    assert call["http"]["path"] == "/chat/completions"
    assert (row["result"], server.others) == ("stopped", [])
