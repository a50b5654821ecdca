"""Reading a provider's response, whole or streamed, into a message in LangChain's form."""

import json
import struct
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from inspector.analysis.calls.bodies import joined_replies, read_messages
from inspector.protocol.calls import HttpResponse
from inspector.protocol.rows import Json
from inspector.values import Value

_FIRST_ERROR_STATUS = 400
_TOKENS_READ = ("prompt_tokens", "input_tokens", "promptTokenCount", "inputTokens")
_TOKENS_READ_ALONE = ("prompt_eval_count", "totalTokens", "inputTextTokenCount")
_TOKENS_WRITTEN = ("completion_tokens", "output_tokens", "candidatesTokenCount", "outputTokens")
# These are not among the tokens that their provider counts as read.
_CACHE_READ = ("cache_read_input_tokens", "cacheReadInputTokens")
_CACHE_WRITTEN = ("cache_creation_input_tokens", "cacheWriteInputTokens")
_ENDS = ("finish_reason", "stop_reason", "finishReason", "stopReason", "done_reason")


def read_response(response: HttpResponse) -> Value:
    """Return the first reply in a response, or None for an error or a form that is not known.

    A count of tokens and an embedding are a reply with no content.
    """
    if response.status >= _FIRST_ERROR_STATUS:
        return None
    # A server on the way may send anything at all.
    with suppress(ValueError, TypeError, KeyError, IndexError, AttributeError, struct.error):
        reply = _GatheredReply()
        events = list(_events(response))
        for event in events:
            reply.add(event)
        return reply.message() if events else None
    return None


def _events(response: HttpResponse) -> Iterator[Json]:
    if "amazon.eventstream" in response.content_type:
        yield from _amazon_events(response.data)
        return
    try:
        whole = json.loads(response.data)
    except ValueError:
        for line in response.data.splitlines():
            with suppress(ValueError):  # The names of events, and a line that was cut off.
                yield json.loads(line.removeprefix(b"data:"))
    else:
        yield from whole if isinstance(whole, list) else [whole]


def _amazon_events(data: bytes) -> Iterator[Json]:
    """Yield the events of a response that Bedrock streamed.

    A frame is its size, its headers' size, a checksum, headers, a payload and a checksum.
    """
    at = 0
    while at < len(data):
        size, headers = struct.unpack_from(">II", data, at)
        event = json.loads(data[at + 12 + headers : at + size - 4])
        yield json.loads(b64decode(event["bytes"])) if "bytes" in event else event
        at += size


class _GatheredReply:
    """Gathers the events of any provider. A whole response is a stream of one."""

    def __init__(self) -> None:
        self._whole: list[Any] = []
        self._blocks: dict[object, Json] = {}
        self._facts: Json = {}

    def add(self, event: Json) -> None:
        if isinstance(
            event.get("response"), dict
        ):  # Each has all that OpenAI's Responses has so far.
            event = event["response"]
        self._note(event)
        if isinstance(output := event.get("output"), list | dict):
            self._whole = output if isinstance(output, list) else [output["message"]]
        elif event.get("role") == "assistant" and "content" in event:
            self._whole = [event]
        elif choices := event.get("choices") or event.get("candidates"):
            if not choices[0].get("index"):
                self._add_choice(choices[0])
        elif "index" in event or "contentBlockIndex" in event:
            self._add_to_block(event)
        elif isinstance(message := event.get("message"), dict):
            self._note(message)
            self._add_delta(message)
        else:
            self._add_delta({"content": event.get("response") or event.get("generation")})
        self._note(event.get("delta"))

    def _note(self, fields: Any) -> None:
        for name, value in fields.items() if isinstance(fields, dict) else ():
            if name in ("usage", "usageMetadata") or name.endswith("_details"):
                self._note(value)
            elif value and isinstance(value, str | int):
                self._facts[name] = value

    def _add_choice(self, choice: Json) -> None:
        self._note(choice)
        if "message" in choice:
            self._whole = [{"role": "assistant", **choice["message"]}]
        self._add_delta(choice.get("delta") or {"content": choice.get("text")})
        for part in (choice.get("content") or {}).get("parts") or ():
            if "text" in part:
                self._write("reasoning" if part.get("thought") else "text", part["text"])
            else:
                self._blocks[len(self._blocks)] = part

    def _write(self, kind: str, text: Any, place: object = None) -> None:
        if text and isinstance(text, str):
            block = self._blocks.setdefault(kind if place is None else place, {"type": kind})
            block[kind] = block.get(kind, "") + text

    def _add_delta(self, delta: Json) -> None:
        self._write("reasoning", delta.get("thinking") or delta.get("reasoning_content"))
        self._write("text", delta.get("content"))
        self._write("refusal", delta.get("refusal"))
        for piece in delta.get("tool_calls") or ():
            place, function = ("call", piece.get("index", len(self._blocks))), piece["function"]
            begun = {"type": "tool_use", "id": piece.get("id"), "name": function.get("name")}
            self._blocks.setdefault(place, begun)
            arguments = function.get("arguments") or ""
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            self._write("arguments", text, place)

    def _add_to_block(self, event: Json) -> None:
        """Anthropic and Bedrock stream by numbered blocks."""
        place, delta = event.get("index", event.get("contentBlockIndex")), event.get("delta") or {}
        if begun := event.get("content_block"):
            self._blocks[place] = dict(begun)
        elif call := event.get("start", {}).get("toolUse"):
            self._blocks[place] = {
                "type": "tool_use",
                "id": call["toolUseId"],
                "name": call["name"],
            }
        self._write("text", delta.get("text"), place)
        thought = delta.get("thinking") or delta.get("reasoningContent", {}).get("text")
        self._write("thinking", thought, place)
        arguments = delta.get("partial_json") or delta.get("toolUse", {}).get("input")
        self._write("arguments", arguments, place)

    def message(self) -> Value:
        items = self._whole or [{"role": "assistant", "content": list(self._blocks.values())}]
        reply = joined_replies([message for item in items for message in read_messages(item)])
        from_cache = self._first(*_CACHE_READ) or 0
        read = self._first(*_TOKENS_READ, *_TOKENS_READ_ALONE) or 0
        read += from_cache + (self._first(*_CACHE_WRITTEN) or 0)
        thought = self._first("thoughtsTokenCount") or 0
        written = (self._first(*_TOKENS_WRITTEN, "eval_count") or 0) + thought
        cached = from_cache or self._first("cached_tokens", "cachedContentTokenCount") or 0
        reply["usage_metadata"] = {
            "input_tokens": read,
            "output_tokens": written,
            "total_tokens": read + written,
            "input_token_details": {"cache_read": cached},
            "output_token_details": {"reasoning": thought or self._first("reasoning_tokens") or 0},
        }
        reply["response_metadata"] = {
            "model_name": self._first("model", "modelVersion"),
            "finish_reason": self._first(*_ENDS, "reason", "status"),
        }
        return reply

    def _first(self, *names: str) -> Any:
        return next((self._facts[name] for name in names if name in self._facts), None)
