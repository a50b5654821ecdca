"""What a run makes up anew each time, and values without it.

That is ids, usage, signatures, block indexes and timestamps, but only in the places where a
library puts them. The same names in the user's data, or in a tool's arguments, are kept.
"""

import re
from collections.abc import Callable, Collection
from typing import Any

from inspector.values.content import (
    CALL_BLOCKS,
    MEDIA_BLOCKS,
    REASONING_BLOCKS,
    TEXT_BLOCKS,
    Block,
    block_type,
)
from inspector.values.decode import opened
from inspector.values.files import as_file
from inspector.values.messages import REMOVE_ALL, Message, as_message
from inspector.values.model import MAX_DEPTH, Items, Obj, Value

Ids = Callable[[str], str | None]
"""Gives what stands for the id of a message or a tool call, or None to leave it out."""

_GENERATED = re.compile(
    r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|^(chatcmpl-|msg_|resp_)"
    r"|^(call|toolu|srvtoolu|tooluse|fc)_[\w-]{16}"
)
# Providers and gateways each have a form of their own, some as short as eight characters.
_RANDOM = re.compile(
    r"^(call|toolu?)[_-][a-z0-9]{8,}$|[0-9a-f]{8}|(?=[a-zA-Z]*\d)[a-zA-Z0-9]{8}"
    r"|^(?=.*[A-Z].*[A-Z])[a-zA-Z]{9}$"
)
_CALL_FIELDS = {"name", "args", "id", "type", "error", "index"}
_MEASUREMENTS = ("usage_metadata", "response_metadata", "tool_call_chunks", "chunk_position")
_CALL_IDS = ("id", "call_id", "tool_call_id", "tool_use_id")
_IN_BLOCKS = {"index", "item_id", "signature", "thoughtSignature", "thought_signature"}
_IN_BLOCKS |= {"encrypted_content", "encrypted_index", "container_id", "caller"}
_NESTED_BLOCKS = ("extras", "summary", "citations", "annotations", "reasoning_content", "value")
_SERVER_TOOL = re.compile(r"(_call|_call_chunk|_tool_use|_result)$|^(non_standard|refusal)$")
# Among a reply's additional arguments. JavaScript's clients keep their measurements there.
_BESIDE_REPLIES = {"__gemini_function_call_thought_signatures__", "__openai_function_call_ids__"}
_BESIDE_REPLIES |= {"__gemini_function_call_thought_signatures", "signatures"}
_JAVASCRIPT = {"stop_reason", "stop_sequence", "finishReason", "safetyRatings", "avgLogprobs"}
_JAVASCRIPT |= {"id", "index", "type", "role", "model", "usage"}
# LangGraph counts these from where a call starts, and an agent's Sends carry them along.
COUNTDOWNS = ("remaining_steps", "is_last_step")
# Deep Agents puts the messages that it summarised in a file with a new name, under the time.
_SESSION = "_summarization_session_id"
_ARCHIVE = re.compile(r"(?<=/conversation_history/)session_[0-9a-f]+(?=\.md)")
_IN_ARCHIVE = re.compile(r'(?<=^## Summarized) at \S+$|(?<=<tool_call) id="[^"]*"', re.MULTILINE)


def chosen_ids(id: str) -> str | None:
    """Keeps the ids that a person seems to have chosen."""
    return None if _GENERATED.search(id) else id


def _chosen_call_ids(id: str) -> str | None:
    return None if _RANDOM.search(id) else chosen_ids(id)


def no_ids(id: str) -> None:
    return None


def every_id(id: str) -> str:
    return id


def known_ids(known: Collection[str]) -> Ids:
    """Keeps those that were there before, and so were not made up."""
    return lambda id: id if id in known or id == REMOVE_ALL else None


def ids_in(value: Value) -> list[str]:
    """Return the ids of the messages and tool calls in a value."""
    found: list[str] = []
    without_generated(value, found.append)
    return found


def without_generated(
    value: Value,
    ids: Ids = chosen_ids,
    *,
    sent: bool = False,
    reshape: Callable[[Message], dict[Any, Any]] | None = None,
) -> Value:
    """Return a copy without what a run generates. `sent` says that it is a Send's argument."""

    def copy(value: Value, depth: int, state_levels: int = 0) -> Value:
        value = opened(value)
        if depth >= MAX_DEPTH or not isinstance(value, list | dict):
            return value
        if isinstance(value, list):
            items = [copy(item, depth + 1) for item in value]
            return Items(value.type, items) if isinstance(value, Items) else items
        if message := as_message(value):
            fields = _message(message, ids)
            for key in fields.keys() - {"content", "tool_calls", "invalid_tool_calls"}:
                fields[key] = copy(fields[key], depth + 1)
            made = _like(value, fields)
            return reshape(Message(message.role, made)) if reshape else made
        if _is_tool_call(value):  # An agent also sends each call to its tool node.
            return _call(value, ids)
        is_send = value.keys() - {"$type", "timeout"} == {"node", "arg"}
        fields = {}
        for key, item in value.items():
            if key == _SESSION or (state_levels and key in COUNTDOWNS):
                continue
            if as_file(key, item):
                fields[_ARCHIVE.sub("session", key)] = _file(key, opened(item))
            elif key == "file_path" and "summary_message" in value and isinstance(item, str):
                fields[key] = _ARCHIVE.sub("session", item)
            else:
                levels = 2 if is_send else state_levels - 1 if key == "state" else 0
                fields[key] = copy(item, depth + 1, max(levels, 0))
        return _like(value, fields)

    return copy(value, 0, 2 if sent else 0)


def _like(model: dict[Any, Any], fields: dict[Any, Any]) -> dict[Any, Any]:
    return Obj(model.type, fields) if isinstance(model, Obj) else fields


def _is_tool_call(value: dict[Any, Any]) -> bool:
    if not {"name", "args"} <= value.keys() <= _CALL_FIELDS:
        return False
    id, kind = value.get("id"), value.get("type")
    if kind is None:
        return isinstance(id, str) and id.startswith(("call_", "toolu_"))
    return kind in ("tool_call", "invalid_tool_call")


def _file(path: str, file: dict[Any, Any]) -> dict[Any, Any]:
    kept = {key: item for key, item in file.items() if key not in ("created_at", "modified_at")}
    if _ARCHIVE.search(path) and isinstance(kept["content"], str):
        kept["content"] = _IN_ARCHIVE.sub("", kept["content"])
    return kept


def _message(message: Message, ids: Ids) -> dict[Any, Any]:
    fields = {k: opened(item) for k, item in message.fields.items() if k not in _MEASUREMENTS}
    id, is_object = fields.get("id"), isinstance(message.fields, Obj) or "$type" in fields
    if not is_object and isinstance(id, str) and chosen_ids(id):
        # A plain map may be a record of the user's own.
        fields = {**_renamed({**fields, "id": None}, ids), "id": id}
    else:
        fields = _renamed(fields, ids, is_message=True)
    for key in ("tool_calls", "invalid_tool_calls"):
        if isinstance(fields.get(key), list):
            fields[key] = [_call(call, ids) for call in fields[key]]
    lists_calls = bool(fields.get("tool_calls") or fields.get("invalid_tool_calls"))
    content = fields.get("content")
    if isinstance(content, list):
        block_ids = no_ids if lists_calls else ids
        fields["content"] = [_block(block, message.role, block_ids) for block in content]
    elif isinstance(content, str) and message.is_summary:
        fields["content"] = _ARCHIVE.sub("session", content)
    if message.role == "ai" and isinstance(beside := fields.get("additional_kwargs"), dict):
        fields["additional_kwargs"] = _beside_reply(beside, lists_calls)
    return {k: item for k, item in fields.items() if k == "content" or item not in (None, {}, [])}


def _renamed(fields: dict[Any, Any], ids: Ids, *, is_message: bool = False) -> dict[Any, Any]:
    of_calls = _chosen_call_ids if ids is chosen_ids else ids
    renamed = {
        key: (ids if is_message and key == "id" else of_calls)(item)
        if key in _CALL_IDS and isinstance(item, str)
        else item
        for key, item in fields.items()
    }
    return {key: item for key, item in renamed.items() if key not in _CALL_IDS or item is not None}


def _call(call: Value, ids: Ids) -> Value:
    call = opened(call)
    if not isinstance(call, dict):
        return call
    return _like(call, _renamed({k: item for k, item in call.items() if k != "index"}, ids))


def _beside_reply(beside: dict[Any, Any], lists_calls: bool) -> dict[Any, Any]:
    dropped = _BESIDE_REPLIES | ({"tool_calls", "function_call"} if lists_calls else set())
    if "stop_reason" in beside or "finishReason" in beside:
        dropped |= _JAVASCRIPT
    kept = {key: opened(item) for key, item in beside.items() if key not in dropped}
    if isinstance(kept.get("reasoning"), dict):
        kept["reasoning"] = _block(kept["reasoning"], "ai", no_ids)
    if isinstance(kept.get("tool_outputs"), list):
        kept["tool_outputs"] = [_block(block, "ai", no_ids) for block in kept["tool_outputs"]]
    if isinstance(audio := kept.get("audio"), dict) and "expires_at" in audio:
        kept["audio"] = {k: item for k, item in audio.items() if k not in ("id", "expires_at")}
    return kept


def _block(block: Value, role: str, ids: Ids) -> Value:
    """Return a content block without what a run generates.

    A block of a type that no provider has is the user's own data.
    """
    block = opened(block)
    if not isinstance(block, dict):
        return block
    kind = block_type(block)
    if (role == "ai" and kind in CALL_BLOCKS) or (role == "human" and kind == "tool_result"):
        return _renamed(_provided(block), ids)
    if role == "ai" and (
        kind in TEXT_BLOCKS or kind in REASONING_BLOCKS or _SERVER_TOOL.search(kind)
    ):
        return _renamed(_provided(block), no_ids)
    if kind not in TEXT_BLOCKS and kind not in MEDIA_BLOCKS:
        return block
    # LangChain's own functions give a block such an id. Any other may name a file.
    is_made_up = str(block.get("id")).startswith(("lc_", "ig_") if role == "ai" else "lc_")
    kept = _provided(block) if role == "ai" else block
    return {key: item for key, item in kept.items() if key != "id" or not is_made_up}


def _provided(block: Block, depth: int = 0) -> Block:
    """Return a provider's block, without what only that provider can read."""

    def nested(item: Value) -> Value:
        item = opened(item)
        if isinstance(item, list):
            return [nested(each) if isinstance(each, dict) else each for each in item]
        return _provided(item, depth + 1) if isinstance(item, dict) else item

    kind = block_type(block)
    inner = (*_NESTED_BLOCKS, "content") if kind == "web_search_tool_result" else _NESTED_BLOCKS
    kept = {
        key: nested(item) if key in inner and depth < 3 else item
        for key, item in block.items()
        if key not in _IN_BLOCKS and (kind, key) != ("redacted_thinking", "data")
    }
    return {key: item for key, item in kept.items() if key != "extras" or item}
