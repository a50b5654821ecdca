"""Finding a thread: by title, filter, the start of its id, and as a fork's origin."""

import json
from datetime import UTC, datetime, timedelta
from typing import TypedDict

import pytest
from langchain_core.messages import HumanMessage, SystemMessage
from langgraph.graph import START, MessagesState, StateGraph

from inspector.debugger.thread_list import Nested, ThreadList
from inspector.errors import Refusal
from inspector.history import Filter, History, find_thread, list_threads, short_ids
from inspector.sources import open_database
from inspector.storage import database

ONE, TWO = "c23d51f0-7a41-4c0e-9b52-0d6f3e8a1b77", "c23d51f0-9b11-4f6d-8a10-5c2e7b9d4f01"


class Chat(MessagesState):
    order: int
    api_key: str


def chat():
    return (
        StateGraph(Chat)
        .add_node("say", lambda _: {"messages": [("ai", "ok")]})
        .add_edge(START, "say")
    )


def listed(inspector, recording, *options):
    return inspector("threads", recording.target, *options, "--json").json


def test_a_title_is_what_the_user_first_said_in_any_form(recording, inspector):
    blocks = [{"type": "text", "text": "Why\n so  slow?"}]
    inputs = {
        "text": "Why so slow?",
        "pair": ("user", "Why so slow?"),
        "pairs": [("system", "Be brief."), ("user", "Why so slow?")],
        "map": [{"role": "user", "content": blocks}],
        "objects": [SystemMessage("Be brief."), HumanMessage(blocks)],
    }
    for thread, messages in inputs.items():
        graph, config = recording.run(chat(), {"messages": messages, "order": 1}, thread)
        graph.invoke({"messages": "And now?"}, config)
    graph.invoke(
        {"messages": "Why so slow?"}, {"configurable": {"thread_id": "exit"}}, durability="exit"
    )
    graph, config = recording.run(chat(), {"messages": []}, "late")
    graph.invoke({"messages": "Why so slow?"}, config)

    assert [row["title"] for row in listed(inspector, recording)] == ["Why so slow?"] * 7


def test_any_other_input_is_given_in_short_with_its_secrets_masked(sqlite, inspector):
    sqlite.run(chat(), {"order": 4812, "api_key": "hunter2"})
    inspector("fork", sqlite.target, "t", "--at", "0")

    titles = {row["title"] for row in listed(inspector, sqlite)}
    assert titles == {"order: 4812, api_key: **********"}


def test_threads_are_chosen_by_text_metadata_and_age(recording, inspector):
    recording.run(
        chat(), {"messages": "Die Straße " + "x" * 300 + " Ende"}, "a", user=7, team="Blue"
    )
    graph, config = recording.run(chat(), {"messages": "Hello"}, "b", user=70, token="hunter2")
    graph.update_state(config, {"order": 1})

    def chosen(*options):
        return [row["thread"] for row in listed(inspector, recording, *options)]

    assert chosen("--match", "STRASSE") == chosen("--match", "ende") == ["a"]
    assert chosen("--match", "blue") == chosen("--where", "user=7") == ["a"]
    assert chosen("--where", "user=70", "--since", "2h", "--limit", "1") == ["b"]
    assert chosen("--where", "user=7", "--where", "team=Red") == []
    assert chosen("--match", "hunter2") == chosen("--match", "loop") == []
    assert chosen("--since", (datetime.now(UTC) + timedelta(minutes=1)).isoformat()) == []


@pytest.mark.parametrize(
    ("typed", "seconds"), [("90s", 90), ("30m", 1800), ("1.5 hours ago", 5400), ("2W", 1_209_600)]
)
def test_an_age_is_read_as_people_write_it(typed, seconds):
    age = datetime.now(UTC) - Filter.of(since=typed).since
    assert age.total_seconds() == pytest.approx(seconds, abs=30)


@pytest.mark.parametrize("option", ["--since=soon", "--since=9999999999999d", "--where=user"])
def test_a_filter_that_cannot_be_read_is_refused(sqlite, inspector, option):
    sqlite.count_to(1)
    assert inspector("threads", sqlite.target, option).status == 2


def test_a_thread_is_named_by_the_start_of_its_id_or_as_latest(sqlite):
    ids = ["abcd", "abcde", ONE, f"{ONE}-fork-1", TWO]
    for id in ids:
        sqlite.count_to(1, id)

    short = short_ids(ids)
    assert list(short.values()) == ["abcd", "abcde", ONE[:10], f"{ONE[:10]}-fork-1", TWO[:10]]
    with open_database(sqlite.target) as db:
        assert [find_thread(db, name) for name in short.values()] == ids
        assert find_thread(db, "latest") == TWO
        for name, cause in (("c23d", "could be"), ("abc", "no thread"), ("23d5", "no thread")):
            with pytest.raises(Refusal, match=cause):
                find_thread(db, name)


@pytest.mark.parametrize("ran_on", [True, False])
def test_a_new_thread_under_an_old_name_is_not_taken_for_the_origin(sqlite, ran_on):
    ids = sqlite.count_to(2)

    def origin():
        with open_database(sqlite.target) as db:
            [listed] = [thread for thread in list_threads(db) if thread.id == "child"]
            assert listed.origin == History(db, "child").origin
            return listed.origin.thread

    copy_as_fork(sqlite, "t", "f", ids[2], edit=10)
    tip = sqlite.count_to(11, "f")[-1] if ran_on else ids[2]
    copy_as_fork(sqlite, "f", "child", tip)
    assert origin() == "f"
    sqlite.saver.delete_thread("f")
    assert origin() == "f"
    copy_as_fork(sqlite, "t", "f", ids[2], edit=99)
    assert origin() == "f (former)"


def test_a_chain_of_600_forks_has_its_whole_past(sqlite):
    ids = sqlite.count_to(3, "f0")
    for number in range(600):
        copy_as_fork(sqlite, f"f{number}", f"f{number + 1}", ids[-1])

    with open_database(sqlite.target) as db:
        assert [checkpoint.id for checkpoint in History(db, "f600").branch()] == ids


def copy_as_fork(sqlite, origin, name, id, edit=None):
    """Stores the row that a fork with marker 1 has."""
    connection = sqlite.saver.conn
    find = "SELECT * FROM checkpoints WHERE thread_id = ? AND checkpoint_id = ?"
    _, *row, stored = connection.execute(find, (origin, id)).fetchone()
    metadata = json.loads(stored)
    edits = metadata.get("inspector", {}).get("edits", [])
    edits += [{"path": "count", "old": 1, "new": edit}] if edit else []
    metadata["inspector"] = {"v": 1, "origin": {"thread": origin, "checkpoint": id}, "edits": edits}
    with connection:
        values = (name, *row, json.dumps(metadata).encode())
        connection.execute("INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?)", values)


def test_titles_tell_threads_apart(sqlite, inspector):
    talks = {
        "a": ["hii", "hello?", "Where is my parcel?"],
        "b": ["hii", "Cancel my order, please"],
        "c": ["What can you do for me?", "Book a table for two"],
        "d": ["What can you do for me?"],
        "e": ["Answer as a shop assistant would: is it in stock?"],
        "f": ["Answer as a shop assistant would: when are you open?"],
    }
    for thread, (first, *later) in talks.items():
        graph, config = sqlite.run(chat(), {"messages": first}, thread)
        for said in later:
            graph.invoke({"messages": said}, config)
    mail = StateGraph(TypedDict("Mail", {"email": dict})).add_node("read", lambda _: {})
    given = {"email": {"author": "Kim", "subject": "Invoice 7"}}
    sqlite.run(mail.add_edge(START, "read"), given, "g")

    assert {row["thread"]: row["title"] for row in listed(inspector, sqlite)} == {
        "a": "hii · Where is my parcel?",
        "b": "hii · Cancel my order, please",
        "c": "What can you … · Book a table for two",
        "d": "What can you do for me?",
        "e": "…is it in stock?",
        "f": "…when are you open?",
        "g": "subject: Invoice 7, author: Kim",
    }


def test_threads_are_chosen_by_an_expression_at_their_head(recording, inspector):
    for thread, given in {
        "a": {"order": 7},
        "b": {"order": 70},
        "c": {},
        "d": {"order": "x"},
    }.items():
        recording.run(chat(), {"messages": "Hello", **given}, thread)

    def having(expression):
        return inspector("threads", recording.target, "--having", expression, "--json")

    assert [row["thread"] for row in having("order > 10").json] == ["b"]
    assert "It failed in 1 thread. In d: TypeError" in having("order > 10").stderr
    assert len(having("messages[-1].content == 'ok' and 'messages' in state").json) == 4
    assert (having("order == 0").status, having("order == 0").json) == (0, [])
    for mistake in ("ordre > 10", "order >"):
        assert (having(mistake).status, having(mistake).stdout) == (2, "")


def test_the_list_of_a_session_keeps_up_and_nests_forks(sqlite, inspector, monkeypatch):
    monkeypatch.setattr(database, "PAGE_ROWS", 2)
    for thread in "abcde":
        sqlite.count_to(1, thread)
    with open_database(sqlite.target) as db:
        threads = ThreadList(db)
        assert [*list(threads.scan())[-1].threads] == list(list_threads(db))
        sqlite.count_to(2, "b")
        inspector("fork", sqlite.target, "a", "--name", "a-fork")
        sqlite.sql("DELETE FROM checkpoints WHERE thread_id = 'd'")
        (listing,) = threads.scan()
        assert [*listing.threads] == list(list_threads(db))

    nested = Nested(listing.threads)
    rows = [(nested[at][0].id, nested[at][1]) for at in range(len(nested))]
    assert rows == [("b", 0), ("e", 0), ("c", 0), ("a", 0), ("a-fork", 1)]
    assert [nested.row_of(id) for id in ("a-fork", "b", "d")] == [4, 0, None]
