"""The product works once it is installed."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_version_and_completion(demo_template, inspector_process):
    assert re.fullmatch(r"inspector, version [\d.]+\n", inspector_process("--version").stdout)
    words = f"inspector show {demo_template} ref"
    asking = {"_INSPECTOR_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": "3"}
    assert inspector_process(env=asking).stdout == "plain,refund-4812\n"


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        wheel.extractall(tmp_path / "site")
    assert (tmp_path / "site/inspector/tui/screen.tcss").exists()

    def python(*words):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        command = [sys.executable, *words]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert str(tmp_path) in python("-c", "import inspector; print(inspector.__file__)")
    python("-m", "inspector", "demo", "--no-open")
    mended = ["resume", "demo.db", "refund-4812", "--at", "3", "--set", "order.discount=0.2"]
    assert "refunded 96.00" in python("-m", "inspector", *mended, "--json")
