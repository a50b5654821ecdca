"""An imitation of an Agent Server's PostgreSQL tables: PostgresSaver's, with uuid for ids."""

import uuid

from langgraph.checkpoint.postgres import PostgresSaver

from inspector.sources import open_database
from inspector.storage.sql import postgres
from tests.sources.samples import answer, put_samples
from tests.support.postgres import run_sql

AS_THE_SERVERS = """
    ALTER TABLE checkpoints DROP type, ADD run_id uuid,
        ALTER thread_id TYPE uuid USING thread_id::uuid,
        ALTER checkpoint_id TYPE uuid USING checkpoint_id::uuid,
        ALTER parent_checkpoint_id TYPE uuid USING parent_checkpoint_id::uuid;
    ALTER TABLE checkpoint_blobs ALTER thread_id TYPE uuid USING thread_id::uuid;
    ALTER TABLE checkpoint_writes
        ALTER thread_id TYPE uuid USING thread_id::uuid,
        ALTER checkpoint_id TYPE uuid USING checkpoint_id::uuid,
        ALTER task_id TYPE uuid USING task_id::uuid"""


def as_uuid(thread):
    return str(uuid.uuid5(uuid.NAMESPACE_URL, thread))


def test_they_read_as_with_text_ids(postgres_url, demo_template, inspector, tmp_path, monkeypatch):
    url, refund = postgres_url, as_uuid("refund-4812")
    with PostgresSaver.from_conn_string(url) as saver:
        saver.setup()
        put_samples(demo_template, saver, as_uuid)
    run_sql(url, "ALTER TABLE checkpoint_writes DROP task_path")
    monkeypatch.setattr(postgres, "_FEW_BLOCKS", 0)
    monkeypatch.setattr(postgres, "_RECENT_BLOCKS", 1)

    def answers():
        threads = answer("threads", url)
        return [
            threads,
            answer("threads", url, "--status=interrupted"),
            sorted(answer("problems", url), key=repr),
            answer("show", url, refund[:6]),
            inspector("show", url, "no uuid").stderr,
            *(answer("history", url, row["thread"], "--full") for row in threads),
        ]

    with_text = answers()
    run_sql(url, AS_THE_SERVERS)
    assert answers() == with_text
    with open_database(url) as db:
        assert db.recent_thread_keys(1) == db.thread_keys(limit=1)

    monkeypatch.chdir(tmp_path)
    assert "only ever read" in inspector("fork", url, refund, "--write").stderr
    assert answer("fork", url, refund, "--at=3")["database"] == "inspector-forks.db"
