import sqlite3
from datetime import UTC, datetime, timedelta

from langgraph.store.sqlite import SqliteStore

from inspector.analysis import memory
from inspector.storage import open_database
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
