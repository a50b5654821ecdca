"""The one rule of when two runs did the same: but for what a run generates, and how it streamed."""

import json
from collections import Counter
from typing import Any

from inspector.values.cell import same
from inspector.values.content import (
    CALL_BLOCKS,
    REASONING_BLOCKS,
    TEXT_BLOCKS,
    Block,
    block_type,
    field,
    reasoning_in,
)
from inspector.values.generated import Ids, chosen_ids, without_generated
from inspector.values.messages import Message
from inspector.values.model import Obj, Value
from inspector.values.objects import MESSAGE_TYPES


def essence(value: Value, ids: Ids = chosen_ids, *, sent: bool = False) -> Value:
    """Return a copy that is `same` for values that are alike. A value's JSON will do for the value.

    Outside messages every item keeps its place. `sent` says that it is a Send's argument.
    """
    return without_generated(value, ids, sent=sent, reshape=_unstreamed)


def alike(one: Value, other: Value, ids: Ids = chosen_ids) -> bool:
    return same(one, other) or same(essence(one, ids), essence(other, ids))


def _unstreamed(message: Message) -> dict[Any, Any]:
    """Return a reply in one shape, whether it came whole or was put together from chunks."""
    if message.role != "ai":
        return message.fields
    fields = dict(message.fields)
    for key in ("type", "$type"):
        if fields.get(key) == "AIMessageChunk":
            fields[key] = MESSAGE_TYPES["AIMessage"] if key == "type" else "AIMessage"
    if isinstance(content := fields.get("content"), list):
        listed = "tool_calls" in fields or "invalid_tool_calls" in fields
        calls = message.tool_calls + message.invalid_calls if listed else []
        fields["content"] = _content(content, Counter(call.name for call in calls))
    if isinstance(invalid := fields.get("invalid_tool_calls"), list):
        fields["invalid_tool_calls"] = [_without(call, "error") for call in invalid]
    if isinstance(beside := fields.get("additional_kwargs"), dict):
        fields["additional_kwargs"] = {k: item for k, item in beside.items() if item is not None}
        if not fields["additional_kwargs"]:
            del fields["additional_kwargs"]
    return Obj("AIMessage", fields) if isinstance(message.fields, Obj) else fields


def _content(blocks: list[Value], listed: Counter[str]) -> Value:
    """Return a content with its text joined, and without calls that `tool_calls` lists too."""
    made: list[Value] = []
    names = set(listed)
    for block in blocks:
        block = {"type": "text", "text": block} if isinstance(block, str) else block
        if not isinstance(block, dict):
            made.append(block)
            continue
        kind = block_type(block)
        name = str(field(field(block, "functionCall") or block, "name"))
        if kind in CALL_BLOCKS and (listed[name] or (names and kind == "input_json_delta")):
            listed[name] = max(listed[name] - 1, 0)
        elif kind in REASONING_BLOCKS:
            _add(made, {"type": "reasoning", "reasoning": reasoning_in(block)}, "reasoning")
        elif kind in TEXT_BLOCKS and isinstance(block.get("text"), str):
            if name in names:  # LangChain joins a streamed call to a text that has its index.
                block = _without(block, "name", "args")
            _add(made, {**_filled(block), "type": "text", "text": block["text"]}, "text")
        else:
            made.append(_whole_input(block))
    if len(made) == 1 and _is_only(made[0], "text"):
        return made[0]["text"]
    return made or ""


def _whole_input(block: Block) -> Block:
    """Return a block with its streamed input parsed.

    Anthropic streams the input of a tool that it runs itself as text, beside an empty one.
    """
    if not isinstance(text := block.get("partial_json"), str):
        return block
    try:
        return {**_without(block, "partial_json"), "input": json.loads(text or "{}")}
    except (ValueError, RecursionError):
        return block


def _add(made: list[Value], block: Block, key: str) -> None:
    if not _is_only(block, key):
        made.append(block)
    elif made and _is_only(made[-1], key):
        made[-1] = {**block, key: made[-1][key] + block[key]}
    elif block[key]:
        made.append(block)


def _is_only(block: Value, key: str) -> bool:
    """Whether it is text, or reasoning, with nothing such as citations beside it."""
    return isinstance(block, dict) and block.keys() == {"type", key} and block["type"] == key


def _filled(block: Block) -> Block:
    kept = {key: item for key, item in block.items() if item not in (None, [])}
    if isinstance(extras := kept.get("extras"), dict) and not any(extras.values()):
        del kept["extras"]
    return kept


def _without(block: Value, *keys: str) -> Value:
    if not isinstance(block, dict):
        return block
    return {key: item for key, item in block.items() if key not in keys}
