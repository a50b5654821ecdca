"""Objects in LangGraph's own encoding, for sources that keep them in another."""

from typing import Any

from msgspec import msgpack

from inspector.values.model import Packed

_ONE_ARGUMENT, _ARGUMENTS, _FIELDS, _PYDANTIC, _SNAPSHOT = 0, 1, 2, 5, 7


def _packed(code: int, *body: Any) -> Packed:
    return Packed(code, msgpack.encode(body))


def with_fields(module: str, name: str, fields: dict[str, Any]) -> Packed:
    return _packed(_FIELDS, module, name, fields)


def with_arguments(module: str, name: str, arguments: list[Any]) -> Packed:
    if len(arguments) == 1:
        return _packed(_ONE_ARGUMENT, module, name, arguments[0])
    return _packed(_ARGUMENTS, module, name, arguments)


def message(name: str, fields: dict[str, Any]) -> Packed:
    return _packed(_PYDANTIC, "langchain_core.messages", name, fields, "model_validate_json")


def send(node: str, argument: Any) -> Packed:
    return with_arguments("langgraph.types", "Send", [node, argument])


def question(fields: dict[str, Any]) -> Packed:
    return with_fields("langgraph.types", "Interrupt", fields)


def snapshot(value: Any) -> Packed:
    return Packed(_SNAPSHOT, msgpack.encode(value))
