"""Importing the user's code under the names that the app gives it."""

import importlib
import importlib.util
import os
import re
import sys
from functools import partial
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from ...protocol.code import Setup, Target
from ...protocol.refusal import Refusal, Remedy
from .ownership import claim, is_users, users_modules
from .scripts import import_until_its_run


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


def import_target(target: Target, setup: Setup) -> ModuleType:
    """A script's folders come before the libraries, and those of `langgraph.json` after them."""
    as_script = setup.graph not in setup.server.graphs
    if setup.root:
        _add_to_path(Path(setup.root), first=as_script)
    for folder in setup.server.import_path:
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
    """After `pip install .`, the graph's package would come from a copy that no edit reaches."""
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
