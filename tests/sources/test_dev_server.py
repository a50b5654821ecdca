"""Folders that the real `langgraph dev` saved, held against that server's own answers."""

import json
import os
import re
import shutil
from typing import NamedTuple

import pytest

from tests.support.dev_server import PROJECTS, STATUSES, comparable
from tests.support.screen import opened


class Project(NamedTuple):
    folder: object
    answers: dict

    def id(self, name):
        return self.answers[name]["id"]

    def contents(self):
        return {file.name: file.read_bytes() for file in (self.folder / ".langgraph_api").iterdir()}


@pytest.fixture
def python(dev_server, tmp_path, monkeypatch):
    folder = shutil.copytree(dev_server.saved, tmp_path / "shop")
    monkeypatch.chdir(folder)
    return Project(folder, dev_server.said)


@pytest.fixture
def javascript(tmp_path, monkeypatch):
    # With new times, since a checkout's are whatever they happen to be.
    folder = shutil.copytree(PROJECTS / "javascript", tmp_path / "shop", copy_function=shutil.copy)
    monkeypatch.chdir(folder)
    return Project(folder, json.loads((folder / "answers.json").read_text()))


@pytest.fixture(params=["python", "javascript"])
def project(request):
    return request.getfixturevalue(request.param)


def test_every_checkpoint_is_as_the_server_gives_it(project, inspector):
    before = project.contents()
    listed = inspector("threads", ".", "--json")
    assert listed.stderr == ""
    assert {row["thread"]: row["status"] for row in listed.json} == {
        said["id"]: STATUSES[said["status"]] for said in project.answers.values()
    }
    for said in project.answers.values():
        rows = {r["id"]: r for r in inspector("history", ".", said["id"], "--full", "--json").json}
        states = {state["checkpoint"]["checkpoint_id"]: state for state in said["states"]}
        assert rows.keys() == states.keys()
        for id, state in states.items():
            row = rows[id]
            assert (row["ns"], row["problem"]) == (state["checkpoint"]["checkpoint_ns"], None)
            assert row["parent"] == (state["parent_checkpoint"] or {}).get("checkpoint_id")
            assert sorted(row["next"]) == sorted(task["name"] for task in state["tasks"])
            assert comparable(row["values"]) == comparable(state["values"])
            for key in ("step", "source", "graph_id"):
                assert row["metadata"][key] == state["metadata"][key]
    assert project.contents() == before


def test_the_store(project, inspector):
    (item,) = inspector("store", ".", "shops", "--json").json
    assert (item["namespace"], item["key"]) == (["shops", "Oslo"], "last")
    assert item["value"]["asked"] is True
    assert item["updated"].endswith("+00:00")


def test_each_checkpoint_has_its_runs_context(project, inspector):
    for row in inspector("history", ".", project.id("chat"), "--full", "--json").json:
        assert row["metadata"]["inspector"]["run"]["context"] == {"city": "Oslo"}


def test_the_folder_its_files_and_the_project_name_one_source(project, inspector):
    whole = inspector("threads", project.folder, "--json").json
    for name in (".langgraph_api", *(f".langgraph_api/{file}" for file in project.contents())):
        assert inspector("threads", name, "--json").json == whole
    os.rename(".langgraph_api", "from a colleague")
    assert inspector("threads", "from a colleague", "--json").json == whole


def test_an_error_that_only_the_server_saw(python, inspector):
    rows = {row["thread"]: row for row in inspector("threads", ".", "--json").json}
    assert "GraphRecursionError" in rows[python.id("endless")]["error"]
    assert rows[python.id("endless")]["next"] == ["again"]
    assert rows[python.id("failed")]["error"] == "OutOfStock('nothing left to share')"


def test_threads_that_the_server_has_lost(python, inspector):
    os.remove(".langgraph_api/.langgraph_ops.pckl")
    assert len(inspector("threads", ".", "--json").json) == len(python.answers)


def test_checkpoints_older_than_the_runs_are_called_stale(project, inspector):
    for file in (project.folder / ".langgraph_api").glob("*checkpoint*"):
        os.utime(file, (1e9, 1e9))
    listed = inspector("threads", ".", "--json")
    assert len(listed.json) == len(project.answers)
    assert "is stale" in listed.stderr
    assert "for live rows" in listed.stderr


def test_a_question_in_a_subgraph_is_answered_on_a_local_fork(python, inspector):
    before = python.contents()
    done = inspector("resume", ".", python.id("order"), "--answer", "yes", "--json").json
    assert (done["status"], done["database"]) == ("done", "inspector-forks.db")
    assert done["values"]["log"][-1] == "shipped at 19.90: yes"
    refused = inspector("resume", ".", python.id("order"), "--in-place", "--write")
    assert refused.status == 2
    assert python.contents() == before


async def test_a_bare_open_leads_to_an_edit_and_a_run_to_the_end(python, inspector, monkeypatch):
    chosen = []
    monkeypatch.setattr("inspector.cli.open.open_screen", lambda address, _: chosen.append(address))
    assert inspector("open").status == 0
    async with opened(chosen[0].label, python.id("chat"), at="2") as screen:
        await screen.press("2")
        await screen.select("messages")
        await screen.press("right")
        await screen.select("[2]")
        await screen.press("right")
        await screen.select("content")
        await screen.press("e")
        await screen.enter("9 kettles")
        await screen.press("r", "enter")
        assert "is done" in screen.status
        assert re.search(r"Kettles\?.*\n.*└ . fork-1", screen.pane("threads"))
        await screen.press("=")
        assert "9 kettles" in screen.words("results")
    compared = inspector("compare", ".", python.id("chat"), f"{python.id('chat')}-fork-1", "--json")
    assert compared.json["diverged_at"] == 2
    forked = inspector("show", "inspector-forks.db", f"{python.id('chat')}-fork-1", "--json").json
    assert forked["values"]["messages"][-1]["content"] == "We have 9 kettles in Oslo."
