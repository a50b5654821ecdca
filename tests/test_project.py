"""The docs agree with the product, and the product works once it is installed."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from docs import make_keys
from inspector.cli.main import COMMANDS

ROOT = Path(__file__).parents[1]


def test_the_list_of_keys_is_current():
    assert make_keys.PAGE.read_text(encoding="utf-8") == make_keys.page(), "run `make docs`"


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_is_documented_and_shows_an_example(inspector, command):
    assert f"`{command} " in (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    assert re.search(rf"Examples?:\n\s+inspector {command}\b", inspector(command, "--help").stdout)


def test_links_between_pages_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for link in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"


def test_the_readmes_commands_work(demo_db, inspector_process):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    blame, resume = (
        inspector_process(*line.split(), cwd=demo_db.parent)
        for line in re.findall(r"^inspector (\w+ demo\.db .*)", readme, re.MULTILINE)
    )
    assert "coupon" in blame.stdout
    assert resume.json["status"] == "done"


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
