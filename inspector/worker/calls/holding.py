"""Holding a call at its request, and sending the edited copies that the parent asks for."""

import dataclasses
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NoReturn

from ...protocol.calls import IN_PROCESS, CopySent, HttpRequest, HttpResponse, Outgoing, Ruling
from ...protocol.rows import Json
from ..internals.models import ChatCall
from ..seal.passes import passing
from .wire import Leaving, Route

_ROLES = {"human": "user", "ai": "assistant"}
_SHORTEST_KEY = 8


def hold(number: int, leaving: Leaving, rule: Callable[[Outgoing], Ruling]) -> NoReturn:
    """Send each batch of copies and report their answers, until `rule` stops the task."""

    def without_keys(text: str) -> str:
        for key in leaving.keys:
            text = text.replace(key, "**********") if len(key) >= _SHORTEST_KEY else text
        return text

    def send(body: Json) -> CopySent:
        try:
            response = leaving.send_copy(body)
        except Exception as error:
            return CopySent(error=without_keys(f"{type(error).__name__}: {error}"))
        if response.status >= 400:  # A provider may quote the key that it turned down.
            said = without_keys(response.data.decode(errors="replace"))
            response = response._replace(data=said.encode())
        return CopySent(response)

    outgoing = Outgoing(number, None, leaving.http, copies=())
    while True:
        copies = rule(outgoing).copies
        # A model in this process may not be safe for two threads.
        with ThreadPoolExecutor(1 if leaving.http.path == IN_PROCESS else len(copies)) as pool:
            outgoing = Outgoing(number, None, None, copies=list(pool.map(send, copies)))


def as_if_leaving(call: ChatCall) -> Leaving:
    """Return a call whose body cannot be seen, as if it were a request in OpenAI's form."""
    body: Json = {"model": call.model_name(), "messages": [*map(_as_json, call.messages)]}
    if (tools := call.options.get("tools")) and all(isinstance(tool, dict) for tool in tools):
        body["tools"] = tools
    body["parameters"] = call.model.model_dump(include={"temperature", "top_p", "max_tokens"})
    body = json.loads(json.dumps(body, default=lambda item: type(item).__name__))

    def send_copy(edited: Json) -> HttpResponse:
        pairs = zip(call.messages, body["messages"], edited["messages"], strict=True)
        messages = [own if old == new else _edited(own, new) for own, old, new in pairs]
        options = (
            {**call.options, "tools": edited.get("tools")} if "tools" in body else call.options
        )
        copy = dataclasses.replace(call, messages=messages, options=options, on_request=_let_out)
        with passing():
            reply = copy.ask_model()
        choice = {
            "message": _as_json(reply),
            "finish_reason": reply.response_metadata.get("finish_reason"),
        }
        answer = {"choices": [choice], "usage": reply.usage_metadata}
        return HttpResponse(200, "application/json", json.dumps(answer, default=str).encode())

    return Leaving(HttpRequest(IN_PROCESS, body), [], send_copy)


def _let_out(_: Leaving) -> Route:
    return Route(done=lambda *_: None)


def _as_json(message: Any) -> Json:
    role = getattr(message, "role", None) or _ROLES.get(message.type, message.type)
    fields = {"role": role, "content": message.content}
    if calls := getattr(message, "tool_calls", None):
        fields["tool_calls"] = [
            {"id": call["id"], "function": {"name": call["name"], "arguments": call["args"]}}
            for call in calls
        ]
    if answers := getattr(message, "tool_call_id", None):
        fields["tool_call_id"] = answers
    return fields


def _edited(message: Any, fields: Json) -> Any:
    update = {"content": fields["content"]}
    if calls := fields.get("tool_calls"):
        pairs = zip(message.tool_calls, calls, strict=True)
        update["tool_calls"] = [{**own, "args": new["function"]["arguments"]} for own, new in pairs]
    return message.model_copy(update=update)
