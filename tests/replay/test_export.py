"""One thread in a new file, which the inspector and LangGraph both open."""

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from sample_graphs.recorder import load_graph
from tests.support.corpus import POSTGRES_CASES


def test_every_row_arrives_as_it_is(demo_db, tmp_path, inspector, rows):
    file = tmp_path / "one.db"

    assert inspector("export", demo_db, "release-2", file, "--json").json["thread"] == "release-2"

    assert rows(file) == rows(demo_db, "release-2")
    assert sorted(path.name for path in tmp_path.glob("*one*")) == ["one.db"]


def test_a_fork_takes_its_past_along(demo_db, tmp_path, inspector, warm):
    words = ["--at", 3, "--set", "order.discount=0.2", "--name", "fixed"]
    inspector("resume", demo_db, "refund-4812", *words)
    file = tmp_path / "one.db"

    inspector("export", demo_db, "fixed", file)

    thread, origin = inspector("threads", file, "--json").json
    assert origin["thread"] == "refund-4812"
    assert (thread["status"], thread["forked_from"]["thread"]) == ("done", "refund-4812")
    assert inspector("history", file, "fixed", "--json") == inspector(
        "history", demo_db, "fixed", "--json"
    )
    with SqliteSaver.from_conn_string(str(file)) as saver:
        states = load_graph("refund", saver).get_state_history(
            {"configurable": {"thread_id": "fixed"}}
        )
        assert [state.metadata["step"] for state in states] == list(range(7, -2, -1))


@pytest.mark.parametrize("case", [*POSTGRES_CASES, "py-0.2.20", "py-1.3.6-encrypted"])
def test_it_reads_the_same_from_any_database(case, corpus, tmp_path, inspector):
    source = corpus(case)
    for number, listed in enumerate(inspector("threads", source, "--json").json[::3]):
        file, thread = tmp_path / f"{number}.db", listed["thread"]

        assert inspector("export", source, thread, file).status == 0

        exported, original = (
            inspector("history", db, thread, "--full", "--json").json for db in (file, source)
        )
        for step in (*exported, *original):
            step["changed"].sort()
        if case.startswith("py-0.2") and listed["status"] == "pending":
            # Only other threads, which an export must not hold, show where a plain edge leads.
            for head in (exported[-1], original[-1]):
                head.update(dict.fromkeys(["next", "tasks", "status", "ending"]))
        assert exported == original


@pytest.mark.parametrize(
    ("thread", "file", "expected"),
    [
        ("chat-3", "demo.db", "never overwritten"),
        ("chat-3", "missing/one.db", "no folder"),
        ("chat-4", "one.db", "no thread"),
    ],
)
def test_a_refusal_creates_nothing(demo_db, tmp_path, inspector, thread, file, expected):
    outcome = inspector("export", demo_db, thread, tmp_path / file)

    assert (outcome.status, list(tmp_path.iterdir())) == (2, [demo_db])
    assert expected in outcome.stderr


def test_an_address_with_a_driver_names_the_same_file(demo_db, tmp_path, inspector):
    address = f"sqlite+aiosqlite:///{tmp_path / 'one.db'}"

    assert inspector("export", demo_db, "chat-3", address).status == 0
    assert "never overwritten" in inspector("export", demo_db, "release-2", address).stderr
    assert [row["thread"] for row in inspector("threads", address, "--json").json] == ["chat-3"]
