"""What `show`, `diff` and `compare` make of a real Deep Agent that talks to a real client."""

import pytest
from deepagents import create_deep_agent
from deepagents.backends import StateBackend
from deepagents.middleware.summarization import SummarizationMiddleware
from langchain.agents.middleware import TodoListMiddleware
from langgraph.checkpoint.sqlite import SqliteSaver

from tests.support.models import ModelServer, Reply

PAGED = "c23d1b2e-0000-4000-8000-000000000001"
LOOKED = "6a0d1b2e-0000-4000-8000-000000000002"
REPORT = "# Report\n" + "".join(f"line {n}\n" for n in range(20)) + "cause: unknown\nend\n"


def query_metrics(service: str) -> str:
    """Read a service's metrics."""
    return "p99 is 2.4 s"


def page_oncall(message: str) -> str:
    """Page a person."""
    return "Paged."


def replies(looks):
    def todos(status):
        return "write_todos", {"todos": [{"content": "Find the cause", "status": status}]}

    call = ("query_metrics", {"service": "pay"}) if looks else ("page_oncall", {"message": "hi"})
    edit = {"old_string": "unknown", "new_string": "the deploy" if looks else "ask"}
    yield Reply("First a plan.", [todos("in_progress")], "It needs a plan.")
    yield Reply(calls=[call], reasoning="Which tool?")
    yield Reply(calls=[("write_file", {"file_path": "/report.md", "content": REPORT})])
    yield Reply(calls=[("edit_file", {"file_path": "/report.md", **edit}), todos("completed")])
    yield Reply("The deploy did it.\nRoll it back." if looks else "I paged someone.")


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("agent") / "state.db")

    def run(thread, *, looks=False, streaming=False, summarises=False):
        lines = replies(looks)
        server.script = lambda request: next(lines) if request.tools else "They asked why."
        model, middleware = server.client("anthropic", streaming=streaming), [TodoListMiddleware()]
        if summarises:
            limits = {"trigger": ("messages", 8), "keep": ("messages", 3)}
            middleware.append(SummarizationMiddleware(model, backend=StateBackend(), **limits))
        tools = [query_metrics, page_oncall]
        agent = create_deep_agent(model, tools, middleware=middleware, checkpointer=saver)
        asked = {"messages": [("user", "Why is checkout slow?")]}
        agent.invoke(asked, {"configurable": {"thread_id": thread}})

    with ModelServer(None) as server, SqliteSaver.from_conn_string(path) as saver:
        saver.conn.execute("PRAGMA synchronous=OFF")
        run(PAGED)
        run(LOOKED, looks=True, streaming=True)
        run("summarised", summarises=True)
        run("summarised-streamed", summarises=True, streaming=True)
    return path


def test_show_leads_with_the_answer_and_fits_a_screen(db, inspector):
    lines = [" ".join(line.split()) for line in inspector("show", db, LOOKED).stdout.splitlines()]
    assert lines[2:5] == ["answer", "The deploy did it.", "Roll it back."]
    assert len(lines) <= 26
    assert {
        "0 human Why is checkout slow?",
        '3 ai → query_metrics(service="pay")',
        "4 tool query_metrics: p99 is 2.4 s",
        "✓ Find the cause",
        "/report.md 23 lines",
    } <= set(lines)
    whole = inspector("show", db, LOOKED, "--full").stdout
    assert "signature" in whole and "line 19" in whole


def test_a_summary_is_marked_where_it_ends(db, inspector):
    event = inspector("show", db, "summarised", "--json").json["values"]["_summarization_event"]
    lines = inspector("show", db, "summarised").stdout.splitlines()
    (at,) = (at for at, line in enumerate(lines) if "gets a summary in place" in line)
    assert lines[at + 1].split()[0] == str(event["cutoff_index"])


def test_a_file_changes_by_lines_and_a_todo_by_its_text(db, inspector):
    between = "--from", "10", "--to", "13"
    text = inspector("diff", db, LOOKED, *between).stdout
    assert "    line 19\n  - cause: unknown\n  + cause: the deploy\n    end\n" in text
    assert "…19 lines unchanged…" in text and "modified_at" not in text
    assert '"in_progress" → "completed"  Find the cause' in text
    changes = inspector("diff", db, LOOKED, *between, "--json").json["changes"]
    assert 'files["/report.md"].modified_at' in [change["path"] for change in changes]


def test_compare_puts_conversations_side_by_side_from_where_they_part(db, inspector):
    text = inspector("compare", db, PAGED, LOOKED).stdout
    rows = [[side.strip() for side in line.split("│")] for line in text.splitlines() if "│" in line]
    assert rows[0] == ["c23d1b2e", "6a0d1b2e"]
    assert rows[2] == ['→ page_oncall(message="hi")', '→ query_metrics(service="pay")']
    assert "after 3 messages alike" in text and "First a plan" not in text
    assert text.index("+ cause: the deploy") > text.rindex("│")
    assert not any(noise in text for noise in ("signature", "usage", "toolu_", "modified_at"))


def test_streaming_files_and_summaries_make_no_difference(db, inspector):
    document = inspector("compare", db, "summarised", "summarised-streamed", "--json").json
    assert document == {"diverged_at": None, "changes": []}
