"""Values without what differs each time a model is called: ids, timings and usage."""

from collections.abc import Callable
from typing import Any

from inspector.values import Value, to_json
from inspector.values.messages import ID_FIELDS, MEASUREMENTS, as_message

# What providers repeat beside the message, with ids of their own.
_REPEATED = ("tool_calls", "function_call")
# LangGraph counts these from where a call starts, and an agent's Sends carry them along.
_COUNTDOWNS = ("remaining_steps", "is_last_step")
_TOOL_CALL = {"name", "args", "id"}


def comparable(value: Value, rename: Callable[[str], str | None]) -> Any:
    """As JSON. `rename` gives what stands for each id in a message, or None to leave it out."""

    def tidy(item: Any) -> Any:
        if isinstance(item, list):
            return [tidy(each) for each in item]
        if not isinstance(item, dict):
            return item
        if item.keys() >= _TOOL_CALL:  # An agent also sends each call to its tool node.
            return without_ids(item)
        if as_message(item) is None:
            return {key: tidy(each) for key, each in item.items() if key not in _COUNTDOWNS}
        message = {key: each for key, each in without_ids(item).items() if key not in MEASUREMENTS}
        for key in ("content", "tool_calls", "invalid_tool_calls"):
            if isinstance(message.get(key), list):
                message[key] = [without_ids(part) for part in message[key]]
        if message.get("tool_calls") and isinstance(
            extra := message.get("additional_kwargs"), dict
        ):
            message["additional_kwargs"] = {k: v for k, v in extra.items() if k not in _REPEATED}
        return {
            key: each
            for key, each in message.items()
            if key == "content" or each not in (None, {}, [])
        }

    def without_ids(item: Any) -> Any:
        if not isinstance(item, dict):
            return item
        renamed = {
            key: rename(each) if key in ID_FIELDS and isinstance(each, str) else each
            for key, each in item.items()
        }
        return {k: each for k, each in renamed.items() if k not in ID_FIELDS or each is not None}

    return tidy(to_json(value))


def ids_in(value: Value) -> list[str]:
    found: list[str] = []
    comparable(value, found.append)
    return found
