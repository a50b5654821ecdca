import datetime
import enum
import random
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.graph.message import add_messages

from inspector.analysis.compare import ComparedRun
from inspector.analysis.diff.words import line_diff
from inspector.analysis.side_by_side import headings
from inspector.history import History
from inspector.sources import open_database
from inspector.values import preview
from inspector.values.conversation import summary_in
from inspector.values.files import files_in, todos_in
from sample_graphs.catalogue import SLOW_CHECKOUT
from tests.analysis.recording import record, stages
from tests.values.conftest import stored


class Colour(enum.Enum):
    RED = "red"


class State(TypedDict, total=False):
    messages: Annotated[list, add_messages]
    reply: AIMessage


def run(db, thread, **update):
    record(db, stages(State, {"ask": update}), {"messages": [("user", "hi")]}, thread=thread)


def test_an_enum_keeps_its_class_and_a_date_needs_none():
    value = stored([Colour.RED, datetime.date(2025, 1, 2)])
    assert preview(value) == '[Colour("red"), 2025-01-02]'


def test_a_line_diff_accounts_for_every_line():
    rng = random.Random(0)
    for _ in range(300):
        old, new = ([rng.choice("aaaaabc") for _ in range(rng.randrange(25))] for _ in "12")
        rest, made = list(old), []
        for kind, text in line_diff("\n".join(old), "\n".join(new)):
            count = int(text[1:].split()[0]) if kind == "elided" else kind != "added"
            taken, rest = rest[:count], rest[count:]
            assert kind in ("elided", "added") or taken == [text]
            made += [text] if kind == "added" else [] if kind == "removed" else taken
        assert (rest, made) == ([], new)


def test_files_in_each_format_and_what_only_looks_like_files_or_todos():
    files = {
        "/old.txt": {"content": ["a", "b"], "created_at": "", "modified_at": ""},
        "/a.png": {"content": "AAAA", "encoding": "base64"},
        "/gone": None,
    }
    assert [file.extent for file in files_in(files)] == ["2 lines", "binary, 3 B"]
    assert files_in({"note": {"content": "x"}}) is None
    assert todos_in([{"content": "x", "status": "draft"}]) is None


def test_summaries_that_other_middleware_wrote():
    summary = HumanMessage("So far", additional_kwargs={"lc_source": "summarization"})
    found = summary_in(stored({"messages": [summary, AIMessage("ok")]}), "messages")
    assert (found.position, found.replaced, found.message.text) == (1, None, "So far")
    running = {"summary": "So far", "last_summarized_message_id": "b"}
    messages = [AIMessage("", id=id) for id in "abc"]
    values = stored({"messages": messages, "context": {"running_summary": running}})
    assert summary_in(values, "messages")[1:] == (2, 2)
    assert summary_in(stored({"messages": messages}), "messages") is None


def test_a_long_conversation_shows_its_start_and_its_end(tmp_path, inspector):
    run(tmp_path / "s.db", "t", messages=[AIMessage(f"reply {n}.") for n in range(200)])
    text = inspector("show", tmp_path / "s.db", "t").stdout
    assert len(text.splitlines()) <= 24
    assert "human  hi" in text and "… 188 more" in text and "reply 188." in text
    assert "reply 7." in inspector("show", tmp_path / "s.db", "t", "--full").stdout


def test_a_difference_that_the_columns_cannot_show_is_named(tmp_path, inspector):
    for thread in "ab":
        result = ToolMessage("word " * 500 + f"end-{thread}", tool_call_id="c")
        run(tmp_path / "s.db", thread, messages=[result])
    assert "end-[-a-]{+b+}" in inspector("compare", tmp_path / "s.db", "a", "b").stdout


def test_a_message_outside_a_list_is_compared_by_its_essence(tmp_path, inspector):
    run(tmp_path / "s.db", "a", reply=AIMessage("yes"))
    run(tmp_path / "s.db", "b", reply=AIMessage([{"type": "text", "text": "no", "index": 0}]))
    assert 'reply.content  "yes" → "no"' in inspector("compare", tmp_path / "s.db", "a", "b").stdout


@pytest.mark.parametrize(
    ("threads", "expected"),
    [
        ([f"019a0000-0000-7000-8000-00000000000{n}" for n in "12"], ("…000000001", "…000000002")),
        ([f"customer-support-europe-{n}" for n in ("17", "204")], ("…e-17", "…e-204")),
    ],
)
def test_headings_show_where_two_long_ids_differ(tmp_path, threads, expected):
    for thread in threads:
        run(tmp_path / "s.db", thread)
    with open_database(str(tmp_path / "s.db")) as db:
        assert headings(*(ComparedRun(History(db, thread)) for thread in threads)) == expected


def test_a_fork_s_heading_has_its_edit_and_resume_leads_with_the_answer(inspector, demo_db):
    edit = "--at", "3", "--set", "order.discount=0.2", "--name", "f"
    graph = "--graph", "sample_graphs.refund:builder"
    lines = inspector("resume", demo_db, "refund-4812", *edit, *graph).stdout.splitlines()
    assert lines[2] == "answer" and "96.00" in lines[3]
    text = inspector("compare", demo_db, "refund-4812", "f").stdout
    assert "refund-4812 (original) → f (edited order.discount)" in text


def test_show_leads_with_why_a_run_stopped(inspector, demo_template):
    line = inspector("show", demo_template, "shipping-3").stdout.splitlines()[2]
    assert line.startswith("error") and "never applied" in line


def test_a_changed_prompt_heads_a_comparison(inspector, demo_db):
    change = "--at", "1", "--system", "Read the metrics first.", "--name", "f"
    graph = "--graph", "sample_graphs.oncall:graph"
    assert inspector("resume", demo_db, SLOW_CHECKOUT, *change, *graph).status == 0
    text = inspector("compare", demo_db, SLOW_CHECKOUT, "f").stdout
    assert "f (edited the system prompt)" in text
    assert text.index("Read the metrics first.") < text.index("→ query_metrics(")
    first = inspector("compare", demo_db, SLOW_CHECKOUT, "f", "--json").json["changes"][0]
    assert (first["path"], first["by"]) == ("__model__.system", ["user"])
