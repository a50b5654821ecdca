"""What a graph or a node refers to: tools, middleware, models and other graphs.

LangGraph's own search stops at a tool, and middleware lives only in closures.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel

from ..internals.building import can_only_be_awaited, cannot_be_awaited
from .ownership import is_users

_MOST_PARTS = 200_000
_LONGEST_COLLECTION = 2000


def parts(start: Any, enter: Callable[[Any], bool]) -> Iterator[Any]:
    """Yield what an object refers to, nearest first, in what passes `enter`. No code runs."""
    found, seen = [start], {id(start)}
    for part in found:
        yield part
        if len(found) < _MOST_PARTS and (part is start or enter(part)):
            for held in _held_by(part):
                if id(held) not in seen and type(held) not in (str, int, float, bytes):
                    seen.add(id(held))
                    found.append(held)


def is_graph(part: Any) -> bool:
    return Pregel in type(part).__mro__


def is_middleware(part: Any) -> bool:
    return any(base.__name__ == "AgentMiddleware" for base in type(part).__mro__)


def own_parts(node: Any) -> list[Any]:
    """Yield what one node refers to, without looking into the graphs that it calls."""
    return list(parts([node.bound], lambda part: not is_graph(part)))


def called_graphs(node: Any) -> list[Any]:
    by_builder = {id(builder_of(part)): part for part in own_parts(node)[::-1] if is_graph(part)}
    return list(by_builder.values())[::-1]


def builder_of(graph: Any) -> Any:
    """Return what a graph has in common with its copies."""
    return getattr(graph, "builder", graph.nodes)


def agent_name(graph: Any) -> str:
    return str((graph.config or {}).get("metadata", {}).get("lc_agent_name") or graph.name)


def has_async_part(graph: Any) -> bool:
    """Return whether a part can only be awaited. The user's plain functions run either way."""

    def passes_on_awaiting(part: Any) -> bool:
        if type(part) is not FunctionType or inspect.iscoroutinefunction(part):
            return True
        return not is_users(part.__code__.co_filename)

    found = list(parts(graph, passes_on_awaiting))
    needs = [part for part in found if _only_async(part)]
    if all(BaseTool in type(part).__mro__ for part in needs):
        # A tool may never be called, but middleware always is.
        return bool(needs) and not any(map(cannot_be_awaited, filter(is_middleware, found)))
    return True


def _only_async(part: Any) -> bool:
    if is_graph(part):  # Only an awaited node can time out.
        return any(getattr(node, "timeout", None) is not None for node in part.nodes.values())
    return (Runnable in type(part).__mro__ or is_middleware(part)) and can_only_be_awaited(part)


def _held_by(part: Any) -> Iterable[Any]:
    kind = type(part)
    if kind in (dict, list, tuple):
        values: Iterable[Any] = part.values() if kind is dict else part
        return list(values) if len(part) <= _LONGEST_COLLECTION else ()
    if kind is FunctionType:
        return _used_by(part)
    if kind is MethodType:
        return part.__self__, part.__func__
    if kind is partial:
        return part.func, part.args, part.keywords
    if is_graph(part):
        routers = getattr(builder_of(part), "branches", {}).values()
        paths = [branch.path for branches in routers for branch in branches.values()]
        return [*(node.bound for node in part.nodes.values()), *paths]
    if BaseLanguageModel in kind.__mro__:
        return ()
    methods = [m for m in vars(kind).values() if type(m) is FunctionType and _is_users(m)]
    if methods or Runnable in kind.__mro__ or is_middleware(part) or _is_task(kind):
        with suppress(AttributeError):
            return [*object.__getattribute__(part, "__dict__").values(), *methods]
    return ()


def _is_task(kind: type) -> bool:
    return kind.__module__ == "langgraph.func"


def _is_users(function: FunctionType) -> bool:
    return is_users(function.__code__.co_filename)


def _used_by(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # It has no value yet.
            yield cell.cell_contents
    if _is_users(function):
        yield function.__defaults__
        names = dict.fromkeys(_names_in(function.__code__))
        for used in (function.__globals__[name] for name in names if name in function.__globals__):
            if type(used) is ModuleType and is_users(vars(used).get("__file__") or "<none>"):
                yield from (vars(used)[name] for name in names if name in vars(used))
            else:
                yield used


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
