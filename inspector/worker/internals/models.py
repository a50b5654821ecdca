"""The ways into a LangChain chat model. tests/replay/test_model_internals.py pins each."""

import asyncio
import contextlib
import functools
import json
import sys
import traceback
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from langchain_core.caches import BaseCache
from langchain_core.globals import get_llm_cache, set_llm_cache
from langchain_core.language_models import BaseChatModel, chat_models
from langchain_core.messages import AIMessage, AIMessageChunk, message_chunk_to_message
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import ensure_config
from langchain_core.runnables.config import var_child_runnable_config
from pydantic import Field

from ...protocol.calls import Caller
from ..calls.threads import inherited, pool_job
from . import node_path

_FOR_TRACING = ("callbacks", "tags", "metadata", "run_name", "run_id", "run_manager", "config")
# A model may be made of others, and one way in may lead to another. Only the outermost counts.
_inside: "ContextVar[ChatCall | None]" = ContextVar("inside_a_model", default=None)
_config = inherited(var_child_runnable_config)
_enclosing = inherited(_inside)
_PROVIDERS_METHODS = ("_generate", "_agenerate", "_stream", "_astream", "_call")
_HTTP_CLIENTS = ("openai.", "anthropic.", "google.genai.", "botocore.", "ollama.", "groq.", "httpx")


@dataclass
class ChatCall:
    """A watcher may replace its fields before it is made."""

    model: Any
    messages: list[Any]
    options: dict[str, Any]
    """Bound tools and other arguments for the provider."""
    metadata: Mapping[str, Any]
    streams: bool
    stand_in: AIMessage | None = None
    """The reply to give without asking the model."""
    other_choices: Sequence[AIMessage] = ()
    llm_output: Any = None
    """These two go with the stand-in, or with the reply, where several choices were asked for."""
    uncached: bool = False
    on_request: Any = None
    """While the call lasts: a watcher of the wire, for the request that it makes."""
    reply: Any = field(default=None, init=False)

    def settings(self) -> dict[str, Any]:
        """Return the model's own parameters, overridden by those of this call."""
        return {**self.model._get_invocation_params(**self.options), **self.options}

    def model_name(self) -> str | None:
        name = self.model._get_ls_params(**self.options).get("ls_model_name")
        return name or getattr(self.model, "model_id", None)

    def has_http_client(self) -> bool:
        """Return whether the model is known to do no more than make a request that we can see."""
        for name in ("root_client", "client", "_client"):
            with contextlib.suppress(Exception):
                if f"{type(getattr(self.model, name)).__module__}.".startswith(_HTTP_CLIENTS):
                    return True
        return False

    def ask_provider(self, *, streams: bool) -> None:
        """Have the model make its request, with no callback, cache or rate limiter."""
        messages = vars(chat_models)["_normalize_messages"](self.messages)
        options = {k: v for k, v in self.options.items() if "structured_output_format" not in k}
        with _entered(self):
            if streams:
                next(iter(self.model._stream(messages, **options)), None)
            else:
                self.model._generate(messages, **options)

    def ask_model(self) -> Any:
        """Return the model's reply, with no watcher, cache or callback of the run."""
        with _entered(self):
            result = _uncached(self.model).generate([self.messages], **self.options)
        return result.generations[0][0].message

    def answerer(self) -> Any:
        """Return the model that is to be called."""
        if self.stand_in is None:
            return _uncached(self.model) if self.uncached else self.model
        return _StandIn(
            call=self,
            cache=False,
            disable_streaming=not self.streams,
            callbacks=self.model.callbacks,
        )

    def note_result(self, result: Any) -> None:
        self.reply, *others = [each.message for each in result.generations[0]] or [None]
        self.other_choices, self.llm_output = others, result.llm_output


def _uncached(model: Any) -> Any:
    has_cache = model.cache not in (None, False) or (model.cache is None and get_llm_cache())
    return model.model_copy(update={"cache": False}) if has_cache else model


def _inner(model: Any) -> Any:
    """Return what to call for a model that another one is made of."""
    outer = _inside.get()
    return _uncached(model) if outer and outer.uncached else model


def enclosing_call() -> ChatCall | None:
    """Return the call of a LangChain model that the running code is part of."""
    return _enclosing()


def call_that_sends(*, is_known: bool) -> ChatCall | None:
    """Return the call whose request is leaving, if any. `is_known` says that it is for a model.

    A callback runs inside the call, but what it sends is not the model's request.
    """
    if (call := _enclosing()) is None:
        return None
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__") == "langchain_core.callbacks.manager":
            return None
        if frame.f_code.co_name in _PROVIDERS_METHODS:
            return call
    # On another thread, it may be either. A model's known request is then taken for the model's.
    return call if is_known else None


def forget_cached_replies() -> None:
    """Replace LangChain's global cache, which its plain text models use too, by an empty one."""
    if get_llm_cache():
        set_llm_cache(_EmptyCache())


class _EmptyCache(BaseCache):
    def lookup(self, *_: Any, **__: Any) -> None:
        return None

    def update(self, *_: Any, **__: Any) -> None:
        pass

    def clear(self, **_: Any) -> None:
        pass


def origin(call: ChatCall | None) -> tuple[str | None, str | None]:
    """Return the name of a call's agent, and the purpose for which middleware makes it."""
    metadata = call.metadata if call else _metadata()
    agent, purpose = (metadata.get(key) for key in ("lc_agent_name", "lc_source"))
    return agent and str(agent), purpose and str(purpose)


def _metadata() -> dict[str, Any]:
    config = ensure_config(_config())
    # A wrapper that is given metadata hides the node's, which its callbacks still have.
    return {**getattr(config["callbacks"], "metadata", {}), **config["metadata"]}


Watcher = Callable[[ChatCall], AbstractContextManager[None]]
"""The call is made inside it. As it is left, the call has its `reply`, unless it raised."""


class _StandIn(BaseChatModel):
    """Goes through LangChain's own code, so that callbacks and parsers see what they expect."""

    call: Any = Field(repr=False)  # LangChain would print the whole conversation, for callbacks.

    @property
    def _llm_type(self) -> str:
        return "stand-in"

    def _generate(self, *_: Any, **__: Any) -> ChatResult:
        choices = [
            ChatGeneration(message=each, generation_info=dict(each.response_metadata) or None)
            for each in (self.call.stand_in, *self.call.other_choices)
        ]
        return ChatResult(generations=choices)

    def _combine_llm_outputs(self, _: Any) -> Any:
        """LangChain put the output of a call with one choice into that choice's metadata."""
        if self.call.other_choices:
            return self.call.llm_output
        with contextlib.suppress(KeyError):  # A reply by hand has no counts.
            return self.call.model._combine_llm_outputs([self.call.stand_in.response_metadata])
        return {}

    def _stream(self, *_: Any, **__: Any) -> Iterator[ChatGenerationChunk]:
        reply = self.call.stand_in
        calls = [(call, json.dumps(call["args"])) for call in reply.tool_calls]
        calls += [(call, call["args"]) for call in reply.invalid_tool_calls]
        pieces = [
            tool_call_chunk(name=call["name"], args=arguments, id=call["id"], index=index)
            for index, (call, arguments) in enumerate(calls)
        ]
        fields = {k: v for k, v in vars(reply).items() if k != "type" and "calls" not in k}
        chunk = AIMessageChunk(**fields, tool_call_chunks=pieces, chunk_position="last")
        yield ChatGenerationChunk(message=chunk)


def made_up_id() -> str:
    """Return an id for a reply, as LangChain makes one where the provider gives none."""
    return f"lc_run--{uuid.uuid4()}"


def running_task() -> tuple[str, Caller] | None:
    """Return the thread and the task whose code is running, from LangGraph's config."""
    settings = (_config() or {}).get("configurable", {})
    ns, _, own = str(settings.get("checkpoint_ns", "")).rpartition("|")
    if not (checkpoint := settings.get("checkpoint_map", {}).get(ns)):
        return None
    node, _, task = own.partition(":")
    return str(settings.get("thread_id")), Caller(checkpoint, task, (*node_path(ns), node), ())


def lane() -> int | None:
    """Return which of a task's parallel jobs or `@task` calls is running, in the order of asking.

    That is the same in every run, unlike the order in which their threads get to a model.
    """
    config, job = _config() or {}, pool_job(var_child_runnable_config)
    if job and _namespace(job[1] or {}) == _namespace(config):
        return job[0]
    path: Any = config.get("metadata", {}).get("langgraph_path") or ()
    return path[2] if len(path) > 3 and path[-1] is True and isinstance(path[2], int) else None


def _namespace(config: Mapping[str, Any]) -> object:
    return config.get("configurable", {}).get("checkpoint_ns")


def watch_models(watcher: Watcher) -> Callable[[], None]:
    """Have every call of a chat model in this process made inside `watcher`. Returns the undoing.

    These are the outermost methods: further in, LangChain would mangle what a watcher raises.
    """
    ways = {"generate": _generate, "agenerate": _agenerate, "stream": _stream, "astream": _astream}
    ways |= {"_iter_v2_events": _events, "_aiter_v2_events": _aevents}
    originals = {name: method for name, method in vars(BaseChatModel).items() if name in ways}
    for name, method in originals.items():
        setattr(BaseChatModel, name, functools.wraps(method)(ways[name](method, watcher)))

    def undo() -> None:
        for name, method in originals.items():
            setattr(BaseChatModel, name, method)

    return undo


@contextlib.contextmanager
def _entered(call: ChatCall) -> Iterator[None]:
    token = _inside.set(call)
    try:
        yield
    finally:
        _inside.reset(token)


def _call_of(model: Any, messages: Any, arguments: dict[str, Any], *, streams: bool) -> ChatCall:
    """Takes the provider's arguments out of `arguments`, and leaves those for tracing."""
    options = {key: arguments.pop(key) for key in list(arguments) if key not in _FOR_TRACING}
    given = arguments.get("metadata") or (arguments.get("config") or {}).get("metadata") or {}
    return ChatCall(model, list(messages), options, {**_metadata(), **given}, streams)


def _each_prompt(messages: Any, arguments: dict[str, Any]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yield each prompt with its arguments, as a call of its own. The first has the run's id."""
    for index, prompt in enumerate(messages):
        yield prompt, {key: item for key, item in arguments.items() if key != "run_id" or not index}


def _joined(model: Any, results: list[Any]) -> Any:
    whole = results[0]
    if len(results) > 1:
        whole.generations = [group for each in results for group in each.generations]
        whole.run = [run for each in results for run in each.run or ()]
        whole.llm_output = model._combine_llm_outputs([each.llm_output for each in results])
    return whole


def _generate(original: Any, watcher: Watcher) -> Any:
    def one(self: Any, prompt: Any, rest: dict[str, Any]) -> Any:
        call = _call_of(self, prompt, rest, streams=False)
        with watcher(call), _entered(call):
            result = original(call.answerer(), [call.messages], **rest, **call.options)
            call.note_result(result)
        return result

    def generate(
        self: Any, messages: Any, stop: Any = None, callbacks: Any = None, **given: Any
    ) -> Any:
        if _inside.get() or not messages:
            return original(_inner(self), messages, stop, callbacks, **given)
        prompts = _each_prompt(messages, {**given, "stop": stop, "callbacks": callbacks})
        return _joined(self, [one(self, *each) for each in prompts])

    return generate


def _agenerate(original: Any, watcher: Watcher) -> Any:
    async def one(self: Any, prompt: Any, rest: dict[str, Any]) -> Any:
        call = _call_of(self, prompt, rest, streams=False)
        with watcher(call), _entered(call):
            model = call.answerer()
            result = await original(model, [call.messages], **rest, **call.options)
            call.note_result(result)
        return result

    async def agenerate(
        self: Any, messages: Any, stop: Any = None, callbacks: Any = None, **given: Any
    ) -> Any:
        if _inside.get() or not messages:
            return await original(_inner(self), messages, stop, callbacks, **given)
        prompts = _each_prompt(messages, {**given, "stop": stop, "callbacks": callbacks})
        calls = [one(self, *each) for each in prompts]
        return _joined(self, await asyncio.gather(*calls)) if calls[1:] else await calls[0]

    return agenerate


def _whole(chunks: list[Any]) -> Any:
    if len(chunks) > 1:
        chunks = [add_ai_message_chunks(*chunks)]
    return message_chunk_to_message(chunks[0]) if chunks else None


def _pulled(call: ChatCall, items: Iterator[Any], kept: list[Any]) -> Iterator[Any]:
    """Between two items the caller's code runs, whose own calls count."""
    with contextlib.closing(items):  # type: ignore[type-var]
        while True:
            with _entered(call):
                item = next(items, None)
            if item is None:
                return
            kept.append(item)
            yield item


async def _apulled(call: ChatCall, items: Any, kept: list[Any]) -> AsyncIterator[Any]:
    async with contextlib.aclosing(items):
        while True:
            with _entered(call):
                item = await anext(items, None)
            if item is None:
                return
            kept.append(item)
            yield item


def _stream(original: Any, watcher: Watcher) -> Any:
    def stream(self: Any, input: Any, config: Any = None, **given: Any) -> Iterator[Any]:
        if _inside.get():
            yield from original(self, input, config, **given)
            return
        rest, chunks = {**given, "config": config}, list[Any]()
        call = _call_of(self, self._convert_input(input).to_messages(), rest, streams=True)
        with watcher(call):
            items = original(call.answerer(), call.messages, **rest, **call.options)
            try:
                yield from _pulled(call, items, chunks)
            finally:
                call.reply = _whole(chunks)

    return stream


def _astream(original: Any, watcher: Watcher) -> Any:
    async def astream(self: Any, input: Any, config: Any = None, **given: Any) -> Any:
        if _inside.get():
            async for chunk in original(self, input, config, **given):
                yield chunk
            return
        rest, chunks = {**given, "config": config}, list[Any]()
        call = _call_of(self, self._convert_input(input).to_messages(), rest, streams=True)
        with watcher(call):
            items = original(call.answerer(), call.messages, **rest, **call.options)
            try:
                async for chunk in _apulled(call, items, chunks):
                    yield chunk
            finally:
                call.reply = _whole(chunks)

    return astream


def _events(original: Any, watcher: Watcher) -> Any:
    """Wrap `stream_events(version="v3")`, which passes neither `generate` nor `stream`."""

    def events(self: Any, messages: Any, *, stream: Any, **rest: Any) -> Iterator[Any]:
        if _inside.get():
            yield from original(self, messages, stream=stream, **rest)
            return
        call = _call_of(self, messages, rest, streams=True)
        with watcher(call):
            model = call.answerer()
            items = original(model, call.messages, stream=stream, **rest, **call.options)
            last = []
            for event in _pulled(call, items, []):
                # Its reader does not ask for more after the event that ends the message.
                last = [event] if stream.done else []
                if not last:
                    yield event
            call.reply = stream.output_message
        yield from last

    return events


def _aevents(original: Any, watcher: Watcher) -> Any:
    async def events(self: Any, messages: Any, *, stream: Any, **rest: Any) -> Any:
        if _inside.get():
            async for event in original(self, messages, stream=stream, **rest):
                yield event
            return
        call = _call_of(self, messages, rest, streams=True)
        with watcher(call):
            model = call.answerer()
            items = original(model, call.messages, stream=stream, **rest, **call.options)
            async for event in _apulled(call, items, []):
                yield event
            call.reply = stream.output_message

    return events
