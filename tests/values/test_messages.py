import base64
import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from inspector.values import call_line, message_line, preview
from inspector.values.decode import decode
from inspector.values.messages import as_message
from tests.support.models import CLIENTS
from tests.values.conftest import stored

PICTURE = base64.b64encode(bytes(12_000)).decode()


@pytest.mark.parametrize("version", ["v0", "v1"])
@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("api", CLIENTS)
def test_every_provider_s_reply_reads_alike(ask, api, streaming, version):
    message = as_message(ask(api, "call", streaming=streaming, output_version=version))
    assert message.text == "One moment."
    assert message.reasoning == ("" if api == "openai" else "I need the order.")
    assert message_line(message) == "→ look_up(order=4812), ping()"
    assert message.model == CLIENTS[api][2]["model"]
    assert message.ending is None
    assert message.usage.cached == message.usage.read // 2 > 0 < message.usage.written


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(
    ("api", "reason", "ending"),
    [
        ("openai", "length", "cut off"),
        ("openai", "content_filter", "filtered"),
        ("responses", "max_output_tokens", "cut off"),
        ("responses", "content_filter", "filtered"),
        ("anthropic", "max_tokens", "cut off"),
        ("anthropic", "refusal", "refused"),
        ("gemini", "MAX_TOKENS", "cut off"),
        ("gemini", "SAFETY", "filtered"),
        ("gemini", "MALFORMED_FUNCTION_CALL", "malformed"),
    ],
)
def test_a_reply_that_went_wrong_says_how(ask, api, reason, ending, streaming):
    message = as_message(ask(api, f"stop:{reason}", streaming=streaming))
    assert (message.finish_reason, message.ending) == (reason, ending)
    assert message_line(message) == f"[{ending}] It is"


@pytest.mark.parametrize("api", ["openai", "responses"])
def test_a_refusal_and_a_call_that_did_not_parse_are_no_empty_reply(ask, api):
    refusal, broken = as_message(ask(api, "refusal")), ask(api, "broken")
    assert (refusal.ending, refusal.text) == ("refused", "[refusal] I cannot help with that.")
    assert as_message(broken).tool_calls == []
    assert preview(broken) == 'ai look_up [did not parse]: {"order": x4'


@pytest.mark.parametrize(
    ("block", "shown"),
    [
        ({"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PICTURE}"}}, None),
        ({"type": "input_image", "image_url": f"data:image/png;base64,{PICTURE}"}, None),
        ({"type": "image", "base64": PICTURE, "mime_type": "image/png"}, None),
        (
            {"type": "image", "source_type": "base64", "data": PICTURE, "mime_type": "image/png"},
            None,
        ),
        ({"type": "image", "source": {"media_type": "image/png", "data": PICTURE}}, None),
        ({"type": "media", "mime_type": "image/png", "data": bytes(12_000)}, None),
        ({"inlineData": {"mimeType": "image/png", "data": PICTURE}}, None),
        (
            {"type": "image_url", "image_url": "https://a.test/b.png"},
            "[image, https://a.test/b.png]",
        ),
        ({"type": "image", "url": "https://a.test/b.png"}, "[image, https://a.test/b.png]"),
        (
            {
                "type": "file",
                "file": {
                    "filename": "a.pdf",
                    "file_data": f"data:application/pdf;base64,{PICTURE}",
                },
            },
            "[application/pdf, a.pdf, 12 kB]",
        ),
        ({"type": "document", "source": {"type": "text", "data": "four"}}, "[file, 4 B]"),
        ({"type": "server_tool_use", "name": "web_search"}, "[server_tool_use web_search]"),
    ],
)
def test_media_is_named_by_type_and_size(block, shown):
    message = as_message(stored(HumanMessage([{"type": "text", "text": "Look:"}, block])))
    assert message.text == f"Look:\n{shown or '[image/png, 12 kB]'}"


def test_a_result_has_its_status_and_artifact():
    result = ToolMessage("No such\n  order", tool_call_id="c", status="error", artifact={"n": 1})
    message = as_message(stored(result))
    assert (message.failed, message.artifact) == (True, {"n": 1})
    assert message_line(message) == "✗ No such order"


def test_a_reply_from_javascript():
    fields = {
        "content": [
            {"index": 0, "type": "thinking", "thinking": "Hm.", "signature": "E"},
            {"index": 1, "type": "tool_use", "id": "t", "name": "look_up", "input": '{"order":1}'},
        ],
        "additional_kwargs": {"model": "claude", "stop_reason": "max_tokens"},
        "response_metadata": {"tokenUsage": {"promptTokens": 9, "completionTokens": 2}},
        "tool_calls": [{"name": "look_up", "args": {"order": 1}, "id": "t"}],
    }
    path = ["langchain_core", "messages", "AIMessageChunk"]
    blob = json.dumps({"lc": 1, "type": "constructor", "id": path, "kwargs": fields})
    message = as_message(decode("json", blob.encode()))
    assert (message.model, message.reasoning, message.tokens) == ("claude", "Hm.", (9, 2))
    assert message_line(message) == "[cut off] → look_up(order=1)"


@pytest.mark.parametrize(
    "fields",
    [
        {"tool_calls": [{"id": "c", "function": {"name": "look_up", "arguments": '{"order": 1}'}}]},
        {"content": [{"type": "tool_use", "id": "c", "name": "look_up", "input": {"order": 1}}]},
    ],
)
def test_calls_in_a_provider_s_own_form(fields):
    (call,) = as_message({"role": "assistant", **fields}).tool_calls
    assert (call.id, call_line(call)) == ("c", "look_up(order=1)")


def test_a_line_is_cut_and_printable():
    message = as_message(stored(AIMessage("\x1b[2J" + "word " * 10_000)))
    assert message_line(message, 16) == "\\x1b[2Jword wor…"
