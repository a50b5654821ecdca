"""`inspector mcp`, through the SDK's own client on standard input and output."""

import os
import re
import sys
from contextlib import asynccontextmanager

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from mcp import Client
from mcp.client.stdio import StdioServerParameters

from tests.replay.conftest import stored_rows

READING = {"threads", "problems", "history", "show", "diff", "blame", "search", "calls", "why"}


@asynccontextmanager
async def served(db, *options):
    words = ["-m", "inspector", "mcp", str(db), *options]
    server = StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))
    async with Client(server) as client:

        async def ask(tool, *, fails=False, progress=None, **arguments):
            result = await client.call_tool(tool, arguments, progress_callback=progress)
            (part,) = result.content
            assert bool(result.is_error) == fails, part.text
            return part.text

        yield ask, {tool.name for tool in (await client.list_tools()).tools}


async def test_reading_tools_answer_in_pages_and_run_nothing(demo_db):
    numbers = list(range(5000))
    with SqliteSaver.from_conn_string(str(demo_db)) as saver:
        builder = StateGraph(dict).add_node("a", lambda state: {"numbers": numbers})
        builder.add_edge(START, "a").compile(saver).invoke(
            {}, {"configurable": {"thread_id": "big"}}
        )
    before = stored_rows(demo_db)

    async with served(demo_db) as (ask, tools):
        assert tools == READING
        assert "refund-4812" in await ask("threads", status="error")
        assert "error" in await ask("problems")
        told = await ask("history", thread="refund-4812")
        assert told.index("mend") < told.index("look_up")
        assert "coupon" in await ask("blame", thread="refund-4812", path="order.discount")
        assert "20" in await ask("show", thread="refund-4812", at=3, path="order.discount")
        assert "discount" in await ask("diff", thread="refund-4812", at="3")
        assert "was not found" in await ask("search", text="--reveal")
        assert "No call is on record" in await ask("calls", thread="big")
        why = {"thread": "return-1207", "says": "180 days"}
        assert "Every purchase" in await ask("why", **why)
        assert "--allow-run" in await ask("why", **why, prove=True, fails=True)
        assert "no thread" in await ask("show", thread="nowhere", fails=True)
        assert "no argument 'step'" in await ask("show", thread="big", step=0, fails=True)

        assert "There is more" in await ask("show", thread="big")
        whole, offset = "", "0"
        while offset:
            page = await ask("show", thread="big", path="__root__.numbers", offset=int(offset))
            assert len(page) < 8200
            text, offset = re.fullmatch(r"(.*?)(?:\n\[There.*=(\d+)\.\])?", page, re.S).groups()
            whole += text
        assert list(map(int, re.findall(r"\d+", whole))) == numbers

    assert stored_rows(demo_db) == before


async def test_with_leave_to_run_an_agent_checks_its_fix_on_a_new_fork(demo_db):
    before = stored_rows(demo_db, "refund-4812")

    async with served(demo_db, "--allow-run") as (ask, tools):
        assert tools == READING | {"verify", "resume"}
        proved = await ask("why", thread="return-1207", says="180 days", prove=True, budget=2)
        assert "of at most 2" in proved and "The budget ran out" in proved
        assert "1 same" in await ask("verify", thread="refund-4812", node="coupon")
        first = await ask(
            "resume", thread="refund-4812", at=3, set={"order.discount": 0.2}, steps=1
        )
        fork = re.search(r"mcp-\w+", first)[0]
        stopped = stored_rows(demo_db, fork)
        assert "refunded 96.00" in await ask("resume", thread=fork)
        refused = await ask("resume", thread=fork, set={"a=@b": 1}, fails=True)
        assert "no channel 'a=@b'" in refused

    assert (stored_rows(demo_db, "refund-4812"), stored_rows(demo_db, fork)) == (before, stopped)


async def test_a_run_reports_progress_until_it_ends(inspector, tmp_path):
    heard = tmp_path / "heard"
    (tmp_path / "app.py").write_text(f"""
import os, time
from langgraph.graph import START, StateGraph

def wait(state):
    while not os.path.exists({str(heard)!r}):
        time.sleep(0.05)

builder = StateGraph(dict).add_sequence([("begin", lambda state: state), wait])
graph = builder.add_edge(START, "begin").compile()
""")
    db, graph = tmp_path / "app.db", f"--graph={tmp_path / 'app.py'}:graph"
    inspector("run", db, graph, "--input={}", "--steps=1")

    async def hear(*_):
        heard.touch()

    async with served(db, "--allow-run", graph) as (ask, _):
        assert (await ask("resume", thread="latest", progress=hear)).startswith("done")


async def test_only_the_servers_own_option_lets_an_act_through(inspector, tmp_path, monkeypatch):
    allowed, other = tmp_path / "allowed.txt", tmp_path / "other.txt"
    (tmp_path / "app.py").write_text(f"""
from pathlib import Path
from langgraph.graph import START, StateGraph

nodes = [
    ("allowed", lambda state: Path({str(allowed)!r}).touch() or state),
    ("other", lambda state: Path({str(other)!r}).touch() or state),
]
graph = StateGraph(dict).add_sequence(nodes).add_edge(START, "allowed").compile()
""")
    db, graph = tmp_path / "app.db", f"--graph={tmp_path / 'app.py'}:graph"
    inspector("run", db, graph, "--input={}")
    allowed.unlink()
    other.unlink()
    monkeypatch.setenv("INSPECTOR_ALLOW", "all")

    async with served(db, "--allow-run", graph, f"--allow={allowed}") as (ask, _):
        assert "no argument 'allow'" in await ask(
            "verify", thread="latest", allow="all", fails=True
        )
        verified = await ask("verify", thread="latest")

    assert "1 same" in verified and "1 stopped" in verified
    assert (allowed.exists(), other.exists()) == (True, False)


def test_a_wrong_address_and_a_saver_without_leave_are_refused_at_once(inspector):
    assert "There is no file" in inspector("mcp", "nowhere.db").stderr
    assert "runs its code" in inspector("mcp", "saver:app.py:saver").stderr
