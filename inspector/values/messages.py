"""Chat messages, whether stored as LangChain objects or as plain maps."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from inspector.values.decode import opened
from inspector.values.model import Obj, Value
from inspector.values.objects import MESSAGE_TYPES

_ROLES = {
    **{role: role for role in MESSAGE_TYPES.values()},
    **{f"{name}Chunk": role for name, role in MESSAGE_TYPES.items()},
    "user": "human",
    "assistant": "ai",
    "developer": "system",
}
REMOVE_ALL = "__remove_all__"
# The fields that differ each time that a model is called.
ID_FIELDS = ("id", "tool_call_id", "call_id")
MEASUREMENTS = ("usage_metadata", "response_metadata")


class ToolCall(NamedTuple):
    name: str
    args: Value
    id: str | None


class Message(NamedTuple):
    role: str
    """human, ai, system, tool, function, chat or remove."""
    fields: dict[Any, Any]

    @property
    def id(self) -> str | None:
        return _text_or_none(self.fields.get("id"))

    @property
    def name(self) -> str | None:
        return _text_or_none(self.fields.get("name"))

    @property
    def answers(self) -> str | None:
        """The id of the tool call whose result this is."""
        return _text_or_none(self.fields.get("tool_call_id"))

    @property
    def text(self) -> str:
        """The content, with each block that is no text named in brackets."""
        content = opened(self.fields.get("content"))
        if isinstance(content, list):
            return "\n".join(filter(None, map(_block_text, content)))
        return content if isinstance(content, str) else "" if content is None else str(content)

    @property
    def tool_calls(self) -> list[ToolCall]:
        calls = opened(self.fields.get("tool_calls"))
        found = map(opened, calls) if isinstance(calls, list) else ()
        return [_tool_call(call) for call in found if isinstance(call, dict)]

    @property
    def tokens(self) -> tuple[int, int]:
        """Input and output tokens, as the model reported them."""
        usage = opened(self.fields.get("usage_metadata"))
        if not isinstance(usage, dict):
            return 0, 0
        read, written = usage.get("input_tokens"), usage.get("output_tokens")
        return read if type(read) is int else 0, written if type(written) is int else 0


def as_message(value: Value) -> Message | None:
    value = opened(value)
    if not isinstance(value, dict):
        return None
    kind = value.get("type")
    if not (isinstance(kind, str) and kind in _ROLES):
        kind = value.get("role")
    role = _ROLES.get(kind) if isinstance(kind, str) else None
    if role and ("content" in value or "tool_calls" in value or role == "remove"):
        return Message(role, value)
    return None


def message_object(value: Value) -> Obj | None:
    """What LangChain makes of a `{role, content}` map or a `(role, content)` pair."""
    if type(value) is list and len(value) == 2:
        value = {"role": value[0], "content": value[1]}
    if isinstance(value, Obj) or not (message := as_message(value)):
        return None
    name = next(name for name, role in MESSAGE_TYPES.items() if role == message.role)
    fields = {key: item for key, item in message.fields.items() if key != "role"}
    return Obj(name, {"content": "", "id": None, **fields, "type": message.role})


def messages_in(value: Value) -> Iterator[Message]:
    """The messages that a channel or a write holds: one, or those of a list."""
    value = opened(value)
    if isinstance(value, Obj) and value.type == "Overwrite":
        value = opened(value.get("value"))
    return filter(None, map(as_message, value if isinstance(value, list) else [value]))


def _text_or_none(value: Value) -> str | None:
    value = opened(value)
    return str(value) if isinstance(value, str | int) else None


def _block_text(block: Value) -> str:
    block = opened(block)
    if not isinstance(block, dict):
        return str(block)
    kind = str(block.get("type", "block"))
    if isinstance(block.get("text"), str):
        return str(block["text"])
    if isinstance(block.get(kind), str) and kind in ("thinking", "reasoning"):
        return f"[{kind}] {block[kind]}"
    # A tool call is listed again in `tool_calls`.
    return "" if kind in ("tool_use", "tool_call", "function_call") else f"[{kind}]"


def _tool_call(call: dict[Any, Any]) -> ToolCall:
    function = call.get("function")
    if not isinstance(function, dict):
        return ToolCall(str(call.get("name")), call.get("args"), _text_or_none(call.get("id")))
    args = function.get("arguments")
    try:
        args = json.loads(str(args))
    except (ValueError, RecursionError):
        args = function.get("arguments")  # A model can write arguments that are no JSON.
    return ToolCall(str(function.get("name")), args, _text_or_none(call.get("id")))
