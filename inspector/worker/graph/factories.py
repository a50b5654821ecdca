"""Calling a function that makes a graph, with what its app or Agent Server would give it."""

import inspect
import re
import uuid
from collections.abc import Callable
from inspect import Parameter
from typing import Any, Literal

from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.checkpoint.memory import InMemorySaver

from ...protocol.code import Setup
from ...protocol.refusal import Refusal
from .. import internals
from ..internals import building
from .serializers import configured_serializer

_Wanted = Literal["config", "runtime", "checkpointer", "store"]
_ACCESS = {"describe": "assistants.read", "read": "threads.read", "edit": "threads.update"}
_RUN = "threads.create_run"
# The server names a graph's default assistant by the graph's name within this namespace.
_ASSISTANTS = uuid.UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8")
_PLAIN_CONFIG = re.compile(r"\b(dict|Dict|Mapping|Any|_empty)\b")


def factory_config(setup: Setup, thread: str | None, store: Any) -> RunnableConfig:
    names: dict[str, Any] = {"thread_id": thread or setup.thread or str(uuid.UUID(int=0))}
    if graph_id := setup.metadata.get("graph_id"):
        assistant = setup.config.get("assistant_id", str(uuid.uuid5(_ASSISTANTS, str(graph_id))))
        names |= {"graph_id": graph_id, "assistant_id": assistant}
    context = _context(setup)
    settings = {
        **setup.config,
        **(context if isinstance(context, dict) else {}),
        **names,
        **building.factory_settings(is_run=setup.purpose not in _ACCESS),
        **internals.runtime_settings(None, store),
    }
    config: RunnableConfig = {"configurable": settings, "metadata": {**setup.metadata, **names}}
    return ensure_config(config)


def call_factory(
    factory: Callable[..., Any], name: str, setup: Setup, config: RunnableConfig, store: Any
) -> tuple[Any, bool]:
    """Return the factory's result, and whether that may differ from one request to the next."""
    makers: dict[_Wanted, Callable[[], Any]] = {
        "config": lambda: config,
        "runtime": lambda: building.server_runtime(
            _ACCESS.get(setup.purpose, _RUN), store, _context(setup)
        ),
        "checkpointer": lambda: InMemorySaver(serde=configured_serializer(setup.python.server)),
        "store": lambda: store,
    }
    parameters = [
        parameter
        for parameter in inspect.signature(factory).parameters.values()
        if parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    ]
    alone = sum(not _is_runtime(parameter) for parameter in parameters) == 1
    positional, named, varies = [], {}, False
    for parameter in parameters:
        wanted = _wanted(parameter, alone=alone, served=setup.graph in setup.python.server.graphs)
        if wanted is None and parameter.default is parameter.empty:
            raise Refusal(
                f"The factory {name} needs the argument {parameter.name!r}.",
                "Name a graph, or a function that takes only a config, a ServerRuntime,"
                " a checkpointer or a store.",
            )
        varies |= wanted in ("config", "runtime")
        if parameter.kind is parameter.POSITIONAL_ONLY:
            positional.append(makers[wanted]() if wanted else parameter.default)
        elif wanted:
            named[parameter.name] = makers[wanted]()
    return factory(*positional, **named), varies


def _context(setup: Setup) -> Any:
    return setup.context.value if setup.context else setup.kept_context


def _is_runtime(parameter: Parameter) -> bool:
    """Tell a `ServerRuntime` by its text: the name is often imported only for type checking."""
    return bool(re.search(r"(Server|_Execution|_Read)Runtime", str(parameter.annotation)))


def _wanted(parameter: Parameter, *, alone: bool, served: bool) -> _Wanted | None:
    """Return what to give a parameter. The server gives its config to any lone one."""
    name, annotation = parameter.name.lstrip("_"), str(parameter.annotation)
    required = parameter.default is parameter.empty
    takes_a_dict = required or parameter.default is None or isinstance(parameter.default, dict)
    if _is_runtime(parameter):
        return "runtime"
    if "RunnableConfig" in annotation:
        return "config"
    if name in ("config", "cfg", "") and (required or _PLAIN_CONFIG.search(annotation)):
        return "config" if takes_a_dict else None
    if re.search("checkpoint|saver|memory", name) and "config" not in name:
        return "checkpointer" if required else None
    if name == "store":
        return "store" if required else None
    if alone and served:
        return "config" if takes_a_dict else None
    return "config" if alone and required and _PLAIN_CONFIG.search(annotation) else None
