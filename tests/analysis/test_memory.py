import sqlite3
from datetime import UTC, datetime, timedelta

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.store.postgres import PostgresStore
from langgraph.store.sqlite import SqliteStore

from inspector.analysis import memory
from inspector.sources import open_database
from inspector.values import Unreadable
from sample_graphs.catalogue import MEMORIES


def everything(db):
    return [
        (tuple(namespace.labels), item.key, item.value)
        for namespace in memory.namespaces(db)
        for item in memory.items(db, namespace.name)
    ]


def test_it_reads_what_the_store_wrote(demo_template):
    with open_database(str(demo_template)) as db:
        assert everything(db) == sorted(MEMORIES)
        assert [namespace.items for namespace in memory.namespaces(db)] == [2, 1, 1]
        item = memory.find_item(db, "policies", "refunds")
        assert abs(item.updated - datetime.now(UTC)) < timedelta(hours=6)
        assert memory.find_item(db, "policies", "' OR 1=1 --") is None


def test_pages_lose_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "PAGE", 2)
    written = [((f"50%_{a}'?",), f"키{b}", {"n": b}) for a in range(5) for b in range(a + 1)]
    with SqliteStore.from_conn_string(str(tmp_path / "store.db")) as store:
        store.setup()
        for item in written:
            store.put(*item)
    with open_database(str(tmp_path / "store.db")) as db:
        assert everything(db) == written


def test_a_damaged_item_spoils_only_itself(demo_db):
    with sqlite3.connect(demo_db) as connection:
        connection.execute("UPDATE store SET value = '{', updated_at = 7 WHERE key = 'preferences'")
    with open_database(str(demo_db)) as db:
        damaged, whole = memory.items(db, "customers.c-17")
    assert isinstance(damaged.value, Unreadable) and damaged.updated is None
    assert whole.value["city"] == "서울"


def test_another_programs_table_is_no_store(demo_db):
    with sqlite3.connect(demo_db) as connection:
        connection.executescript("DROP TABLE store; CREATE TABLE store (address TEXT)")
    with open_database(str(demo_db)) as db:
        assert not memory.has_store(db)
        assert list(memory.namespaces(db)) == []


def test_postgres(postgres_url, inspector, monkeypatch):
    monkeypatch.setattr(memory, "PAGE", 1)
    with PostgresSaver.from_conn_string(postgres_url) as saver:
        saver.setup()
    assert inspector("store", postgres_url, "--json").json == []
    with PostgresStore.from_conn_string(postgres_url) as store:
        store.setup()
        for item in MEMORIES:
            store.put(*item, ttl=60)
    with open_database(postgres_url) as db:
        assert everything(db) == sorted(MEMORIES)
        item = memory.find_item(db, "policies", "refunds")
    assert abs(item.expires - item.created - timedelta(hours=1)) < timedelta(minutes=1)
    assert len(inspector("store", postgres_url, "customers", "--json").json) == 3


def test_the_command_goes_from_namespaces_to_one_item(inspector, demo_template):
    assert inspector("store", demo_template, "--json").json[0] == {
        "namespace": ["customers", "c-17"],
        "items": 2,
    }
    listed = inspector("store", demo_template, "customers", "--limit", 2).stdout.splitlines()
    assert [line.split("\t")[1] for line in listed] == ["key", "preferences", "profile"]
    assert '"city": "서울"' in inspector("store", demo_template, "customers.c-17", "profile").stdout


@pytest.mark.parametrize(
    ("words", "way_out"),
    [
        (["customers.c-1"], "Did you mean 'customers.c-17'"),
        (["policies", "refund"], "Did you mean 'refunds'"),
        (["customers", "profile"], "further down, as in customers.c-17"),
    ],
)
def test_a_wrong_name_is_refused(inspector, demo_template, words, way_out):
    outcome = inspector("store", demo_template, *words, "--json")
    assert (outcome.status, outcome.stdout) == (2, "")
    assert way_out in outcome.stderr
