"""The recorder's own serializer: LangGraph's bytes, and none of the program's code run for them."""

import datetime as dt
import enum
import random
import re
import traceback
from collections import OrderedDict, defaultdict, deque
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from ipaddress import IPv4Address
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from unittest.mock import MagicMock, Mock
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pydantic.v1
import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Command, Interrupt, Overwrite, Send
from pydantic import BaseModel, Field, RootModel, SecretStr, computed_field, field_serializer

from inspector.values import to_json
from inspector.values.decode import decode
from inspector.worker.internals import delta_snapshot
from inspector.worker.values.inert import error_text, inert_error
from inspector.worker.values.serializing import SettingsAsJson, dump


class Colour(enum.StrEnum):
    RED = "red"


class Level(enum.IntEnum):
    HIGH = 2


class Point(NamedTuple):
    x: int
    y: Any = None


@dataclass(slots=True)
class Box:
    held: Any
    more: list = field(default_factory=list)


class Line(BaseModel, extra="allow"):
    held: Any = None
    client: Any = Field(default=None, exclude=True)


class Old(pydantic.v1.BaseModel):
    n: int = 1


LEAVES = [
    *(
        None,
        True,
        0,
        -7,
        1 << 63,
        1.5,
        "",
        "Zoë",
        list(range(20)),
        [0.5] * 20,
        b"\0",
        [1.5, 2.5],
        Colour.RED,
    ),
    *(dt.datetime(2026, 5, 1, tzinfo=ZoneInfo("UTC")), dt.date(2026, 5, 1), dt.time(9, 30)),
    *(dt.timedelta(1, 2), UUID(int=5), Decimal("1.10"), IPv4Address("127.0.0.1"), Level.HIGH),
    *(re.compile("a+"), SecretStr("hush"), {3}, frozenset("a"), {1: "a", Colour.RED: (1, 2)}),
]
OUTER_ONLY = [
    *(np.arange(4.0), Old(), RootModel[list[int]]([1]), ValueError("no", 1), KeyError("k")),
    *(RemoveMessage("id"), Document("text", metadata={"n": 1}), OrderedDict(a=1), defaultdict(int)),
]
ANYWHERE = [
    lambda item: [item, item],
    lambda item: {"key": item},
    lambda item: (item,),
    lambda item: Point(1, item),
    lambda item: Box(item),
    lambda item: Line(held=item, other=item, client=1),
    lambda item: AIMessage("", tool_calls=[{"name": "f", "args": {"a": item}, "id": "1"}]),
    lambda item: ToolMessage("done", tool_call_id="1", artifact=item),
]
OUTERMOST = [
    lambda item: item,
    lambda item: deque([item]),
    lambda item: Send("node", item),
    lambda item: Interrupt(item, "id"),
    lambda item: Command(update=item, goto=[Send("a", 1)]),
    lambda item: [HumanMessage("hi"), Overwrite(item)],
    delta_snapshot,
]


def test_it_gives_the_bytes_that_langgraph_gives():
    oracle, chance = JsonPlusSerializer(), random.Random(19)
    values = [*LEAVES, *OUTER_ONLY]
    for _ in range(600):
        value = chance.choice(LEAVES)
        for wrap in chance.choices(ANYWHERE, k=chance.randrange(4)):
            value = wrap(value)
        values.append(chance.choice(OUTERMOST)(value))

    for value in values:
        assert tuple(dump(value)) == oracle.dumps_typed(value), value


def test_a_message_that_was_changed_in_place_is_stored_as_it_is_now():
    messages = [HumanMessage("hi"), AIMessage("yes", response_metadata={"tries": [1]})]
    for _ in range(3):
        assert dump(messages) == dump(messages) == JsonPlusSerializer().dumps_typed(messages)
        messages[1].response_metadata["tries"].append(2)


ran = []


def spy(name):
    def method(self, *_):
        ran.append(name)
        raise AttributeError(name)

    return method


class Proxy:
    __getattr__, __repr__, __str__ = spy("getattr"), spy("repr"), spy("str")
    __class__ = __dict__ = property(spy("class"))
    __bool__, __eq__, __iter__ = spy("bool"), spy("eq"), spy("iter")
    __hash__ = object.__hash__


class Cart(BaseModel):
    prices: list[int]
    model_dump = spy("model_dump")

    @computed_field
    @cached_property
    def total(self) -> int:
        return spy("total")(self)

    @field_serializer("prices")
    def shown(self, prices):
        return spy("serializer")(self)


@dataclass
class Lazy:
    n: int
    late: int = field(init=False)
    __getattribute__ = spy("getattribute")


class Rows(list):
    __iter__, __len__, copy = spy("iter"), spy("len"), spy("copy")


class Table(dict):
    items = keys = __iter__ = __getitem__ = spy("items")


class Zone(dt.tzinfo):
    utcoffset = spy("utcoffset")


class Place(PurePosixPath):
    parts = property(spy("parts"))


class Loud(Exception):
    __str__, __repr__, __getattr__ = spy("str"), spy("repr"), spy("getattr")


def read(value):
    return to_json(decode(*dump(value)))


def unknown(what):
    return {"$unknown": f"a {what}, which could not be recorded"}


def test_it_runs_none_of_the_programs_code():
    mock, magic, cycle = Mock(), MagicMock(spec=dict), []
    cycle.append(cycle)
    pairs = [
        (Proxy(), unknown("Proxy")),
        (Cart(prices=[10]), {"$type": "Cart", "prices": [10]}),
        (Lazy(1), {"$type": "Lazy", "n": 1, "late": unknown("computed value")}),
        ([Rows([1]), Table(a=1), 1 << 70], [[1], {"a": 1}, unknown("int")]),
        ([mock, magic, cycle], [unknown("Mock"), unknown("MagicMock"), [unknown("list")]]),
        ([dt.time(1, tzinfo=Zone()), Place("/a")], [unknown("time"), unknown("Place")]),
        ({Proxy(): 1}, unknown("dict")),
        ([*range(20), 1 << 70], [*range(20), unknown("int")]),
        ([Loud("a", 1), ValueError(Proxy())], ["Loud('a', 1)", "ValueError(<Proxy>)"]),
    ]
    ran.clear()

    found = [read(value) for value, _ in pairs]
    settings = SettingsAsJson()
    given = settings.fields({str(n): pair[0] for n, pair in enumerate(pairs)}, [])

    assert (ran, mock.mock_calls, magic.mock_calls, mock._mock_children) == ([], [], [], {})
    assert found == [expected for _, expected in pairs]
    assert (given["1"], given["2"]) == ({"prices": [10]}, {"n": 1})
    assert settings.unrecorded[:2] == [["0"], ["2", "late"]]


def test_a_traceback_is_written_without_the_errors_own_methods():
    with pytest.raises(pydantic.ValidationError) as invalid:
        Cart(prices=[Box(1)])
    with pytest.raises(ExceptionGroup) as group:
        try:
            raise Loud("deep")
        except Loud as cause:
            raise ExceptionGroup("several", [KeyError("k"), invalid.value]) from cause
    ran.clear()

    text = "".join(traceback.format_exception(inert_error(group.value)))

    assert ran == []
    assert all(part in text for part in ("Loud: deep", "KeyError: 'k'", 'raise Loud("deep")'))
    assert "prices.0: Input should be a valid integer" in text
    assert error_text(OSError(2, "gone", "a.txt"), str) == "[Errno 2] gone: 'a.txt'"


def test_half_of_a_surrogate_pair_spoils_nothing_beside_it():
    assert read({"a": [{"\ud800": 1}, "\ud800"], "n": 1})["n"] == 1


@pytest.mark.parametrize("leaf", ["leaf", "x" * 1_000_000], ids=["many", "long"])
def test_its_work_on_one_value_is_bounded(leaf):
    nest = [leaf]
    for _ in range(60):
        nest = [nest, nest]

    assert read(nest) == unknown("list of more than 128 MB")
