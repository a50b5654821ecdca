import gc
import os
import sys
import tempfile
from pathlib import Path

import pytest

from inspector.replay.process import pipes
from inspector.replay.tasks import pytest_file
from tests.support import forking

pytest_plugins = [
    "tests.support.commands",
    "tests.support.postgres",
    "tests.support.corpus",
    "tests.support.samples",
]


@pytest.fixture(autouse=True)
def _apart_from_the_user(tmp_path_factory, monkeypatch):
    """No test reads or writes the user's own state, data or key."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    monkeypatch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(home))
    monkeypatch.delenv("INSPECTOR_DEBUG_LOG", raising=False)
    monkeypatch.delenv("INSPECTOR_ALLOW", raising=False)
    for secret in ("LANGGRAPH_AES_KEY", "INSPECTOR_API_KEY", "INSPECTOR_HEADERS"):
        monkeypatch.delenv(secret, raising=False)


def pytest_configure():
    gc.set_threshold(50_000)  # Collecting at the usual pace takes a fifth of the time.
    if "PYTEST_XDIST_WORKER" not in os.environ:
        paths = str(Path(__file__).parent / "support/startup"), os.environ.get("PYTHONPATH")
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since tests often wait. Each takes ten seconds to start."""
    return min((os.cpu_count() or 1) + 1, 8)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def fork_server():
    with tempfile.TemporaryDirectory() as folder:  # A socket's path has to be short.
        server = forking.ForkServer(os.path.join(folder, "socket"))
        server.family = forking.forked_families(server.start)
        yield server
        server.close()


@pytest.fixture(autouse=True)
def _forked_children(fork_server, monkeypatch):
    if sys.platform == "linux":
        monkeypatch.setattr(pipes, "Family", fork_server.family)
        trial = forking.prelude(fork_server.start()) + pytest_file._TRIAL
        monkeypatch.setattr(pytest_file, "_TRIAL", trial)
