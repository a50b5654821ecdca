"""Whether a node's code refers to a chat model or a provider's client, told without running it."""

import contextlib
import functools
import inspect
import re
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel

from ..graph.ownership import is_users

_MAKERS = {"init_chat_model", "with_structured_output", "bind_tools"}
_PROVIDERS = ("openai", "anthropic", "google.genai", "ollama", "groq", "mistralai", "litellm")
_CLIENT = re.compile(
    r"(OpenAI|Anthropic(Bedrock|Vertex|Foundry)?|Client|Groq|Mistral|BedrockRuntime)$"
)
_MOST_OBJECTS = 2000


def refers_to_a_model(node: Any) -> bool:
    """Return whether a node's own code leads to a model. Its tools and subgraphs do not count."""
    waiting, seen = [node.bound], dict[int, Any]()
    while waiting and len(seen) < _MOST_OBJECTS:
        item = waiting.pop(0)
        if id(item) in seen or _is(item, BaseTool, Pregel):
            continue
        seen[id(item)] = item
        if _is(item, BaseChatModel) or (_is(item, type) and issubclass(item, BaseChatModel)):
            return True
        if _is_providers_client(item):
            return True
        if _is(item, FunctionType) and _MAKERS & _names(item.__code__):
            return True
        waiting += _referred_to(item)
    return False


def _is_providers_client(item: Any) -> bool:
    """Return whether it is a provider's package, its client, or the class of that."""
    if _is(item, ModuleType):
        return item.__name__ in _PROVIDERS
    kind = item if _is(item, type) else type(item)
    is_theirs = str(kind.__module__).startswith((*_PROVIDERS, "botocore"))
    return is_theirs and bool(_CLIENT.search(kind.__name__))


def _is(item: Any, *kinds: type) -> bool:
    """Whether an item is of one of these classes. `isinstance` would run the code of a proxy."""
    return issubclass(type(item), kinds)


def _names(code: CodeType) -> set[str]:
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _referred_to(item: Any) -> Iterator[Any]:
    if _is(item, FunctionType):
        yield from _used_by(item)
    elif _is(item, MethodType):
        yield item.__func__
        # A library's middleware reaches its model through its other methods.
        names = _names(getattr(item, "__code__", _is.__code__))
        yield from _attributes(item.__self__, names, is_self=True)
    elif _is(item, functools.partial):
        yield from (item.func, *item.args, *item.keywords.values())
    elif _is(item, dict, list, tuple):
        yield from list(item.values() if _is(item, dict) else item)[:50]
    elif _is(item, Runnable):
        yield from vars(item).values()
    elif not _is(item, type, ModuleType):
        call = inspect.getattr_static(item, "__call__", None)
        yield from [MethodType(call, item)] if _is(call, FunctionType) else ()
        yield inspect.getattr_static(item, "__wrapped__", None)


def _used_by(function: FunctionType) -> Iterator[Any]:
    names = _names(function.__code__)
    used = [*(function.__defaults__ or ())]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # It has no value yet.
            used.append(cell.cell_contents)
    if is_users(function.__code__.co_filename):
        used += [function.__globals__[name] for name in names if name in function.__globals__]
    for each in used:
        yield each
        yield from _attributes(each, names)


def _attributes(item: Any, names: set[str], *, is_self: bool = False) -> Iterator[Any]:
    for name in names:
        found = inspect.getattr_static(item, name, None)
        if _is(found, FunctionType) and not _is(item, type, ModuleType):
            if is_self or is_users(found.__code__.co_filename):
                yield MethodType(found, item)
        elif found is not None:
            yield found
