"""From a stored constructor call to an inert value. Every encoding ends here."""

import datetime as dt
import re
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from inspector.protocol.channels import UNRECORDED
from inspector.values.model import Items, Obj, Text, Unknown, Value
from inspector.values.secrets import conceal

MESSAGE_TYPES = {
    "HumanMessage": "human",
    "AIMessage": "ai",
    "SystemMessage": "system",
    "ToolMessage": "tool",
    "FunctionMessage": "function",
    "ChatMessage": "chat",
    "RemoveMessage": "remove",
}
SNAPSHOT = "_DeltaSnapshot"

# LangGraph stores anything that has `get_secret_value` in the clear, under its class's name.
_SECRET_CLASS = re.compile(r"Secret(Str|Bytes|\[.*)?$")


def construct(module: str, name: str, args: Sequence[Any], fields: Mapping[Any, Any]) -> Value:
    """Return what `module.name(*args, **fields)` stands for. Nothing is imported or called."""
    if reader := _READERS.get((module.partition(".")[0], name)):
        try:
            return reader(name, *args, **fields)
        except (TypeError, ValueError, OverflowError, AttributeError):
            pass  # Not the arguments that this class takes: show them as they are.
    if len(args) == 1 and not fields:  # An enum member, an address, a time zone.
        if _SECRET_CLASS.search(name):
            return conceal(args[0])
        return Text(name, args[0]) if isinstance(args[0], str) else Obj(name, {"value": args[0]})
    made = Obj(name, {"args": list(args), **fields} if args else fields)
    if name.removesuffix("Chunk") in MESSAGE_TYPES and module.startswith("langchain"):
        made["type"] = MESSAGE_TYPES.get(name, name)
        made.setdefault("content", "")
        made.setdefault("id", None)
    return made


def array(dtype: str, shape: list[int], order: str, data: bytes) -> Value:
    """Return a numpy array, with its numbers flat in the order in which they are stored."""
    numbers: Any = data
    if (code := _ARRAY_CODES.get(dtype[1:])) and len(data) % int(dtype[2:]) == 0:
        endian = ">" if dtype[0] == ">" else "<"
        numbers = list(struct.unpack(f"{endian}{len(data) // int(dtype[2:])}{code}", data))
    return Obj("ndarray", {"dtype": dtype, "shape": shape, "order": order, "data": numbers})


_ARRAY_CODES = {
    "b1": "?",
    "f2": "e",
    "f4": "f",
    "f8": "d",
    "i1": "b",
    "i2": "h",
    "i4": "i",
    "i8": "q",
    "u1": "B",
    "u2": "H",
    "u4": "I",
    "u8": "Q",
}


def _collection(name: str, items: Any = (), *_: Any) -> Value:
    if not isinstance(items, list | tuple):
        raise TypeError
    return Items(name, items if name == "deque" else sorted(items, key=_set_order))


def _set_order(item: Any) -> tuple[int, Any]:
    # A set's stored order differs from one process to the next, which would show as a change.
    if isinstance(item, int | float):
        return 0, item
    return 1, item if isinstance(item, str) else repr(getattr(item, "data", item))


def _uuid(name: str, digits: str) -> Value:
    return Text(name, re.sub(r"^(\w{8})(\w{4})(\w{4})(\w{4})(\w{12})$", r"\1-\2-\3-\4-\5", digits))


def _moment(name: str, *args: Any, tzinfo: Any = None, fold: int = 0, **fields: Any) -> Value:
    if args and isinstance(args[0], str):
        return Text(name, args[0])
    if args and isinstance(args[0], bytes):  # A pickle packs the fields, and adds the zone.
        args, tzinfo = args[:1], args[1] if len(args) > 1 else None
    kind: Any = {"date": dt.date, "time": dt.time, "datetime": dt.datetime}[name]
    zone = f" {tzinfo}" if isinstance(tzinfo, str) else ""
    return Text(name, kind(*args, **fields).isoformat() + zone)


def _zone(name: str, offset: str, *_: Any) -> Value:
    """Return a time zone's name.

    `offset` is a timedelta's text, which counts a negative one up from a day before.
    """
    hours, minutes = offset.removeprefix("-1 day, ").split(":")[:2]
    delta = dt.timedelta(-offset.startswith("-"), hours=int(hours), minutes=int(minutes))
    return Text(name, str(dt.timezone(delta)))


def _address(name: str, address: int | str) -> Value:
    import ipaddress  # Slow to import, and seldom needed.

    kind = ipaddress.IPv4Address if name == "IPv4Address" else ipaddress.IPv6Address
    return Text(name, str(kind(address)))


def _pattern(_: str, pattern: Any, flags: Any) -> Value:
    return Obj("Pattern", {"pattern": pattern, "flags": flags})


def _path(name: str, *parts: str) -> Value:
    separator = "\\" if "Windows" in name else "/"
    root = parts[0] if parts and parts[0].endswith(separator) else ""
    return Text(name, root + separator.join(parts[bool(root) :]) or ".")


def _send(name: str, node: str, arg: Any = None, *_: Any, **__: Any) -> Value:
    return Obj(name, {"node": node, "arg": arg})


def _bytes(_: str, data: Any = b"", encoding: str | None = None) -> Value:
    if isinstance(data, str):
        return bytes.fromhex(data)
    if not isinstance(data, bytes | list):
        raise TypeError
    return bytes(data)


def _map(name: str, pairs: Any = ()) -> Value:
    return Obj(name, dict(pairs))


_READERS: dict[tuple[str, str], Callable[..., Value]] = {
    ("builtins", "set"): _collection,
    ("builtins", "frozenset"): _collection,
    ("builtins", "bytes"): _bytes,
    ("builtins", "bytearray"): _bytes,
    ("collections", "deque"): _collection,
    ("uuid", "UUID"): _uuid,
    ("datetime", "datetime"): _moment,
    ("datetime", "date"): _moment,
    ("datetime", "time"): _moment,
    ("datetime", "timedelta"): lambda name, *args: Text(name, str(dt.timedelta(*args))),
    ("datetime", "timezone"): _zone,
    ("ipaddress", "IPv4Address"): _address,
    ("ipaddress", "IPv6Address"): _address,
    ("re", "compile"): _pattern,
    ("re", "_compile"): _pattern,
    ("langgraph", "Send"): _send,
    UNRECORDED: lambda _, type: Unknown(f"a {type}, which could not be recorded"),
    **{
        ("pathlib", kind): _path
        for kind in ("Path", "PosixPath", "WindowsPath", "PurePosixPath", "PureWindowsPath")
    },
    # JavaScript's built-in classes have no module.
    ("", "Set"): _collection,
    ("", "Map"): _map,
    ("", "Uint8Array"): _bytes,
    ("", "RegExp"): lambda name, source, flags="": Text(name, f"/{source}/{flags}"),
    ("", "Error"): lambda name, message="": Obj(name, {"message": message}),
}
SELF_EVIDENT = frozenset(name for _, name in _READERS)
"""The classes whose text says what they are, as a date's does."""
