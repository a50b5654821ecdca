"""Scans of a whole database: each row once, on any number of cores, and no text sifted out."""

import datetime as dt
import ipaddress
import operator
import random
import sqlite3
import uuid
from pathlib import Path
from typing import Annotated, Any, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from inspector.analysis.sieve import Sieve
from inspector.history import spread
from inspector.values import Cell
from inspector.values.text import fold
from tests.analysis.recording import record, stages


class State(TypedDict, total=False):
    topic: Any
    messages: Annotated[list, operator.add]


def reply(text):
    usage = {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}
    return {"messages": [AIMessage(text, id=text[-1], usage_metadata=usage)]}


@pytest.fixture
def db(tmp_path):
    path = tmp_path / "state.db"
    builder = stages(State, {"find": reply("a needle")}, {"tell": reply("the end.")})
    for number in range(6):
        record(path, builder, {"topic": f"hay {number}"}, thread=f"t{number}")
    return str(path)


def test_a_forks_past_is_searched_and_counted_with_its_origin(db, inspector):
    def answers():
        hits = inspector("search", db, "needle", "--json").json
        return hits, inspector("stats", db, "--json").json["nodes"]

    before = answers()
    for name in ("one", "two"):
        inspector("fork", db, "t0", "--name", name)
    inspector("fork", db, "one", "--name", "three")
    assert answers() == before
    assert len(inspector("search", db, "needle", "--thread", "three", "--json").json) == 1


def test_a_fork_whose_origin_is_gone_is_searched_whole(db, inspector):
    inspector("fork", db, "t0", "--name", "one")
    with sqlite3.connect(db) as connection:
        connection.execute("DELETE FROM checkpoints WHERE thread_id = 't0'")
    connection.close()
    assert "one" in {hit["thread"] for hit in inspector("search", db, "needle", "--json").json}


@pytest.mark.parametrize("helpers_work", [True, False])
def test_several_cores_give_what_one_gives(db, inspector, monkeypatch, helpers_work):
    def answers():
        commands = ["threads"], ["search", "NEEDLE"], ["stats"]
        found = [inspector(name, db, *words, "--json").json for name, *words in commands]
        return [*found[:2], found[2]["input_tokens"], found[2]["channels"]]

    alone = answers()
    received, receive = [], spread._received
    monkeypatch.setattr(spread, "_received", lambda s: received.append(receive(s)) or received[-1])
    monkeypatch.setattr(spread, "_shares", lambda positions, *_: [positions[::2]])
    monkeypatch.setattr("inspector.storage.database.PAGE_ROWS", 1)
    monkeypatch.setattr("inspector.analysis.sweep.PAGE_ROWS", 4)
    if not helpers_work:
        monkeypatch.setattr(spread, "_START", "raise SystemExit(1)")

    assert answers() == alone
    assert len(received) == 6 or not helpers_work
    assert all((results is not None) == helpers_work for results in received)


VALUES = [
    "Straße İstanbul ﬁnal Kelvin ſo",
    "cafe\u0301 crème 서울 여행 \u1109\u1165\u110b\u116e\u11af ΟΔΟΣ",
    'say "hi"\nthen, C:\\temp',
    4812,
    -1.5e-07,
    float("inf"),
    uuid.UUID("c23d51f0-7a41-4c0e-9b52-0d6f3e8a1b77"),
    dt.date(2026, 5, 1),
    dt.timedelta(days=2, seconds=5),
    dt.timezone(dt.timedelta(hours=9)),
    ipaddress.IPv6Address("2001:db8::1"),
    Path("/var/log/shop.txt"),
]


@pytest.mark.parametrize("value", VALUES, ids=range(len(VALUES)))
def test_the_sieve_stops_no_part_of_a_values_text(value):
    tag, data = JsonPlusSerializer().dumps_typed([value, 129])
    text = fold(str(Cell(*JsonPlusSerializer().dumps_typed(value)).value))
    chance = random.Random(0)
    for _ in range(200):
        start = chance.randrange(len(text))
        needle = fold(text[start : start + chance.randint(1, 12)])
        assert Sieve(needle).may_match(data), needle
    assert tag == "msgpack"
    assert not Sieve("no such thing").may_match(data)
    assert not Sieve("부산").may_match(data)
