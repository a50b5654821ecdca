"""How a step ended, where its rows look like those of another ending."""

import contextlib
import json
import threading
import time
import uuid
from typing import Annotated, TypedDict

import pytest
from langgraph.channels import DeltaChannel, EphemeralValue
from langgraph.errors import InvalidUpdateError
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

from inspector.history import History, list_threads
from inspector.history.deltas import NEEDS_REDUCER
from inspector.history.outcomes import applied_early
from inspector.sources import open_database

CONFIG = {"configurable": {"thread_id": "t"}}


def picky(held, added):
    if "bad" in added:
        raise ValueError("bad")
    return held + added


class State(TypedDict, total=False):
    total: int
    log: Annotated[list, picky]


def failing(times, then):
    failures = [KeyError("lost")] * times

    def act(_):
        if failures:
            raise failures.pop()
        return then

    return act


def parallel(**nodes):
    builder = StateGraph(State)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder


def attempt(recording, builder, *inputs, durability="sync"):
    graph = builder.compile(recording.saver)
    for given in inputs:
        with contextlib.suppress(KeyError, ValueError, InvalidUpdateError):
            graph.invoke(given, CONFIG, durability=durability)
    return graph


@contextlib.contextmanager
def reading(recording):
    with open_database(recording.target) as db:
        history = History(db, "t")
        assert [thread.status for thread in list_threads(db)] == [history.status()]
        yield history


def failed(history, checkpoint):
    return sorted(task.name for task in history.tasks(checkpoint) if task.failed)


def test_a_router_that_raises_after_its_node_wrote_is_an_error(recording, inspector):
    builder = parallel(weigh=lambda _: {"total": 1}).add_conditional_edges("weigh", failing(1, END))
    attempt(recording, builder, {})

    [listed] = inspector("threads", recording.target, "--status", "error", "--json").json
    last = inspector("history", recording.target, "t", "--json").json[-1]
    assert (listed["node"], listed["next"]) == ("weigh", ["weigh"])
    assert listed["error"] == last["error"] == "KeyError('lost')"
    assert "✗ error  weigh: KeyError" in inspector("history", recording.target, "t").stdout


@pytest.mark.parametrize("in_router", [False, True])
def test_a_retry_is_told_from_a_failed_router_beside_a_waiting_task(recording, in_router):
    node = failing(not in_router, {"total": 1})
    builder = parallel(weigh=node, ask=lambda _: interrupt("?"))
    attempt(recording, builder.add_conditional_edges("weigh", failing(in_router, END)), {}, None)

    with reading(recording) as history:
        assert failed(history, history.head) == ["weigh"] * in_router
        assert (history.status().error is not None) == in_router


@pytest.mark.parametrize("in_router", [False, True])
def test_a_failed_router_stays_on_record_once_the_app_has_run_past_it(recording, in_router):
    builder = parallel(weigh=failing(not in_router, {"total": 1}))
    attempt(recording, builder.add_conditional_edges("weigh", failing(in_router, END)), {}, None)

    with reading(recording) as history:
        assert history.status().name == "done"
        assert failed(history, history.parent(history.head)) == ["weigh"] * in_router


def test_a_subgraph_that_fails_after_its_answer_no_longer_waits(recording):
    inner = parallel(pay=lambda s: interrupt("sure?") and failing(1, None)(s)).compile()
    graph = attempt(recording, parallel(checkout=inner), {})
    [question] = graph.get_state(CONFIG).interrupts
    with pytest.raises(KeyError):
        graph.invoke(Command(resume={question.id: True}), CONFIG)

    with reading(recording) as history:
        assert history.status()[:3] == ("error", ["checkout"], "checkout")


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_a_reducer_that_raises_is_an_error(recording, durability):
    builder = parallel(weigh=lambda _: {"total": 1, "log": ["bad"]})
    attempt(recording, builder, {"log": []}, durability=durability)

    with reading(recording) as history:
        status, head = history.status(), history.head
        assert (status.name, status.next, status.unapplied) == ("error", ["weigh"], True)
        early = applied_early(history.record(head), history.tasks(head))
        assert early == ["total"] * (durability == "exit")


def test_sends_that_conflict_under_exit_durability_are_an_error(sqlite):
    builder = StateGraph(State).add_node("weigh", lambda _: {"total": 1})
    builder.add_conditional_edges(START, lambda _: [Send("weigh", {})] * 2)
    attempt(sqlite, builder, {}, durability="exit")

    with reading(sqlite) as history:
        assert history.status()[:2] == ("error", ["weigh", "weigh"])


def test_a_run_that_is_saving_its_step_is_not_accused(sqlite, monkeypatch):
    put, saving, may_save = sqlite.saver.put, threading.Event(), threading.Event()

    def slow_put(config, checkpoint, metadata, versions):
        if metadata["step"] == 1:
            saving.set()
            may_save.wait(30)
        return put(config, checkpoint, metadata, versions)

    def second_look(_):
        may_save.set()
        run.join()

    monkeypatch.setattr(sqlite.saver, "put", slow_put)
    monkeypatch.setattr("inspector.history.outcomes.sleep", second_look)
    run = threading.Thread(target=attempt, args=(sqlite, parallel(a=lambda _: {"total": 1}), {}))
    run.start()
    saving.wait(30)
    while not sqlite.sql("SELECT 1 FROM writes WHERE channel = 'total'"):
        time.sleep(0.01)

    with open_database(sqlite.target) as db:
        assert History(db, "t").status().name == "pending"
    assert may_save.is_set()


def test_a_handoff_shows_what_its_caller_stored(sqlite, inspector):
    handoff = Command(graph=Command.PARENT, goto="sales", update={"total": 5})
    builder = parallel(desk=parallel(leave=lambda _: handoff).compile())
    attempt(sqlite, builder.add_node("sales", lambda _: None), {})

    rows = inspector("history", sqlite.target, "t", "--full", "--json").json
    [(row, task)] = [(r, task) for r in rows for task in r["tasks"] if task["name"] == "leave"]
    assert (row["status"], task["handed_off"]) == ("done", True)
    assert task["writes"] == [{"channel": "total", "value": 5}]


@pytest.mark.parametrize("parent_is_cleared", [False, True])
def test_a_pruned_threads_first_step_names_no_node_that_ran_earlier(sqlite, parent_is_cleared):
    nodes = [(name, lambda _: {"total": 1}) for name in "abc"]
    attempt(sqlite, StateGraph(State).add_sequence(nodes).add_edge(START, "a"), {})
    ids = [id for (id,) in sqlite.sql("SELECT checkpoint_id FROM checkpoints ORDER BY 1")]
    sqlite.sql("DELETE FROM checkpoints WHERE checkpoint_id < ?", ids[-2])
    if parent_is_cleared:
        sqlite.sql(
            "UPDATE checkpoints SET parent_checkpoint_id = NULL WHERE checkpoint_id = ?", ids[-2]
        )

    with reading(sqlite) as history:
        assert [history.step(c).ran for c in history.checkpoints] == [[], ["c"]]
        assert [history.ran(c) for c in history.checkpoints] == [[], ["c"]]


class Journal(TypedDict, total=False):
    total: int
    note: Annotated[list, EphemeralValue]
    log: Annotated[list, DeltaChannel(lambda held, writes: sum(writes, held))]


@pytest.fixture
def journal(sqlite):
    builder = StateGraph(Journal).add_edge(START, "a")
    builder.add_sequence([(n, lambda _, n=n: {"log": [n], "note": [n]}) for n in "ab"])
    graph = attempt(sqlite, builder, {"log": ["in"]})
    for total in (1, 2):
        graph.update_state(CONFIG, {"total": total})
    return sqlite


@pytest.mark.parametrize("which", ["source = 'update'", "true"])
def test_a_delta_channel_needs_no_counters(journal, which):
    journal.sql(
        "UPDATE checkpoints SET metadata = json_remove(CAST(metadata AS TEXT),"
        " '$.counters_since_delta_snapshot') WHERE "
        + which.replace("source", "json_extract(CAST(metadata AS TEXT), '$.source')")
    )
    with reading(journal) as history:
        assert history.values(history.head) == {"total": 2, "log": NEEDS_REDUCER}
        assert history.rebuilt(history.head) == ["log"]
        assert history.lost(history.head) == {}


@pytest.mark.parametrize("table", ["checkpoints", "writes"])
def test_a_delta_channel_whose_past_was_pruned_is_lost(journal, table):
    journal.sql(
        f"DELETE FROM {table} WHERE checkpoint_id = (SELECT min(checkpoint_id) FROM {table})"
    )
    with reading(journal) as history:
        assert history.lost(history.head) == {"log": "its earlier steps are missing"}


def test_a_task_of_august_2024_is_named_once(sqlite):
    sqlite.count_to(1)
    sqlite.sql("DELETE FROM writes")
    [(id,)] = sqlite.sql("SELECT max(checkpoint_id) FROM checkpoints")
    body = {"v": 1, "ts": "2024-08-20T10:00:00+00:00", "versions_seen": {}}
    body |= {"channel_values": {"start:add": "__start__"}, "channel_versions": {"start:add": 2}}
    change = "UPDATE checkpoints SET type = 'json', checkpoint = ? WHERE checkpoint_id = ?"
    sqlite.sql(change, json.dumps(body).encode(), id)
    about = {"step": 2, "node": "add", "triggers": ["start:add"], "task_idx": 0}
    name = json.dumps(("add", {f"langgraph_{key}": value for key, value in about.items()}))
    task = str(uuid.uuid5(uuid.UUID(id), name))
    sqlite.sql(
        "INSERT INTO writes (thread_id, checkpoint_id, task_id, idx, channel, type, value)"
        " VALUES ('t', ?, ?, 0, 'count', 'json', '2')",
        *(id, task),
    )
    with open_database(sqlite.target) as db:
        history = History(db, "t")
        assert [(t.id, t.name) for t in history.tasks(history.head)] == [(task, "add")]


def test_failed_threads_past_the_first_page_follow_it_in_order(recording, monkeypatch):
    for module in ("history.threads", "storage.sql.postgres"):
        monkeypatch.setattr(f"inspector.{module}.PAGE_ROWS", 2)
    builder = parallel(weigh=lambda _: {}["lost"])
    for number in range(4):
        with pytest.raises(KeyError):
            recording.run(builder, {}, f"failed-{number}")
        recording.count_to(1, f"done-{number}")

    with open_database(recording.target) as db:
        listed = [thread.id for thread in list_threads(db, status="error", limit=3)]
    assert listed == ["failed-3", "failed-2", "failed-1"]
