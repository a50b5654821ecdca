"""`saver:`, through real savers in a real child."""

import pytest
from langgraph.checkpoint.postgres import ShallowPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from inspector.errors import Refusal
from inspector.history import History, list_threads
from inspector.sources import open_database, saver
from sample_graphs.catalogue import SAMPLES
from sample_graphs.recorder import record
from tests.reading.conftest import Recording
from tests.sources.samples import answer, assert_as_the_saver_lists
from tests.support.screen import opened

SAVERS = """
import os
from contextlib import asynccontextmanager

def shallow():
    from langgraph.checkpoint.postgres import ShallowPostgresSaver
    return ShallowPostgresSaver.from_conn_string(os.environ["URL"])

@asynccontextmanager
async def awaited():
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
    async with AsyncSqliteSaver.from_conn_string("demo.db") as saver:
        yield saver

def failing():
    raise ConnectionError("no way to mysql://me:hunter2@db/runs")
"""


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    (tmp_path / "savers.py").write_text(SAVERS)
    monkeypatch.chdir(tmp_path)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_shallow_saver(postgres_url, monkeypatch):
    monkeypatch.setenv("URL", postgres_url)
    target = "saver:savers.py:shallow"
    chosen = [s for s in SAMPLES if s.thread in ("release-2", "chat-3", "refund-4812", "notice-7")]
    with ShallowPostgresSaver.from_conn_string(postgres_url) as shallow:
        shallow.setup()
        for sample in chosen:
            record(sample, shallow)
        assert_as_the_saver_lists(target, shallow)
    statuses = {row["thread"]: row["status"] for row in answer("threads", target)}
    assert statuses == {sample.thread: sample.status for sample in chosen}
    done = answer("resume", target, "notice-7", "--answer=approve")
    assert (done["status"], done["database"]) == ("done", "inspector-forks.db")


def test_an_async_saver_on_every_sample(demo_db):
    with SqliteSaver.from_conn_string(str(demo_db)) as sqlite:
        assert_as_the_saver_lists("saver:savers.py:awaited", sqlite)
    with open_database("saver:savers:awaited") as ours, open_database(str(demo_db)) as theirs:
        assert list(list_threads(ours, titled=True)) == list(list_threads(theirs, titled=True))
        for key in theirs.thread_keys():
            one, other = History(ours, key.thread), History(theirs, key.thread)
            assert [*map(one.step, one.checkpoints)] == [*map(other.step, other.checkpoints)]


async def test_the_screen_follows(monkeypatch):
    monkeypatch.setattr(saver, "REST_SECONDS", 1e9)
    with SqliteSaver.from_conn_string("demo.db") as sqlite:
        (recording := Recording("demo.db", sqlite)).count_to(2)
        async with opened("saver:savers.py:awaited", "t") as screen:
            assert "count  1 → 2" in screen.text
            recording.count_to(1, "another")
            screen.app.session.state.db.holder("t")._feed._rested_at = 0  # The watcher's rest ends.
            await screen.until("another", "threads")


def test_a_saver_that_fails_is_refused_without_its_password():
    said = r"savers.py:\d+: ConnectionError.*mysql://\*\*\*@db"
    with pytest.raises(Refusal, match=said), open_database("saver:savers.py:failing") as db:
        db.thread_keys()
    with pytest.raises(Refusal, match=r"Write saver:path/to/file\.py:name"):
        open_database("saver:mysql://me:hunter2@db/runs")
