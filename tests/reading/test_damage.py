"""One damaged row says so, and the rest works."""

import random
import sqlite3
from contextlib import closing

import ormsgpack
import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from inspector.values import to_json
from inspector.values.decode import decode

WHERE = "WHERE checkpoint_id = ?"


def history(inspector, recording):
    assert inspector("history", recording.target, "t", "--full").status == 0
    return inspector("history", recording.target, "t", "--full", "--json").json


def assert_only_one_row_differs(before, after, place, problem):
    assert problem in after[place]["problem"]
    for at, (was, now) in enumerate(zip(before, after, strict=True)):
        if at != place:
            for field in ("step", "values", "next", "ran", "problem"):
                assert now[field] == was[field], (at, field)


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ("checkpoint = substr(checkpoint, 1, 100)", "damaged msgpack"),
        ("checkpoint = x'c1c1c1'", "damaged msgpack"),
        ("checkpoint = x'ddffffffff'", "damaged msgpack"),
        ("checkpoint = NULL", "damaged msgpack"),
        ("checkpoint = 'text'", "damaged msgpack"),
        ("checkpoint = x'93010203'", "not a checkpoint"),
        ("type = 'json'", "damaged json"),
        ("type = 'pickle'", "damaged pickle"),
        ("type = 'cbor'", "unknown type tag 'cbor'"),
        ("type = NULL", "unknown type tag"),
        ("type = 'msgpack+rot13'", "unknown cipher"),
        ("metadata = x'ff00'", "metadata is damaged"),
        ("metadata = '[]'", "metadata is damaged"),
        ("metadata = NULL", "metadata is damaged"),
        ("parent_checkpoint_id = 'gone'", "parent is not in the database"),
        ("parent_checkpoint_id = checkpoint_id", "its own ancestor"),
    ],
)
def test_a_damaged_checkpoint(damage, problem, sqlite, inspector):
    ids = sqlite.count_to(4)
    before = history(inspector, sqlite)
    sqlite.sql(f"UPDATE checkpoints SET {damage} {WHERE}", ids[3])
    assert_only_one_row_differs(before, history(inspector, sqlite), 3, problem)
    assert problem in inspector("history", sqlite.target, "t").stdout.splitlines()[4]
    assert inspector("show", sqlite.target, "t", "--at=3", "--json").json["id"] == ids[4]


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ("checkpoint = '[1]'", "not a checkpoint"),
        ("checkpoint = jsonb_set(checkpoint, '{channel_versions}', '7')", "not a checkpoint"),
        ("metadata = '7'", "metadata is damaged"),
    ],
)
def test_a_damaged_checkpoint_on_a_server(damage, problem, postgres, inspector):
    ids = postgres.count_to(4)
    before = history(inspector, postgres)
    postgres.sql(f"UPDATE checkpoints SET {damage} {WHERE}", ids[3])
    assert_only_one_row_differs(before, history(inspector, postgres), 3, problem)


@pytest.mark.parametrize("damage", ["blob = '\\x92'", "blob = NULL", "type = 'cbor'"])
def test_a_damaged_blob_on_a_server_spoils_one_value(damage, postgres, inspector):
    postgres.count_to(3)
    postgres.sql(f"UPDATE checkpoint_blobs SET {damage} WHERE blob = '\\x9102'")
    values = [row["values"] for row in history(inspector, postgres)[2:]]
    assert list(values[1].pop("value")) == ["$unreadable"]
    assert values == [{"count": 1, "value": [1]}, {"count": 2}, {"count": 3, "value": [3]}]


def test_a_damaged_head_is_never_called_done(sqlite, inspector):
    damaged, _ = sqlite.count_to(2)[-1], sqlite.count_to(2, "sound")
    (before,) = inspector("threads", sqlite.target, "--contains=t", "--json").json
    sqlite.sql(f"UPDATE checkpoints SET checkpoint = x'' {WHERE}", damaged)
    sound, after = inspector("threads", sqlite.target, "--json").json
    assert (sound["status"], sound["problem"]) == ("done", None)
    assert after["status"] == "pending"
    assert "damaged" in after["problem"]
    assert after["updated"][:10] == before["updated"][:10]


def test_a_head_with_damaged_sends_is_never_called_done(postgres, inspector):
    builder = StateGraph(dict).add_node("work", lambda _: None)
    builder.add_conditional_edges(START, lambda _: [Send("work", 1)])
    builder.compile(postgres.saver, interrupt_before=["work"]).invoke({}, {"thread_id": "t"})
    postgres.sql("UPDATE checkpoint_blobs SET blob = '\\x92' WHERE channel = '__pregel_tasks'")
    assert inspector("threads", postgres.target, "--json").json[0]["status"] == "pending"


def test_a_damaged_write_spoils_one_value(sqlite, inspector):
    ids = sqlite.count_to(2)
    sqlite.sql(f"UPDATE writes SET value = x'92' {WHERE} AND channel = 'value'", ids[1])
    count, value = history(inspector, sqlite)[1]["tasks"][0]["writes"]
    assert (count["value"], list(value["value"])) == (1, ["$unreadable"])


def test_a_cycle_of_parents_is_cut_once(recording, inspector):
    ids = recording.count_to(3)
    recording.sql(f"UPDATE checkpoints SET parent_checkpoint_id = ? {WHERE}", ids[-1], ids[0])
    problems = [row["problem"] for row in history(inspector, recording)]
    assert problems == ["it is its own ancestor", None, None, None, None]
    assert inspector("show", recording.target, "t", "--at=head~5").status == 2


def test_a_deleted_checkpoint_leaves_its_child_an_orphan(recording, inspector):
    ids = recording.count_to(3)
    recording.sql(f"DELETE FROM checkpoints {WHERE}", ids[2])
    rows = history(inspector, recording)
    assert [bool(row["problem"]) for row in rows] == [False, False, True, False]
    assert rows[2]["values"]["count"] == 2


@pytest.mark.parametrize(
    ("code", "body", "reason"),
    [
        (55, b"\x01", "unknown extension code 55"),
        (5, b"\x93\xa1m", "damaged object"),
        (2, b"\x01", "damaged object"),
        (6, ormsgpack.packb(["<i8", [], "C", 1]), "damaged object"),
    ],
)
def test_a_bad_object_leaves_its_neighbours_readable(code, body, reason):
    blob = b"\x93\x01\xc7" + bytes([len(body), code]) + body + b"\x03"
    first, bad, last = to_json(decode("msgpack", blob))
    assert (first, last) == (1, 3)
    assert reason in bad["$unreadable"]


@pytest.mark.parametrize("case", ["py-0.2.20", "py-0.3.21", "py-1.3.6", "js-1.7.5"])
def test_random_damage_never_ends_a_command(case, corpus, inspector):
    target, chance = corpus(case), random.Random(case)
    columns = [("checkpoints", "checkpoint"), ("checkpoints", "metadata"), ("writes", "value")]
    with closing(sqlite3.connect(target)) as connection, connection:
        for table, column in columns:
            select = f"SELECT rowid, CAST({column} AS BLOB) FROM {table} WHERE length({column})"
            for rowid, blob in connection.execute(select).fetchall():
                damaged = bytearray(blob)
                if chance.random() < 0.5:
                    damaged[chance.randrange(len(blob))] ^= 1 << chance.randrange(8)
                update = f"UPDATE {table} SET {column} = ? WHERE rowid = ?"
                connection.execute(update, (damaged, rowid))
    for thread in inspector("threads", target, "--json").json:
        rows = inspector("history", target, thread["thread"], "--full", "--json").json
        assert len(rows) == thread["checkpoints"]
        assert inspector("history", target, thread["thread"], "--full").status == 0
