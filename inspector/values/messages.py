"""Chat messages, whether stored as LangChain objects or as plain maps."""

import json
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from inspector.values.cell import same
from inspector.values.content import (
    CALL_BLOCKS,
    Part,
    block_type,
    field,
    parts_of,
    reasoning_in,
    text_field,
)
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
_NO_JSON = "its arguments are no JSON"

Ending = Literal["cut off", "filtered", "refused", "malformed"]
ENDINGS: dict[str, Ending] = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "incomplete"), "cut off"),
    **dict.fromkeys(("model_length", "model_context_window_exceeded"), "cut off"),
    **dict.fromkeys(("content_filter", "content_filtered", "guardrail_intervened"), "filtered"),
    **dict.fromkeys(("safety", "recitation", "blocklist", "spii", "image_safety"), "filtered"),
    **dict.fromkeys(("prohibited_content", "image_prohibited_content"), "filtered"),
    "refusal": "refused",
    **dict.fromkeys(("malformed_function_call", "unexpected_tool_call"), "malformed"),
    **dict.fromkeys(("malformed_tool_use", "malformed_model_output"), "malformed"),
}
"""By finish reason, in lower case. Gemini writes its own in capitals."""
_FINISH_REASONS = ("finish_reason", "stop_reason", "finishReason", "stopReason", "done_reason")
_WHY_NOT_FINISHED = ("incomplete_details", "prompt_feedback")


class ToolCall(NamedTuple):
    name: str
    args: Value
    """Of a call that did not parse, the text that the model wrote."""
    id: str | None
    error: str | None = None
    """Why it did not parse, and so was never run. None for a sound call."""


class Usage(NamedTuple):
    """Tokens, as the model reported them. `cached` are among `read`, and `reasoning` `written`."""

    read: int = 0
    written: int = 0
    cached: int = 0
    reasoning: int = 0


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
    def parts(self) -> list[Part]:
        """All that it holds but its tool calls, in order."""
        parts = parts_of(self.fields.get("content"), streams=self.role == "ai")
        if self.role != "ai":
            return parts
        kinds = {part.kind for part in parts}
        beside = field(self.fields, "additional_kwargs") or self.fields
        if "reasoning" not in kinds and (
            thought := field(beside, "reasoning_content", "reasoning")
        ):
            parts.insert(0, Part("reasoning", reasoning_in(thought)))
        if "refusal" not in kinds and (refusal := text_field(beside, "refusal")):
            parts.append(Part("refusal", refusal))
        if transcript := text_field(field(beside, "audio"), "transcript"):
            parts += [Part("audio"), Part("text", transcript)]
        return parts

    @property
    def text(self) -> str:
        """What it says, without reasoning. A refusal, an image or a file is named in brackets."""
        if type(content := self.fields.get("content")) is str and content:
            return content
        return "\n".join(part.shown for part in self.parts if part.kind != "reasoning")

    @property
    def reasoning(self) -> str:
        return "\n\n".join(p.text for p in self.parts if p.kind == "reasoning" and p.text)

    @property
    def tool_calls(self) -> list[ToolCall]:
        """Those that can be run."""
        if self.fields.get("tool_calls") == []:
            return []
        return [call for call in self._listed_calls() if call.error is None]

    @property
    def invalid_calls(self) -> list[ToolCall]:
        """Those whose arguments did not parse."""
        if self.fields.get("tool_calls") == [] and not self.fields.get("invalid_tool_calls"):
            return []
        return [call for call in self._listed_calls() if call.error is not None] + [
            _tool_call(call)._replace(error=text_field(call, "error") or _NO_JSON)
            for call in _maps(self.fields.get("invalid_tool_calls"))
        ]

    def _listed_calls(self) -> Iterator[ToolCall]:
        if "tool_calls" in self.fields or self.role != "ai":
            return map(_tool_call, _maps(self.fields.get("tool_calls")))
        # A provider's own form, as its SDK gives it, has them in the content alone.
        blocks = _maps(self.fields.get("content"))
        return (_tool_call(block) for block in blocks if block_type(block) in CALL_BLOCKS)

    @property
    def failed(self) -> bool:
        """Whether it is a tool's result with the status of an error."""
        return self.role == "tool" and text_field(self.fields, "status") == "error"

    @property
    def artifact(self) -> Value:
        """What a tool gave beside the text that the model sees; or None."""
        return opened(self.fields.get("artifact"))

    @property
    def is_summary(self) -> bool:
        """Whether middleware wrote it to stand for earlier messages."""
        return text_field(field(self.fields, "additional_kwargs"), "lc_source") == "summarization"

    @property
    def model(self) -> str | None:
        return self._reported("model_name", "model", "model_id", "modelVersion")

    @property
    def provider(self) -> str | None:
        return self._reported("model_provider")

    @property
    def finish_reason(self) -> str | None:
        """Why the model stopped, in the provider's own word."""
        metadata = field(self.fields, "response_metadata")
        if type(metadata) is dict and metadata.keys().isdisjoint(_WHY_NOT_FINISHED):
            usual = metadata.get("finish_reason") or metadata.get("stop_reason")
            if type(usual) is str and self.role == "ai":
                return usual
        return (
            text_field(field(metadata, "incomplete_details"), "reason")
            or text_field(field(metadata, "prompt_feedback"), "block_reason")
            or self._reported(*_FINISH_REASONS)
            or text_field(metadata, "status")
        )

    @property
    def ending(self) -> Ending | None:
        """What went wrong with a model's reply, if anything."""
        fields = self.fields
        if self.role != "ai" or (
            type(fields.get("content")) is str
            and not fields.get("response_metadata")
            and fields.get("additional_kwargs") == {}
            and "refusal" not in fields
        ):
            return None
        reason = (self.finish_reason or "").lower()
        # Joining a stream's chunks repeats a reason that two of them gave.
        if ending := ENDINGS.get(reason) or ENDINGS.get(_once(reason)):
            return ending
        if type(fields.get("content")) is str and not field(
            field(fields, "additional_kwargs") or fields, "refusal"
        ):
            return None
        return "refused" if any(part.kind == "refusal" for part in self.parts) else None

    def _reported(self, *names: str) -> str | None:
        # JavaScript's clients put some of it among the additional arguments.
        places = ("response_metadata", "additional_kwargs") if self.role == "ai" else ()
        return next(
            filter(None, (text_field(field(self.fields, at), *names) for at in places)), None
        )

    @property
    def usage(self) -> Usage:
        metadata = field(self.fields, "response_metadata")
        usage = field(self.fields, "usage_metadata") or field(
            metadata, "token_usage", "tokenUsage", "usage"
        )
        if not usage:
            return Usage()
        read = field(usage, "input_token_details", "prompt_tokens_details")
        written = field(usage, "output_token_details", "completion_tokens_details")
        # Anthropic's own count leaves out what its cache took or gave.
        from_cache = _count(usage, "cache_read_input_tokens")
        uncounted = from_cache + _count(usage, "cache_creation_input_tokens")
        return Usage(
            _count(usage, "input_tokens", "prompt_tokens", "promptTokens") + uncounted,
            _count(usage, "output_tokens", "completion_tokens", "completionTokens"),
            _count(read, "cache_read", "cached_tokens") or from_cache,
            _count(written, "reasoning", "reasoning_tokens"),
        )

    @property
    def cache_writes(self) -> int:
        """How many of its input tokens were stored in the provider's cache, at a higher price."""
        details = field(field(self.fields, "usage_metadata"), "input_token_details")
        own = field(field(self.fields, "response_metadata"), "usage")
        by_lifetime = ("ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
        return (
            _count(details, "cache_creation")
            or sum(_count(details, name) for name in by_lifetime)
            or _count(own, "cache_creation_input_tokens")
        )

    @property
    def tokens(self) -> tuple[int, int]:
        """Its input and output tokens."""
        # Asked of every message in a database, so the usual case takes the short way.
        if type(usage := self.fields.get("usage_metadata")) is dict:
            read, written = usage.get("input_tokens"), usage.get("output_tokens")
            if type(read) is int and type(written) is int:
                return read, written
        return self.usage[:2] if usage or self.fields.get("response_metadata") else (0, 0)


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
    """Return what LangChain makes of a `{role, content}` map or a `(role, content)` pair."""
    if type(value) is list and len(value) == 2:
        value = {"role": value[0], "content": value[1]}
    if isinstance(value, Obj) or not (message := as_message(value)):
        return None
    name = next(name for name, role in MESSAGE_TYPES.items() if role == message.role)
    fields = {key: item for key, item in message.fields.items() if key != "role"}
    return Obj(name, {"content": "", "id": None, **fields, "type": message.role})


def text_as_message(item: Value) -> Value:
    """Return a bare text as the user's message, as LangChain does. Other items stay."""
    return message_object(["user", item]) if type(item) is str else item


def messages_in(value: Value) -> Iterator[Message]:
    """Yield the messages that a channel or a write holds: one, or those of a list."""
    value = opened(value)
    if isinstance(value, Obj) and value.type == "Overwrite":
        value = opened(value.get("value"))
    return filter(None, map(as_message, value if isinstance(value, list) else [value]))


def is_same_message(one: Message, other: Message) -> bool:
    """Compare by id, or by role and content where one has no id."""
    if one.id and other.id:
        return one.id == other.id and one.role == other.role
    return (one.role, one.answers) == (other.role, other.answers) and all(
        same(one.fields.get(name), other.fields.get(name)) for name in ("content", "tool_calls")
    )


def _text_or_none(value: Value) -> str | None:
    value = opened(value)
    return str(value) if isinstance(value, str | int) else None


def _maps(items: Value) -> list[dict[Any, Any]]:
    items = opened(items)
    found = map(opened, items) if isinstance(items, list) else ()
    return [item for item in found if isinstance(item, dict)]


def _count(usage: Value, *names: str) -> int:
    return count if type(count := field(usage, *names)) is int else 0


def _once(text: str) -> str:
    half = text[: len(text) // 2]
    return half if half * 2 == text else text


def _tool_call(call: dict[Any, Any]) -> ToolCall:
    id = _text_or_none(call.get("call_id") or call.get("id"))
    if isinstance(inner := field(call, "function", "functionCall"), dict):
        call = inner
    name = _text_or_none(call.get("name")) or "?"
    if not isinstance(text := call.get("arguments"), str):
        args = next((call[key] for key in ("args", "input", "arguments") if key in call), None)
        return ToolCall(name, args, id)
    try:
        return ToolCall(name, json.loads(text or "{}"), id)
    except (ValueError, RecursionError):
        return ToolCall(name, text, id, _NO_JSON)
