"""`inspector demo` on a real terminal, from its first line to running the graph."""

import os
import select
import subprocess

import pytest

from tests.support.commands import INSPECTOR

pty = pytest.importorskip("pty", reason="Windows has no such terminal")


def test_the_demo_opens_runs_its_graph_and_gives_the_terminal_back(tmp_path):
    ours, theirs = pty.openpty()
    size = {"TERM": "xterm-256color", "COLUMNS": "160", "LINES": "48"}

    def press(key, *, until):
        os.write(ours, key)
        seen = b""
        while until not in seen:
            assert select.select([ours], [], [], 120)[0], seen[-3000:].decode(errors="replace")
            seen += os.read(ours, 1 << 16)

    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    demo = subprocess.Popen([*INSPECTOR, "demo"], cwd=tmp_path, env=os.environ | size, **streams)
    try:
        press(b"", until=b"RECORDED")
        press(b"r", until=b"-fork-1")
        demo.terminate()
        press(b"", until=b"\x1b[?1049l")
        assert demo.wait(60) == 143
    finally:
        demo.kill()
        os.close(ours)
        os.close(theirs)
