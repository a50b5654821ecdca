"""The screen offers, once, to allow what the seal has stopped."""

import runpy
import sys
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from tests.support.acting import ACTING
from tests.support.screen import opened

CODE = {"graph": "app.py:builder", "python": sys.executable}


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("app.py").write_text(ACTING.format(ledger="ledger.txt"))
    with SqliteSaver.from_conn_string("app.db") as saver:
        graph = runpy.run_path("app.py")["builder"].compile(saver)
        graph.invoke({"n": 1}, {"configurable": {"thread_id": "t"}})
    return tmp_path / "ledger.txt"


async def test_a_stopped_step_runs_again_once_it_is_allowed(ledger):
    async with opened("app.db", "t", **CODE) as screen:
        await screen.press("v", "enter")
        assert "pay changes ledger.txt, at app.py:8. It was stopped first." in screen.words(
            "dialog"
        )
        assert ledger.read_text() == "paid "

        await screen.press("enter")
        assert ("same" in screen.pane("results"), ledger.read_text()) == (True, "paid paid ")


async def test_a_node_that_is_stepped_through_is_stopped_and_a_no_is_kept(ledger):
    async with opened("app.db", "t", at="0", **CODE) as screen:
        await screen.press("5", "s", "enter", "c")
        assert "It was stopped first." in screen.words("dialog")

        await screen.press("escape", "v")
        assert "stopped" in screen.pane("results")
        assert ("Allow it?" in screen.text, ledger.read_text()) == (False, "paid ")
