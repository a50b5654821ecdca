"""From `file.py:name` or `module:name` to a compiled graph."""

import asyncio
import contextlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from types import ModuleType
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore

from ...protocol.code import Setup, Target
from ...protocol.refusal import Refusal, suggest
from ..seal import guards, views
from . import dropped_keys, factories, places
from .importing import import_target
from .store import StandInStore

# One loop for the life of the process: what a factory opened belongs to it.
LOOP = asyncio.new_event_loop()
STAND_IN = StandInStore()
_MOST_WRAPPINGS = 5


@dataclass
class Loaded:
    graph: Any
    module: ModuleType
    store: Any = None
    """For a graph that is compiled without one."""
    made_asynchronously: bool = False
    made_for: object = None
    """The request that its factory was told of, if it was told of one."""
    opened: contextlib.AsyncExitStack = field(default_factory=contextlib.AsyncExitStack)


class LoadFailed(Exception):
    def __init__(self, error: BaseException) -> None:
        self.error = error


_graphs: dict[Target, Loaded] = {}
_stores: dict[Target, Loaded] = {}
_last_run: list[tuple[Target, str | None]] = []


def loaded_graph(setup: Setup, thread: str | None = None) -> Loaded:
    """Return the graph, loaded once. A factory is called again if its arguments would differ."""
    assert setup.graph
    _watch_graphs_being_made()
    # A run goes on with what it has put in the store. Nothing else may see that.
    if setup.purpose in ("run", "verify"):
        run = [(setup.graph, thread)] if setup.purpose == "run" else []
        if not run or run != _last_run:
            views.start_afresh()
            STAND_IN.start_afresh(cache(partial(_search_index, setup)))
        _last_run[:] = run
    held = _graphs.get(setup.graph)
    if held is None or held.made_for not in (None, (setup, thread)):
        if held:  # Its work is done.
            with (
                guards.loading(sealed=False),
                contextlib.suppress(Exception, asyncio.CancelledError),
            ):
                LOOP.run_until_complete(_graphs.pop(setup.graph).opened.aclose())
        try:
            with guards.loading(sealed=setup.graph.script):
                _graphs[setup.graph] = _load(setup.graph, setup, thread)
        except BaseException as error:  # Also sys.exit() in a script.
            raise LoadFailed(error) from None
    return _graphs[setup.graph]


@cache
def _watch_graphs_being_made() -> None:
    places.note_where_graphs_are_made()
    dropped_keys.watch_nodes()


def _load(target: Target, setup: Setup, thread: str | None) -> Loaded:
    asyncio.set_event_loop(LOOP)
    loaded, name = _named(target, setup)
    loaded.store = STAND_IN
    if setup.python.server.store:
        own = _projects_store(setup.python.server.store, setup)
        loaded.store, loaded.made_asynchronously = own.graph, own.made_asynchronously
    config = factories.factory_config(setup, thread, loaded.store)

    def call(factory: Any) -> Any:
        made, varies = factories.call_factory(factory, name, setup, config, loaded.store)
        if varies:
            loaded.made_for = setup, thread
        return made

    uses_before = STAND_IN.uses
    token = var_child_runnable_config.set(config)  # For get_config() and get_store().
    try:
        _unwrap(loaded, (Pregel, StateGraph), call)
    finally:
        var_child_runnable_config.reset(token)
    if STAND_IN.uses > uses_before:  # What it put there lasts no longer than the copy.
        loaded.made_for = object()
    if isinstance(loaded.graph, StateGraph):
        loaded.graph = loaded.graph.compile()
    if not isinstance(loaded.graph, Pregel):
        raise Refusal(
            f"{name} gives a {type(loaded.graph).__name__}, which is no graph.",
            "Name a StateGraph, a compiled graph, or a function that returns one.",
        )
    return loaded


def _named(target: Target, setup: Setup) -> tuple[Loaded, str]:
    where = target.file or target.module or ""
    module = import_target(target, setup)
    name = target.name or _only_graph(module, where)
    found: Any = module
    for part in name.split("."):
        if not hasattr(found, part):
            known = _graph_names(module) or [n for n in vars(module) if not n.startswith("_")]
            raise Refusal(f"{where} has nothing named {name!r}.", suggest(name, known))
        found = getattr(found, part)
    return Loaded(found, module), name


def loaded_object(target: Target, setup: Setup, kinds: tuple[type, ...]) -> tuple[Loaded, str]:
    """Return what is named or what it makes, and its name. It may be of none of these kinds."""
    asyncio.set_event_loop(LOOP)
    loaded, name = _named(target, setup)
    _unwrap(loaded, kinds, lambda make: make())
    return loaded, name


def _projects_store(target: Target, setup: Setup) -> Loaded:
    if target not in _stores:
        loaded, name = loaded_object(target, setup, (BaseStore,))
        if not isinstance(loaded.graph, BaseStore):
            raise Refusal(
                f"langgraph.json names {name} as its store, and that gives a"
                f" {type(loaded.graph).__name__}.",
                "Name a store, or a function that returns one.",
            )
        _stores[target] = loaded
    return _stores[target]


def _search_index(setup: Setup) -> Any:
    index = setup.python.server.search_index
    if index and setup.python.server.embed:
        return {**index, "embed": _named(setup.python.server.embed, setup)[0].graph}
    return index


def _graph_names(module: ModuleType) -> list[str]:
    """Return the names of a module's compiled graphs, and of its builders that made none."""
    found = {
        n: value for n, value in vars(module).items() if isinstance(value, (Pregel, StateGraph))
    }
    compiled = [getattr(value, "builder", None) for value in found.values()]
    return [name for name, value in found.items() if value not in compiled]


def _only_graph(module: ModuleType, where: str) -> str:
    names = _graph_names(module)
    if "graph" in names:
        return "graph"
    if len(names) != 1:
        raise Refusal(
            f"{where} holds {len(names) or 'no'} graphs.",
            f"Name the graph or its factory, as in {where}:graph. {suggest('', names)}",
        )
    return names[0]


def _unwrap(loaded: Loaded, wanted: tuple[type, ...], call: Callable[[Any], Any]) -> None:
    for _ in range(_MOST_WRAPPINGS):
        target = loaded.graph
        if isinstance(target, wanted):
            return
        if inspect.isawaitable(target):
            loaded.graph, loaded.made_asynchronously = LOOP.run_until_complete(target), True
        elif isinstance(target, contextlib.AbstractAsyncContextManager):
            loaded.graph = loaded.opened.enter_async_context(target)
        elif isinstance(target, contextlib.AbstractContextManager):
            loaded.graph = loaded.opened.enter_context(target)
        elif callable(target):
            loaded.graph = call(target)
