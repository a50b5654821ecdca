"""What only a server brings: roles, passwords, schemas and connections that are lost."""

import socket
from urllib.parse import quote

import pytest
from langgraph.checkpoint.postgres import PostgresSaver, ShallowPostgresSaver

from inspector.errors import Refusal
from inspector.history import History, list_threads, spread
from inspector.sources import open_database
from tests.support.postgres import run_sql

PASSWORD = "hunter2/sw@rdfish"


@pytest.fixture
def reader_url(postgres):
    """For a role with a password, and as yet no privilege."""
    role = f"reader_{postgres.target.rpartition('/')[2]}"
    postgres.sql(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
    return postgres.target.replace("postgres@", f"{role}:{quote(PASSWORD, safe='')}@")


def assert_no_password(outcome):
    assert not any(part in outcome.stdout + outcome.stderr for part in ("hunter2", "rdfish"))


def test_a_role_that_has_only_select(postgres, reader_url, inspector):
    postgres.count_to(3)
    refused = inspector("threads", reader_url)
    assert refused.status == 2
    assert "permission denied" in refused.stderr
    assert_no_password(refused)

    postgres.sql("GRANT SELECT ON checkpoints, checkpoint_blobs, checkpoint_writes TO PUBLIC")
    for command, *rest in (["threads"], ["history", "t", "--full"], ["show", "t"]):
        outcome = inspector(command, reader_url, *rest)
        assert outcome == inspector(command, postgres.target, *rest)
        assert outcome.status == 0
    with open_database(reader_url) as db:
        assert db.recent_thread_keys(5) == db.thread_keys()
        assert db.change_token()


def test_a_second_connection_lists_what_one_does(postgres, inspector, monkeypatch):
    for number in range(5):
        postgres.count_to(2, thread=f"t{number}")
    alone = inspector("threads", postgres.target, "--json").json
    received, receive = [], spread._received
    monkeypatch.setattr(spread, "_received", lambda s: received.append(receive(s)) or received[-1])
    monkeypatch.setattr(spread, "_shares", lambda positions, _, most: [positions[::2]] * most)
    monkeypatch.setattr("inspector.storage.database.PAGE_ROWS", 1)

    assert inspector("threads", postgres.target, "--json").json == alone
    assert [row["thread"] for page in received for row in page] == ["t2", "t0"]


def test_transactions_are_read_only_and_none_stays_open(postgres):
    postgres.count_to(1)
    with open_database(postgres.target) as db:
        with pytest.raises(Refusal, match="it is read-only"):
            db.query("DELETE FROM checkpoints RETURNING 1")
        assert len(db.links("t")) == 3
        ours = "application_name = 'inspector' AND datname = current_database()"
        assert postgres.sql(f"SELECT state FROM pg_stat_activity WHERE {ours}") == [("idle",)]


def test_a_lost_connection_is_reported_and_can_be_retried(postgres, postgres_server):
    postgres.count_to(3)
    with open_database(postgres.target) as db:
        history = History(db, "t")
        postgres_server.stop()
        try:
            for _ in range(2):  # The first finds the connection gone, and the second no server.
                with pytest.raises(Refusal, match=r"No connection to .* try again"):
                    history.values(history.head)
        finally:
            postgres_server.start()
        assert history.values(history.head) == {"count": 3, "value": [3]}


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://nobody:hunter2@127.0.0.1:{port}/postgres",
        "postgresql://nobody:hunter2@127.0.0.1:{closed}/postgres",
        "postgresql+psycopg://postgres:hunter2@127.0.0.1:{port}/absent",
        "postgresql://127.0.0.1:{port}/absent?user=postgres&password=hunter2",
        "jdbc:postgresql://127.0.0.1:{port}/absent?user=postgres&password=hunter2",
        "postgresql://nobody:hunter2%zz@127.0.0.1:{port}/postgres",
        "postgresql://nobody:hunter2@127.0.0.1:{port}/postgres?colour=red",
        "postgresql://nobody:sw@rdfish@127.0.0.1:{port}/postgres",
        "postgresql://127.0.0.1:hunter2/sw@127.0.0.1:{port}/postgres",
        "postgresql:/nobody:hunter2@127.0.0.1:{port}/postgres",
        "nobody:hunter2@127.0.0.1:{port}/postgres",
        "mysql://nobody:hunter2@127.0.0.1:{port}/postgres",
        "host=127.0.0.1 port={port} user=nobody password=hunter2",
        "sslmode=disable host=127.0.0.1 port={port} user=nobody password='hunter2",
    ],
)
def test_a_password_is_never_shown(address, postgres_server, inspector):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        closed = unanswered.getsockname()[1]
        outcome = inspector("threads", address.format(port=postgres_server.port, closed=closed))
    assert outcome.status == 2
    assert_no_password(outcome)


def test_tables_in_another_schema_are_pointed_to(postgres_url, inspector):
    run_sql(postgres_url, "CREATE SCHEMA agents")
    option = "?options=-csearch_path%3Dagents"
    with PostgresSaver.from_conn_string(postgres_url + option) as saver:
        saver.setup()
    refused = inspector("threads", postgres_url)
    assert (refused.status, option in refused.stderr) == (2, True)
    assert inspector("threads", postgres_url + option, "--json").json == []


def test_other_tables_are_refused(postgres_url, inspector):
    run_sql(postgres_url, "CREATE TABLE customers (name text)")
    assert "its tables are customers" in inspector("threads", postgres_url).stderr


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_shallow_saver_is_refused_by_name(postgres_url, inspector):
    with ShallowPostgresSaver.from_conn_string(postgres_url) as saver:
        saver.setup()
    assert "ShallowPostgresSaver" in inspector("threads", postgres_url).stderr


def test_tables_made_after_opening_are_found(postgres_url):
    with open_database(postgres_url) as db:
        assert list(list_threads(db)) == db.recent_thread_keys(5) == []
        with PostgresSaver.from_conn_string(postgres_url) as saver:
            saver.setup()
        run_sql(postgres_url, "INSERT INTO checkpoints VALUES ('t', '', 'id', NULL, NULL, '{}')")
        assert [thread.id for thread in list_threads(db)] == ["t"]


def test_a_large_value_stays_on_the_server_until_it_is_looked_at(postgres):
    postgres.store(["x" * 100_000])
    with open_database(postgres.target) as db:
        history = History(db, "t")
        (row,) = db.checkpoints([history.head.key])
        assert [(blob.channel, blob.data) for blob in row.blobs] == [("value", None)]
        assert history.value_at(history.head, ("value", 0)) == "x" * 100_000


def test_rows_that_a_policy_hides_are_not_taken_for_none(postgres, reader_url, inspector):
    postgres.count_to(1, "mine")
    postgres.count_to(1, "theirs")
    role = reader_url.partition("//")[2].partition(":")[0]
    postgres.sql(f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
    postgres.sql("ALTER TABLE checkpoints ENABLE ROW LEVEL SECURITY")
    hidden = inspector("problems", reader_url)
    assert hidden.status == 2
    assert "Row-level security hides every row of checkpoints" in hidden.stderr

    postgres.sql("CREATE POLICY own ON checkpoints USING (thread_id = 'mine')")
    with open_database(reader_url) as some, open_database(postgres.target) as every:
        assert [key.thread for key in some.thread_keys()] == ["mine"]
        assert "may not see every row" in some.notices()[0]
        assert every.notices() == []


def test_the_ssl_option_of_other_drivers(postgres, inspector):
    postgres.count_to(1)
    for value in ("false", "disable", "prefer"):
        assert len(inspector("threads", f"{postgres.target}?ssl={value}", "--json").json) == 1
    for value in ("true", "require"):
        assert "SSL" in inspector("threads", f"{postgres.target}?ssl={value}").stderr
