"""Reading a run of Deep Agents, made with the real Anthropic client, from `history` alone."""

import contextlib

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver

from inspector.analysis.story.summary import changed_nothing, summarize, summarize_calls
from inspector.history import History
from inspector.sources import open_database
from tests.support.models import ModelServer, Reply

GOOD, BAD = "c23d51f0-7a41-4c0e-9b52-0d6f3e8a1b77", "6a0d9e12-33b8-4f6d-8a10-5c2e7b9d4f01"


@tool
def query_metrics(name: str) -> str:
    """Read a metric."""
    return {"p50": "80 ms"}[name]


def script(request):
    asked, last = request.turns[0].text, request.turns[-1]
    if asked.startswith("Read "):
        metric = asked.split()[1]
        return (
            "It is 80 ms."
            if last.role == "tool"
            else Reply(calls=[("query_metrics", {"name": metric})])
        )
    if last.role == "tool":
        return "Checkout is fine."
    tasks = [("researcher", "p50"), *([("analyst", "p99")] if "slow" in asked else [])]
    todos = [{"content": "Measure it", "status": "in_progress"}]
    return Reply(
        calls=[
            *(("task", {"subagent_type": name, "description": f"Read {m}"}) for name, m in tasks),
            ("write_file", {"file_path": "/notes.md", "content": str(todos)}),
        ]
    )


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    from deepagents import create_deep_agent

    path = str(tmp_path_factory.mktemp("story") / "state.db")
    helpers = [
        {"name": name, "description": name, "system_prompt": name, "tools": [query_metrics]}
        for name in ("researcher", "analyst")
    ]
    with ModelServer(script) as server, SqliteSaver.from_conn_string(path) as saver:
        agent = create_deep_agent(server.client("anthropic"), subagents=helpers, checkpointer=saver)
        for thread, question in ((GOOD, "Is checkout well?"), (BAD, "Why is checkout slow?")):
            with contextlib.suppress(KeyError):
                config = {"configurable": {"thread_id": thread}}
                agent.invoke({"messages": [("user", question)]}, config, durability="sync")
    return path


def test_a_thread_is_found_by_what_was_asked(database, inspector):
    [row] = inspector("threads", database, "--match", "SLOW", "--json").json
    assert (row["thread"], row["title"], row["status"]) == (BAD, "Why is checkout slow?", "error")


def test_the_steps_that_changed_something_tell_the_run(database):
    with open_database(database) as db:
        history = History(db, GOOD)
        told = [c for c in history.branch() if not changed_nothing(history, c)]
        lines = [summarize(history, checkpoint).text for checkpoint in told]
        first = history.values(history.head)["messages"][0]
    assert lines[0] == "human: Is checkout well?"
    assert lines[1].startswith('model → task(subagent_type="researcher", description="Read p50")')
    assert lines[2].startswith("tools ×2: task ▸ researcher ✓; ← write_file: Updated file")
    assert lines[2].endswith("files + /notes.md")
    assert lines[3] == "model: Checkout is fine."
    assert len(told) < len(history.branch())
    assert (first["type"], first["content"]) == ("human", "Is checkout well?")


def test_each_subagent_has_its_name_task_status_and_cost(database, inspector):
    rows = inspector("history", database, BAD[:4], "--json").json
    agents = {row["subagent"]["name"]: row["subagent"] for row in rows if row["subagent"]}
    assert {name: (a["task"], a["status"], a["error"]) for name, a in agents.items()} == {
        "researcher": ("Read p50", "done", None),
        "analyst": ("Read p99", "error", "KeyError('p99')"),
    }
    assert all(agent["seconds"] > 0 for agent in agents.values())
    nodes = inspector("stats", database, BAD, "--json").json["nodes"]
    inner = sum(n["input_tokens"] + n["output_tokens"] for n in nodes if len(n["path"]) > 1)
    assert sum(agent["tokens"] for agent in agents.values()) == inner > 0


def test_a_failed_subagent_comes_first_at_the_end_of_its_run(database):
    with open_database(database) as db:
        history = History(db, BAD)
        spans = summarize_calls(history, history.calls(history.head))
    said = "".join(text for text, _ in spans)
    assert said == "task ▸ analyst ✗ KeyError('p99'); task ▸ researcher ✓"


def test_history_keeps_each_subagents_steps_together(database, inspector):
    lines = [
        row.split("\t")[-1] for row in inspector("history", database, "latest").stdout.splitlines()
    ]
    start = next(at for at, line in enumerate(lines) if line.startswith("▸ analyst ✗"))
    inside = []
    for line in lines[start + 1 :]:
        if not line.startswith("│ "):
            break
        inside.append(line)
    assert "│ human: Read p99" in inside
    assert inside[-1].endswith("✗ error  tools: KeyError('p99')")
    assert not any("p50" in line for line in inside)
