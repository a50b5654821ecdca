"""Reading and changing the body of a request to OpenAI, Anthropic, Gemini, Bedrock or Ollama.

Their messages are read into LangChain's form, so that all else knows only that one.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from inspector.analysis.calls.model import ModelRequest
from inspector.protocol.calls import HttpRequest
from inspector.protocol.rows import Json
from inspector.protocol.settings import read_tools, without_connection_settings
from inspector.values import Value
from inspector.values.messages import Message, message_object

_PROMPTS = ("system", "instructions", "systemInstruction", "system_instruction")
_CONVERSATIONS = ("messages", "contents", "input", "prompt", "inputText", "texts", "requests")
_NO_PARAMETERS = ("model", "tools", "stream", "stream_options")
_MODEL_IN_PATH = re.compile(
    r"(?<=/deployments/)[^/]+|(?<=/models/)[^/:]+(?=:\w+$)|(?<=/model/).+(?=/[a-z-]+$)"
)
_ROLES = {"user": "human", "assistant": "ai", "model": "ai", "developer": "system"}
_ROLES |= {role: role for role in ("system", "tool", "function")}


class SplitBody(NamedTuple):
    """A body in the parts that change at different times, so that each is stored once."""

    rest: Json
    """The body with None where the other two belong, and no setting that may hold a key."""
    system: list[Any]
    """The system prompt's own field, if there is one, and the system messages at the start."""
    conversation: list[Any]
    listed: bool
    """Whether the conversation is a list, and not one text."""


def _key_among(body: Json, names: Sequence[str]) -> str | None:
    return next((name for name in names if name in body), None)


def split_body(body: Json) -> SplitBody:
    prompt, talk = _key_among(body, _PROMPTS), _key_among(body, _CONVERSATIONS)
    listed = isinstance(items := body[talk] if talk else [], list)
    items = items if listed else [items]
    start = next((at for at, item in enumerate(items) if not _is_system(item)), len(items))
    rest = {name: None if name in (prompt, talk) else item for name, item in body.items()}
    system = [*([body[prompt]] if prompt else []), *items[:start]]
    return SplitBody(without_connection_settings(rest), system, items[start:], listed)


def join_body(split: SplitBody) -> Json:
    body, items = dict(split.rest), [*split.system, *split.conversation]
    if prompt := _key_among(body, _PROMPTS):
        body[prompt] = items.pop(0) if items else None
    if talk := _key_among(body, _CONVERSATIONS):
        body[talk] = items if split.listed else items[0]
    return body


def _is_system(item: Any) -> bool:
    return isinstance(item, dict) and item.get("role") in ("system", "developer")


def read_request(
    http: HttpRequest, read_item: Callable[[Any], list[Value]] | None = None
) -> ModelRequest:
    """Return what a request holds. `read_item` may be a `read_messages` with a cache."""
    split = split_body(http.body)
    body = join_body(split)
    prompt = _key_among(body, _PROMPTS)
    messages = read_system(body[prompt]) if prompt else []
    joins = False
    for item in [*split.system[bool(prompt) :], *split.conversation]:
        for message in (read_item or read_messages)(item):
            # OpenAI's Responses API has an item for each part of one reply.
            is_part = isinstance(item, dict) and item.get("type") not in (None, "message")
            if (is_part or joins) and messages and messages[-1]["type"] == message["type"] == "ai":
                message = joined_replies([messages.pop(), message])
            messages.append(message)
            joins = is_part
    parameters = {
        name: item
        for name, item in split.rest.items()
        if item is not None and name not in _NO_PARAMETERS
    }
    tools = body.get("tools")
    if isinstance(config := parameters.get("toolConfig"), dict) and "tools" in config:
        tools = config["tools"]
        parameters["toolConfig"] = {name: item for name, item in config.items() if name != "tools"}
        if not parameters["toolConfig"]:
            del parameters["toolConfig"]
    return ModelRequest(
        model_of(http), messages, read_tools(tools), parameters, http._replace(body=body)
    )


def model_of(http: HttpRequest) -> str | None:
    """Return the model or deployment that is asked. Where the path names one, that decides."""
    if found := _MODEL_IN_PATH.search(http.path):
        return unquote(found[0])
    return model if isinstance(model := http.body.get("model"), str) else None


def read_system(prompt: Any) -> list[Value]:
    """Return the message for a body's own field of the system prompt, or none if that is empty."""
    content = prompt.get("parts") if isinstance(prompt, dict) else prompt
    return read_messages({"role": "system", "content": content}) if content else []


def read_messages(item: Any) -> list[Value]:
    """Return the messages in one item of a conversation. Each tool's result is one of its own."""
    if not isinstance(item, dict):
        return [_message("human", item if isinstance(item, str) else json.dumps(item))]
    kind = item.get("type")
    if isinstance(kind, str) and kind != "message" and "role" not in item:
        if kind.endswith("_output"):
            return [_message("tool", item.get("output"), tool_call_id=item.get("call_id"))]
        item = {"role": "assistant", "content": [item]}
    role, content = _ROLES.get(str(item.get("role")), "human"), item.get("content")
    if isinstance(content, dict):
        content = content.get("parts", [content])
    elif content is None:
        content = item.get("parts") or ([] if "role" in item else json.dumps(item))
    results, calls, blocks = [], list(item.get("tool_calls") or ()), []
    for block in content if isinstance(content, list) else [content]:
        if result := _tool_result(block):
            results.append(result)
        elif call := _tool_call(block):
            # LangChain's own messages may hold a call in both places.
            if not (call.get("id") and any(call["id"] == each.get("id") for each in calls)):
                calls.append(call)
        elif not (isinstance(block, dict) and "cachePoint" in block):
            blocks.append(block)
    if results and not blocks:
        return results
    blocks += [{"type": "image", "base64": image} for image in item.get("images") or ()]
    if thought := item.get("thinking") or item.get("reasoning_content"):
        blocks.insert(0, {"type": "reasoning", "reasoning": thought})
    if refusal := item.get("refusal"):
        blocks.append({"type": "refusal", "refusal": refusal})
    named = {"name": item.get("name") or item.get("tool_name")}
    named["tool_call_id"] = item.get("tool_call_id")
    return [*results, _message(role, blocks, **named, **(_calls(calls) if role == "ai" else {}))]


def joined_replies(parts: Sequence[Value]) -> Value:
    """Return one reply with the content and the tool calls of these."""
    contents = (part["content"] for part in parts if part["content"])
    blocks = [block for each in contents for block in (each if type(each) is list else [each])]
    lists = {
        name: [call for part in parts for call in part.get(name, ())]
        for name in ("tool_calls", "invalid_tool_calls")
    }
    return _message("ai", blocks, **lists)


def _message(role: str, content: Any, **fields: Any) -> Value:
    blocks = [_block(each) for each in content] if isinstance(content, list) else None
    if blocks is None:
        content = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    elif len(blocks) == 1 and blocks[0].keys() == {"type", "text"}:
        content = blocks[0]["text"]
    else:
        content = blocks or ""
    given = {name: item for name, item in fields.items() if item is not None}
    return message_object({"role": role, "content": content, **given})


def _block(block: Any) -> Json:
    """Give a block of content a `type`, where its provider has only a key for that."""
    if not isinstance(block, dict):
        return {"type": "text", "text": str(block)}
    if "type" in block:
        return {name: item for name, item in block.items() if item not in ([], None)}
    if "text" in block:
        kind = "reasoning" if block.get("thought") else "text"
        return {"type": kind, kind: block["text"]}
    if "json" in block:
        return {"type": "text", "text": json.dumps(block["json"], ensure_ascii=False)}
    name, inner = next(iter(block.items()), ("block", None))
    if name == "reasoningContent":
        return {"type": "reasoning", "reasoning": _dig(inner, "reasoningText", "text") or ""}
    if data := _dig(inner, "source", "bytes"):
        return {"type": name, "base64": data, "filename": _dig(inner, "name")}
    return {"type": name, **block}


def _dig(value: Any, *names: str) -> Any:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _tool_result(block: Any) -> Value:
    if not isinstance(block, dict):
        return None
    if isinstance(given := block.get("functionResponse") or block.get("function_response"), dict):
        result = given.get("response")
        if isinstance(result, dict) and result.keys() == {
            "output"
        }:  # LangChain's wrapping of text.
            result = result["output"]
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        return _message("tool", text, name=given.get("name"), tool_call_id=given.get("id"))
    given = block if block.get("type") == "tool_result" else block.get("toolResult")
    if not isinstance(given, dict):
        return None
    status = "error" if given.get("is_error") or given.get("status") == "error" else None
    id = given.get("tool_use_id") or given.get("toolUseId")
    return _message("tool", given.get("content") or "", tool_call_id=id, status=status)


def _tool_call(block: Any) -> Json | None:
    if not isinstance(block, dict):
        return None
    if block.get("type") in ("tool_use", "function_call", "custom_tool_call"):
        return block
    call = block.get("functionCall") or block.get("function_call") or block.get("toolUse")
    return {"id": call.get("toolUseId"), **call} if isinstance(call, dict) else None


def _calls(calls: list[Any]) -> Json:
    listed = Message("ai", {"tool_calls": calls})
    sound = [{"name": c.name, "args": c.args or {}, "id": c.id} for c in listed.tool_calls]
    broken = [call._asdict() for call in listed.invalid_calls] if calls else []
    return {"tool_calls": sound, "invalid_tool_calls": broken}


def with_system(http: HttpRequest, text: str) -> HttpRequest | None:
    """Return the request with this system prompt and no other; or None if its form has none."""
    body, talk = dict(http.body), _key_among(http.body, _CONVERSATIONS)
    field = _key_among(body, _PROMPTS)
    prompt: Any = text
    if talk == "contents":
        field, prompt = field or "systemInstruction", {"parts": [{"text": text}]}
    elif "/converse" in http.path or "inferenceConfig" in body:
        field, prompt = "system", [{"text": text}]
    elif re.search(r"/(messages|generate)$", http.path) or "anthropic_version" in body:
        field = "system"
    elif "/responses" in http.path and not isinstance(body.get("input"), list):
        field = "instructions"
    items = body.get(talk or "")
    if not (field or (isinstance(items, list) and talk in ("messages", "input"))):
        return None
    if talk and isinstance(items, list):
        start = next((at for at, item in enumerate(items) if not _is_system(item)), len(items))
        role = items[0]["role"] if start else "system"
        first = [{"role": role, "content": text}] if text and not field else []
        body[talk] = [*first, *items[start:]]
    if field and text:
        body[field] = prompt
    elif field:
        body.pop(field, None)
    return http._replace(body=body)


_GEMINI_NAMES = {"max_tokens": "maxOutputTokens", "stop": "stopSequences", "n": "candidateCount"}
_BESIDE_OLLAMAS_OPTIONS = ("format", "think", "keep_alive")
_BEDROCK_NAMES = {"max_tokens": "maxTokens", "stop": "stopSequences", "top_p": "topP"}
_BEDROCK_NAMES |= {name: name for name in ("temperature", *_BEDROCK_NAMES.values())}


def with_parameter(http: HttpRequest, name: str, value: Any) -> HttpRequest:
    """Return the request with a parameter set where its provider reads it. None unsets it."""
    body, group = dict(http.body), None
    if name in ("model", "model_name"):
        if value is not None and _MODEL_IN_PATH.search(http.path):
            in_path = quote(str(value).removeprefix("models/"), safe="@")
            http = http._replace(path=_MODEL_IN_PATH.sub(in_path, http.path, 1))
            if "model" not in body:
                return http
        name = "model"
    elif name in body:
        pass
    elif "contents" in body:
        camel = re.sub(r"_(\w)", lambda found: found[1].upper(), name)
        group, name = "generationConfig", _GEMINI_NAMES.get(name, camel)
    elif "/converse" in http.path:
        group = "inferenceConfig" if name in _BEDROCK_NAMES else "additionalModelRequestFields"
        name = _BEDROCK_NAMES.get(name, name)
    elif re.search(r"/api/(chat|generate)$", http.path) and name not in _BESIDE_OLLAMAS_OPTIONS:
        group, name = "options", "num_predict" if name == "max_tokens" else name
    place = dict(body.get(group) or {}) if group else body
    if value is not None:
        place[name] = value
    elif place.pop(name, None) is None:
        return http
    return http._replace(body={**body, group: place} if group else body)


def has_parameter(request: ModelRequest, name: str, value: Any) -> bool:
    """Return whether a request holds a parameter, which a client may have renamed or moved."""
    words = _words(f"{name} {_GEMINI_NAMES.get(name, '')}")
    return any(
        words & _words(" ".join(path))
        and (isinstance(value, dict) or _loose(held) == _loose(value))
        for path, held in _places(request.parameters, ())
    )


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+", name)}


def _loose(value: Any) -> Any:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value.lower() if isinstance(value, str) else value


def _places(fields: Json, above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in fields.items():
        yield (*above, name), value
        if isinstance(value, dict) and "properties" not in value:
            yield from _places(value, (*above, name))
