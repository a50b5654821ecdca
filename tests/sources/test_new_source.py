"""A source with only the four methods that it must have serves every command."""

import pytest
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from inspector.sources import addresses
from tests.reading import test_corpus
from tests.sources.four_methods import ListsAddress

GRAPH = """
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    n: int

steps = [("double", lambda s: {"n": s["n"] * 2}), ("add", lambda s: {"n": s["n"] + 1})]
builder = StateGraph(State).add_sequence(steps).add_edge(START, "double")
graph = builder.compile()
"""


@pytest.fixture(autouse=True)
def _scheme(monkeypatch):
    monkeypatch.setitem(addresses._BY_SCHEME, "lists", ListsAddress)


@pytest.mark.parametrize("case", ["py-0.2.76", "py-1.3.6", "js-1.7.5"])
def test_the_corpus(case, corpus, inspector, monkeypatch):
    file = corpus(case)
    written = test_corpus.tasks_with_rows(file)
    monkeypatch.setattr(test_corpus, "tasks_with_rows", lambda _: written)
    test_corpus.test_statuses_equal_langgraphs(case, lambda _: f"lists://{file}", inspector)
    test_corpus.test_histories_equal_langgraphs(case, lambda _: f"lists://{file}", inspector)


@pytest.mark.parametrize("words", [["problems"], ["search", "order"], ["stats"]], ids=str)
def test_scans_find_what_they_find_in_sqlite(words, corpus, inspector):
    file = corpus("py-1.3.6")
    ours, theirs = (
        inspector(words[0], db, *words[1:], "--json").json for db in (f"lists://{file}", file)
    )
    if isinstance(ours, list):
        ours, theirs = sorted(ours, key=str), sorted(theirs, key=str)
    assert ours
    assert ours == theirs


class CountingInIntegers(SqliteSaver):
    get_next_version = BaseCheckpointSaver.get_next_version


def test_a_thread_with_integer_versions_runs_on_in_a_local_file(inspector, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app.py").write_text(GRAPH)
    exec(GRAPH, app := {})
    with CountingInIntegers.from_conn_string("state.db") as saver:
        app["builder"].compile(saver).invoke({"n": 1}, {"configurable": {"thread_id": "t"}})
    words = "resume", "lists://state.db", "t", "--graph", "app.py:graph", "--json"
    done = inspector(*words, "--at", "1", "--set", "n=10").json
    assert (done["database"], done["values"]) == ("inspector-forks.db", {"n": 11})
    assert inspector(*words, "--in-place", "--write").status == 2
