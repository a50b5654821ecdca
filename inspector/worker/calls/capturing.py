"""A call as data that can be kept: its request, reply and error, with no key or header."""

import contextlib
import itertools
import json
import re
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from langchain_core.utils.function_calling import convert_to_json_schema, convert_to_openai_function
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from pydantic import BaseModel, SecretStr

from ...protocol.calls import CONNECTION_SETTING, Begun, Ended, Sent
from ...protocol.rows import Blob, Json
from ..internals.models import ChatCall, running_task, watch_models

_SHOWN_APART = {"_type", "model", "model_name", "tools", "stream", "streaming", "stream_usage"}
_SCHEMAS = ("parameters", "input_schema", "parameters_json_schema", "inputSchema")
_IN_ADDRESS = re.compile(r"(?<=://)[^/@\s]*@|\?.*")
_SHORTEST_KEY = 8
_serde = JsonPlusSerializer()


def capture_calls(keep: Callable[[str, Begun, Ended], None]) -> Callable[[], None]:
    """Give `keep` each call that a graph's task makes, after its thread. Returns the undoing.

    No call is changed, and none fails because it cannot be captured.
    """
    numbers = itertools.count()

    @contextlib.contextmanager
    def watcher(call: ChatCall) -> Iterator[None]:
        begun = None
        with contextlib.suppress(Exception):
            if task := running_task():
                thread, begun = (
                    task[0],
                    Begun(next(numbers), task[1], *call.origin(), describe(call)),
                )
        if begun is None:
            yield
            return
        with reporting_end(call, begun.number, lambda ended: keep(thread, begun, ended), Exception):
            yield

    return watch_models(watcher)


@contextlib.contextmanager
def reporting_end(
    call: ChatCall, number: int, report: Callable[[Ended], None], *ignored: type[Exception]
) -> Iterator[None]:
    """`ignored` are faults of the report itself, which are not to reach the caller."""
    started, error = time.perf_counter(), None
    try:
        yield
    except GeneratorExit:  # Its reader has had enough of a stream.
        raise
    except BaseException as raised:
        error = _error_text(raised, call)
        raise
    finally:
        with contextlib.suppress(*ignored):
            reply = None if call.reply is None or error else _message_blob(call.reply)
            report(Ended(number, None, reply, error, time.perf_counter() - started))


def describe(call: ChatCall) -> Sent:
    messages = [_message_blob(message) for message in call.messages]
    try:
        return Sent(call.model_name(), messages, *_tools_and_parameters(call))
    except Exception as error:  # A model of an unusual make is still to be called.
        return Sent(None, messages, [], {"$unreadable": _error_text(error, call)})


def _tools_and_parameters(call: ChatCall) -> tuple[list[Json], Json]:
    settings = call.settings()
    settings = {**(settings.pop("model_kwargs", None) or {}), **settings}
    tools = [tool for each in settings.get("tools") or () for tool in _tools(each)]
    parameters = {
        name: value
        for name, value in settings.items()
        if name not in _SHOWN_APART and not name.startswith(("ls_", "_")) and _is_set(value)
    }
    if isinstance(schema := parameters.get("response_format"), type):
        parameters["response_format"] = _response_format(schema)
    return tools, json.loads(_without_keys(json.dumps(_public(parameters)), call))


def _message_blob(message: Any) -> Blob:
    try:
        return Blob(*_serde.dumps_typed(message))
    except Exception:  # A tool's artifact may be any object, and is not sent.
        return Blob(*_serde.dumps_typed(_plain(message)))


def _error_text(error: BaseException, call: ChatCall) -> str:
    """A provider may quote the key that it turned down."""
    return _without_keys(f"{type(error).__name__}: {error}".removesuffix(": "), call)


def _without_keys(text: str, call: ChatCall) -> str:
    for value in vars(call.model).values():
        if isinstance(value, SecretStr) and len(key := value.get_secret_value()) >= _SHORTEST_KEY:
            text = text.replace(key, "**********")
    return text


def _is_set(value: Any) -> bool:
    return value is not None and not (isinstance(value, dict | list) and not value)


def _plain(value: Any) -> Any:
    def stand_for(item: Any) -> Any:
        if isinstance(item, type) and issubclass(item, BaseModel):
            return convert_to_json_schema(item)
        if isinstance(item, BaseModel):
            return {name: part for name, part in vars(item).items() if part is not None}
        # Not its repr, which may hold a key.
        return f"<{type(item).__name__}>"

    text = json.dumps(value, default=stand_for, skipkeys=True)
    return json.loads(text, parse_constant=str)


def _public(settings: Json) -> Any:
    def kept(value: Any) -> Any:
        if isinstance(value, list):
            return [kept(item) for item in value]
        if isinstance(value, str) and re.match(r"\w+://\S+$", value):
            return _IN_ADDRESS.sub("", value)
        # In a schema, `password` names a field.
        if not isinstance(value, dict) or "properties" in value:
            return value
        return {k: kept(item) for k, item in value.items() if not CONNECTION_SETTING.search(k)}

    return kept(_plain({k: v for k, v in settings.items() if not CONNECTION_SETTING.search(k)}))


def _response_format(schema: type) -> Json:
    """As OpenAI's client makes it of a class."""
    if (openai := sys.modules.get("openai")) and issubclass(schema, BaseModel):
        function = openai.pydantic_function_tool(schema)["function"]
    else:
        function = convert_to_openai_function(schema)
    described = {"name": function["name"], "schema": function.get("parameters")}
    described |= {"strict": True} if function.get("strict") else {}
    return {"type": "json_schema", "json_schema": described}


def _tools(tool: Any) -> list[Json]:
    """From any provider's form. One that the provider runs has its settings as `parameters`."""
    if not isinstance(tool, dict):
        declares = hasattr(tool, "function_declarations")
        tool = _plain(tool) if declares else convert_to_openai_function(tool)
    if declared := tool.get("function_declarations"):
        return [each for function in declared for each in _tools(function)]
    tool = tool.get("function") or tool.get("toolSpec") or tool
    schema = next((_plain(tool[key]) for key in _SCHEMAS if tool.get(key) is not None), None)
    if schema is None:
        schema = _public({k: v for k, v in tool.items() if k not in ("name", "description")})
    name = tool.get("name") or tool.get("type") or next(iter(tool), "")
    return [{"name": name, "description": tool.get("description") or "", "parameters": schema}]
