"""A real Deep Agent, with a real client and a subagent that fails, as its author meets it."""

import random
import runpy
import shutil
import uuid
from itertools import chain
from typing import TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.sqlite import SqliteSaver

from inspector.tui.panes.folds import Folds
from sample_graphs.catalogue import OUTAGE_REPORT
from tests.analysis.recording import record, stages
from tests.support.models import ModelServer, Reply
from tests.support.screen import opened

APP = '''
from deepagents import create_deep_agent
from langchain.agents.middleware import TodoListMiddleware

METRICS = {"checkout": {"p50": "0.2 s"}}
PROMPT = "You are on call. Find causes."


def query_metrics(service: str) -> str:
    """Read a service's latency."""
    return METRICS[service]["p99"]


def search_logs(service: str) -> str:
    """Read a service's errors."""
    return "a deploy at 14:02"


SUBAGENTS = [
    {"name": name, "description": name, "system_prompt": f"You are the {name}.", "tools": [tool]}
    for name, tool in (("researcher", search_logs), ("analyst", query_metrics))
]
graph = create_deep_agent(
    model, system_prompt=PROMPT, subagents=SUBAGENTS, middleware=[TodoListMiddleware()]
)
'''


class State(TypedDict):
    messages: list
    _summarization_event: dict
    n: int


def script(request):
    results = [turn.text for turn in request.turns if turn.role == "tool"]
    if "task" not in request.tools:
        tool = "query_metrics" if "analyst" in request.system else "search_logs"
        return f"Found {results[0]}." if results else Reply(calls=[(tool, {"service": "checkout"})])
    if "slow" not in request.turns[0].text:
        return "It has shipped."
    if not results:
        todos = [{"content": "Find the cause", "status": "in_progress"}]
        logs = {"description": "Read the logs", "subagent_type": "researcher"}
        return Reply(calls=[("write_todos", {"todos": todos}), ("task", logs)], reasoning="A plan.")
    if len(results) == 2:
        return Reply(calls=[("task", {"description": "Measure p99", "subagent_type": "analyst"})])
    return f"The deploy slowed it. {results[-1]}"


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("oncall"), random.Random(0)
    with ModelServer(script) as server:
        (folder / "app.py").write_text(server.client_source("anthropic") + APP)
        (folder / "langgraph.json").write_text('{"graphs": {"agent": "app.py:graph"}}')
        graph = runpy.run_path(str(folder / "app.py"))["graph"]
        with SqliteSaver.from_conn_string(str(folder / "state.db")) as graph.checkpointer:
            graph.checkpointer.conn.execute("PRAGMA synchronous=OFF")
            for number in range(50):
                thread = str(uuid.UUID(int=rng.getrandbits(128), version=4))
                config = {"configurable": {"thread_id": thread}}
                if number == 3:
                    with pytest.raises(KeyError):
                        graph.invoke({"messages": [("user", "Why is checkout slow?")]}, config)
                else:
                    graph.invoke({"messages": [("user", f"Where is order {number}?")]}, config)
        yield folder


@pytest.fixture
def project(template, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(template, tmp_path / "oncall"))
    return tmp_path / "oncall"


async def find_the_thread(screen):
    await screen.press("t", "/")
    await screen.enter("checkout slow")
    await screen.press("enter")


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_a_user_finds_the_thread_reads_it_and_reaches_the_failed_subagent(project, size):
    async with opened(project / "state.db", size=size) as screen:
        assert "✓ Where is order 4" in screen.pane("threads")
        assert "checkout" not in screen.text
        await find_the_thread(screen)
        assert "1 of 50" in screen.pane("threads")

        story = screen.words("timeline")
        assert "human Why is checkout slow?" in story
        assert "model → write_todos(" in story
        assert "task ▸ researcher ✓" in story
        assert '→ task(description="Measure p99"' in story
        assert "task ▸ analyst ✗ KeyError('p99')" in story
        assert "before_agent" not in story

        await screen.press("s")
        assert "analyst" in screen.pane("stack")
        assert '→ query_metrics(service="checkout")' in screen.words("timeline")
        assert "✗ tools: KeyError('p99')" in screen.words("timeline")


async def test_the_subagent_s_tool_is_mended_and_the_thread_resumed(project):
    async with opened(project / "state.db") as screen:
        await find_the_thread(screen)
        observed = screen.pane("graph").splitlines()[1:-1]
        assert "Middleware" not in screen.pane("graph")
        await screen.press("l", "5")
        assert "from the code" in screen.pane("graph")
        assert screen.pane("graph").splitlines()[1:-1] == observed
        app = project / "app.py"
        line = app.read_text().partition("def query_metrics(")[0].count("\n") + 1
        assert f"app.py:{line} " in screen.pane("source")

        app.write_text(app.read_text().replace('"p50": "0.2 s"', '"p99": "2.4 s"'))
        await screen.press("r", "enter")
        await screen.until("is done")
        story = screen.words("timeline")
        assert "task ▸ analyst ✓" in story
        assert "The deploy slowed it. Found 2.4 s." in story

        await screen.press("=", "z")
        rows = screen.pane("results").splitlines()
        at = next(at for at, row in enumerate(rows) if "after 5 messages alike" in row)
        assert "(original)" in rows[at + 1] and "(fork)" in rows[at + 1]
        assert "│ tool   Found 2.4 s." in rows[at + 2]


async def test_folded_steps_unfold_and_the_cursor_s_own_step_is_drawn(demo_template):
    async with opened(demo_template, OUTAGE_REPORT) as screen:
        assert "before_agent" not in screen.text and "2 middleware hidden" in screen.pane("graph")
        assert "⚠ Write up this morning" in screen.pane("threads")
        await screen.press("#")
        await screen.enter("1")
        assert "▶ ○ 1 RequestMiddleware.before_agent no change" in screen.words("timeline")
        await screen.press("n")
        assert "before_agent" not in screen.pane("timeline")
        await screen.perform("Unfold or fold")
        assert screen.pane("timeline").count("after_model") == 4
        assert "Request" in screen.pane("graph")


async def test_subagents_files_and_todos_read_as_what_they_are(demo_template):
    async with opened(demo_template, OUTAGE_REPORT, at="7") as screen:
        await screen.press("s")
        choices = screen.words("dialog")
        assert "researcher ✓" in choices and "Read the logs of payments" in choices
        assert "analyst ✗ KeyError('p99')" in choices and " tok " in choices
        await screen.press("escape", "G", "2")
        assert "todos 2 of 2 done" in screen.words("state")
        await screen.select("files")
        await screen.press("enter", "down", "enter")
        assert "/report.md 7 lines # The payments outage" in screen.words("state")
        await screen.press("P", "z")
        assert "1 thread, last" in screen.pane("results")


async def test_messages_mark_a_summary_and_hide_nothing(tmp_path):
    broken = [{"name": "find", "args": '{"city": "Os', "id": "c", "error": "unclosed"}]
    reply = AIMessage(
        [{"type": "thinking", "thinking": "Trains, then."}],
        invalid_tool_calls=broken,
        response_metadata={"stop_reason": "max_tokens"},
    )
    event = {"cutoff_index": 1, "summary_message": HumanMessage("They want to travel.")}
    update = {"messages": [HumanMessage("Oslo?"), reply], "_summarization_event": event}
    record(tmp_path / "state.db", stages(State, {"model": update}), {"messages": []})
    async with opened(tmp_path / "state.db") as screen:
        await screen.press("3")
        assert (
            "Oslo? ── the model gets a summary in place of the first message They want to travel."
            ' ai [1] ∴ Trains, then. → find [did not parse]: {"city": "Os'
            " ⚠ the reply was cut off (max_tokens)"
        ) in screen.words("messages")


async def test_a_long_run_of_idle_steps_folds_into_one_row(tmp_path):
    steps = [{f"idle{n}": lambda state: None} for n in range(120)]
    graph = stages(State, *steps, {"last": {"n": 2}})
    record(tmp_path / "state.db", graph, {"n": 1})
    async with opened(tmp_path / "state.db") as screen:
        await screen.until("120 steps that changed nothing", "timeline")
        await screen.press("up", "enter")
        assert "idle0" in screen.pane("timeline")


def test_folds_map_rows_and_entries_both_ways():
    rng = random.Random(0)
    for _ in range(300):
        size = rng.randrange(1, 15)
        folded = {at for at in range(size) if rng.random() < 0.5}
        start = rng.randrange(size)
        turns = [turn for turn in [range(start, min(start + 3, size))] if len(turn) > 1]
        folded -= {*chain(*turns)}
        folds = Folds(size, folded, turns)
        rows = [folds.entries_at(row) for row in range(folds.size)]
        lone = {at for at in folded if not {at - 1, at + 1} & folded}
        assert [at for run in rows for at in run] == [at for at in range(size) if at not in lone]
        assert all((len(run) > 1) == (run.start in folded or run in turns) for run in rows)
        assert all(folds.row_of(at) == row for row, run in enumerate(rows) for at in run)
