import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from tests.support.commands import run_process


class Project:
    """A folder with an `app.py`, which is also the current one."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, source, name="app.py"):
        (self.folder / name).write_text(dedent(source), encoding="utf-8")

    def record(self, *words, python=sys.executable, **options):
        return run_process("record", "--", python, *(words or ["app.py"]), **options)

    def run_alone(self):
        done = subprocess.run([sys.executable, "app.py"], capture_output=True, text=True)
        return done.returncode, done.stdout, done.stderr


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(Path(tmp_path))
