"""Writes `stored_calls/` with a released inspector. README.md says how to run it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.promises.questions import lay_out, reply
from tests.support.models import ModelServer

STORED_CALLS = Path(__file__).with_name("stored_calls")
ASKED = {"messages": [{"role": "user", "content": "Refund order 4812, please."}]}


def main(release, folder):
    def inspector(*words):
        command = [sys.executable, "-m", "inspector", *words, "--json"]
        return subprocess.check_output(
            command, cwd=folder, env=os.environ | {"PYTHONPATH": release}
        )

    lay_out(folder)
    inspector("run", "state.db", "--name", "t", "--input", json.dumps(ASKED))
    replay = "verify state.db t --node agent --recorded-replies --write-test test_agent.py"
    inspector(*replay.split())
    (STORED_CALLS / "calls.json").write_bytes(inspector("calls", "state.db", "t"))
    for name in ("state.db", "state.db.calls", "test_agent.db", "test_agent.db.calls"):
        shutil.copyfile(folder / name, STORED_CALLS / name)
    shutil.copyfile(folder / "test_agent.py", STORED_CALLS / "test_agent.py.txt")


if __name__ == "__main__":
    with ModelServer(reply) as server, tempfile.TemporaryDirectory() as folder:
        os.environ["MODEL_URL"] = server.url
        STORED_CALLS.mkdir()
        main(os.path.abspath(sys.argv[1]), Path(folder))
