"""Esc, x and a signal each end what is under way, and leave nothing behind."""

import asyncio
import os
import runpy
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from inspector.tui.transcript import MOST_ROWS
from tests.support.screen import opened

APP = """\
import os, pathlib, time
from langgraph.graph import START, StateGraph

while os.path.exists("slow"):
    pathlib.Path("importing").touch()
    time.sleep(0.05)


def shout(state):
    pathlib.Path("pid").write_text(str(os.getpid()))
    print("line\\n" * 30_000)
    while True:
        print("again")


graph = StateGraph(dict).add_node(shout).add_edge(START, "shout")
"""
CODE = {"graph": "app.py:graph", "python": sys.executable}


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("app.py").write_text(APP)
    with SqliteSaver.from_conn_string("app.db") as saver:
        graph = runpy.run_path("app.py")["graph"].compile(saver, interrupt_before=["shout"])
        graph.invoke({"x": 1}, {"configurable": {"thread_id": "t"}})


async def test_escape_cancels_an_edit_and_x_stops_a_flood(inspector):
    async with opened("app.db", **CODE) as screen:
        Path("slow").touch()
        Path("app.py").write_text(APP + "\n")
        screen.send("escape", "e", *"__root__.x", "enter", "2", "enter")
        await screen.until("Working…")
        screen.send("escape")
        await screen.until("Nothing was stored")
        Path("slow").unlink()
        await screen.settle()
        assert len(inspector("threads", "app.db", "--json").json) == 1

        await screen.press("9", "r")
        screen.send("enter")
        await screen.until("again", "output")
        await screen.press("x")
        assert "stopped before shout" in screen.status
        await screen.press("home")
        assert "earlier lines dropped" in screen.pane("output")
        assert screen.app.panes.output.rows.size <= MOST_ROWS + 1


@pytest.mark.skipif(os.name == "nt", reason="It needs a pseudo-terminal.")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_restores_the_terminal_and_ends_the_run(name):
    ours, theirs = os.openpty()
    words = ["open", "app.db", "--graph", CODE["graph"], "--python", sys.executable]
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "120", "LINES": "40"}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    seen, deadline = bytearray(), time.monotonic() + 120

    def read_until(condition):
        while not condition():
            assert time.monotonic() < deadline
            if select.select([ours], [], [], 0.05)[0]:
                seen.extend(os.read(ours, 1 << 16))

    program = subprocess.Popen(
        [sys.executable, "-m", "inspector", *words], env=environment, **streams
    )
    try:
        read_until(lambda: b"latest" in seen)
        os.write(ours, b"r\r")
        read_until(lambda: os.path.exists("pid") and os.path.getsize("pid"))
        program.send_signal(number := getattr(signal, name))
        read_until(lambda: b"\x1b[?1049l" in seen and program.poll() is not None)
    finally:
        program.kill()
        os.close(ours)
        os.close(theirs)
    assert program.wait() == 128 + number
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("pid").read_text()), 0)


@pytest.mark.parametrize("turns", [0, 3, 10, 30])
async def test_quitting_while_a_step_is_drawn_is_no_fault(turns, caplog):
    async with opened("app.db", "latest") as screen:
        app = screen.app
        app.set_interval(0.001, app.update_bars)
        screen.send("up", "down")
        for _ in range(turns):
            await asyncio.sleep(0)

    assert (app.return_code, app.faults) == (0, [])
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


@pytest.mark.skipif(sys.platform != "linux", reason="It needs a terminal that can be polled.")
def test_the_screen_ends_when_its_terminal_closes_without_a_signal():
    ours, theirs = os.openpty()
    program = subprocess.Popen(
        [sys.executable, "-m", "inspector", "open", "app.db"],
        env={**os.environ, "TERM": "xterm", "COLUMNS": "120", "LINES": "40"},
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
    )
    os.close(theirs)
    try:
        seen = b""
        while b"latest" not in seen:
            seen += os.read(ours, 1 << 16)
        os.close(ours)
        assert program.wait(120) == 128 + signal.SIGHUP
    finally:
        program.kill()
