"""A scripted reply in each provider's own format: as one document, and as a stream's events."""

import base64
import json
import struct
import time
import uuid
import zlib


def error(status, message):
    code = "context_length_exceeded" if "context" in message else None
    kind = "invalid_request_error" if status < 500 else "api_error"
    return {"type": "error", "error": {"type": kind, "message": message, "code": code}}


def openai(request, reply):
    read, cached, written = _tokens(request, reply)
    calls = [
        {
            "id": _id("call_"),
            "type": "function",
            "function": {"name": name, "arguments": _json(args)},
        }
        for name, args in reply.calls
    ]
    message = {"role": "assistant", "content": reply.text or None, "refusal": reply.refusal or None}
    head = {"id": _id("chatcmpl-"), "created": int(time.time()), "model": request.model}
    end = {"index": 0, "finish_reason": reply.stop or ("tool_calls" if calls else "stop")}
    usage = {
        "prompt_tokens": read,
        "completion_tokens": written,
        "total_tokens": read + written,
        "prompt_tokens_details": {"cached_tokens": cached},
    }
    choice = {**end, "message": message | ({"tool_calls": calls} if calls else {})}
    deltas = [message | {"content": ""}, *({"content": half} for half in _halves(reply.text))]
    for index, call in enumerate(calls):
        function = call["function"]
        pieces = [call | {"function": function | {"arguments": ""}}]
        pieces += [{"function": {"arguments": half}} for half in _halves(function["arguments"])]
        deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in pieces]
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks += [{"choices": [{**end, "delta": {}}]}, {"choices": [], "usage": usage}]
    return (
        {**head, "object": "chat.completion", "choices": [choice], "usage": usage},
        [{**head, "object": "chat.completion.chunk", **chunk} for chunk in chunks],
    )


def responses(request, reply):
    read, cached, written = _tokens(request, reply)
    items = []
    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        hidden = {"encrypted_content": _signature()}
        items.append({"type": "reasoning", "id": _id("rs_"), "summary": summary, **hidden})
    parts = [{"type": "output_text", "text": reply.text, "annotations": []}] if reply.text else []
    parts += [{"type": "refusal", "refusal": reply.refusal}] if reply.refusal else []
    done = {"status": "completed"}
    if parts:
        said = {"role": "assistant", "content": parts}
        items.append({"type": "message", "id": _id("msg_"), **said, **done})
    for name, args in reply.calls:
        call = {"call_id": _id("call_"), "name": name, "arguments": _json(args)}
        items.append({"type": "function_call", "id": _id("fc_"), **call, **done})
    whole = {
        "id": _id("resp_"),
        "object": "response",
        "created_at": int(time.time()),
        "model": request.model,
        "status": "incomplete" if reply.stop else "completed",
        "incomplete_details": {"reason": reply.stop} if reply.stop else None,
        "output": items,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "text": request.body.get("text") or {"format": {"type": "text"}},
        "usage": {
            "input_tokens": read,
            "output_tokens": written,
            "total_tokens": read + written,
            "input_tokens_details": {"cached_tokens": cached},
            "output_tokens_details": {"reasoning_tokens": len(reply.reasoning) // 4},
        },
    }
    begun = whole | {"status": "in_progress", "output": [], "usage": None}
    events = [("created", {"response": begun})]
    for index, item in enumerate(items):
        place = {"output_index": index, "item_id": item["id"]}
        events += [(name, place | fields) for name, fields in _item_events(item)]
    events.append((whole["status"], {"response": whole}))
    return whole, [
        {"type": f"response.{name}", "sequence_number": number, **fields}
        for number, (name, fields) in enumerate(events)
    ]


def _item_events(item):
    empty = {"summary": [], "content": [], "arguments": "", "status": "in_progress"}
    yield "output_item.added", {"item": {key: empty.get(key, each) for key, each in item.items()}}
    for part in item.get("summary", []):
        at = {"summary_index": 0}
        yield "reasoning_summary_part.added", at | {"part": part | {"text": ""}}
        for half in _halves(part["text"]):
            yield "reasoning_summary_text.delta", at | {"delta": half}
    for index, part in enumerate(item.get("content", [])):
        at, key = {"content_index": index}, "text" if "text" in part else "refusal"
        yield "content_part.added", at | {"part": part | {key: ""}}
        for half in _halves(part[key]):
            yield f"{part['type']}.delta", at | {"delta": half, "logprobs": []}
        yield f"{part['type']}.done", at | {key: part[key], "logprobs": []}
    for half in _halves(item.get("arguments", "")):
        yield "function_call_arguments.delta", {"delta": half}
    yield "output_item.done", {"item": item}


def anthropic(request, reply):
    read, cached, written = _tokens(request, reply)
    blocks = []
    if reply.reasoning:
        blocks.append({"type": "thinking", "thinking": reply.reasoning, "signature": _signature()})
    if text := reply.text or reply.refusal:
        blocks.append({"type": "text", "text": text})
    for name, args in reply.calls:
        blocks.append({"type": "tool_use", "id": _id("toolu_01"), "name": name, "input": args})
    reason = "refusal" if reply.refusal else "tool_use" if reply.calls else "end_turn"
    end = {"stop_reason": reply.stop or reason, "stop_sequence": None}
    usage = {
        "input_tokens": read - cached,
        "cache_read_input_tokens": cached,
        "cache_creation_input_tokens": 0,
        "output_tokens": written,
    }
    head = {"id": _id("msg_01"), "type": "message", "role": "assistant", "model": request.model}
    events = [{"type": "message_start", "message": {**head, "content": [], "usage": usage}}]
    empty = {"thinking": "", "signature": "", "text": "", "input": {}}
    for index, block in enumerate(blocks):
        begun = {key: empty.get(key, each) for key, each in block.items()}
        events.append({"type": "content_block_start", "index": index, "content_block": begun})
        for key in (key for key in block if key in empty):
            kind, field = ("input_json", "partial_json") if key == "input" else (key, key)
            for piece in [block[key]] if key == "signature" else _halves(_json(block[key])):
                delta = {"type": f"{kind}_delta", field: piece}
                events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": end, "usage": usage}, {"type": "message_stop"}]
    return {**head, "content": blocks, **end, "usage": usage}, events


def gemini(request, reply):
    read, cached, written = _tokens(request, reply)
    thoughts = [{"text": reply.reasoning, "thought": True}] if reply.reasoning else []
    calls = [{"functionCall": {"name": name, "args": args}} for name, args in reply.calls]
    head = {"modelVersion": request.model, "responseId": _id("")}
    usage = {
        "promptTokenCount": read,
        "cachedContentTokenCount": cached,
        "candidatesTokenCount": written,
        "totalTokenCount": read + written,
    }

    def parts(texts):
        said = [{"text": text} for text in texts if text]
        if calls:
            return [*thoughts, *said, calls[0] | {"thoughtSignature": _signature()}, *calls[1:]]
        signed = [part | {"thoughtSignature": _signature()} for part in said[-1:]]
        return [*thoughts, *said[:-1], *signed]

    def document(some, *, last):
        end = {"finishReason": reply.stop or "STOP"} if last else {}
        candidate = {"index": 0, "content": {"role": "model", "parts": some}, **end}
        return {**head, "candidates": [candidate], **({"usageMetadata": usage} if last else {})}

    pieces = parts(_halves(reply.text))
    events = [document([piece], last=False) for piece in pieces[:-1]]
    return document(parts([reply.text]), last=True), [*events, document(pieces[-1:], last=True)]


def ollama(request, reply):
    read, _, written = _tokens(request, reply)
    calls = [{"function": {"name": name, "arguments": args}} for name, args in reply.calls]
    end = {"done": True, "done_reason": "stop", "prompt_eval_count": read, "eval_count": written}

    def document(**message):
        said = {"role": "assistant", "content": "", **message}
        return {"model": request.model, "message": said, "done": False}

    events = [document(content=half) for half in _halves(reply.text)]
    events += [document(tool_calls=[call]) for call in calls]
    return document(content=reply.text, tool_calls=calls) | end, [*events, document() | end]


def bedrock(request, reply):
    read, _, written = _tokens(request, reply)
    blocks = [{"text": reply.text}] if reply.text else []
    for name, args in reply.calls:
        blocks.append({"toolUse": {"toolUseId": _id("tooluse_"), "name": name, "input": args}})
    end = {"stopReason": reply.stop or ("tool_use" if reply.calls else "end_turn")}
    usage = {"inputTokens": read, "outputTokens": written, "totalTokens": read + written}
    measured = {"usage": usage, "metrics": {"latencyMs": 1}}
    events = [("messageStart", {"role": "assistant"})]
    for index, block in enumerate(blocks):
        at, deltas = {"contentBlockIndex": index}, [{"text": h} for h in _halves(reply.text)]
        if call := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": call["toolUseId"], "name": call["name"]}}
            events.append(("contentBlockStart", at | {"start": start}))
            deltas = [{"toolUse": {"input": half}} for half in _halves(_json(call["input"]))]
        events += [("contentBlockDelta", at | {"delta": delta}) for delta in deltas]
        events.append(("contentBlockStop", at))
    whole = {"output": {"message": {"role": "assistant", "content": blocks}}, **end, **measured}
    return whole, [*events, ("messageStop", end), ("metadata", measured)]


def amazon_frame(name, fields):
    """One event of Bedrock's binary stream."""
    headers = b"".join(
        bytes([len(key)]) + key + b"\x07" + struct.pack(">H", len(value)) + value
        for key, value in ((b":event-type", name.encode()), (b":message-type", b"event"))
    )
    payload = json.dumps(fields).encode()
    frame = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def _tokens(request, reply):
    """Read, of those cached, and written."""
    read = len(json.dumps(request.body)) // 4
    return read, read // 2, len(json.dumps(reply)) // 4


def _id(prefix):
    return prefix + uuid.uuid4().hex[:24]


def _signature():
    return base64.b64encode(uuid.uuid4().bytes * 12).decode()


def _json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]
