import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.types import Send

from inspector.values import message_line, to_json
from inspector.values.expected import Writes
from inspector.values.generated import every_id, known_ids, no_ids, without_generated
from inspector.values.messages import as_message
from inspector.values.sameness import alike, essence
from tests.support.models import CLIENTS
from tests.values.conftest import stored

UUIDS = "0d0c3b81-cc33-430c-8bf4-c822466ab0d5", "3b396c6b-d778-43cb-975c-bbcd802b9e36"
TIMES = "2025-01-01T10:00:00+00:00", "2025-01-02T10:00:00+00:00"


def written(value, recorded=None):
    as_json = to_json(without_generated({"messages": [value]}, no_ids))
    return Writes(as_json, as_json if recorded is None else recorded)


@pytest.mark.parametrize("version", ["v0", "v1"])
@pytest.mark.parametrize("name", ["text", "call"])
@pytest.mark.parametrize("api", CLIENTS)
def test_a_reply_is_alike_when_asked_again_streamed_or_not(ask, api, name, version):
    first = ask(api, name, streaming=False, output_version=version)
    for streaming in (False, True):
        again = ask(api, name, streaming=streaming, output_version=version)
        assert essence(first) == essence(again)
        assert written(first) == dict(written(again))
        other = ask(api, "other call", streaming=streaming, output_version=version)
        assert not alike(first, other)
        assert written(first) != dict(written(other))


def call(**args):
    return {"name": "f", "args": args, "id": "c", "type": "tool_call"}


PLACES = {
    "a record": lambda data: data,
    "a record that has a name and args": lambda data: {"name": "job", "args": [], **data},
    "a tool's arguments": lambda data: AIMessage("", tool_calls=[call(**data)]),
    "a sent call": lambda data: Send("tools", {"tool_call": call(**data)}),
    "a provider's call": lambda data: AIMessage([{"type": "tool_use", "name": "f", "input": data}]),
    "an artifact": lambda data: ToolMessage("", tool_call_id="c", artifact=data),
    "a result's records": lambda data: ToolMessage([data], tool_call_id="c"),
    "a block of the user's own": lambda data: AIMessage([{"type": "form", **data}]),
    "additional arguments": lambda data: AIMessage("", additional_kwargs=data),
    "a parsed reply": lambda data: AIMessage("", additional_kwargs={"parsed": data}),
    "a note": lambda data: {"note": {"content": "x", **data}},
}


@pytest.mark.parametrize("place", PLACES)
def test_the_same_names_in_the_user_s_data_are_a_difference(place):
    for key, values in {
        "id": UUIDS,
        "call_id": UUIDS,
        "index": (0, 1),
        "signature": ("Ann", "Bo"),
        "created_at": TIMES,
        "usage_metadata": (1, 2),
        "remaining_steps": (1, 2),
    }.items():
        one, other = (stored(PLACES[place]({key: value})) for value in values)
        assert not alike(one, other, no_ids), key
        assert written(one) != dict(written(other)), key


@pytest.mark.parametrize(
    "pair",
    [
        lambda x: AIMessage([{"type": "thinking", "thinking": x}]),
        lambda x: AIMessage("", additional_kwargs={"refusal": x}),
        lambda x: AIMessage([{"type": "text", "text": "", "citations": [{"url": x}]}]),
        lambda x: AIMessage("", invalid_tool_calls=[{"name": "f", "args": x, "id": "c"}]),
        lambda x: HumanMessage([{"type": "file", "source_type": "id", "id": x}]),
        lambda x: ToolMessage("", tool_call_id="c", status="error" if x == "a" else "success"),
        lambda x: {"role": "user", "content": "hi", "id": x},
    ],
)
def test_what_a_message_holds_beside_its_text_is_a_difference(pair):
    assert not alike(stored(pair("a")), stored(pair("b")), no_ids)


def test_which_ids_count_is_the_caller_s_choice():
    a, b, c = (stored(AIMessage("hi", id=id)) for id in ("greeting", *UUIDS))
    assert (alike(a, b), alike(b, c)) == (False, True)
    assert alike(a, b, no_ids)
    assert not alike(b, c, known_ids({UUIDS[0]}))


@pytest.mark.parametrize(
    ("one", "other", "is_generated"),
    [
        ("call_3fa9c1d2", "call_deadbeef", True),
        ("call_xkqzmwvb", "call_7hq2m9zt", True),
        ("D681PevKs", "fbQxRtLmn", True),
        ("search-0b1c2d3e", "search-99aa77cc", True),
        ("call_1", "call_2", False),
        ("approval", "rejection", False),
    ],
)
def test_a_tool_call_s_id_is_no_difference_if_it_looks_random(one, other, is_generated):
    def exchange(id):
        asks = AIMessage("", tool_calls=[{"name": "search", "args": {}, "id": id}])
        return stored([asks, ToolMessage("found", tool_call_id=id)])

    assert alike(exchange(one), exchange(other)) == is_generated


def test_a_virtual_file_s_times_are_no_difference():
    def files(text, time):
        return {"/a.txt": {"content": text, "created_at": time, "modified_at": time}}

    assert alike(files("x", TIMES[0]), files("x", TIMES[1]))
    assert not alike(files("x", TIMES[0]), files("y", TIMES[0]))


def test_the_steps_that_remain_are_no_difference_in_a_send():
    one, other = (stored(Send("tools", {"state": {"remaining_steps": n}})) for n in (1, 2))
    assert alike(one, other)
    assert essence(one["arg"], sent=True) == essence(other["arg"], sent=True)


def test_writes_equal_what_the_first_release_put_in_a_test(ask):
    literal = {
        "$type": "AIMessage",
        "content": [
            {"signature": "EqAA", "thinking": "I need the order.", "type": "thinking"},
            {"text": "One moment.", "type": "text"},
            {"input": {"order": 4812}, "name": "look_up", "type": "tool_use"},
            {"input": {}, "name": "ping", "type": "tool_use"},
        ],
        "type": "ai",
        "tool_calls": [
            {"name": "look_up", "args": {"order": 4812}, "type": "tool_call"},
            {"name": "ping", "args": {}, "type": "tool_call"},
        ],
    }
    assert written(ask("anthropic", "call")) == {"messages": [literal]}
    assert written(ask("anthropic", "other call")) != {"messages": [literal]}


def test_a_key_that_the_first_release_left_out_is_asked_for_only_if_it_is_new():
    job = {"name": "job", "args": [], "id": "7"}
    literal = {"messages": [{"name": "job", "args": []}]}
    assert written(job) == literal
    assert written(job, recorded=literal) != literal


FIELDS = (
    "type role content text id name args tool_calls invalid_tool_calls additional_kwargs extras"
    " summary reasoning source url data partial_json function arguments response_metadata"
    " usage_metadata node arg /a encoding"
)
KINDS = "ai tool user text thinking tool_use image tool_result tool_call x"
KEYS = st.sampled_from(FIELDS.split())
WORDS = st.sampled_from(KINDS.split())
ANYTHING = st.recursive(
    st.none() | st.integers(0, 1) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=10,
)
BLOCKS = st.builds(
    lambda kind, rest: {**rest, "type": kind}, WORDS, st.dictionaries(KEYS, ANYTHING, max_size=3)
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.sampled_from(["ai", "user", "tool"]),
    st.lists(BLOCKS | ANYTHING, max_size=3) | ANYTHING,
    st.dictionaries(KEYS, ANYTHING, max_size=3),
)
def test_any_shape_of_message_is_read_and_left_unchanged(role, content, rest):
    value = {**rest, "type": role, "content": content}
    before = copy.deepcopy(value)
    assert len(message_line(as_message(value), 40)) <= 40
    assert as_message(value).usage.read >= 0
    assert essence(without_generated(value, every_id), every_id) == essence(value, every_id)
    assert value == before
