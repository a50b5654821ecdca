"""The wire: every message survives it, and it is what `schema.json` says."""

import dataclasses
import json
import random
import struct
import types
import typing
from collections import abc
from enum import Enum

import pytest

from inspector.protocol.code import Given
from inspector.protocol.codec import ANY_MESSAGE, classes
from inspector.protocol.framing import BadMessage, encode_message, take_messages
from inspector.protocol.questions import NewWrites, Reply
from inspector.protocol.reports import Notice, Result, Started
from inspector.protocol.rows import Returned, WriteRow
from inspector.protocol.schema import SCHEMA_FILE, TYPES_FILE, schema_text, types_text

TEXTS = ["", "a", "안녕 🙂", '"\\\n\0', "\udc80", "type"]
USERS_DATA = [None, 1.5, 2**70, [0, 3], {"type": "Result", "$ref": [[]]}, {"": {"to": None}}]


def example(hint, chance, depth=0):
    """A random value of a type, made from the hint alone and not by the codec."""
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    count = range(chance.randrange(3) if depth < 6 else 0)

    def inner(hint):
        return example(hint, chance, depth + 1)

    simple = {
        typing.Any: USERS_DATA,
        str: TEXTS,
        bytes: [b"", chance.randbytes(9), b"\x02{"],
        int: [0, -3, 2**40],
        float: [0.25, 1e300],
        bool: [True, False],
        None: [None],
        type(None): [None],
        typing.Literal: arguments,
    }
    if origin in simple:
        return chance.choice(simple[origin])
    if origin in (typing.Union, types.UnionType):
        return None if depth > 6 and type(None) in arguments else inner(chance.choice(arguments))
    if origin is tuple and arguments[-1] is not ...:
        return tuple(map(inner, arguments))
    if origin in (tuple, set, frozenset, list, abc.Sequence):
        return (list if origin is abc.Sequence else origin)(inner(arguments[0]) for _ in count)
    if origin in (dict, abc.Mapping):
        return {inner(str): inner(arguments[1]) for _ in count}
    if issubclass(origin, Enum):
        return chance.choice(list(origin))
    if getattr(origin, "__parameters__", ()):
        return inner(chance.choice(origin.__subclasses__()))
    hints = typing.get_type_hints(origin, include_extras=True)
    values = {name: inner(hint) for name, hint in hints.items() if hint is not Returned}
    if Returned in hints.values():
        asked = chance.choice([*classes()["Request"].__subclasses__(), *QUESTIONS])
        (result,) = typing.get_args(asked.__orig_bases__[0])
        values |= {"to": asked.__name__, "value": inner(result)}
    return origin(**values)


QUESTIONS = classes()["Question"].__subclasses__()
MESSAGES = [r.python for r in ANY_MESSAGE.records.values() if "type" not in r.fields]


def exactly(value):
    """With each class, since a NamedTuple equals any tuple of the same items."""
    if isinstance(value, dict):
        return {key: exactly(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value), [exactly(item) for item in value]
    if dataclasses.is_dataclass(value) or type(value) in QUESTIONS:
        return type(value), exactly(vars(value))
    return type(value), value


def framed(header, blobs=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return bytearray(struct.pack(">QQ", len(text), len(blobs)) + text + blobs)


def test_every_message_comes_back_as_it_was_sent_however_the_bytes_are_cut():
    chance = random.Random(1)
    sent = [example(kind, chance) for kind in MESSAGES for _ in range(5)]
    sent += [example(kind, chance) for kind in (Result, Reply) for _ in range(100)]
    stream = b"".join(map(encode_message, sent))
    received, taken, position = bytearray(), [], 0
    while position < len(stream):
        size = chance.choice([1, 7, 16, 500, 5000])
        received += stream[position : position + size]
        position += size
        taken += take_messages(received)
    assert exactly(taken) == exactly(sent)
    assert not received


def test_a_message_is_two_lengths_a_json_header_and_raw_blobs():
    rows = [
        WriteRow("t", "", "c", "k", "", n, "x", "json", v) for n, v in enumerate([b"\xff", b"ab"])
    ]
    wire = encode_message(NewWrites(rows))
    header_size, blobs_size = struct.unpack_from(">QQ", wire)
    header = json.loads(wire[16 : 16 + header_size])
    assert (blobs_size, wire[16 + header_size :]) == (3, b"\xffab")
    assert header["type"] == "NewWrites"
    assert [row["value"] for row in header["rows"]] == [[0, 1], [1, 3]]


def test_a_field_that_is_left_out_takes_its_default_and_an_unknown_one_is_passed_over():
    wire = framed({"type": "Notice", "text": "안녕", "later": 1})
    assert list(take_messages(wire)) == [Notice("안녕", ())]


def test_a_users_enum_goes_as_its_text_and_any_other_object_is_not_sent():
    node = Enum("Node", {"PLAN": "plan"}, type=str).PLAN
    (message,) = take_messages(bytearray(encode_message(Started(node))))
    assert exactly(message) == exactly(Started("plan"))
    for unfit in (Given(object()), object()):
        with pytest.raises(TypeError):
            encode_message(unfit)


ROW = WriteRow("t", "", "c", "k", "", 0, "x", "json", b"")._asdict()


@pytest.mark.parametrize(
    "header",
    [
        b"not json",
        b"\xff",
        [],
        {"text": "no type"},
        {"type": "Refusal", "cause": "a class of the package, but no message"},
        {"type": "Notice"},
        {
            "type": "OpenQuestion",
            "ticket": 1,
            "question": {"type": "Notice", "text": "no question"},
        },
        {"type": "Result", "to": "Nothing", "value": None},
        {"type": "NewWrites", "rows": [{**ROW, "value": [0, 3]}]},
    ],
)
def test_what_is_no_message_is_an_error_and_spoils_no_other(header):
    received = framed(header, b"ab") + encode_message(Started("next"))
    with pytest.raises(BadMessage):
        next(take_messages(received))
    assert list(take_messages(received)) == [Started("next")]


def test_the_schema_is_current():
    stored = SCHEMA_FILE.read_text(), TYPES_FILE.read_text()
    assert stored == (schema_text(), types_text()), "Run: python -m inspector.protocol.schema"
    assert set(json.loads(schema_text())["$defs"]) > {"Hello", "Describe", "StepMade"}
