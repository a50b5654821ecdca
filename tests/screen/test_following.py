"""The screen beside an app that is writing, and on what else users' databases hold."""

import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send
from psycopg import connect

from tests.support.screen import opened


class State(TypedDict):
    log: Annotated[list, operator.add]
    value: object


def one_node(name="note", action=lambda state: {"log": ["noted"]}):
    return StateGraph(State).add_node(name, action).add_edge(START, name)


def thread(name):
    return {"configurable": {"thread_id": name}, "recursion_limit": 1000}


@pytest.fixture
def sqlite(tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "app.db")) as saver:
        saver.setup()
        yield tmp_path / "app.db", saver


@pytest.fixture
def postgres(postgres_url):
    with PostgresSaver.from_conn_string(postgres_url) as saver:
        saver.setup()
        yield postgres_url, saver


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
async def test_new_threads_and_steps_appear_and_the_cursor_moves_only_from_the_head(request, kind):
    target, saver = request.getfixturevalue(kind)
    graph = one_node().compile(saver)
    async with opened(target) as screen:
        assert "No threads yet" in screen.pane("threads")
        graph.invoke({"log": []}, thread("first"))
        await screen.until("first › step 1")
        graph.invoke({"log": ["again"]}, thread("first"))
        await screen.until("first › turn 2 › step 4")
        await screen.press("p")
        graph.invoke({"log": []}, thread("first"))
        graph.invoke({"log": []}, thread("second"))
        await screen.until("✓ second", "threads")
        await screen.until("7 note", "timeline")
        assert "first › turn 2 › step 3" in screen.title


async def test_a_lost_connection_is_reported_and_taken_up_again(postgres):
    url, saver = postgres
    one_node().compile(saver).invoke({"log": []}, thread("first"))
    name = saver.conn.info.dbname
    async with opened(url) as screen:
        with connect(url, dbname="postgres", autocommit=True) as admin:
            admin.execute(f'ALTER DATABASE "{name}" ALLOW_CONNECTIONS false')
            admin.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                " WHERE application_name = 'inspector'"
            )
            await screen.until("connection lost")
            admin.execute(f'ALTER DATABASE "{name}" ALLOW_CONNECTIONS true')
        one_node().compile(saver).invoke({"log": []}, thread("second"))
        await screen.until("✓ second", "threads")


async def test_a_thread_that_is_deleted_says_so(sqlite):
    path, saver = sqlite
    one_node().compile(saver).invoke({"log": []}, thread("first"))
    async with opened(path) as screen:
        saver.delete_thread("first")
        await screen.until("first has been deleted")


async def test_markup_and_escapes_stay_text(sqlite):
    path, saver = sqlite
    hostile = "[red]x[/]\x1b[2J"
    graph = one_node(hostile, lambda state: {"value": {hostile: hostile}}).compile(saver)
    graph.invoke({"log": []}, {**thread(hostile), "metadata": {"api_key": "hunter2"}})
    async with opened(path) as screen:
        for pane in ("threads", "timeline", "changes", "graph"):
            assert "[red]x[/]\\x1b[2J" in screen.pane(pane)
        for key in "234571fe":
            await screen.press(key)
            assert "\x1b" not in screen.text
            assert "hunter2" not in screen.text
            await screen.press("escape")


async def test_huge_values_and_fan_outs_are_paged(sqlite):
    path, saver = sqlite
    builder = StateGraph(State).add_node("work", lambda n: {"log": [n]}, input_schema=int)
    builder.add_conditional_edges(START, lambda _: [Send("work", n) for n in range(1000)])
    value = {"text": "word " * 10_000_000, "items": list(range(100_000))}
    builder.compile(saver).invoke({"value": value}, thread("big"))
    async with opened(path) as screen:
        assert "work ×1,000" in screen.pane("timeline")
        await screen.press("2", "down", "enter", "down", "down", "enter", "end")
        assert "[99999]  99999" in screen.pane("state")
        assert "99,880 more items" in screen.pane("state")
        await screen.press("home", "down", "down", "enter", "p", "1")
        assert "step 0" in screen.title


async def test_a_long_thread_opens_on_its_newest_steps_and_fills_in(sqlite):
    path, saver = sqlite
    builder = one_node(action=lambda state: {"value": state["value"] + 1})
    builder.add_conditional_edges("note", lambda s: "note" if s["value"] < 400 else "__end__")
    builder.compile(saver).invoke({"value": 0}, thread("deep"))
    async with opened(path) as screen:
        assert "399 → 400" in screen.pane("changes")
        await screen.press("home")
        assert "step -1" in screen.title
        await screen.press("#")
        await screen.enter("200")
        assert "199 → 200" in screen.pane("changes")
