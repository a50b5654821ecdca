"""Holding a source against its saver, and against the same samples in SQLite."""

import sqlite3
import warnings
from contextlib import closing
from itertools import groupby

from langgraph.checkpoint.base import WRITES_IDX_MAP
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver

from inspector.history import History
from inspector.sources import open_database
from inspector.values import to_json
from inspector.values.decode import decode
from tests.support.commands import run_command

_SERDE = JsonPlusSerializer()


def put_samples(file, saver, renamed=str):
    """Have a saver store all that a SQLite file holds, by the calls that LangGraph makes."""
    with closing(sqlite3.connect(file, check_same_thread=False)) as connection:
        sql = "SELECT thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, channel, type,"
        rows = connection.execute(f"{sql} value FROM writes ORDER BY rowid").fetchall()
        listed = list(SqliteSaver(connection).list(None))
    for saved in reversed(listed):
        own = saved.config["configurable"]
        parent = (saved.parent_config or {}).get("configurable", {}).get("checkpoint_id")
        config = _config(renamed(own["thread_id"]), own["checkpoint_ns"], parent)
        saver.put(config, saved.checkpoint, saved.metadata, saved.checkpoint["channel_versions"])
    for (thread, ns, id, task, path, _), own in groupby(rows, _call):
        writes = [(row[5], _SERDE.loads_typed(row[6:])) for row in own]
        saver.put_writes(_config(renamed(thread), ns, id), writes, task, path)


def _call(row):
    return *row[:5], row[5] in WRITES_IDX_MAP


def _config(thread, ns, id):
    return {"configurable": {"thread_id": thread, "checkpoint_ns": ns, "checkpoint_id": id}}


def _plain(value):
    return to_json(decode(*_SERDE.dumps_typed(value)))


def assert_as_the_saver_lists(target, saver):
    with warnings.catch_warnings(action="ignore"):
        listed = list(saver.list(None))
    assert listed
    with open_database(target) as db:
        histories = {key.thread: History(db, key.thread) for key in db.thread_keys()}
        assert sum(len(history.checkpoints) for history in histories.values()) == len(listed)
        for saved in listed:
            place = saved.config["configurable"]
            history = histories[place["thread_id"]]
            ours = history.by_id[saved.checkpoint["id"]]
            record = history.record(ours)
            parent = (saved.parent_config or {}).get("configurable", {}).get("checkpoint_id")
            assert (ours.ns, ours.parent, record.problem) == (place["checkpoint_ns"], parent, None)
            assert record.metadata == _plain(dict(saved.metadata))
            values = {name: to_json(record.cell(name).value) for name in record.held}
            assert values == {n: _plain(v) for n, v in saved.checkpoint["channel_values"].items()}
            writes = [(w.task, w.channel, to_json(decode(*w.blob))) for w in db.writes([ours.key])]
            theirs = [(task, name, _plain(value)) for task, name, value in saved.pending_writes]
            assert sorted(writes, key=repr) == sorted(theirs, key=repr)


def answer(command, target, *words):
    return run_command(command, target, *words, "--json").json


def assert_commands_answer_as_on(file, target):
    for words in (["threads"], ["threads", "--status=interrupted"], ["threads", "--match=REL"]):
        assert answer(words[0], target, *words[1:]) == answer(words[0], file, *words[1:])
    for words in (["problems"], ["search", "Oslo"]):
        ours, theirs = (answer(words[0], db, *words[1:]) for db in (target, file))
        assert sorted(ours, key=repr) == sorted(theirs, key=repr)
    for thread in (row["thread"] for row in answer("threads", file)):
        assert answer("history", target, thread) == answer("history", file, thread)
    assert answer("stats", target)["nodes"] == answer("stats", file)["nodes"]
