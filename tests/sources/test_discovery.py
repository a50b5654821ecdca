"""What `inspector open` finds with nothing after it."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from inspector.cli.main import cli
from inspector.sources.discovery import find_sources
from tests.support.corpus import CORPUS
from tests.support.dev_server import PROJECTS


@pytest.fixture(autouse=True)
def chosen(tmp_path, monkeypatch):
    """What the screen was opened on."""
    labels = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("inspector.cli.open.open_screen", lambda at, _: labels.append(at.label))
    return labels


def database(path, written=1e9):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    os.utime(shutil.copy(CORPUS / "py-1.3.6-pickle/state.db", path), (written, written))


def test_nothing_found_says_how_to_get_a_run(inspector):
    refused = inspector("open")
    assert refused.status == 2
    assert "langgraph dev" in refused.stderr
    assert "inspector record" in refused.stderr


def test_the_one_source_among_other_files_is_opened(inspector, chosen):
    database("data/checkpoints.sqlite")
    for elsewhere in ("any-env/lib/a.db", "node_modules/x/a.db", "a/b/c/d/e/a.db"):
        database(elsewhere)
    Path("any-env/pyvenv.cfg").touch()
    Path("Thumbs.db").write_text("not SQLite")
    Path("empty.db").touch()
    Path(".langgraph_api").mkdir()
    with closing(sqlite3.connect("shop.db")) as other:
        other.execute("CREATE TABLE orders (id)")
    before = sorted(Path().rglob("*"))
    assert inspector("open").status == 0
    assert chosen == [os.path.join("data", "checkpoints.sqlite")]
    assert sorted(Path().rglob("*")) == before


@pytest.fixture
def several():
    database("inspector-forks.db", 4e9)
    database("inspector-runs.db", 3e9)
    database("state.db")
    shutil.copytree(PROJECTS / "javascript", "agent")


@pytest.mark.usefixtures("several")
def test_the_last_written_comes_first_and_forks_last():
    kinds = [source.kind for source in find_sources()]
    assert kinds == ["inspector record", "langgraph dev", "SQLite", "forks"]


@pytest.mark.usefixtures("several")
def test_several_are_named_in_a_script_and_offered_on_a_terminal(inspector, chosen, monkeypatch):
    assert "several sources here: inspector-runs.db, agent" in inspector("open").stderr
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True, raising=False)
    monkeypatch.setattr("os.get_terminal_size", lambda *_: os.terminal_size((80, 24)))
    asked = CliRunner().invoke(cli, ["open"], input="9\n3\n")
    assert "langgraph dev" in asked.stdout
    assert chosen == ["state.db"]
