"""Projects that use LangGraph.js. Only `make test-node` installs their packages and runs them."""

import json
import os
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from inspector.history import History
from inspector.replay.process import launcher
from inspector.replay.process.pool import Pool
from inspector.sources import open_database
from tests.support.commands import Outcome, run_command, run_process
from tests.support.models import ModelServer, Reply

HERE = Path(__file__).parent
GRAPHS = {
    **{name: f"./graphs.mjs:{name}" for name in ("cycle", "fan", "join", "nested", "twice")},
    **{name: f"./graphs.mjs:{name}" for name in ("visits", "handoff", "functional", "failing")},
    "remembers": "./graphs.mjs:remembers",
    "typed": "./graphs.mjs:makeGraph",
    "agent": "./agents.mjs:agent",
    "ways": "./agents.mjs:ways",
}


def script(request):
    said = request.turns[-1]
    verb, _, item = said.text.partition(" ")
    if said.role == "tool":
        return f"Answer: {said.text}"
    if verb == "Delegate":
        return Reply(calls=[("task", {"description": f"Price {item}", "subagent_type": "scout"})])
    tool = {"Price": "look_up", "Refund": "refund"}.get(verb)
    return Reply(calls=[(tool, {"item": item})]) if tool else f"Heard: {said.text}"


def make_project(folder, release):
    """Copy the application into a folder, beside a release's packages."""
    packages = HERE / "releases" / release / "node_modules"
    if not os.environ.get("INSPECTOR_TEST_NODE"):
        pytest.skip("`make test-node` runs this")
    assert packages.is_dir(), f"{packages} is not installed"
    shutil.copytree(HERE / "app", folder, dirs_exist_ok=True)
    (folder / "node_modules").symlink_to(packages, target_is_directory=True)
    (folder / "package.json").write_text('{"type": "module"}')
    return folder


class App(NamedTuple):
    """The application, with what `inspector record` made of it."""

    release: str
    folder: Path
    server: ModelServer
    recorded: Outcome

    @property
    def database(self):
        return self.folder / "runs.db"

    def history(self, thread):
        return History(open_database(str(self.database)), thread)

    def command(self, name, *words):
        return run_command(name, self.database, *words)

    def json(self, name, *words):
        return self.command(name, *words, "--json").json


@pytest.fixture(scope="session")
def _node_pool():
    pool = Pool()
    close, pool.close = pool.close, lambda: None
    yield pool
    close()


# Not for the package: with no __init__.py, that scope would last into other folders' tests.
@pytest.fixture(scope="module", autouse=True)
def _workers(_node_pool):
    """Commands share their workers, since each takes seconds to start."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(launcher, "Pool", lambda: _node_pool)
        yield


@pytest.fixture(scope="package", params=["newest", "oldest"])
def _app(request, tmp_path_factory):
    release = request.param
    folder = make_project(tmp_path_factory.mktemp(release), release)
    with ModelServer(script) as server:
        variables = {"MODEL_URL": server.url}
        graphs = {
            name: f"./newest.mjs:{name}" for name in ("deep", "events") if release == "newest"
        }
        settings = {"graphs": GRAPHS | graphs, "env": variables}
        (folder / "langgraph.json").write_text(json.dumps(settings))
        words = "record", "--into", "runs.db", "--", "node", "record.mjs", release
        yield App(release, folder, server, run_process(*words, env=variables, cwd=folder))


@pytest.fixture
def app(_app, monkeypatch):
    monkeypatch.chdir(_app.folder)
    _app.server.requests.clear()
    (_app.folder / "refunds.log").unlink(missing_ok=True)
    modules = set(_app.folder.glob("*.mjs"))
    yield _app
    # The shared workers would take a test's own file for a change of the recorded code.
    for added in set(_app.folder.glob("*.mjs")) - modules:
        added.unlink()


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A fresh copy of the application, on the newest release, as the current folder."""
    monkeypatch.chdir(tmp_path)
    return make_project(tmp_path, "newest")
