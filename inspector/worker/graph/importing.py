"""Importing the user's code under the names that the app gives it."""

import builtins
import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from ...protocol.code import MAIN, Setup, Target
from ...protocol.refusal import Refusal, Remedy
from ..internals.loops import before_any_graph_runs
from .ownership import claim, is_users, users_modules


def ignore_cached_bytecode_of_users_files() -> None:
    """Compile the user's files anew: a .pyc goes by whole seconds, and can hide a quick edit."""
    loader: Any = SourceFileLoader
    cached = loader.get_code

    def get_code(self: SourceFileLoader, name: str) -> CodeType | None:
        if is_users(self.path):
            return self.source_to_code(self.get_data(self.path), self.path)
        code: CodeType | None = cached(self, name)
        return code

    loader.get_code = get_code


def import_target(target: Target, setup: Setup) -> ModuleType:
    """Import a graph's module. A script's folders precede the libraries; a server's follow them."""
    as_script = setup.graph not in setup.python.server.graphs
    if setup.root:
        _add_to_path(Path(setup.root), first=as_script)
    for folder in setup.python.server.import_path:
        _add_to_path(Path(folder), first=False)
    if target.file:
        import_file = partial(_import_file, Path(target.file), as_script)
        module = import_until_its_run(target, import_file) if target.script else import_file()
    else:
        module = _import_module(target.module or "")
    claim(getattr(module, "__file__", None) or "")
    return module


def _add_to_path(folder: Path, *, first: bool) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0 if first else len(sys.path), str(folder))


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


def _import_file(file: Path, as_script: bool) -> ModuleType:
    """Import it under the name that the app gives it, which its stored objects carry."""
    claim(str(file))
    root = file.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    if root == file.parent and re.search(rb"^\s*from \.", file.read_bytes(), re.MULTILINE):
        root = Path.cwd() if Path.cwd() in root.parents else root.parent
    _add_to_path(root, first=as_script and root.name != "src")
    _add_to_path(file.parent, first=False)  # As a script, it could import its neighbours.
    for module in users_modules():
        if os.path.realpath(module.__file__ or "") == os.path.realpath(file):
            return module

    parts = file.relative_to(root).with_suffix("").parts
    _prefer_to_installed_copy(root / parts[0])
    name = ".".join(parts).removesuffix(".__init__")
    if _imports_as(file, name):
        return importlib.import_module(name)
    # Its name is taken, as with queue.py or __main__.py, or is none that `import` accepts.
    return _execute(re.sub(r"\W", "_", f"graph_{name}"), file)


def _prefer_to_installed_copy(package: Path) -> None:
    """Import the package from here, and not from a copy that `pip install .` has made."""
    name, file = package.name, package / "__init__.py"
    taken = name in sys.modules or name in sys.stdlib_module_names
    if file.is_file() and name.isidentifier() and not taken and not _imports_as(file, name):
        _execute(name, file)


def _execute(name: str, file: Path) -> ModuleType:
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


class _GraphIsReady(BaseException):
    """Ends a script's import. It is no `Exception`, which the script might catch."""


def import_until_its_run(target: Target, import_it: Callable[[], ModuleType]) -> ModuleType:
    """Import a script until, with its graph made, it would start a run or read input."""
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
