"""What LangGraph's serializer writes, we read."""

import base64
import dataclasses
import datetime as dt
import enum
import ipaddress
import math
import pathlib
import pickle
import uuid
from collections import deque
from decimal import Decimal
from typing import Any

import numpy
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from inspector.values import Cell, preview, same, to_json

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=120)


class Colour(enum.Enum):
    RED = "red"
    GREEN = 2


@dataclasses.dataclass
class Box:
    label: str
    inside: Any


class Order(pydantic.BaseModel):
    number: int
    note: str | None


scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**64 - 1),
    st.floats(),
    st.text(),
    st.binary(),
    st.uuids(),
    st.decimals(),
    st.dates(),
    st.times(),
    st.datetimes(timezones=st.none()),
    st.timedeltas(),
    st.ip_addresses(),
    st.sampled_from([*Colour, pathlib.Path("/srv/a b.txt"), pathlib.Path("a/b"), pathlib.Path()]),
    st.sets(st.integers(-9, 9)),
    st.frozensets(st.text(max_size=3)),
    st.builds(Order, number=st.integers(0, 99), note=st.none() | st.text()),
    st.builds(HumanMessage, st.text(), id=st.none() | st.text()),
    st.builds(ToolMessage, st.text(), tool_call_id=st.text()),
    st.builds(AIMessage, st.text(), tool_calls=st.just([{"name": "f", "args": {}, "id": "1"}])),
)
values = st.recursive(
    scalars,
    lambda inner: st.one_of(
        st.lists(inner, max_size=4),
        st.tuples(inner, inner),
        st.lists(inner, max_size=3).map(deque),
        st.dictionaries(st.text(), inner, max_size=4),
        st.dictionaries(st.integers(-99, 99), inner, max_size=3),
        st.builds(Box, st.text(), inner),
    ),
    max_leaves=12,
)


def as_json(value):
    """What the manual promises, worked out from the original object."""
    match value:
        case float() if not math.isfinite(value):
            return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[str(value)]
        case bytes():
            return {"$type": "bytes", "base64": base64.b64encode(value).decode()}
        case dt.date() | dt.time():
            return value.isoformat()
        case uuid.UUID() | Decimal() | dt.timedelta() | pathlib.Path():
            return str(value)
        case ipaddress.IPv4Address() | ipaddress.IPv6Address():
            return str(value)
        case Colour():
            return "red" if value is Colour.RED else {"$type": "Colour", "value": 2}
        case set() | frozenset():
            return sorted(value)
        case list() | tuple() | deque():
            return [as_json(item) for item in value]
        case dict():
            return {str(key): as_json(item) for key, item in value.items()}
        case Box():
            return {"$type": "Box", **as_json(vars(value))}
        case Order() | BaseMessage():
            return {"$type": type(value).__name__, **as_json(value.model_dump())}
    return value


def stored(value):
    return Cell(*JsonPlusSerializer().dumps_typed(value))


@seeded
@given(values)
def test_msgpack(value):
    cell = stored(value)
    assert to_json(cell.value) == as_json(value)
    assert same(cell.value, stored(value).value)
    assert len(line := preview(cell.value, 40)) <= 40
    assert "\n" not in line


@seeded
@given(values, st.sampled_from([4, 5]))
def test_pickle(value, protocol):
    assert to_json(Cell("pickle", pickle.dumps(value, protocol)).value) == as_json(value)


@pytest.mark.parametrize("dtype", ["?", "u1", "<i4", ">i8", "f2", "f8"])
def test_arrays(dtype):
    array = numpy.arange(6).astype(dtype).reshape(2, 3)
    for cell in (stored(array), *(Cell("pickle", pickle.dumps(array, p)) for p in (4, 5))):
        assert (cell.value["shape"], cell.value["data"]) == ([2, 3], array.flatten().tolist())


@pytest.mark.parametrize("minutes", [0, 330, -210])
def test_a_time_zone_is_kept(minutes):
    zone = dt.timezone(dt.timedelta(minutes=minutes))
    moment = dt.datetime(2025, 1, 2, 3, 4, tzinfo=zone)
    assert stored(moment).value == moment.isoformat()
    assert Cell("pickle", pickle.dumps(moment)).value == f"2025-01-02T03:04:00 {zone}"
