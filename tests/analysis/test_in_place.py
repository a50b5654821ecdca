"""Credit goes only where the stored writes show it."""

import operator
import threading
from typing import Annotated, TypedDict

import pytest
from langgraph.graph import START, StateGraph

from inspector.analysis.diff.checkpoints import changed_in_place, diff_step
from inspector.history import History, resolve
from inspector.sources import open_database
from inspector.values import format_path
from tests.analysis.recording import compiled, config, record, stages


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    shouts: Annotated[list, lambda held, added: held + [text.upper() for text in added]]
    recent: Annotated[list, lambda held, added: (held + added)[-1:]]
    settings: dict
    total: int


def credit(path, step):
    with open_database(str(path)) as db:
        history = History(db, "t")
        changes = diff_step(history, resolve(history, str(step))).changes
    return {(change.kind, format_path(change.path)): change.by for change in changes}


def meddle(state):
    state["log"].append("slipped in")
    state["settings"]["loud"] = True
    return {"total": 1}


def test_what_a_node_changes_without_writing_it_changed_in_place(tmp_path):
    record(tmp_path / "s.db", stages(State, {"meddle": meddle}), {"log": ["in"], "settings": {}})

    assert credit(tmp_path / "s.db", 1) == {
        ("added", "log[1]"): ("(in place)",),
        ("added", "settings.loud"): ("(in place)",),
        ("added", "total"): ("meddle",),
    }


def test_the_next_nodes_meddling_is_not_put_on_the_writer(tmp_path, inspector):
    meddled, stored = threading.Event(), threading.Event()

    def second(state):
        stored.wait(30)
        update = meddle(state)
        meddled.set()
        return update

    first = {"log": ["first"], "settings": {"size": 1}}
    graph = compiled(tmp_path / "s.db", stages(State, {"first": first}, {"second": second}))
    put, put_writes = graph.checkpointer.put, graph.checkpointer.put_writes

    def late_put(config, checkpoint, metadata, versions):
        if metadata["step"] == 1:
            meddled.wait(30)
        return put(config, checkpoint, metadata, versions)

    def noted_put_writes(config, writes, task_id, task_path=""):
        put_writes(config, writes, task_id, task_path)
        if task_path.endswith("first"):
            stored.set()

    graph.checkpointer.put, graph.checkpointer.put_writes = late_put, noted_put_writes
    graph.invoke({"log": []}, config())
    graph.checkpointer.conn.close()

    assert credit(tmp_path / "s.db", 1) == {
        ("added", "log[0]"): ("first",),
        ("added", "log[1]"): ("(in place)",),
        ("added", "settings.size"): ("first",),
        ("added", "settings.loud"): ("(in place)",),
    }
    [entry] = inspector("blame", tmp_path / "s.db", "t", "log[1]", "--json").json
    assert entry["by"] == ["(in place)"]
    with open_database(str(tmp_path / "s.db")) as db:
        history = History(db, "t")
        assert set(changed_in_place(history, resolve(history, "1"))) == {
            ("log", 1),
            ("settings", "loud"),
        }


def test_what_a_reducer_makes_of_a_write_is_the_writers(tmp_path):
    builder = stages(State, {"add": {"shouts": ["b"], "recent": ["b"]}})
    record(tmp_path / "s.db", builder, {"shouts": ["a"], "recent": ["a"]})

    assert set(credit(tmp_path / "s.db", 1).values()) == {("add",)}


@pytest.mark.parametrize("with_paths", [True, False])
def test_an_error_handlers_write_is_its_own(tmp_path, with_paths):
    builder = StateGraph(State).add_node("other", lambda _: {"log": ["other"]})
    builder.add_node("fails", lambda _: 1 / 0, error_handler=lambda _: {"log": ["handled"]})
    graph = compiled(tmp_path / "s.db", builder.add_edge(START, "fails").add_edge(START, "other"))
    log = graph.invoke({"log": []}, config())["log"]
    with graph.checkpointer.conn as connection:
        connection.execute("UPDATE writes SET task_path = '' WHERE ?", [not with_paths])
    connection.close()

    assert credit(tmp_path / "s.db", 1) == {
        ("added", f"log[{log.index('handled')}]"): ("__error_handler__fails",),
        ("added", f"log[{log.index('other')}]"): ("other",),
    }
