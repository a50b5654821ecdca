"""Under which name a running graph can be loaded again."""

import ast
import hashlib
import inspect
import io
import itertools
import linecache
import os
import sys
import warnings
from collections.abc import Iterator
from functools import cache
from types import FrameType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from ...protocol.code import MAIN
from ...protocol.sightings import GraphPlace
from ..graph.ownership import is_users, users_modules

_Options = tuple[object, ...]
_NO_OPTIONS: _Options = False, (), ()
_WRAPPERS = FunctionType, type(cache(len))

_makers: "WeakKeyDictionary[Any, dict[_Options, list[Any]]]" = WeakKeyDictionary()
_places: "WeakKeyDictionary[Any, GraphPlace | None]" = WeakKeyDictionary()
_graphs_seen = itertools.count()


def _stack() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back


def _source(graph: Any) -> Any:
    """Return what all copies of a graph share: its builder, or else one of its nodes."""
    return getattr(graph, "builder", None) or next(iter(graph.nodes.values()))


def note_makers(graph: Any) -> None:
    """Note the user's functions that are compiling a graph now, innermost first."""
    frames = (frame for frame in _stack() if is_users(frame.f_code.co_filename))
    named = ((frame.f_globals.get(frame.f_code.co_name), frame.f_code) for frame in frames)
    # A factory may be decorated, as a context manager is.
    inner = ((_wrapped_by(each), code) for each, code in named)
    found = [each for each, code in inner if type(each) is FunctionType and each.__code__ is code]
    _makers.setdefault(_source(graph), {}).setdefault(_compiled_with(graph), found)


def _wrapped_by(function: Any) -> Any:
    return vars(function).get("__wrapped__", function) if type(function) in _WRAPPERS else function


def _compiled_with(graph: Any) -> _Options:
    """Return what a graph has that its builder lacks: a store, and breakpoints."""
    breakpoints = graph.interrupt_before_nodes, graph.interrupt_after_nodes
    return graph.store is not None, *(tuple(nodes or ()) for nodes in breakpoints)


def place_of(graph: Any) -> GraphPlace | None:
    source = _source(graph)
    if source not in _places:
        is_first = next(_graphs_seen) == 0
        options = _compiled_with(graph)
        # Without its breakpoints a graph would run past an approval, and without its store forget.
        _places[source] = (
            _variable(graph, source, options)
            or _factory(source, options)
            or (_whole_script() if is_first else None)
            or _variable(graph, source, None)
            or _factory(source, None)
        )
    return _places[source]


def _variable(graph: Any, source: Any, options: _Options | None) -> GraphPlace | None:
    """Return the module's variable that holds a graph, if there is one.

    A compiled graph goes before its builder, and an imported module before the script.
    """
    found = []
    for module in users_modules():
        for name, value in list(vars(module).items()):
            compiled = type(value) is type(graph) and _source(value) is source
            if not (compiled or value is source):
                continue
            has = _compiled_with(value) if compiled else _NO_OPTIONS
            if options in (None, has) and not _only_in_the_program(module, name):
                is_script = module.__name__ == "__main__" or "test" in module.__name__
                rank = not compiled, is_script, value is not graph
                found.append((rank, module.__file__ or "", name))
    return _place(*min(found)[1:]) if found else None


def _only_in_the_program(module: ModuleType, name: str) -> bool:
    """Whether an import would not set it, as under `if __name__ == "__main__"`."""
    if module.__name__ != "__main__":
        return False
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The program has been given them once already.
        script = ast.parse("".join(linecache.getlines(module.__file__ or "")))
    for statement in script.body:
        is_guard = isinstance(statement, ast.If) and "__name__" in ast.dump(statement.test)
        if not (is_guard or isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef))):
            names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
            if any(node.id == name and isinstance(node.ctx, ast.Store) for node in names):
                return False
    return True


def _whole_script() -> GraphPlace | None:
    """Return the script itself as the place of a graph.

    A script without arguments can be run again up to its first graph.
    """
    file = getattr(sys.modules["__main__"], "__file__", None)
    return _place(file, MAIN) if file and is_users(file) and not sys.argv[1:] else None


def _factory(source: Any, options: _Options | None) -> GraphPlace | None:
    """Return the function that made a graph, if it can be called again.

    Not a function that is still running: it is the program, and calling it would start that.
    """
    running = {frame.f_code for frame in _stack()}
    makers = _makers.get(source, {})
    for function in (each for has in makers if options in (None, has) for each in makers[has]):
        needs = (p.default is p.empty for p in inspect.signature(function).parameters.values())
        if function.__code__ not in running and not any(needs):
            return _place(function.__code__.co_filename, function.__name__)
    return None


def _place(file: str, name: str) -> GraphPlace | None:
    try:
        with io.FileIO(file) as source:  # Not by `open`, which a test may have replaced.
            digest = hashlib.sha256(source.readall()).hexdigest()
    except OSError:
        return None
    return GraphPlace(os.path.abspath(file), name, sys.executable, digest)
