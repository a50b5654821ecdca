"""The views, read with no screen, no command and no worker."""

import subprocess
import sys

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import MessagesState

from inspector.analysis.calls import ModelRequest, calls_of
from inspector.analysis.diff.values import diff_values
from inspector.history import History
from inspector.sources import open_database
from inspector.views.call import call_heading, request_rows
from inspector.views.change import change_rows
from inspector.views.conversation import conversation_rows
from inspector.views.rows import plain, unfolded
from tests.analysis.recording import record, stages

PRINT_A_THREAD = """
import sys
from inspector.analysis.diff.checkpoints import diff_step
from inspector.history import History
from inspector.sources import open_database
from inspector.views import change, conversation, rows, timeline

def show(found, depth=0):
    for row in rows.unfolded(found, everything=True):
        print("  " * (depth + row.depth) + rows.plain([*row.lead, *row.spans]))

with open_database(sys.argv[1]) as db:
    for key in db.recent_thread_keys(100):
        history = History(db, key.thread)
        for row in timeline.thread_rows(history):
            show([row])
            show(change.diff_rows(diff_step(*row.position)) if row.item else (), row.depth + 1)
        show(conversation.conversation_rows(history.values(history.head)))
assert not {"textual", "rich", "click"} & sys.modules.keys()
"""


def texts(rows):
    return [plain([*row.lead, *row.spans]) for row in rows]


def test_whole_threads_are_printed_from_the_views_alone(demo_template):
    command = [sys.executable, "-X", "utf8", "-c", PRINT_A_THREAD, demo_template]
    printed = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert "order.discount  " in printed
    assert "▸ researcher ✓" in printed
    assert "human: Please refund order 4812." in printed
    assert "→ query_metrics(" in printed


def test_text_is_left_as_it_is_for_the_painter():
    (row,) = change_rows(diff_values({}, {"note": "<b>one\ntwo\x1b"}))
    assert texts([row]) == ['+ note  "<b>one\ntwo\x1b"']


def test_a_long_conversation_unfolds_to_every_message_once():
    messages = [{"role": "user", "content": f"m{number}"} for number in range(500)]
    rows = list(conversation_rows({"messages": messages}))
    assert texts(rows)[0] == "… 470 earlier messages"
    said = [text for text in texts(unfolded(rows, everything=True)) if text.startswith("m")]
    assert said == [message["content"] for message in messages]


def test_a_call_has_its_price_and_says_what_was_not_sent(tmp_path):
    reply = AIMessage(
        "Yes.",
        usage_metadata={"input_tokens": 3249, "output_tokens": 61, "total_tokens": 3310},
        response_metadata={"model_name": "claude-sonnet-4-5"},
    )
    held = [HumanMessage(f"m{number}") for number in range(5)]
    graph = stages(MessagesState, {"model": {"messages": [reply]}})
    record(tmp_path / "state.db", graph, {"messages": held})
    with open_database(str(tmp_path / "state.db")) as db:
        history = History(db, db.thread_keys()[0].thread)
        (stored,) = calls_of(history)

        def told(*sent):
            messages = [{"role": "user", "content": text} for text in sent]
            call = stored._replace(request=ModelRequest(None, messages, [], {}))
            return " ".join(texts([call_heading(call, history), *request_rows(call, 12, history)]))

        assert "3,249 in, 61 out  $0.011  sent 2 of 5 messages" in told("m3", "m4")
        assert "3 earlier messages were not sent" in told("m3", "m4")
        assert "not sent" not in told("m0", "m2", "m4")
        assert "sent" not in told("m0", "m1", "m2", "m3", "m4") + told("something else")
