"""A call as data that can be kept: its request, reply and error, with no key or header."""

import contextlib
import functools
import itertools
import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from langchain_core.callbacks import AsyncCallbackManager, CallbackManager
from langchain_core.utils.function_calling import convert_to_json_schema, convert_to_openai_function
from pydantic import BaseModel, SecretStr

from ...protocol.calls import Begun, Ended, HttpRequest, HttpResponse, Sent
from ...protocol.rows import Json
from ...protocol.settings import read_tools, without_connection_settings
from ..internals.models import (
    ChatCall,
    Watcher,
    call_that_sends,
    enclosing_call,
    lane,
    origin,
    running_task,
    watch_models,
)
from ..values.inert import error_text, is_a, quoted_keys, stored, without_keys
from ..values.serializing import dump
from .clients import wrap_clients
from .threads import watch_threads
from .wire import Leaving, Route, WireWatcher, watch_wire

_SHOWN_APART = {"_type", "model", "model_name", "tools", "stream", "streaming", "stream_usage"}
_CONVERSATIONS = {"messages", "contents", "input", "prompt"}
_FIRST_ERROR_STATUS = 400
_SHORTEST_KEY = 8
_ON_START = "on_chat_model_start"


class _ToldToTracers(NamedTuple):
    """What LangChain told its callbacks of a call. Asking the model would run its code again."""

    model: str | None
    parameters: dict[str, Any]


def capture_calls(keep: Callable[[str, Begun, Ended], None]) -> Callable[[], None]:
    """Give `keep` each call that a graph's task makes, after its thread. Returns the undoing.

    No call is changed, and none fails because it cannot be captured.
    """
    numbers = itertools.count()
    traced: dict[int, _ToldToTracers] = {}

    def begin(call: ChatCall | None, kind: str | None = None) -> Observation | None:
        if (task := running_task()) is None:
            return None
        agent, purpose = origin(call)
        begun = Begun(next(numbers), task[1], agent, kind or purpose, None, lane())

        def report(ended: Ended) -> None:
            told = traced.pop(id(call), None)
            sent = describe(call, told) if call and not ended.http else None
            keep(task[0], begun._replace(sent=sent), ended)

        return Observation(begun.number, call, report, ignored=(Exception,))

    @contextlib.contextmanager
    def around(call: ChatCall) -> Iterator[None]:
        seen = None
        with contextlib.suppress(Exception):
            seen = begin(call)
        with seen.lasting(seen.watch) if seen else contextlib.nullcontext():
            yield

    def own_request(leaving: Leaving) -> Route | None:
        with contextlib.suppress(Exception):
            seen = begin(None, purpose_of(leaving))
            return seen.watch(leaving) if seen else None
        return None

    def noting(start: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(start)
        def on_start(manager: Any, *args: Any, **given: Any) -> Any:
            if (call := enclosing_call()) and call.on_request:
                name = manager.metadata.get("ls_model_name") or stored(call.model, "model_id")
                told = name if type(name) is str else None, given.get("invocation_params") or {}
                traced.setdefault(id(call), _ToldToTracers(*told))
            return start(manager, *args, **given)

        return on_start

    undoing = contextlib.ExitStack()
    for managers in (CallbackManager, AsyncCallbackManager):
        undoing.callback(setattr, managers, _ON_START, start := getattr(managers, _ON_START))
        setattr(managers, _ON_START, noting(start))
    undoing.callback(watch_calls(around, own_request))
    return undoing.close


def watch_calls(around: Watcher, own_request: WireWatcher) -> Callable[[], None]:
    """Watch LangChain's chat models, and all other model requests. Returns the undoing."""

    def on_request(leaving: Leaving) -> Route | None:
        kind = leaving.http.kind
        call = call_that_sends(is_known=kind is not None)
        # A chat model's request is known by where it is made, whatever its provider's path.
        is_chat = kind == "chat" or (not kind and leaving.http.body.keys() & _CONVERSATIONS)
        if call and call.on_request and is_chat:
            route: Route = call.on_request(leaving)
            return route
        return own_request(leaving) if kind else None

    wrap_clients()
    undoing = contextlib.ExitStack()
    for undo in (watch_models(around), watch_wire(on_request), watch_threads()):
        undoing.callback(undo)
    return undoing.close


def purpose_of(leaving: Leaving) -> str | None:
    return None if leaving.http.kind == "chat" else leaving.http.kind


class Observation:
    """What is seen of one call, which is reported as it ends.

    A LangChain model's call ends with `lasting`, and any other with its response.
    """

    def __init__(
        self,
        number: int,
        call: ChatCall | None,
        report: Callable[[Ended], None],
        ignored: tuple[type[Exception], ...] = (),
    ) -> None:
        """`ignored` are faults of the report itself, which are not to reach the caller."""
        self._number, self._call, self._report, self._ignored = number, call, report, ignored
        self._started = time.perf_counter()
        self._keys = _keys_of(call) if call else []
        self._http: HttpRequest | None = None
        self._response: HttpResponse | None = None

    def watch(self, leaving: Leaving) -> Route:
        """Let a request go out. A client that tries again sends the same, so the first counts."""
        self._http = self._http or leaving.http
        self._keys += leaving.keys
        return Route(done=self._answered)

    def _answered(self, response: HttpResponse | None, error: BaseException | None) -> None:
        self._response = response
        if self._call is None:
            self._end(error)

    @contextlib.contextmanager
    def lasting(self, on_request: WireWatcher) -> Iterator[None]:
        assert self._call
        self._call.on_request, error = on_request, None
        try:
            yield
        except GeneratorExit:  # Its reader has had enough of a stream.
            raise
        except BaseException as raised:
            error = raised
            raise
        finally:
            self._call.on_request = None
            self._end(error)

    def _end(self, error: BaseException | None) -> None:
        with contextlib.suppress(*self._ignored):
            call, response = self._call, self._response
            text = _error_text(error, self._keys) if error else None
            if response and response.status >= _FIRST_ERROR_STATUS:
                said = _without_keys(response.data.decode(errors="replace"), self._keys)
                response = response._replace(data=said.encode())
                text = text or f"HTTP {response.status}: {said}"
            elif call or error:
                response = None
            seconds = time.perf_counter() - self._started
            ended = Ended(self._number, None, None, text, seconds, self._http, response)
            if call and call.reply is not None and not error:
                ended = ended._replace(reply=dump(call.reply), choices=_choices(call))
            self._report(ended)


def _choices(call: ChatCall) -> Json | None:
    if not call.other_choices:
        return None
    return {"others": _plain(list(call.other_choices)), "llm_output": _plain(call.llm_output)}


def describe(call: ChatCall, traced: _ToldToTracers | None = None) -> Sent:
    """Return a call's request as LangChain has it."""
    messages = [dump(message) for message in call.messages]
    try:
        name = traced.model if traced else call.model_name()
        settings = {**traced.parameters, **call.options} if traced else call.settings()
        return Sent(name, messages, *_tools_and_parameters(call, settings))
    except Exception as error:  # A model of an unusual make is still to be called.
        return Sent(None, messages, [], {"$unreadable": _error_text(error, _keys_of(call))})


def _tools_and_parameters(call: ChatCall, settings: Json) -> tuple[list[Json], Json]:
    settings = {**(settings.pop("model_kwargs", None) or {}), **settings}
    tools = read_tools([_tool_as_json(each) for each in settings.get("tools") or ()])
    parameters = {
        name: value
        for name, value in settings.items()
        if name not in _SHOWN_APART and not name.startswith(("ls_", "_")) and _is_set(value)
    }
    if isinstance(schema := parameters.get("response_format"), type):
        parameters["response_format"] = _response_format(schema)
    public = json.dumps(without_connection_settings(_plain(parameters)))
    return tools, json.loads(_without_keys(public, _keys_of(call)))


def _error_text(error: BaseException, keys: Sequence[str]) -> str:
    """Return an error as text, without the key that a provider may have quoted in it."""
    said = f"{type(error).__name__}: {error_text(error, str)}"
    return _without_keys(said.removesuffix(": "), keys)


def _keys_of(call: ChatCall) -> list[str]:
    secrets = (value for value in vars(call.model).values() if is_a(value, SecretStr))
    return [secret.get_secret_value() for secret in secrets]


def _without_keys(text: str, keys: Sequence[str]) -> str:
    quoted_keys.update(key for key in keys if len(key) >= _SHORTEST_KEY and key in text)
    return without_keys(text)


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


def _response_format(schema: type) -> Json:
    """Return the `response_format` that OpenAI's client makes of a class."""
    if (openai := sys.modules.get("openai")) and issubclass(schema, BaseModel):
        function = openai.pydantic_function_tool(schema)["function"]
    else:
        function = convert_to_openai_function(schema)
    described = {"name": function["name"], "schema": function.get("parameters")}
    described |= {"strict": True} if function.get("strict") else {}
    return {"type": "json_schema", "json_schema": described}


def _tool_as_json(tool: Any) -> Any:
    is_declared = isinstance(tool, dict) or hasattr(tool, "function_declarations")
    return _plain(tool if is_declared else convert_to_openai_function(tool))
