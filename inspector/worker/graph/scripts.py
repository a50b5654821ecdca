"""Importing a script that runs its graph at its top level, without that run."""

import builtins
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from ...protocol.code import MAIN, Target
from ..internals.loops import before_any_graph_runs
from .ownership import users_modules


class _GraphIsReady(BaseException):
    """No `Exception`, which the script might catch."""


def import_until_its_run(target: Target, import_it: Callable[[], ModuleType]) -> ModuleType:
    """The import ends where, with the graph made, the script would start a run or read input."""
    file = os.path.realpath(target.file or "")
    ready: list[ModuleType] = []

    def end_if_ready(graph: Any = None) -> None:
        if target.name == MAIN and graph is not None:
            setattr(sys.modules[MAIN], MAIN, graph)
        modules = (m for m in users_modules() if os.path.realpath(m.__file__ or "") == file)
        ready.extend(module for module in modules if target.name in vars(module))
        if ready:
            raise _GraphIsReady

    def no_input(prompt: object = "") -> str:
        end_if_ready()
        raise EOFError

    read_input, builtins.input = builtins.input, no_input
    try:
        with before_any_graph_runs(end_if_ready):
            return _run_as_program(Path(file)) if target.name == MAIN else import_it()
    except _GraphIsReady:
        sys.modules[ready[0].__name__] = ready[0]  # A failed import is taken out again.
        return ready[0]
    finally:
        builtins.input = read_input


def _run_as_program(file: Path) -> ModuleType:
    module = sys.modules[MAIN] = ModuleType(MAIN)
    module.__file__, sys.argv = str(file), [str(file)]
    sys.path.insert(0, str(file.parent))
    exec(compile(file.read_bytes(), str(file), "exec"), vars(module))
    return module
