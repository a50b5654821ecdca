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
from types import FrameType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from ...protocol.code import MAIN
from ...protocol.sightings import GraphPlace
from ..graph.ownership import is_users, users_modules

_makers: "WeakKeyDictionary[Any, list[Any]]" = WeakKeyDictionary()
_places: "WeakKeyDictionary[Any, GraphPlace | None]" = WeakKeyDictionary()
_graphs_seen = itertools.count()


def _stack() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back


def _source(graph: Any) -> Any:
    """What all copies of a graph share. Each of its nodes is as good as its builder."""
    return getattr(graph, "builder", None) or next(iter(graph.nodes.values()))


def note_makers(graph: Any) -> None:
    """The user's functions that are compiling a graph now, innermost first."""
    frames = (frame for frame in _stack() if is_users(frame.f_code.co_filename))
    named = ((frame.f_globals.get(frame.f_code.co_name), frame.f_code) for frame in frames)
    found = [each for each, code in named if type(each) is FunctionType and each.__code__ is code]
    _makers.setdefault(_source(graph), found)


def place_of(graph: Any) -> GraphPlace | None:
    source = _source(graph)
    if source not in _places:
        is_first = next(_graphs_seen) == 0
        named = _variable(graph, source) or _factory(source)
        _places[source] = named or (_whole_script() if is_first else None)
    return _places[source]


def _variable(graph: Any, source: Any) -> GraphPlace | None:
    """A compiled graph goes before its builder, and an imported module before the script."""
    found = []
    for module in users_modules():
        for name, value in list(vars(module).items()):
            compiled = type(value) is type(graph) and _source(value) is source
            if (compiled or value is source) and not _only_in_the_program(module, name):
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
    """A script without arguments can be run again up to its first graph."""
    file = getattr(sys.modules["__main__"], "__file__", None)
    return _place(file, MAIN) if file and is_users(file) and not sys.argv[1:] else None


def _factory(source: Any) -> GraphPlace | None:
    """Not a function that is still running: it is the program, and calling it would start that."""
    running = {frame.f_code for frame in _stack()}
    for function in _makers.get(source, ()):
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
