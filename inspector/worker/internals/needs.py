"""The one table of the private names of LangGraph and LangChain that the inspector uses.

It is checked in the user's interpreter. A missing name turns its feature off, with the reason.
"""

import re
import sys
from enum import Enum
from functools import cache, reduce
from importlib import import_module
from typing import NamedTuple

from ...protocol.refusal import Refusal, Remedy


class Feature(Enum):
    """Each value ends the sentence "so it cannot ..."."""

    RUNNING = "run your graph"
    MODELS = "watch or answer model calls"
    RECORDING = "record"


class Need(NamedTuple):
    feature: Feature
    module: str
    name: str
    """An attribute of the module, with dots. `a|b` at the end accepts either name."""
    since: str = "1.0"
    """The first release of the module's package that has it. An older one does without."""


def _rows(feature: Feature, module: str, names: str, since: str = "1.0") -> list[Need]:
    return [Need(feature, module, name, since) for name in names.split()]


_CONSTANTS = "langgraph._internal._constants"
_CHAT = "langchain_core.language_models.chat_models"

NEEDS = [
    *_rows(Feature.RUNNING, _CONSTANTS, "CONFIG_KEY_CHECKPOINTER PUSH"),
    *_rows(Feature.RUNNING, _CONSTANTS, "CONFIG_KEY_RESUMING CONFIG_KEY_RUNTIME CONFIG_KEY_SEND"),
    *_rows(Feature.RUNNING, _CONSTANTS, "CONFIG_KEY_SCRATCHPAD CONFIG_KEY_TASK_ID"),
    *_rows(Feature.RUNNING, "langgraph.pregel._runner", "run_with_retry arun_with_retry"),
    *_rows(Feature.RUNNING, "langgraph.pregel._loop", "PregelLoop.match_cached_writes"),
    *_rows(Feature.RUNNING, "langgraph.pregel._checkpoint", "channels_from_checkpoint"),
    *_rows(Feature.RUNNING, "langgraph.pregel.main", "_coerce_context"),
    *_rows(Feature.RUNNING, "langgraph.graph.state", "CompiledStateGraph.attach_node"),
    *_rows(Feature.RUNNING, "langgraph.graph.state", "_control_branch"),
    *_rows(Feature.RUNNING, "langgraph.types", "Command._update_as_tuples"),
    *_rows(Feature.RUNNING, "langgraph.checkpoint.base.id", "_last_v6_timestamp"),
    *_rows(Feature.MODELS, _CHAT, "BaseChatModel._get_invocation_params"),
    *_rows(Feature.MODELS, _CHAT, "BaseChatModel._get_ls_params BaseChatModel._convert_input"),
    *_rows(Feature.MODELS, _CHAT, "BaseChatModel._combine_llm_outputs _normalize_messages"),
    *_rows(Feature.MODELS, _CHAT, "BaseChatModel._iter_v2_events", since="1.4"),
    *_rows(Feature.MODELS, _CHAT, "BaseChatModel._aiter_v2_events", since="1.4"),
    *_rows(Feature.RECORDING, _CONSTANTS, "CONFIG_KEY_RUNTIME CONFIG_KEY_TASK_ID PUSH"),
    *_rows(Feature.RECORDING, "langgraph._internal._typing", "MISSING"),
    *_rows(Feature.RECORDING, "langgraph.pregel._algo", "task_path_str"),
    *_rows(Feature.RECORDING, "langgraph.pregel._loop", "PregelLoop._put_checkpoint"),
    *_rows(Feature.RECORDING, "langgraph.pregel._loop", "PregelLoop.put_writes"),
    *_rows(
        Feature.RECORDING, "langgraph.pregel._loop", "PregelLoop._suppress_interrupt|_on_loop_exit"
    ),
]

ONLY_ASYNC = re.compile(
    r"No synchronous function provided|does not support sync invocation"
    r"|Synchronous implementation of \w+ is not available|Cannot invoke a coroutine function"
)
"""What LangGraph and LangChain raise when a part of a graph can only be awaited."""

_TITLES = {"langgraph": "LangGraph", "langchain_core": "LangChain Core"}


def require(*features: Feature) -> None:
    """Raise a `Refusal` that says which feature is off and why, if one lacks a name."""
    for feature in features:
        if need := _first_missing(feature):
            package = need.module.partition(".")[0]
            raise Refusal(
                f"{_TITLES.get(package, package)} {_version(package)} is newer than this inspector "
                f"knows, so it cannot {feature.value}: {need.module} has no {need.name}.",
                "Upgrade the inspector, or name an interpreter with an older release.",
                Remedy("python"),
            )


def why_off(feature: Feature) -> str | None:
    """Return why a feature is off, for a caller that can do without it. None if it is on."""
    try:
        require(feature)
    except Refusal as refusal:
        return refusal.cause
    return None


def require_langgraph() -> None:
    """Raise a `Refusal` where LangGraph is not installed, or is too old."""
    try:
        import_module("langgraph.pregel")
        found = _version("langgraph")
    except ImportError as error:
        cause = f"{sys.executable} cannot import LangGraph 1.0 or newer ({error})."
    else:
        if _numbers(found) >= (1,):
            return
        cause = f"{sys.executable} has LangGraph {found}, and a run needs 1.0."
    way_out = "Upgrade its LangGraph, or name your project's interpreter."
    raise Refusal(cause, way_out, Remedy("python"))


@cache
def _first_missing(feature: Feature) -> Need | None:
    absent = (need for need in NEEDS if need.feature is feature and not _is_present(need))
    return next((need for need in absent if _is_due(need)), None)


def _is_present(need: Need) -> bool:
    *owners, last = need.name.split(".")
    try:
        owner = reduce(getattr, owners, import_module(need.module))
    except (ImportError, AttributeError):
        return False
    return any(hasattr(owner, name) for name in last.split("|"))


def _is_due(need: Need) -> bool:
    return _numbers(_version(need.module.partition(".")[0])) >= _numbers(need.since)


@cache
def _version(package: str) -> str:
    from importlib.metadata import version

    return version(package)


def _numbers(release: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", release)[:3])
