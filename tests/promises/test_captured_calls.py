"""Calls that were captured in format 1 still open, and answer today's requests."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.promises.make_calls import STORED_CALLS
from tests.promises.questions import lay_out, reply
from tests.promises.test_promises import only_the_keys_of
from tests.support.models import ModelServer


@pytest.fixture
def server(tmp_path, monkeypatch):
    shutil.copytree(STORED_CALLS, tmp_path, dirs_exist_ok=True)
    lay_out(tmp_path)
    monkeypatch.chdir(tmp_path)
    with ModelServer(reply) as server:
        monkeypatch.setenv("MODEL_URL", server.url)
        yield server


def test_they_open_and_replay_beside_calls_of_todays_format(server, inspector):
    released = json.loads((STORED_CALLS / "calls.json").read_bytes())

    replayed = inspector("resume", "state.db", "t", "--at", "0", "--recorded-replies", "--json")

    assert (replayed.json["status"], server.requests) == ("interrupted", [])
    assert "by its place" not in replayed.stderr
    (new,) = inspector("calls", "state.db", replayed.json["thread"], "--json").json
    assert new["http"]["path"] == "/chat/completions"
    assert (
        only_the_keys_of(released, inspector("calls", "state.db", "t", "--json").json) == released
    )


def test_a_written_test_with_its_file_of_calls_passes(server, tmp_path):
    (tmp_path / "test_agent.py.txt").rename("test_agent.py")
    alone = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    done = subprocess.run([sys.executable, "-m", "pytest"], env=alone, capture_output=True)

    assert (b" 1 passed" in done.stdout, server.requests) == (True, []), done.stdout
