"""Running `inspector` commands: in this process, which is quick, or as a process of their own."""

import json
import os
import subprocess
import sys
import time
from typing import NamedTuple
from unittest import mock

import psutil
import pytest
from click.testing import CliRunner

from inspector.cli.main import cli
from inspector.values.secrets import reveal, start_afresh

INSPECTOR = [sys.executable, "-m", "inspector"]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such thing")


class Outcome(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        """Standard output, which must be one strict JSON document."""
        assert self.stdout, f"exit status {self.status}: {self.stderr}"
        return json.loads(self.stdout, parse_constant=_reject)


def _reject(constant):
    raise ValueError(f"{constant} is not JSON")


def run_command(*words, env=None):
    """An exception that would be a traceback for the user is raised here."""
    assert words[:1] != ("record",) or "--help" in words, "It takes over signals: use run_process."
    with mock.patch.dict(os.environ, {k: v for k, v in (env or {}).items() if v is not None}):
        start_afresh()  # As a new process, which knows no secret that an earlier command met.
    try:
        result = CliRunner().invoke(
            cli, list(map(str, words)), env=env, catch_exceptions=False, prog_name="inspector"
        )
    finally:
        reveal(False)
    return Outcome(result.exit_code, result.stdout, result.stderr)


def run_process(*words, env=None, **options):
    """`env` adds to the environment; `options` go to `subprocess.run`."""
    done = subprocess.run(
        [*INSPECTOR, *map(str, words)],
        env=os.environ | (env or {}),
        capture_output=True,
        encoding="utf-8",
        **{"timeout": 120, **options},
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


def is_gone(pid):
    """Waits for it, if need be."""
    for _ in range(600):
        try:
            # In a container, nothing may be there to reap an orphan.
            if psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.05)
    return False


@pytest.fixture
def inspector():
    """`inspector("threads", path, "--json").json`, in this process."""
    return run_command


@pytest.fixture
def inspector_process():
    """As `inspector`, in a new process."""
    return run_process
