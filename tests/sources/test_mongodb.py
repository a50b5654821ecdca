"""What the real MongoDBSaver wrote to a real `mongod`."""

import itertools
import socket

import pytest
from langgraph.checkpoint.mongodb import MongoDBSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from inspector.sources import open_database
from inspector.sources.mongodb import database
from sample_graphs.catalogue import SAMPLES
from sample_graphs.recorder import record
from tests.reading.conftest import Recording
from tests.sources.samples import (
    answer,
    assert_as_the_saver_lists,
    assert_commands_answer_as_on,
    put_samples,
)
from tests.support.mongodb import mongo_server, mongod
from tests.support.screen import opened

PASSWORD = "hunter2-swordfish"
_names = (f"test_{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with mongo_server(mongod(), tmp_path_factory.mktemp("mongodb")) as started:
        yield started


@pytest.fixture(scope="module")
def samples(server, demo_template):
    url, client = server
    put_samples(demo_template, saver := MongoDBSaver(client))
    return Recording(url, saver)


@pytest.fixture
def empty(server):
    (url, client), name = server, next(_names)
    return Recording(f"{url}/{name}", MongoDBSaver(client, name))


def test_every_checkpoint_is_as_the_saver_lists_it(samples):
    assert_as_the_saver_lists(samples.target, samples.saver)


def test_the_commands_answer_as_on_sqlite_and_write_nothing(samples, demo_template):
    before = samples.saver.db.command("dbHash")["collections"]
    assert_commands_answer_as_on(demo_template, samples.target)
    assert samples.saver.db.command("dbHash")["collections"] == before


def test_a_thread_is_read_by_the_index(samples):
    db = samples.saver.db
    db.command("profile", 2)
    answer("history", samples.target, "release-1", "--full")
    answer("threads", samples.target, "--limit=1")
    db.command("profile", 0)
    examined = [each.get("docsExamined", 0) for each in db["system.profile"].find()]
    assert 0 < max(examined) <= 100 < samples.saver.checkpoint_collection.count_documents({})


def test_the_newest_are_read_alone(samples, demo_template, monkeypatch):
    monkeypatch.setattr(database, "_FEW_CHECKPOINTS", 0)
    with open_database(samples.target) as ours, open_database(str(demo_template)) as theirs:
        assert ours.recent_thread_keys(3) == theirs.thread_keys(limit=3)
        for thread in ("release-1", "chat-3"):
            assert sorted(ours.links(thread, 2)) == sorted(theirs.links(thread, 2))
        assert ours.thread_keys(contains=".*") == ours.thread_keys(contains="\0") == []


def test_a_fork_runs_in_a_local_file(empty, inspector, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record(SAMPLES[-1], empty.saver)
    assert_as_the_saver_lists(empty.target, empty.saver)
    done = answer("resume", empty.target, "refund-4812", "--at=3", "--set=order.discount=0.2")
    assert (done["status"], done["database"]) == ("done", "inspector-forks.db")
    refused = inspector("resume", empty.target, "refund-4812", "--in-place", "--write")
    assert "only ever read" in refused.stderr


async def test_the_screen_follows(empty):
    empty.count_to(2)
    async with opened(empty.target, "t") as screen:
        assert "count  1 → 2" in screen.text
        empty.count_to(1, "another")
        await screen.until("another", "threads")


def test_a_question_that_replaces_another_is_a_change(empty):
    builder = StateGraph(dict).add_node("ask", lambda _: {"said": [*map(interrupt, "abc")]})
    graph, config = empty.run(builder.add_edge(START, "ask"), {})
    graph.invoke(Command(resume="yes"), config)
    with open_database(empty.target) as db:
        before = db.change_token()
        assert db.change_token() == before
        graph.invoke(Command(resume="yes"), config)
        assert db.change_token() != before
    assert answer("threads", empty.target)[0]["interrupts"][0]["value"] == "c"


def test_other_names_and_encryption(server, inspector, monkeypatch):
    url, client = server
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "k" * 16)
    serde = EncryptedSerializer.from_pycryptodome_aes()
    Recording(url, MongoDBSaver(client, "shop", "steps", "results", serde=serde)).count_to(2)
    assert "It has results, steps" in inspector("threads", f"{url}/shop").stderr
    named = f"{url}/shop?checkpoint_collection_name=steps"
    assert "no collection checkpoint_writes" in inspector("threads", named).stderr
    named += "&writes_collection_name=results"
    shown = answer("show", named, "t")
    assert (shown["step"], shown["values"]["count"]) == (2, 2)
    monkeypatch.delenv("LANGGRAPH_AES_KEY")
    assert answer("threads", named)[0]["status"] != "done"


def test_an_id_that_is_a_number_and_a_damaged_document(empty):
    ids = empty.count_to(2)
    for collection in (empty.saver.checkpoint_collection, empty.saver.writes_collection):
        collection.update_many({}, {"$set": {"thread_id": 42}})
    assert answer("show", empty.target, "42")["values"]["count"] == 2
    damage = {"$set": {"checkpoint": "text", "metadata": [1]}}
    empty.saver.checkpoint_collection.update_one({"checkpoint_id": ids[-1]}, damage)
    [row] = answer("threads", empty.target)
    assert (row["thread"], row["status"]) == ("42", "pending")
    assert "not as MongoDBSaver writes it" in answer("history", empty.target, "42")[-1]["problem"]


def test_a_password_is_never_shown(server, empty, inspector):
    empty.count_to(1)
    empty.saver.db.command("createUser", "reader", pwd=PASSWORD, roles=["read"])
    right = empty.target.replace("//", f"//reader:{PASSWORD}@")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"127.0.0.1:{closed.getsockname()[1]}/?serverSelectionTimeoutMS=50"
        for target, cause in [
            (right, "no thread 'x' in mongodb://reader@127"),
            (right.replace("reader", "nobody"), "authSource=admin"),
            (right.replace("@", "/@"), "not a valid MongoDB address"),
            (f"{right}?tsl=true", "Unknown option"),
            (f"mongodb://reader:{PASSWORD}@{nowhere}", "No connection"),
        ]:
            refused = inspector("show", target, "x")
            assert (refused.status, cause in refused.stderr) == (2, True), refused.stderr
            assert PASSWORD not in refused.stderr
