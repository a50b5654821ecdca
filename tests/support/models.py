"""A scripted server on loopback that the providers' real clients can call.

def script(request):
    if request.turns[-1].role == "tool":
        return "It is on its way."
    return Reply(calls=[("look_up", {"order": 4812})])

with ModelServer(script) as server:
    server.client("anthropic").invoke("Where is my order?")
    assert server.requests[0].turns == [("user", "Where is my order?")]
"""

import json
import threading
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from typing import NamedTuple
from urllib.parse import unquote

from tests.support import model_wire

# The module, the class and its arguments. `responses` is OpenAI's Responses API.
CLIENTS = {
    "openai": ("langchain_openai", "ChatOpenAI", {"model": "gpt-4.1", "stream_usage": True}),
    "responses": ("langchain_openai", "ChatOpenAI", {"model": "gpt-5", "use_responses_api": True}),
    "anthropic": ("langchain_anthropic", "ChatAnthropic", {"model": "claude-sonnet-4-5"}),
    "gemini": ("langchain_google_genai", "ChatGoogleGenerativeAI", {"model": "gemini-2.5-pro"}),
}
# These are tried only by the tests of the wire.
_OTHER_CLIENTS = {
    "azure": ("langchain_openai", "AzureChatOpenAI", {"azure_deployment": "prod-chat"}),
    "bedrock": ("langchain_aws", "ChatBedrockConverse", {"model": "us.amazon.nova-pro-v1:0"}),
    "ollama": ("langchain_ollama", "ChatOllama", {"model": "llama3.1"}),
}
KEY = "not-a-real-key"
# With both keys and a region, botocore looks for none anywhere else.
AWS = {"region_name": "us-east-1", "aws_access_key_id": "none", "aws_secret_access_key": KEY}


_COUNTED = {
    "count_tokens": {"input_tokens": 42},
    "embeddings": {"data": [{"index": 0, "embedding": [0.25, 0.5]}], "usage": {"prompt_tokens": 2}},
}


class Reply(NamedTuple):
    text: str = ""
    calls: Sequence[tuple[str, dict | str]] = ()
    """Names and arguments. Arguments given as text are sent as they are, so they may be broken."""
    reasoning: str = ""
    refusal: str = ""
    stop: str | None = None
    """The finish reason in the provider's own word, such as `length` or `max_tokens`."""
    error: tuple[int, str] | None = None
    """An HTTP status and a message, sent in place of a reply."""


class Turn(NamedTuple):
    role: str
    """user, assistant or tool."""
    text: str


class Request(NamedTuple):
    """What a client sent, read alike for every provider."""

    api: str
    model: str
    streamed: bool
    system: str
    turns: list[Turn]
    tools: list[str]
    schema: str | None
    """The name of the schema that the reply has to fit."""
    body: dict
    headers: dict[str, str]


class ModelServer:
    """`script` makes a `Reply`, or its text, of each `Request`. Many threads may call it."""

    def __init__(self, script):
        self.script, self.requests = script, []
        self.others = []
        """The bodies of the requests for an embedding or a count of tokens."""
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def client(self, api, **options):
        """The real chat model for one of `CLIENTS`."""
        module, name, arguments = self._client(api, options)
        return getattr(import_module(module), name)(**arguments)

    def client_source(self, api, **options):
        """Lines for a graph's file, which make the same client under the name `model`."""
        module, name, arguments = self._client(api, options)
        return f"from {module} import {name}\nmodel = {name}(**{arguments!r})\n"

    def _client(self, api, options):
        module, name, arguments = (CLIENTS | _OTHER_CLIENTS)[api]
        key = {"api_key": KEY, "max_retries": 0}
        reach = {
            "azure": {"azure_endpoint": self.url, "api_version": "2024-10-21", **key},
            "bedrock": {"endpoint_url": self.url, **AWS},
            "ollama": {"base_url": self.url},
        }.get(api, {"base_url": self.url, **key})
        return module, name, arguments | reach | options


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if answer := _COUNTED.get(self.path.partition("?")[0].rpartition("/")[2]):
            self.server.owner.others.append(body)
            self._send(200, json.dumps(answer))
            return
        request = _read(self.path, body, dict(self.headers))
        self.server.owner.requests.append(request)
        reply = self.server.owner.script(request)
        reply = Reply(reply) if isinstance(reply, str) else reply
        if reply.error:
            self._send(reply.error[0], json.dumps(model_wire.error(*reply.error)))
            return
        whole, events = getattr(model_wire, request.api)(request, reply)
        if request.streamed and request.api == "bedrock":
            frames = b"".join(model_wire.amazon_frame(*event) for event in events)
            self._send(200, frames, "application/vnd.amazon.eventstream")
        elif request.streamed and request.api == "ollama":
            self._send(200, "".join(f"{json.dumps(e)}\n" for e in events), "application/x-ndjson")
        elif request.streamed:
            self._send(200, "".join(map(_event, events)), "text/event-stream")
        else:
            self._send(200, json.dumps(whole))

    def _send(self, status, text, kind="application/json"):
        data = text.encode() if isinstance(text, str) else text
        try:
            self.send_response(status)
            self.send_header("content-type", kind)
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)
        except ConnectionError:
            pass  # The client was stopped while it waited.


def _event(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def _read(path, body, headers):
    if "generatecontent" in path.lower():
        return _read_gemini(path, body, headers)
    if path.endswith("/invoke"):  # Bedrock passes Anthropic's own form through.
        path, body = "/messages", {"model": unquote(path.split("/")[2]), **body}
    if "/converse" in path:
        return _read_bedrock(path, body, headers)
    api = {"messages": "anthropic", "responses": "responses", "chat": "ollama"}.get(
        path.partition("?")[0].rpartition("/")[2], "openai"
    )
    system, turns = [_text(body.get("system") or body.get("instructions"))], []
    for message in body.get("messages") or body["input"]:
        kind, content = message.get("type"), message.get("content")
        blocks = content if isinstance(content, list) else []
        if message.get("role") in ("system", "developer"):
            system.append(_text(content))
        elif kind == "function_call_output":
            turns.append(Turn("tool", _text(message["output"])))
        elif results := [block for block in blocks if block.get("type") == "tool_result"]:
            turns += [Turn("tool", _text(result.get("content"))) for result in results]
            turns += [Turn("user", block["text"]) for block in blocks if "text" in block]
        elif "role" in message:
            turns.append(Turn(message["role"], _text(content)))
        elif kind == "function_call" and (not turns or turns[-1].role != "assistant"):
            turns.append(Turn("assistant", ""))
    tools = [tool.get("function", tool).get("name") for tool in body.get("tools", [])]
    form = body.get("response_format", {}).get("json_schema") or body.get("text", {}).get("format")
    schema, streamed = (form or {}).get("name"), bool(body.get("stream"))
    prompt = "\n".join(filter(None, system))
    model = path.split("/")[3] if "/deployments/" in path else body["model"]
    return Request(api, model, streamed, prompt, turns, tools, schema, body, headers)


def _read_gemini(path, body, headers):
    turns = []
    for message in body["contents"]:
        parts = message["parts"]
        if results := [part["functionResponse"] for part in parts if "functionResponse" in part]:
            turns += [Turn("tool", json.dumps(result["response"])) for result in results]
        else:
            turns.append(Turn("user" if message["role"] == "user" else "assistant", _text(parts)))
    model = path.rpartition("/")[2].partition(":")[0]
    system = _text(body.get("systemInstruction", {}).get("parts"))
    tools = [
        each["name"] for tool in body.get("tools", []) for each in tool["functionDeclarations"]
    ]
    return Request("gemini", model, ":stream" in path, system, turns, tools, None, body, headers)


def _read_bedrock(path, body, headers):
    turns = []
    for message in body["messages"]:
        results = [block["toolResult"] for block in message["content"] if "toolResult" in block]
        own = [Turn(message["role"], _text(message["content"]))]
        turns += [Turn("tool", _text(result["content"])) for result in results] or own
    tools = [tool["toolSpec"]["name"] for tool in body.get("toolConfig", {}).get("tools", [])]
    model, system = unquote(path.split("/")[2]), _text(body.get("system"))
    return Request("bedrock", model, "-stream" in path, system, turns, tools, None, body, headers)


def _text(content):
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if block.get("text"))
    return content or ""
