"""Forking and running from the screen, with a real child process."""

import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from textual.events import Key

from sample_graphs import refund
from sample_graphs.catalogue import SAMPLES
from tests.support.commands import INSPECTOR
from tests.support.forking import run_pytest
from tests.support.screen import SIZES, opened

SHOP = """\
import os, time
from typing import TypedDict
from langgraph.graph import START, StateGraph


class Cart(TypedDict):
    price: int
    people: int
    share: float
    note: str


def weigh(state: Cart):
    print("weighing")
    return {"price": state["price"] + 2}


def split(state: Cart):
    while os.path.exists("hang"):
        print("hanging", flush=True)
        time.sleep(1)
    return {"share": state["price"] / state["people"]}


def report(state: Cart):
    return {"note": f"each pays {state['share']}"}


graph = StateGraph(Cart).add_sequence([weigh, split, report]).add_edge(START, "weigh").compile()
"""


def rows(database, thread):
    with closing(sqlite3.connect(database)) as db:
        select = "SELECT * FROM {} WHERE thread_id = ? ORDER BY rowid"
        return [
            db.execute(select.format(t), [thread]).fetchall() for t in ("checkpoints", "writes")
        ]


@pytest.fixture(scope="module")
def shop_template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "shop.py").write_text(SHOP)
    (folder / "langgraph.json").write_text('{"graphs": {"shop": "shop.py:graph"}}')
    words = ["run", "state.db", "--name", "cart", "--input", '{"price": 10, "people": 0}']
    failed = subprocess.run([*INSPECTOR, *words], cwd=folder, check=False)
    assert failed.returncode == 1
    return folder


@pytest.fixture
def shop(shop_template, tmp_path, monkeypatch):
    folder = shutil.copytree(shop_template, tmp_path / "shop")
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize("size", SIZES)
async def test_the_second_tour_in_the_readme(demo_db, size):
    original = rows(demo_db, "refund-4812")
    async with opened(demo_db, size=size, load_code=True) as screen:
        await screen.press("b", *"order.total < 0", "enter", "C")
        assert "became true" in screen.status
        assert "order.total  120.0 → -2280.0" in screen.pane("changes")
        await screen.press("2", "down", "right", "down", "down", "down", "down", "B")
        assert "coupon ~ order.discount 0.0 → 20" in screen.words("results")
        await screen.press("enter", "e", *"0.2", "enter")
        assert "refund-4812-fork-1 › step 3" in screen.title
        assert "discount  0.2" in screen.pane("state")
        await screen.press("r")
        for promise in ("price, stock", "refund-4812-fork-1", "act on the real world"):
            assert promise in screen.words("dialog")
        await screen.press("enter")
        assert "refund-4812-fork-1 is done" in screen.status
        assert "└ ✓ fork-1" in screen.pane("threads")
        await screen.press("=", "z")
        assert "They diverge at step 3." in screen.pane("results")
        assert "-2280.0 → 96.0" in screen.pane("results")
    assert rows(demo_db, "refund-4812") == original


async def test_a_fork_is_drawn_under_its_origin_and_its_edit_is_the_users(demo_db):
    async with opened(demo_db, "refund-4812", at="3") as screen:
        await screen.press("1", "e")
        await screen.enter("0.2")
        assert "○─╮ 3 coupon" in screen.words("timeline")
        assert "✎ 3 refund-4812-fork-1 edited order.discount" in screen.words("timeline")
        await screen.press("B")
        assert re.search(
            r"user ~ \S+ 20 → 0.2 step 3 .* coupon ~ \S+ 0.0 → 20", screen.words("results")
        )


async def test_an_edit_that_the_schema_rejects_stores_nothing(demo_db, inspector):
    before = inspector("threads", demo_db, "--json").json
    async with opened(demo_db, "invoice-88") as screen:
        await screen.press("e")
        await screen.enter("costumer")
        await screen.enter("x")
        assert "Did you mean 'customer'?" in screen.words("dialog")
    assert inspector("threads", demo_db, "--json").json == before


async def test_an_interrupt_is_answered_from_its_choices_and_asks_again(demo_db):
    async with opened(demo_db, "notice-7") as screen:
        await screen.press("a")
        assert "Publish draft 1?" in screen.text
        await screen.press("down", "enter", "enter")
        assert "Publish draft 2?" in screen.text
        await screen.press("enter")
        assert '+ outcome  "published"' in screen.pane("changes")
        assert "from the code" in screen.pane("graph")
        assert "discard" in screen.pane("graph")


async def test_one_of_several_interrupts_is_answered(demo_db, inspector):
    async with opened(demo_db, "contract-2") as screen:
        await screen.press("a")
        await screen.click("Does security agree?", "dialog")
        await screen.enter("true")
        await screen.press("enter")
        assert "your answer" in screen.text
    fork = inspector("threads", demo_db, "--contains", "fork", "--json").json[0]
    assert [i["value"]["question"] for i in fork["interrupts"]] == ["Does finance agree?"]


async def test_live_stepping_executes_only_when_asked(demo_db, inspector):
    async with opened(demo_db, "release-1", at="0") as screen:
        await screen.press("L", "enter")
        assert "LIVE" in screen.status
        assert inspector("threads", demo_db, "--contains", "fork", "--json").json == []
        await screen.press("n")
        assert "release-1-fork-1 › step 1" in screen.title
        await screen.press("s", "n")
        assert "fork-1 › deploy › step 1" in screen.title
        await screen.press("p", "n")
        assert "The live run is at another step." in screen.status
        await screen.press("G", "b")
        await screen.enter("traffic == 5")
        await screen.press("c")
        assert "traffic == 5 became true" in screen.status
        await screen.press("o")
        await screen.enter("true")
        await screen.press("o")
        assert "fork-1 › deploy › step 2" in screen.title
        await screen.press("x", "n")
        assert "RECORDED" in screen.status
        assert "the end of the recording" in screen.status
        await screen.press("r")
        assert "fork-1 is done" in screen.status


async def test_run_to_a_node_streams_tokens_and_a_new_turn_follows(demo_db):
    async with opened(demo_db, "weather-1", at="0", load_code=True) as screen:
        await screen.perform("Run to a node")
        await screen.press("down", "enter", "enter")
        assert "LIVE" in screen.status
        await screen.press("1")
        assert "Next: tools" in screen.words("changes")
        await screen.press("c", "9")
        assert "model │ Tomorrow: sunny" in screen.pane("output")
        await screen.press("I")
        screen.app.focused.value = '{"messages": [["user", "And the weather in Oslo?"]]}'
        await screen.press("ctrl+s", "3")
        assert "Oslo" in screen.pane("messages")


async def test_a_new_thread_starts_from_the_input_schema(demo_db):
    async with opened(demo_db, "slug-1") as screen:
        await screen.perform("Start a new thread")
        assert '{"title": ""}' in screen.text
        await screen.enter('{"title": "Hello There"}')
        promised = re.search(r"run-\w+", screen.pane("dialog"))[0]
        await screen.press("enter")
        assert f"{promised} is done" in screen.status
        assert "hello-there" in screen.pane("changes")


async def test_the_loaded_graph_makes_a_rebuilt_value_exact(demo_template):
    async with opened(demo_template, "journal-9", at="2") as screen:
        await screen.press("2")
        assert "rebuilt" in screen.pane("state")
        await screen.press("l")
        assert "rebuilt" not in screen.pane("state")
        assert "day 1: walked 3 km" in screen.pane("state")


async def test_edit_and_continue(shop, monkeypatch):
    original = rows("state.db", "cart")
    mend = """sed -i -e 's|/ state\\["people"\\]|/ max(state["people"], 1)|'"""
    (shop / "editor").write_text(f'echo "$1" > line\n{mend} "$2"\n')
    monkeypatch.setenv("VISUAL", f"sh {shop / 'editor'}")
    async with opened("state.db") as screen:
        await screen.press("l", "5", "v", "enter")
        assert "def split(state: Cart):" in screen.pane("source")
        assert "ZeroDivisionError: division by zero shop.py:22 in split" in screen.words("results")

        (shop / "shop.py").write_text(SHOP + "def broken(:\n")
        await screen.until("the saved code does not load")
        await screen.until("SyntaxError", "output")
        (shop / "shop.py").write_text(SHOP)
        await screen.until("Reloaded")

        await screen.perform("on every save")
        await screen.press("5", "E")
        assert (shop / "line").read_text() == "+18\n"
        await screen.until("+ share  12.0", "results")
        await screen.settle()
        await screen.press("L", "enter", "n", "c", "1")
        assert "each pays 12.0" in screen.pane("changes")
        await screen.press("p")
        await screen.perform("Write a test")
        await screen.press("enter")
        assert "Wrote test_split_step.py" in screen.status
    assert rows("state.db", "cart") == original
    assert "1 passed" in run_pytest(shop / "test_split_step.py")


async def test_a_failure_shows_the_users_line_and_prints_are_by_node(shop):
    async with opened("state.db", "cart", at="0") as screen:
        await screen.press("r", "enter")
        assert "division by zero shop.py:22 in split" in screen.words("output")
        await screen.press("9", "home")
        assert "weigh │ weighing" in screen.pane("output")


async def test_a_node_that_hangs_is_stopped(shop):
    (shop / "hang").touch()
    async with opened("state.db") as screen:
        await screen.press("9", "r")
        await screen.pilot.press("enter")
        await screen.until("hanging", "output")
        assert "RUNNING" in screen.status
        await screen.press("x")
        assert "RECORDED" in screen.status
        assert "stopped before split" in screen.status


async def test_a_run_is_paused_after_the_step_in_hand(shop):
    (shop / "hang").touch()
    (shop / "shop.py").write_text(SHOP.replace('/ state["people"]', "/ 2"))
    async with opened("state.db") as screen:
        await screen.press("9", "r")
        await screen.pilot.press("enter")
        await screen.until("hanging", "output")
        await screen.pilot.press("space")
        await screen.until("Pausing")
        (shop / "hang").unlink()
        await screen.settle()
        assert "LIVE" in screen.status
        assert re.search("by split .* Next: report", screen.words("changes"))


async def test_the_runs_settings_reach_the_run(shop):
    async with opened("state.db", "cart", at="0") as screen:
        await screen.perform("Set the run's context")
        await screen.press("tab")
        await screen.enter("[1]")
        assert "not a JSON object" in screen.words("dialog")
        screen.app.focused.value = '{"region": "north"}'
        await screen.press("tab", "tab")
        await screen.enter("weigh")
        await screen.press("r", "enter", "2", "end", "enter", "9", "home")
        assert "weigh is not reused, since the config region differs" in screen.pane("output")
        assert 'region  "north"' in screen.pane("state")


async def test_pdb_stops_in_the_node_with_its_input(shop):
    async with opened("state.db") as screen:
        await screen.perform("in pdb")
        await screen.pilot.press("enter")
        await screen.until("split()", "output")
        await screen.pilot.press(*"state", "enter")
        await screen.until("'people': 0", "output")
        await screen.pilot.press("c")
        await screen.press("enter")
        assert "failed" in screen.pane("results")


async def test_it_asks_where_the_graph_is(shop):
    (shop / "langgraph.json").unlink()
    async with opened("state.db") as screen:
        await screen.press("r")
        assert "Where is the graph?" in screen.text
        await screen.enter("shop.py:graph")
        assert "shop.py:graph" in screen.title


async def test_a_servers_thread_is_run_in_a_local_file(postgres_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = {"configurable": {"thread_id": "live"}}
    with PostgresSaver.from_conn_string(postgres_url) as saver:
        saver.setup()
        with pytest.raises(ValueError, match="the bank refused"):
            refund.builder.compile(saver).invoke(SAMPLES[-1].input, config)
        before = list(saver.list(None))
        async with opened(postgres_url, "live", at="3", graph=f"{refund.__file__}:graph") as screen:
            await screen.press("1", "e")
            await screen.enter("0.2")
            await screen.press("r", "enter")
            assert "inspector-forks.db › live-fork-1" in screen.title
            assert "is done" in screen.status
            assert re.search(r"✗ live.*\n.*└ . fork-1", screen.pane("threads"))
            await screen.press("=")
            assert "They diverge" in screen.pane("results")
        assert list(saver.list(None)) == before


async def test_keys_that_are_typed_ahead_go_where_they_were_meant(demo_db):
    tour = ["b", *"order.total<0", "enter", "C", "2", "down", "right", *["down"] * 4, "B", "enter"]
    async with opened(demo_db, size=(80, 24)) as screen:
        for key in [*tour, "e", *"0.2", "enter", "r", "enter"]:
            character = key if len(key) == 1 else None
            screen.app.post_message(Key(key, character))
        await screen.settle()
        assert "refund-4812-fork-1 is done" in screen.status
