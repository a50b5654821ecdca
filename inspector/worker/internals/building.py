"""Private names that loading a graph leans on. tests/replay/test_building.py pins each."""

import sys
from collections.abc import Callable, Iterator
from functools import wraps
from importlib import import_module
from types import FrameType
from typing import Any

from langgraph.graph.state import CompiledStateGraph, StateGraph
from langgraph.types import Command

REVIEWERS_EDITS = "hitl_edited_tool_calls"
"""The channel where the human-in-the-loop middleware keeps calls that replace the model's."""

PROMPT_ARGUMENTS = ("system_prompt", "prompt")
"""What the functions that make agents call their prompt."""

_TWINS = (("func", "afunc"), ("func", "coroutine"))
_HOOK_TWINS = (("wrap_model_call", "awrap_model_call"), ("wrap_tool_call", "awrap_tool_call"))
_METHOD_TWINS = (
    *_HOOK_TWINS,
    ("_run", "_arun"),
    ("_generate", "_agenerate"),
    ("invoke", "ainvoke"),
)


def server_runtime(access: str, store: Any, context: Any) -> Any:
    """Return what Agent Server gives a factory that asks for a `ServerRuntime`."""
    runtimes = import_module("langgraph_sdk.runtime")
    if access == "threads.create_run":
        return runtimes._ExecutionRuntime(access_context=access, store=store, context=context)
    return runtimes._ReadRuntime(access_context=access, store=store)


def factory_settings(is_run: bool) -> dict[str, Any]:
    return {"__is_for_execution__": is_run}


def can_only_be_awaited(part: Any) -> bool:
    """Return whether a runnable, a tool, a model or middleware has only its async form."""
    held = getattr(part, "__dict__", {})
    if any(held.get(awaited) is not None and held.get(plain) is None for plain, awaited in _TWINS):
        return True
    methods = ([getattr(type(part), name, None) for name in twins] for twins in _METHOD_TWINS)
    return any(_only_raises(plain) and not _only_raises(awaited) for plain, awaited in methods)


def cannot_be_awaited(middleware: Any) -> bool:
    hooks = ([getattr(type(middleware), name) for name in twins] for twins in _HOOK_TWINS)
    return any(_only_raises(awaited) and not _only_raises(plain) for plain, awaited in hooks)


def _only_raises(method: Any) -> bool:
    """Return whether a method is a stub that raises `NotImplementedError`."""
    names = getattr(getattr(method, "__code__", None), "co_names", None)
    return names == ("NotImplementedError",)


def function_of(runnable: Any) -> Any:
    """Return the function that a runnable or a tool wraps, or else the thing itself."""
    wrapped = (getattr(runnable, name, None) for name in ("func", "afunc", "coroutine", "_run"))
    return next((found for found in wrapped if found is not None), runnable)


def watch_builders(watcher: Callable[[Any, FrameType], None]) -> None:
    """Show `watcher` each new `StateGraph` from now on, and the frame that makes it."""
    builders: Any = StateGraph
    begin = builders.__init__

    @wraps(begin)
    def made(builder: Any, *arguments: Any, **options: Any) -> None:
        begin(builder, *arguments, **options)
        watcher(builder, sys._getframe(1))

    builders.__init__ = made


def watch_outputs(watcher: Callable[[Any, str], Callable[[Any], None]]) -> None:
    """Show `watcher(graph, node)` each output of each node that is compiled from now on."""
    compiled: Any = CompiledStateGraph
    attach = compiled.attach_node

    def attach_node(graph: Any, name: str, node: Any) -> None:
        attach(graph, name, node)
        writes, see = graph.nodes[name].writers[0].writes, watcher(graph, name)
        updates, *others = writes

        def mapper(output: Any) -> Any:
            see(output)
            return updates.mapper(output)

        graph.nodes[name].writers[0].writes = (updates._replace(mapper=mapper), *others)

    compiled.attach_node = attach_node


def updated_keys(output: Any) -> Iterator[Any]:
    """Yield the keys that a node's output would write in its own graph."""
    if isinstance(output, dict):
        yield from output
    elif isinstance(output, Command):
        if output.graph != Command.PARENT:
            yield from (key for key, _ in output._update_as_tuples())
    elif isinstance(output, (list, tuple)):
        yield from (key for item in output for key in updated_keys(item))
    else:
        yield from getattr(output, "model_fields_set", ())
