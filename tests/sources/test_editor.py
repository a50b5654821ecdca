"""An editor on the sources that are no database file. It shares this folder's running server."""

import json
import shutil
from contextlib import closing

import psutil
import pytest

from tests.sources.test_own_saver import SAVERS
from tests.support.dap import Editor, line_of
from tests.support.dev_server import PROJECTS


@pytest.mark.parametrize("source", ["folder", "address"])
def test_langgraph_dev_from_a_question_to_a_fork_and_back(dev_server, tmp_path, source):
    folder, threads = shutil.copytree(dev_server.saved, tmp_path / "shop"), dev_server.threads
    database = ".langgraph_api" if source == "folder" else dev_server.url
    with closing(Editor(cwd=folder)) as vs:
        stop = vs.start({"database": database, "thread": threads["order"], "allowRun": True})
        assert stop["reason"] == "question"
        assert vs.names()[0].startswith("approve asks")
        assert vs.frames()[0]["line"] == line_of(folder / "shop.py", "def approve")

        # Another graph of the same project.
        vs.do(f"thread {threads['chat']}")
        vs.move("stepBack")
        vs.move("stepIn")
        vs.move("next")
        assert vs.names()[0] == "answer"
        assert vs.type("found, runtime.context.city") == "('4 kettles', 'Oslo')"
        assert vs.move("continue")["description"] == "answer did as it was recorded"

        vs.move("stepBack")
        vs.do("set messages[2].content = 9 kettles")
        assert vs.do("run")["description"].endswith("is done")
        assert vs.type("messages[-1].content") == '"We have 9 kettles in Oslo."'
        assert (folder / "inspector-forks.db").exists()

        assert vs.do(f"thread {threads['failed']}")["reason"] == "exception"
        assert "nothing left to share" in vs.output
        assert vs.frames()[0]["line"] == line_of(folder / "shop.py", "def share")


def test_a_javascript_folder_is_read_without_its_code(tmp_path):
    folder = shutil.copytree(PROJECTS / "javascript", tmp_path / "shop", copy_function=shutil.copy)
    thread = json.loads((folder / "answers.json").read_text())["order"]["id"]
    with closing(Editor(cwd=folder)) as vs:
        vs.start({"database": ".", "thread": thread, "loadCode": True})
        assert vs.evaluate("item")["result"] == '"kettle"'
        vs.move("stepBack")
        assert vs.frames()[0]["source"]["sourceReference"]


def test_a_saver_of_ones_own(demo_db, tmp_path):
    (tmp_path / "savers.py").write_text(SAVERS)
    with closing(Editor(cwd=tmp_path)) as vs:
        vs.start({"database": "saver:savers.py:awaited", "thread": "refund-4812"})
        assert vs.names()[0].startswith("pay failed")
        children = psutil.Process(vs.process.pid).children(recursive=True)
        vs.process.kill()
        assert children and not psutil.wait_procs(children, 30)[1]
