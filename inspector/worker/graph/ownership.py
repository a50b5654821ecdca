"""Which source files are the user's own."""

import os
import sys
import sysconfig
from functools import cache
from pathlib import Path
from types import ModuleType

_OURS = Path(os.path.realpath(__file__)).parents[2]
_STANDARD_LIBRARY = Path(os.path.realpath(sysconfig.get_path("stdlib")))
_INSTALLED = ("site-packages", "dist-packages")
_FRAMEWORKS = ("langgraph", "langchain", "langsmith", "deepagents", "typing_extensions", "pydantic")

_claimed: set[Path] = set()


@cache
def is_users(file: str) -> bool:
    """Return whether a source file is part of the user's project, and not of a library."""
    path = Path(os.path.realpath(file))
    if file.startswith("<") or path.is_relative_to(_OURS):
        return False
    if any(path.is_relative_to(package) for package in _claimed):
        return True
    return not (path.is_relative_to(_STANDARD_LIBRARY) or _installed_package(path))


def claim(file: str) -> None:
    """Count the package of the graph's file as the user's, even if it is installed."""
    package = _installed_package(Path(os.path.realpath(file)))
    if package and package not in _claimed and not _is_framework(package):
        _claimed.add(package)
        is_users.cache_clear()


def users_modules() -> list[ModuleType]:
    modules = [module for module in list(sys.modules.values()) if type(module) is ModuleType]
    return [m for m in modules if is_users(vars(m).get("__file__") or "<none>")]


def _installed_package(path: Path) -> Path | None:
    pairs = zip((path, *path.parents), path.parents, strict=False)
    return next((inner for inner, outer in pairs if outer.name in _INSTALLED), None)


def _is_framework(package: Path) -> bool:
    return any(package.stem == name or package.stem.startswith(f"{name}_") for name in _FRAMEWORKS)
