"""From `file.py:name` or `module:name` to a compiled graph."""

import asyncio
import contextlib
import importlib
import importlib.util
import inspect
import os
import re
import sys
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.memory import InMemoryStore

from ..protocol.code import Setup, Target
from ..protocol.refusal import Refusal, Remedy, suggest
from ..protocol.rows import Json
from .ownership import is_users, users_modules

# One loop for the life of the process: what a factory opened belongs to it.
LOOP = asyncio.new_event_loop()
_opened = contextlib.AsyncExitStack()
_MOST_WRAPPINGS = 5


@dataclass
class Loaded:
    graph: Any
    module: ModuleType
    made_asynchronously: bool = False
    config: Json | None = None
    """What its factory was called with, if that takes a config."""


class LoadFailed(Exception):
    def __init__(self, error: BaseException) -> None:
        self.error = error


_graphs: dict[Target, Loaded] = {}


class StandInStore(InMemoryStore):
    """For a builder or a factory, whose app would supply a store. It says so when it is used."""

    def batch(self, ops: Any) -> Any:
        self._announce()
        return super().batch(ops)

    async def abatch(self, ops: Any) -> Any:
        self._announce()
        return await super().abatch(ops)

    def _announce(self) -> None:
        if not vars(self).get("announced"):
            self.announced = True
            print(
                "This graph was given an empty store, in memory. For the app's own, name a graph"
                " that is compiled with it.",
                file=sys.stderr,
            )


def ignore_cached_bytecode_of_users_files() -> None:
    """A .pyc is judged by its source's size and whole seconds, so it can hide a quick edit."""
    loader: Any = SourceFileLoader
    cached = loader.get_code

    def get_code(self: SourceFileLoader, name: str) -> CodeType | None:
        if is_users(self.path):
            return self.source_to_code(self.get_data(self.path), self.path)
        code: CodeType | None = cached(self, name)
        return code

    loader.get_code = get_code


def loaded_graph(setup: Setup) -> Loaded:
    """Loaded once, unless its factory takes a config and that has changed."""
    assert setup.graph
    sys.path[:0] = [
        folder
        for folder in (*setup.server.import_path, setup.root)
        if folder and folder not in sys.path
    ]
    if setup.graph not in _graphs or _graphs[setup.graph].config not in (None, setup.config):
        try:
            _graphs[setup.graph] = _load(setup.graph, setup.config)
        except BaseException as error:  # Also sys.exit() in a script.
            raise LoadFailed(error) from None
    return _graphs[setup.graph]


def _load(spec: Target, config: Json) -> Loaded:
    asyncio.set_event_loop(LOOP)
    where = spec.file or spec.module or ""
    module = _import_file(Path(where)) if spec.file else _import_module(where)
    name = spec.name or _only_graph(module, where)
    target: Any = module
    for part in name.split("."):
        if not hasattr(target, part):
            known = _graph_names(module) or [n for n in vars(module) if not n.startswith("_")]
            raise Refusal(f"{where} has nothing named {name!r}.", suggest(name, known))
        target = getattr(target, part)
    return _unwrap(Loaded(target, module), name, config)


def _graph_names(module: ModuleType) -> list[str]:
    """Its compiled graphs, and the builders that none of them was compiled from."""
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


def _import_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise Refusal(
            f"{sys.executable} finds no module {name!r} from {os.getcwd()}.",
            "Give the graph as path/to/file.py:name, or name another interpreter.",
            Remedy("python"),
        ) from None


def _import_file(file: Path) -> ModuleType:
    """Import it under the name that the app gives it, which its stored objects carry."""
    root = file.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    if root == file.parent and re.search(rb"^\s*from \.", file.read_bytes(), re.MULTILINE):
        root = Path.cwd() if Path.cwd() in root.parents else root.parent
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # As a script, it could import its neighbours.
    for module in users_modules():
        if os.path.realpath(module.__file__ or "") == os.path.realpath(file):
            return module

    name = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    if _imports_as(file, name):
        return importlib.import_module(name)
    # Its name is taken, as with queue.py or __main__.py, or is none that `import` accepts.
    name = re.sub(r"\W", "_", f"graph_{name}")
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _imports_as(file: Path, name: str) -> bool:
    try:
        found = importlib.util.find_spec(name)
    except (ValueError, ImportError):
        return False
    return found is not None and os.path.realpath(found.origin or "") == os.path.realpath(file)


def _unwrap(loaded: Loaded, name: str, config: Json) -> Loaded:
    for _ in range(_MOST_WRAPPINGS):
        target = loaded.graph
        if isinstance(target, Pregel):
            return loaded
        if isinstance(target, StateGraph):
            loaded.graph = target.compile(store=StandInStore())
        elif inspect.isawaitable(target):
            loaded.graph, loaded.made_asynchronously = LOOP.run_until_complete(target), True
        elif isinstance(target, contextlib.AbstractAsyncContextManager):
            loaded.graph = _opened.enter_async_context(target)
        elif isinstance(target, contextlib.AbstractContextManager):
            loaded.graph = _opened.enter_context(target)
        elif callable(target):
            loaded.graph = _call_factory(loaded, name, config)
        else:
            break
    raise Refusal(
        f"{name} gives a {type(loaded.graph).__name__}, which is no graph.",
        "Name a StateGraph, a compiled graph, or a function that returns one.",
    )


def _call_factory(loaded: Loaded, name: str, config: Json) -> Any:
    positional, named = [], {}
    for parameter in inspect.signature(loaded.graph).parameters.values():
        required = parameter.default is parameter.empty
        argument: Any
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if "RunnableConfig" in str(parameter.annotation) or (
            parameter.name.lstrip("_") in ("config", "cfg", "") and required
        ):
            argument = {"configurable": dict(config)}
            loaded.config = config
        elif not required:
            continue
        elif re.search("checkpoint|saver|memory", parameter.name):
            argument = InMemorySaver()
        elif parameter.name == "store":
            argument = StandInStore()
        else:
            raise Refusal(
                f"The factory {name} needs the argument {parameter.name!r}.",
                "Name a graph, or a function that takes only a config, a checkpointer or a store.",
            )
        if parameter.kind is parameter.POSITIONAL_ONLY:
            positional.append(argument)
        else:
            named[parameter.name] = argument
    return loaded.graph(*positional, **named)
