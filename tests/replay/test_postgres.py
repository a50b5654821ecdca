"""Threads on a server: forked to a local file, or there with --write."""

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.sqlite import SqliteSaver

from inspector.history import History
from inspector.replay import (
    TO_THE_END,
    Assignment,
    Attempt,
    Job,
    LocalRunner,
    Start,
    Where,
)
from inspector.sources import open_database, parse_address
from sample_graphs.catalogue import SAMPLES
from sample_graphs.recorder import load_graph, record
from tests.support.postgres import run_sql

BY_THREAD = {sample.thread: sample for sample in SAMPLES}
FIX = ["--at", 3, "--set", "order.discount=0.2", "--json"]


@pytest.fixture
def server(postgres_url, tmp_path, monkeypatch, warm):
    monkeypatch.chdir(tmp_path)
    with PostgresSaver.from_conn_string(postgres_url) as saver:
        saver.setup()
        record(BY_THREAD["refund-4812"], saver)
        yield saver


def dump(url, thread="%"):
    tables = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
    select = "SELECT t::text FROM {} t WHERE thread_id LIKE %s ORDER BY 1"
    return [run_sql(url, select.format(table), [thread]) for table in tables]


def values(name, saver, thread):
    return load_graph(name, saver).get_state({"configurable": {"thread_id": thread}}).values


def test_without_write_a_fork_goes_to_a_local_file(server, postgres_url, inspector):
    before = dump(postgres_url)

    result = inspector("resume", postgres_url, "refund-4812", *FIX).json
    new = inspector(
        "run",
        postgres_url,
        "--graph",
        "sample_graphs.parallel:graph",
        "--input",
        '{"kilos": 1}',
        "--json",
    ).json
    refused = inspector("resume", postgres_url, "refund-4812", "--in-place")

    assert (result["status"], result["database"]) == ("done", "inspector-forks.db")
    assert (new["status"], new["database"]) == ("done", "inspector-forks.db")
    assert (refused.status, dump(postgres_url)) == (2, before)
    with SqliteSaver.from_conn_string("inspector-forks.db") as local:
        assert values("refund", local, result["thread"])["order"]["total"] == 96
        assert (
            len(
                list(
                    local.list(
                        {"configurable": {"thread_id": result["thread"], "checkpoint_ns": ""}}
                    )
                )
            )
            == 9
        )


def test_with_write_an_edited_fork_is_stored_on_the_server(server, postgres_url, inspector):
    before = dump(postgres_url, "refund-4812")

    result = inspector("resume", postgres_url, "refund-4812", "--write", *FIX).json

    assert values("refund", server, result["thread"])["order"]["total"] == 96
    assert dump(postgres_url, "refund-4812") == before
    assert (
        inspector("threads", postgres_url, "--json").json[0]["forked_from"]["thread"]
        == "refund-4812"
    )


def test_an_edit_in_place_gets_a_version_of_its_own(server, postgres_url, inspector):
    words = ["--in-place", "--write", "--set", 'restock=["spoon"]', "--json"]

    assert inspector("resume", postgres_url, "refund-4812", *words).json["status"] == "error"
    assert values("refund", server, "refund-4812")["restock"] == ["spoon"]


@pytest.mark.parametrize("thread", ["journal-9", "survey-4", "trip-5", "weather-2"])
def test_forks_to_and_from_a_server_reach_the_original_result(
    server, postgres_url, demo_db, warm, thread
):
    sample = BY_THREAD[thread]
    record(sample, server)
    expected = values(sample.graph, server, thread)
    moves = [
        (postgres_url, postgres_url),
        (postgres_url, str(demo_db)),
        (str(demo_db), postgres_url),
    ]

    with SqliteSaver.from_conn_string(str(demo_db)) as local:
        for source, into in moves:
            with open_database(source) as db:
                history = History(db, thread)
                for checkpoint in history.checkpoints[1::2]:
                    fork = warm.run(
                        Attempt(
                            Start(
                                history,
                                checkpoint,
                                where=Where(None, into and parse_address(into), True),
                            ),
                            TO_THE_END,
                        ),
                        Job(),
                    ).thread
                    assert (
                        values(sample.graph, server if into == postgres_url else local, fork)
                        == expected
                    )


def test_encrypted_values_on_a_server(server, postgres_url, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "sixteen byte key")
    server.serde = EncryptedSerializer.from_pycryptodome_aes()
    record(BY_THREAD["weather-1"], server)

    with open_database(postgres_url) as db, LocalRunner() as runner:
        history = History(db, "weather-1")
        fork = runner.run(
            Attempt(Start(history, history.branch()[2], where=Where(write=True)), TO_THE_END), Job()
        ).thread

    assert values("agent", server, fork) == values("agent", server, "weather-1")
    tags = run_sql(
        postgres_url, "SELECT DISTINCT type FROM checkpoint_blobs WHERE thread_id = %s", [fork]
    )
    assert tags == [("msgpack+aes",)]


def test_a_role_that_may_only_read_and_its_password(server, postgres_url, inspector, make_app):
    run_sql(postgres_url, "CREATE ROLE forker LOGIN PASSWORD 'hunter2'")
    run_sql(postgres_url, "GRANT SELECT ON ALL TABLES IN SCHEMA public TO forker")
    url = postgres_url.replace("postgres@", "forker:hunter2@")
    app = make_app(
        "builder = chain(tell=lambda s: {'log': [*sys.orig_argv, *os.environ.values()]})"
    )

    denied = inspector("fork", url, "refund-4812", "--write")
    local = inspector("fork", url, "refund-4812")
    told = inspector("run", url, "--graph", app.target, "--input", "{}", "--json")

    assert (denied.status, local.status, told.status) == (2, 0, 0)
    assert "permission denied" in denied.stderr
    assert "hunter2" not in repr([denied, local, told])


def test_a_run_in_memory_leaves_the_server_as_it_was(server, postgres_url, warm, tmp_path):
    before = dump(postgres_url)

    with open_database(postgres_url) as db:
        history = History(db, "refund-4812")
        start = Start(history, history.branch()[4], [Assignment(("order", "discount"), 0.2)])
        outcome = warm.run(Attempt(start, TO_THE_END, keep=False), Job())

    assert (outcome.status, outcome.values["order"]["total"]) == ("done", 96)
    assert (dump(postgres_url), list(tmp_path.glob("*.db*"))) == (before, [])
