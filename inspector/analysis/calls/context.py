"""What each part of a request takes of the context, and how two requests differ."""

import json
from typing import Any, Literal, NamedTuple

from inspector.analysis.calls.model import ModelCall, ModelRequest
from inspector.analysis.diff.values import Change, diff_values
from inspector.values import Value, to_json
from inspector.values.generated import no_ids
from inspector.values.messages import as_message
from inspector.values.sameness import essence
from inspector.values.secrets import WITHHELD, always_masked, masked

_BYTES_IN_A_TOKEN = 4
_TOKENS_OF_MEDIA = 1000


class ContextPart(NamedTuple):
    kind: Literal["system", "tool", "message"]
    value: Value
    """A message, or a tool's name, description and parameters."""
    tokens: int
    """An estimate."""


def context_parts(call: ModelCall) -> list[ContextPart]:
    """Return the system prompt, each tool and each message, scaled to the reply's token count.

    That count is left aside for a request that has changed since it was answered.
    """
    parts = estimated_parts(call.request) if call.request else []
    total, counted = sum(part.tokens for part in parts), call.usage.read
    if not (total and counted) or call.warnings or call.replayed:
        return parts
    scaled, so_far, given = [], 0, 0
    for part in parts:
        so_far += part.tokens
        scaled.append(part._replace(tokens=round(so_far * counted / total) - given))
        given += scaled[-1].tokens
    return scaled


def estimated_parts(request: ModelRequest) -> list[ContextPart]:
    prompt = request.system_count
    return [
        *(ContextPart("system", each, _of_message(each)) for each in request.messages[:prompt]),
        *(ContextPart("tool", tool, _of_text(_compact(tool))) for tool in request.tools),
        *(ContextPart("message", each, _of_message(each)) for each in request.messages[prompt:]),
    ]


def _of_message(value: Value) -> int:
    if (message := as_message(value)) is None:
        return 0
    texts = [call.name + _compact(call.args) for call in message.tool_calls]
    media = 0
    for part in message.parts:
        texts.append(part.text)
        media += part.kind in ("image", "audio", "video", "file")
    return _of_text("".join(texts)) + media * _TOKENS_OF_MEDIA


def _compact(value: Value) -> str:
    return json.dumps(to_json(value), ensure_ascii=False, separators=(",", ":"))


def _of_text(text: str) -> int:
    return len(text.encode(errors="replace")) // _BYTES_IN_A_TOKEN + 1


def request_changes(old: ModelRequest, new: ModelRequest) -> list[Change]:
    """Return the differences, under `model`, `parameters`, `system`, `tools` and `messages`."""
    changes = diff_values(_comparable(old), _comparable(new))
    return [change for change in changes if not _is_only_a_secret(change)]


def _is_only_a_secret(change: Change) -> bool:
    """Return whether today's request quotes a secret where a recording has left it out."""
    old = to_json(essence(change.old, no_ids)) if change.kind == "changed" else ""
    if WITHHELD not in str(old):
        return False
    with always_masked():
        return bool(masked(to_json(essence(change.new, no_ids)), WITHHELD) == old)


def _comparable(request: ModelRequest) -> dict[str, Any]:
    return {
        "model": request.model,
        "parameters": request.parameters,
        "system": request.system,
        "tools": {tool["name"]: tool for tool in request.tools},
        "messages": essence(list(request.messages[request.system_count :]), no_ids),
    }
