"""Large values and large databases: whole answers, from reading only what is asked for."""

import json
import operator
import tracemalloc
from typing import Annotated, TypedDict

import msgspec
import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from inspector.history import History, describe_threads, list_threads
from inspector.sources import open_database
from inspector.storage.database import MAX_BYTES
from inspector.values import MAX_DEPTH, preview, same, to_json
from inspector.values.decode import decode


def test_a_string_of_50_mb(recording, inspector):
    text = "needle " + "x" * 50_000_000
    recording.store(text)
    assert inspector("history", recording.target, "t", "--json").json[-1]["changed"] == ["value"]
    assert inspector("show", recording.target, "t", "--json").json["values"]["value"] == text
    assert preview(text, 12) == '"needle xxx…'


def test_a_list_of_100_000_items(sqlite, inspector):
    items = [{"n": n} for n in range(100_000)]
    sqlite.store(items)
    assert inspector("show", sqlite.target, "t", "--json").json["values"]["value"] == items
    assert "[99999]: {n: 99999}" in inspector("show", sqlite.target, "t").stdout


class Gathered(TypedDict):
    done: Annotated[list, operator.add]


def test_a_fan_out_of_1000_sends(sqlite, inspector):
    builder = StateGraph(Gathered).add_node("work", lambda n: {"done": [n]})
    builder.add_conditional_edges(START, lambda _: [Send("work", n) for n in range(1000)])
    sqlite.run(builder, {"done": []})
    assert "work ×1,000" in inspector("history", sqlite.target, "t").stdout
    for _ in ("by their paths", "by their ids alone"):
        tasks = inspector("show", sqlite.target, "t", "--at=0", "--json").json["tasks"]
        found = [(task["name"], task["writes"][0]["value"]) for task in tasks]
        assert found == [("work", [n]) for n in range(1000)]
        sqlite.sql("UPDATE writes SET task_path = ''")


def nested_objects(depth):
    value = "core"
    for _ in range(depth):
        value = msgspec.msgpack.Ext(2, msgspec.msgpack.encode(["m", "Box", {"inner": value}]))
    return msgspec.msgpack.encode(value)


@pytest.mark.parametrize(
    ("tag", "nested"),
    [
        ("msgpack", lambda depth: b"\x91" * depth + b"\xa4core"),
        ("msgpack", nested_objects),
        ("json", lambda depth: b'{"a":' * depth + b'"core"' + b"}" * depth),
    ],
    ids=["lists", "objects", "json"],
)
def test_the_limit_on_nesting(tag, nested):
    deepest = decode(tag, nested(MAX_DEPTH))
    assert "core" in json.dumps(to_json(deepest))
    assert same(deepest, decode(tag, nested(MAX_DEPTH)))
    for depth in (MAX_DEPTH + 2, 3000):
        value = decode(tag, nested(depth))
        assert f"more than {MAX_DEPTH} levels deep" in json.dumps(to_json(value))
        assert len(preview(value, 5000)) <= 5000


def test_a_value_that_is_too_deep_spoils_only_itself(sqlite, inspector):
    sqlite.store("placeholder")
    for rowid, blob in sqlite.sql("SELECT rowid, checkpoint FROM checkpoints"):
        deep = blob.replace(b"\xabplaceholder", nested_objects(2000))
        sqlite.sql("UPDATE checkpoints SET checkpoint = ? WHERE rowid = ?", deep, rowid)
    shown = inspector("show", sqlite.target, "t").stdout
    assert "count: 0" in shown
    assert "levels deep" in shown


def test_the_limit_on_size():
    assert "above the limit of 512 MB" in decode("msgpack", bytes(MAX_BYTES + 1)).reason


def test_a_value_above_the_limit_is_never_loaded_or_copied(
    recording, inspector, tmp_path, monkeypatch
):
    recording.store(["x" * (30 << 20)])
    for dialect in ("sqlite", "postgres"):
        monkeypatch.setattr(f"inspector.storage.sql.{dialect}.MAX_BYTES", 1 << 20)
    export = "export", recording.target, "t", tmp_path / "out.db"
    refused = inspector(*export)
    assert (refused.status, "above the limit" in refused.stderr) == (2, True)
    assert not (tmp_path / "out.db").exists()
    tracemalloc.start()
    shown = inspector("history", recording.target, "t", "--full")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert "30 MB, above the limit" in shown.stdout
    assert peak < 20 << 20


def test_a_walk_holds_a_few_large_steps_at_a_time(recording):
    builder = StateGraph(dict).add_node("put", lambda s: {"n": s["n"] + 1, "text": "x" * 4_000_000})
    builder.add_edge(START, "put")
    builder.add_conditional_edges("put", lambda s: "put" if s["n"] < 40 else "__end__")
    recording.run(builder, {"n": 0})
    with open_database(recording.target) as db:
        history = History(db, "t")
        tracemalloc.start()
        line = history.walk(history.checkpoints, writes=True)
        makers = [task.name for checkpoint in line for task in history.makers(checkpoint)]
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert makers == ["__start__", *["put"] * 40]
    assert peak < 80_000_000, "the writes alone are 160 MB"


@pytest.mark.parametrize("direction", [1, -1], ids=["forwards", "backwards"])
def test_a_walk_needs_a_few_queries_and_not_one_a_step(direction, postgres, monkeypatch):
    postgres.count_to(200)
    with open_database(postgres.target) as db:
        history, queries, query = History(db, "t"), [], db.query
        monkeypatch.setattr(db, "query", lambda *asked: queries.append(asked) or query(*asked))
        for checkpoint in history.walk(history.checkpoints[::direction], writes=True):
            assert [task.name for task in history.makers(checkpoint)] == history.step(
                checkpoint
            ).ran
    assert len(queries) < 20


def test_the_newest_steps_alone(recording):
    ids = recording.count_to(30)
    with open_database(recording.target) as db:
        part, whole = History(db, "t", newest=10), History(db, "t", newest=100)
        assert ([c.id for c in part.checkpoints], part.complete) == (ids[-10:], False)
        assert ([c.id for c in whole.checkpoints], whole.complete) == (ids, True)
        assert part.step(part.head) == whole.step(whole.head)
        assert part.step(part.checkpoints[0]).problem is None


def test_recent_threads_of_a_large_database_are_its_newest(recording):
    recording.count_to(3, "old")
    series = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 6000)"
    rest = "checkpoint_ns, checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata"
    recording.sql(
        f"INSERT INTO checkpoints {series} SELECT 'old-' || i, {rest} FROM n, checkpoints"
    )
    for thread in ("a", "b", "c", "a"):
        recording.count_to(1, thread)
    with open_database(recording.target) as db:
        keys = db.recent_thread_keys(3)
        assert keys == db.thread_keys(limit=3)
        assert [(t.id, t.checkpoints) for t in describe_threads(db, keys)] == [
            *[("a", 6), ("c", 3), ("b", 3)]
        ]


@pytest.mark.parametrize("case", ["py-1.3.6", "py-1.3.6-postgres"])
def test_filters_and_limits_agree_with_the_whole_list(case, corpus):
    with open_database(corpus(case)) as db:
        whole = list(list_threads(db))
        assert [t.updated for t in whole] == sorted((t.updated for t in whole), reverse=True)
        assert list(list_threads(db, limit=3)) == whole[:3]
        assert list(list_threads(db, contains="SUB")) == [t for t in whole if "sub" in t.id] != []
        for status in ("done", "error", "interrupted", "pending"):
            wanted = [thread for thread in whole if thread.status.name == status]
            assert list(list_threads(db, status=status, limit=2)) == wanted[:2] != []
