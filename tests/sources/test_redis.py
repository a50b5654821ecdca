"""RedisSaver's keys, served by fakeredis on loopback.

redis-keys.json has every key that the saver wrote to a real server for three of shop.py's graphs,
then named dev_app.py. Here the real saver can write, but not read: that takes RediSearch.
"""

import dataclasses
import json
import shutil
import socket
import threading
from pathlib import Path

import pytest
import redis
from fakeredis import TcpFakeServer
from langchain_core.documents import Document
from langgraph.checkpoint.redis import RedisSaver
from pydantic import SecretStr

from inspector.history import History
from inspector.sources import open_database
from inspector.sources.redis import keys
from tests.reading.conftest import sqlite  # noqa: F401
from tests.sources.samples import answer, put_samples
from tests.support.dev_server import PROJECTS
from tests.support.screen import opened

RECORDED = json.loads((Path(__file__).parent / "redis-keys.json").read_text())
PASSWORD = "hunter2-swordfish"


@pytest.fixture
def client():
    with TcpFakeServer(("127.0.0.1", 0)) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with redis.Redis(*server.server_address, protocol=2) as client:
            client.url = f"redis://127.0.0.1:{server.server_address[1]}"
            yield client
        server.shutdown()


def load(client, wanted=lambda name: True):
    for name, held in RECORDED.items():
        if not wanted(name):
            continue
        if held["type"] == "string":
            client.set(name, held["value"])
        elif held["type"] == "zset":
            client.zadd(name, dict(held["value"]))
        else:
            client.execute_command("JSON.SET", name, "$", json.dumps(held["value"]))
    return client.url


def test_every_recorded_checkpoint_is_read(client, inspector, monkeypatch):
    url, sent, send = load(client), set(), redis.Redis.execute_command

    def noting(self, command, *words, **options):
        sent.add(command)
        return send(self, command, *words, **options)

    monkeypatch.setattr(redis.Redis, "execute_command", noting)
    threads = {row["thread"]: row for row in answer("threads", url)}
    assert all(row["status"] == name.replace("failed", "error") for name, row in threads.items())
    assert threads["failed"]["error"] == "OutOfStock (RedisSaver keeps no message)"
    assert threads["interrupted"]["interrupts"][0]["value"] == {"approve": "kettle"}
    rows = {row["id"]: row for name in threads for row in answer("history", url, name, "--full")}
    stored = [held["value"] for name, held in RECORDED.items() if name.startswith("checkpoint:")]
    assert len(rows) == len(stored) == 14
    for document in stored:
        row, held = rows[document["checkpoint_id"]], document["checkpoint"]["channel_values"]
        assert row["ns"] == document["checkpoint_ns"].replace("__empty__", "")
        assert (row["parent"] or "", row["problem"]) == (document["parent_checkpoint_id"], None)
        assert row["metadata"] == json.loads(document["metadata"])
        assert row["values"].keys() == {n for n in held if not n.startswith(("__", "branch:"))}
        for ours, theirs in zip(
            *(v.get("messages", ()) for v in (row["values"], held)), strict=True
        ):
            assert ours.items() >= theirs["kwargs"].items()
    assert answer("show", url, "failed")["next"] == ["share", "share"]
    waiting = answer("show", url, "interrupted")["values"]
    assert waiting["quote"]["price"] == {"$unknown": "RedisSaver keeps nothing of a Decimal"}
    assert waiting["tags"] == ["new"]
    assert {row["kind"] for row in answer("problems", url)} == {"error", "waiting"}
    assert inspector("threads", url).stderr == ""
    assert sent <= {"SCAN", "GET", "JSON.MGET"}


def test_the_samples_read_as_in_sqlite(client, demo_template):
    put_samples(demo_template, RedisSaver(redis_client=client))
    listed = answer("threads", demo_template)
    assert answer("threads", client.url) == listed
    for thread in (row["thread"] for row in listed):
        ours, theirs = (answer("history", db, thread) for db in (client.url, demo_template))
        # A summary shows values, of which the saver loses some.
        assert [row | {"summary": ""} for row in ours] == [row | {"summary": ""} for row in theirs]


@dataclasses.dataclass
class Parcel:
    kilos: int


def test_odd_values_names_and_prefixes(client, sqlite, inspector):  # noqa: F811
    thread = "user:[7]*:__empty__"
    value = [b"\0\xff", {1}, Parcel(2), SecretStr(PASSWORD), Document("text"), {"lc": 1}]
    sqlite.store(value, thread)
    sqlite.store("another", "user")
    prefixes = {"checkpoint_prefix": "a*", "checkpoint_write_prefix": "b"}
    put_samples(sqlite.target, RedisSaver(redis_client=client, **prefixes))
    assert "?checkpoint_prefix=NAME" in inspector("threads", client.url).stderr
    url = f"{client.url}?checkpoint_prefix=a*"
    assert "no error or question is seen" in inspector("threads", url).stderr
    url += "&checkpoint_write_prefix=b"
    ours, theirs = (answer("show", db, thread)["values"]["value"] for db in (url, sqlite.target))
    assert ours.pop(4).items() <= theirs.pop(4).items()
    assert ours == theirs
    with open_database(url) as db:
        (notice,) = db.run_notices(History(db, thread).head.key)
        assert notice.startswith("This run gets Parcel as an object")
        assert db.run_notices(History(db, "user").head.key) == []
    assert PASSWORD not in inspector("history", url, thread, "--full").stdout


def test_a_fork_runs_unless_the_saver_lost_a_value(client, inspector, tmp_path, monkeypatch):
    url = load(client)
    monkeypatch.chdir(tmp_path)
    shutil.copy(PROJECTS / "python/shop.py", "dev_app.py")
    edit = "--at=2", "--set=messages[2].content=9 kettles", '--context={"city": "Oslo"}'
    done = answer("resume", url, "done", "--graph=dev_app.py:chat", *edit)
    assert done["database"] == "inspector-forks.db"
    assert done["values"]["messages"][-1]["content"] == "We have 9 kettles in Oslo."
    refused = inspector("resume", url, "interrupted", "--graph=dev_app.py:order", "--answer=yes")
    assert "quote is lost: RedisSaver keeps nothing of a Decimal" in refused.stderr


async def test_the_screen_follows(client, monkeypatch):
    monkeypatch.setattr(keys, "_REST_FOR_EACH_SECOND", 1e9)
    async with opened(load(client, lambda name: ":done:" in name), "done") as screen:
        assert "We have 4 kettles" in screen.pane("timeline")
        load(client)
        screen.app.session.state.db.holder("done")._keys._rested_at = 0  # The watcher's rest ends.
        await screen.until("interrupted", "threads")


def test_a_step_saved_since_the_last_scan_is_not_taken_for_stuck(client, monkeypatch):
    monkeypatch.setattr(keys, "_REST_FOR_EACH_SECOND", 1e9)
    head = RECORDED["checkpoint_latest:done:__empty__"]["value"]
    with open_database(load(client, lambda name: name != head and "latest" not in name)) as db:
        assert len(db.links("done")) == 4
        load(client)
        assert db.links("done", 1)[0][0] == head.rpartition(":")[2]


def test_damaged_and_foreign_keys(client, inspector):
    url, head = load(client), RECORDED["checkpoint_latest:done:__empty__"]["value"]
    client.execute_command("JSON.SET", head, "$.checkpoint", "[]")
    client.execute_command("JSON.SET", "checkpoint:of-another-app", "$", "{}")
    listed = inspector("threads", url, "--json")
    assert "done" not in {row["status"] for row in listed.json}
    assert "are left out: 1" in listed.stderr


def test_a_password_is_never_shown(client, inspector):
    login = f"redis://me:{PASSWORD}@127.0.0.1"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = client.url.rpartition(":")[2]
        for target, cause in [
            (f"{login}:{port}", "Check the user and the password"),
            (f"{login}:{port}/shop", "is a number"),
            (f"{login}:{port}?pasword={PASSWORD}", "pasword"),
            (f"{login.replace('@', '/@')}:{port}", "not a valid Redis address"),
            (f"{login}:{closed.getsockname()[1]}", "No connection"),
        ]:
            refused = inspector("threads", target)
            assert (refused.status, cause in refused.stderr) == (2, True), refused.stderr
            assert PASSWORD not in refused.stderr
