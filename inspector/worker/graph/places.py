"""Where the user's own part of a node is, when the node itself is a library's."""

import ast
import inspect
import os
import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from ...protocol.code import Source
from ..internals.building import PROMPT_ARGUMENTS, function_of, watch_builders
from .ownership import is_users, users_modules
from .parts import is_middleware, own_parts, parts

_MODEL_NODES = ("model", "agent")
_MODEL_HOOKS = ("wrap_model_call", "awrap_model_call")


class _Making(NamedTuple):
    stack: list[Source]
    """Innermost first. Which files are the user's may be known only later."""
    prompt: Any


_makings: "WeakKeyDictionary[Any, _Making]" = WeakKeyDictionary()


def note_where_graphs_are_made() -> None:
    def note(builder: Any, frame: FrameType) -> None:
        frames = list(_frames(frame))
        maker = next(f for f in frames if f.f_globals is not vars(sys.modules["typing"]))
        given = {} if is_users(maker.f_code.co_filename) else maker.f_locals
        prompt = next((given[name] for name in PROMPT_ARGUMENTS if name in given), None)
        _makings[builder] = _Making([(f.f_code.co_filename, f.f_lineno) for f in frames], prompt)

    watch_builders(note)


def _frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def node_code(node: Any) -> CodeType | None:
    """Return the code of the function that a node runs."""
    return _code_of(node.bound)


def _code_of(runnable: Any) -> CodeType | None:
    function = function_of(runnable)
    while isinstance(function, partial):
        function = function.func
    function = inspect.unwrap(function)
    if not hasattr(function, "__code__"):
        function = inspect.unwrap(getattr(function, "invoke", None) or type(function).__call__)
    code: CodeType | None = getattr(function, "__code__", None)
    return code


def node_place(graph: Any, name: str) -> Source | None:
    node = graph.nodes[name]
    own = _place(node_code(node))
    if own and is_users(own[0]):
        return own
    if name in _MODEL_NODES:
        found = _prompt_place(graph) or _model_hook(node)
    else:
        found = None if hasattr(node.bound, "tools_by_name") else _wrapped(function_of(node.bound))
    return found or made_at(graph) or own


def tool_places(graph: Any, node: Any) -> dict[str, Source]:
    own, others = {}, {}
    for name, tool in getattr(node.bound, "tools_by_name", {}).items():
        place = _place(_code_of(tool))
        if place and is_users(place[0]):
            own[name] = place
        elif place := made_at(graph) or place:
            others[name] = place
    return {**own, **others}


def made_at(graph: Any) -> Source | None:
    making = _making(graph)
    users = ((os.path.abspath(f), line) for f, line in making.stack if is_users(f))
    return next(users, None)


def _making(graph: Any) -> _Making:
    found = _makings.get(graph.builder) if hasattr(graph, "builder") else None
    return found or _Making([], None)


def _place(code: CodeType | None) -> Source | None:
    return (os.path.abspath(code.co_filename), code.co_firstlineno) if code else None


def _wrapped(function: Any) -> Source | None:
    """Return where the user's function is that a decorator, such as `@before_model`, wraps."""
    function = getattr(function, "__func__", function)
    for part in parts(function, lambda part: type(part) is FunctionType):
        if type(part) is FunctionType and is_users(part.__code__.co_filename):
            return _place(part.__code__)
    return None


def _model_hook(node: Any) -> Source | None:
    middleware = filter(is_middleware, own_parts(node))
    hooks = (getattr(type(each), hook) for each in middleware for hook in _MODEL_HOOKS)
    return next(filter(None, map(_wrapped, hooks)), None)


def _prompt_place(graph: Any) -> Source | None:
    """Find the user's longest text that the prompt begins with. Libraries add to its end."""
    prompt = _making(graph).prompt
    text = prompt if isinstance(prompt, str) else getattr(prompt, "text", None)
    if not isinstance(text, str):
        return _wrapped(function_of(prompt)) if prompt is not None else None
    text, (home, line) = " ".join(text.split()), made_at(graph) or ("", 0)
    first_word = text.partition(" ")[0].encode()
    files = {os.path.abspath(module.__file__ or "") for module in users_modules()}
    found = [
        (len(start), file == home, -abs(number - line), file, number)
        for file in files
        if first_word and first_word in _source(file)
        for start, number in _texts(file)
        if text.startswith(start) and (" " in start or f"{text} ".startswith(f"{start} "))
    ]
    return max(found)[-2:] if found else None


@cache
def _source(file: str) -> bytes:
    try:
        return Path(file).read_bytes() if file.endswith(".py") else b""
    except OSError:
        return b""


@cache
def _texts(file: str) -> list[tuple[str, int]]:
    """Return each string of a file with its line, whole and up to a template's first field."""
    try:
        nodes = list(ast.walk(ast.parse(_source(file))))
    except (SyntaxError, ValueError):  # It was saved again since it was imported.
        return []
    return [
        (" ".join(text.split()), node.lineno)
        for node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        for text in {node.value, node.value.partition("{")[0]}
        if text.strip()
    ]
