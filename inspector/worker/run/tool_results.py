"""Giving a tool call that the seal stopped the result that the recording has for it."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from functools import cache, cached_property, wraps
from typing import Any

from langchain_core.messages import ToolMessage

from ...protocol.questions import Answered, RecordedResult, RecordedWrites
from ...protocol.seal import AskedCall, Effect
from ..internals import StartingTask, Write, is_internal
from ..scene import Scene
from ..seal.gate import SEAL, ActStopped
from ..seal.guards import stop_tracing

_task: ContextVar["SealedTask | None"] = ContextVar("sealed_task", default=None)


class _Stoppable:
    """A task or a tool call in a sealed child."""

    result: Any = None
    """What the recording has, once it is to be used."""

    def __init__(self, scene: Scene, task: StartingTask) -> None:
        self.scene, self.task = scene, task

    @property
    def calls(self) -> list[AskedCall]:
        raise NotImplementedError

    def recorded(self) -> Any:
        raise NotImplementedError

    @property
    def _key(self) -> str:
        """What identifies it in another child: no ids, which some clients make anew each time."""
        return json.dumps([type(self).__name__, *(call[1:] for call in self.calls)])

    @cached_property
    def _recorded(self) -> Any:
        return self.recorded() if SEAL.permit.recorded_tools and self.calls else None

    def _recorded_writes(self, *, whole_task: bool) -> list[Write] | None:
        asked = RecordedResult(tuple(self.task.path), self.calls, whole_task)
        found = self.scene.link.ask(asked)
        return None if found is None else loaded_writes(self.scene, found)

    def _answer(self, effect: Effect) -> bool:
        if self._recorded is not None:
            self.result = self._recorded
            self.scene.link.ask(Answered("/".join(self.task.path), self.calls, effect))
        return self.result is not None

    def is_answered_already(self) -> bool:
        """Return whether it ended an earlier child, and so takes its result without running."""
        effect = SEAL.permit.answered.get(self._key) if SEAL.permit.answered else None
        return effect is not None and self._answer(effect)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Run it in a scope. If it is stopped, set `result`, or else stop what encloses it too."""
        with SEAL.scope(lambda: None if self._recorded is None else self._key) as scope:
            try:
                yield
            except BaseException:
                if scope.effect is None:
                    raise
        if scope.effect and not self._answer(scope.effect):
            if scope.outer:
                SEAL.stop(scope.outer, scope.effect)
            self.give_up(scope.effect, outermost=scope.outer is None)

    def give_up(self, effect: Effect, *, outermost: bool) -> None:
        raise ActStopped(f"The inspector stopped this: it {effect.phrase}.")


class SealedTask(_Stoppable):
    """A sealed task. It is answered whole if it calls tools its own way, or they update state."""

    stopped_by: Effect | None = None
    outermost = False

    @cached_property
    def calls(self) -> list[AskedCall]:
        if not self.task.is_call:
            return _open_calls(self.task.input)
        listed, named = self.task.input
        return next(filter(None, map(_open_calls, [*listed, *named.values()])), [])

    def recorded(self) -> list[Write] | None:
        return self._recorded_writes(whole_task=True)

    def give_up(self, effect: Effect, *, outermost: bool) -> None:
        self.stopped_by, self.outermost = effect, outermost

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        stop_tracing()
        if SEAL.permit.recorded_tools:
            _watch_tools()
        token = _task.set(self)
        try:
            with super().running():
                yield
        finally:
            _task.reset(token)


class _SealedCall(_Stoppable):
    def __init__(self, within: SealedTask, tool: Any, given: Any, id: str) -> None:
        super().__init__(within.scene, within.task)
        self._within, self._tool, self._given, self._id = within, tool, given, id

    @cached_property
    def calls(self) -> list[AskedCall]:
        """As the model made it, without the arguments that LangGraph injects."""
        listed = [call for call in self._within.calls if call.id == self._id]
        given = self._given if isinstance(self._given, Mapping) else {}
        args = {name: value for name, value in given.items() if name in self._tool.args}
        return listed or [_asked({"id": self._id, "name": self._tool.name, "args": args})]

    def recorded(self) -> ToolMessage | None:
        writes = self._recorded_writes(whole_task=False) or []
        channels = {channel for channel, _ in writes if not is_internal(channel)}
        if len(channels) > 1 and self.calls[0] in self._within.calls:
            return None  # It may have given a `Command`, which only the task's writes hold.
        items = (item for _, value in writes for item in _items(value))
        messages = (item for item in items if isinstance(item, ToolMessage))
        return next((message for message in messages if message.tool_call_id == self._id), None)


@cache
def _watch_tools() -> None:
    from langchain_core.tools import BaseTool

    tools: Any = BaseTool
    run, arun = tools.run, tools.arun

    def sealed(tool: Any, given: Any, options: dict[str, Any]) -> _SealedCall | None:
        within, id = _task.get(), options.get("tool_call_id")
        return _SealedCall(within, tool, given, id) if within and id else None

    @wraps(run)
    def watched(tool: Any, tool_input: Any, *args: Any, **options: Any) -> Any:
        if (call := sealed(tool, tool_input, options)) is None:
            return run(tool, tool_input, *args, **options)
        if not call.is_answered_already():
            with call.running():
                output = run(tool, tool_input, *args, **options)
        return call.result or output

    @wraps(arun)
    async def awatched(tool: Any, tool_input: Any, *args: Any, **options: Any) -> Any:
        if (call := sealed(tool, tool_input, options)) is None:
            return await arun(tool, tool_input, *args, **options)
        if not call.is_answered_already():
            with call.running():
                output = await arun(tool, tool_input, *args, **options)
        return call.result or output

    tools.run, tools.arun = watched, awatched


def _open_calls(given: Any) -> list[AskedCall]:
    """Return the tool calls in a task's input that have no result yet."""
    fields = _fields(given)
    for value in [fields["tool_call"]] if "tool_call" in fields else [given, *fields.values()]:
        items = _items(value)
        if sent := list(filter(None, map(_as_call, items))):
            return sent
        answered: set[str] = set()
        for item in reversed(items):
            message = _fields(item)
            blocks = _items(message.get("content"))
            listed = message.get("tool_calls") or blocks
            if calls := list(filter(None, map(_as_call, _items(listed)))):
                return [call for call in calls if call.id not in answered]
            ids = message.get("tool_call_id"), *(_fields(b).get("tool_use_id") for b in blocks)
            answered.update(map(str, ids))
    return []


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _fields(item: Any) -> Mapping[str, Any]:
    return item if isinstance(item, Mapping) else getattr(item, "__dict__", {})


def _as_call(item: Any) -> AskedCall | None:
    """Return a tool call that is in LangChain's form, or in OpenAI's or Anthropic's own."""
    call = _fields(item)
    function = _fields(call.get("function"))
    if call.keys() >= {"id", "name", "args"}:
        return _asked(call)
    if call.keys() >= {"id", "name", "input"}:
        return _asked({**call, "args": call["input"]})
    if "id" in call and function.keys() >= {"name", "arguments"}:
        with contextlib.suppress(TypeError, ValueError):
            return _asked({**call, **function, "args": json.loads(function["arguments"])})
    return None


def _asked(call: Mapping[str, Any]) -> AskedCall:
    args = json.dumps(call["args"], sort_keys=True, default=str)
    return AskedCall(str(call["id"]), str(call["name"]), args)


def loaded_writes(scene: Scene, recorded: RecordedWrites) -> list[Write]:
    """Return a recorded task's writes, with the ids that its messages have in this run."""
    scene.admit(recorded.writes)
    writes = [(row.channel, scene.saver.value(row)) for row in recorded.writes]
    for message in (item for _, value in writes for item in _items(value)):
        fields = message if isinstance(message, dict) else getattr(message, "__dict__", {})
        for name in ("id", "tool_call_id"):
            if isinstance(fields.get(name), str) and fields[name] in recorded.ids:
                fields[name] = recorded.ids[fields[name]]
    return writes
