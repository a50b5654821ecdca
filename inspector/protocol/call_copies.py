"""The copies that a message keeps of its tool calls, in the form that its provider sent.

A client sends those back to the model, and LangChain rebuilds `tool_calls` from them. The Python
worker applies this to its live messages, and the parent to those of any other.
"""

import copy
import json
from collections.abc import Iterator
from typing import Any

from .rows import Json

_CALL_BLOCKS = (
    *("tool_use", "tool_call", "tool_call_chunk", "invalid_tool_call"),
    *("function", "function_call", "custom_tool_call"),
)


class OnlyACopy(ValueError):
    """The edit was made to a copy, and not to its call."""


def calls_of(message: Json, field: str = "tool_calls") -> dict[str, Json]:
    calls = message.get(field) or ()
    return {call["id"]: call for call in calls if isinstance(call, dict) and call.get("id")}


def asks(call: Json) -> tuple[Any, Any]:
    return call.get("name"), call.get("args")


def align(old: Json, message: Json) -> None:
    """Make the copies in the fields of an edited message agree with its calls."""
    before, after = (
        {**calls_of(each, "invalid_tool_calls"), **calls_of(each)} for each in (old, message)
    )
    old_copies = {_id_of(each): _said_by(each) for each in _copies(old)}
    checked = old_copies.keys() & after.keys()

    def aligned(items: list[Any]) -> list[Any]:
        kept = []
        for item in items:
            id = _id_of(item)
            if id in before and id not in after:
                continue
            if id in after and asks(after[id]) != asks(before.get(id, after[id])):
                item = _rewritten(item, after[id])
            elif id in checked and _said_by(item) not in (old_copies[id], asks(after[id])):
                raise OnlyACopy("is only a copy of a tool call. Edit the message's tool_calls.")
            kept.append(item)
        return kept

    for field in ("content", "tool_call_chunks"):
        if isinstance(message.get(field), list):
            message[field] = aligned(message[field])
    metadata = message.get("response_metadata")
    is_changed = before != after or old.get("content") != message.get("content")
    if is_changed and isinstance(metadata, dict) and isinstance(metadata.get("output"), list):
        # LangChain.js would send this to OpenAI's Responses API, in place of the whole message.
        message["response_metadata"] = {k: v for k, v in metadata.items() if k != "output"}
    if not (extras := dict(message.get("additional_kwargs") or {})):
        return
    if isinstance(extras.get("tool_calls"), list):
        extras["tool_calls"] = aligned(extras["tool_calls"])
        if not message["tool_calls"] and old.get("tool_calls"):
            del extras["tool_calls"]
    if isinstance(lone := extras.get("function_call"), dict) and before != after:
        # It has no id. Gemini keeps the last call there.
        del extras["function_call"]
        if calls := message["tool_calls"]:
            named = [call for call in calls if call.get("name") == lone.get("name")] or calls
            extras["function_call"] = _rewritten(lone, named[-1])
    message["additional_kwargs"] = extras


def _copies(message: Json) -> Iterator[Json]:
    raw = (message.get("additional_kwargs") or {}).get("tool_calls")
    for items in (message.get("content"), message.get("tool_call_chunks"), raw):
        yield from (item for item in (items if isinstance(items, list) else ()) if _id_of(item))


def _unwrapped(item: Json) -> Json:
    inner: Json = item["value"] if item.get("type") == "non_standard" else item.get("toolUse", item)
    return inner


def _id_of(item: Any) -> Any:
    if not isinstance(item, dict) or not isinstance(block := _unwrapped(item), dict):
        return None
    if block.get("type") in _CALL_BLOCKS or "function" in block:
        return block.get("call_id") or block.get("id")
    return block.get("toolUseId")


def _body(item: Json) -> Json:
    block = _unwrapped(item)
    body: Json = block.get("function") or block
    return body


def _said_by(item: Json) -> tuple[Any, Any]:
    body = _body(item)
    given = next((body[key] for key in ("args", "arguments", "input") if key in body), None)
    try:
        return body.get("name"), json.loads(given) if isinstance(given, str) else given
    except ValueError:
        return body.get("name"), given


def _rewritten(item: Json, call: Json) -> Json:
    item = copy.deepcopy(item)
    body, args = _body(item), call.get("args")
    text = args if isinstance(args, str) else json.dumps(args, ensure_ascii=False, default=str)
    body["name"] = call.get("name")
    if body.get("type") == "invalid_tool_call" and isinstance(args, dict):
        body.pop("error", None)
        body.update(type="tool_call", args=args)
    elif body.get("type") == "custom_tool_call" and isinstance(args, dict):
        body["input"] = next(iter(args.values()), "")  # Its one argument is free text.
    else:
        for key in body.keys() & {"args", "arguments", "input", "partial_json"}:
            body[key] = text if isinstance(body[key], str) else args
    return item
