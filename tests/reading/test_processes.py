"""Reading commands as processes: what they import, and how they end."""

import os
import signal
import subprocess

import pytest

from tests.support.commands import INSPECTOR, posix_only

HEAVY = {"langgraph", "langchain_core", "pydantic", "rich", "textual", "psycopg", "numpy"}


@pytest.mark.parametrize(
    "words", [["threads"], ["history", "t", "--full"], ["show", "t", "--json"]], ids=" ".join
)
def test_reading_imports_neither_langgraph_nor_the_screen(words, sqlite, inspector_process):
    sqlite.count_to(2)
    outcome = inspector_process(
        words[0], sqlite.target, *words[1:], env={"PYTHONPROFILEIMPORTTIME": "1"}
    )
    modules = (line.rpartition("|")[2].strip() for line in outcome.stderr.splitlines())
    packages = {module.partition(".")[0] for module in modules}
    assert (outcome.status, packages & (HEAVY | {"msgspec"})) == (0, {"msgspec"})


@pytest.fixture(params=[[], ["--json"]], ids=["text", "json"])
def printing(request, sqlite):
    """A command that has begun to print more than a pipe holds."""
    sqlite.store(list(range(100_000)))
    command = [*INSPECTOR, "history", sqlite.target, "t", "--full", *request.param]
    # A test run in the background hands down an ignored SIGINT.
    heeding = None if os.name == "nt" else lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=heeding
    ) as process:
        assert process.stdout.read(1)
        yield process


def test_a_closed_pipe_ends_it_quietly(printing):
    printing.stdout.close()
    assert (printing.stderr.read(), printing.wait()) == (b"", 1)


@posix_only
def test_ctrl_c_ends_it_quietly(printing):
    printing.send_signal(signal.SIGINT)
    _, errors = printing.communicate()
    assert (errors, printing.returncode) == (b"", 130)


def test_output_survives_a_terminal_that_is_not_utf8(sqlite, inspector_process):
    sqlite.count_to(1, "환불")
    ascii_only = {"PYTHONIOENCODING": "ascii"}
    assert r"\ud658" in inspector_process("threads", sqlite.target, env=ascii_only).stdout
    listed = inspector_process("threads", sqlite.target, "--json", env=ascii_only)
    assert listed.json[0]["thread"] == "환불"
