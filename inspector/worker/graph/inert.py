"""Stored objects read and written back without their classes."""

from collections.abc import Callable
from typing import Any

import ormsgpack
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from ...protocol.refusal import Refusal, Remedy

# LangGraph's msgpack extension codes.
ONE_ARGUMENT, ARGUMENTS, FIELDS, METHOD, PYDANTIC_1, PYDANTIC_2, NUMPY, SNAPSHOT = range(8)
NAMES_A_CLASS = range(NUMPY)


class Opaque:
    """An extension value. `body` is [module, class, payload, …] where it names a class."""

    def __init__(self, code: int, body: Any) -> None:
        self.code, self.body = code, body

    def holding(self, payload: Any) -> "Opaque":
        return Opaque(self.code, [*self.body[:2], payload, *self.body[3:]])


def unpack(data: bytes, make: Callable[[int, Any], Any] = Opaque) -> Any:
    def extension(code: int, inner: bytes) -> Any:
        return make(code, unpack(inner, make))

    return ormsgpack.unpackb(data, ext_hook=extension, option=ormsgpack.OPT_NON_STR_KEYS)


def _pack(value: Any) -> bytes:
    def extension(item: Opaque) -> ormsgpack.Ext:
        return ormsgpack.Ext(item.code, _pack(item.body))

    return ormsgpack.packb(value, default=extension, option=ormsgpack.OPT_NON_STR_KEYS)


class InertSerializer(JsonPlusSerializer):
    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        if data[0] in ("pickle", "json"):
            raise Refusal(
                f"This checkpoint is stored as {data[0]}, which only its graph can edit.",
                "Name the graph.",
                Remedy("graph"),
            )
        return unpack(data[1]) if data[0] == "msgpack" else super().loads_typed(data)

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        return "msgpack", _pack(obj)
