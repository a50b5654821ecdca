"""Wrapping a library's functions, whether it is imported already or only later."""

import functools
import inspect
import sys
from collections import defaultdict
from collections.abc import Callable
from types import ModuleType
from typing import Any

_waiting: dict[str, list[Callable[[ModuleType], None]]] = defaultdict(list)


def when_imported(name: str, patch: Callable[[ModuleType], None]) -> None:
    """Call `patch` with the module of that name: now, or as soon as it has been imported."""
    if name in sys.modules:
        patch(sys.modules[name])
        return
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    _waiting[name].append(patch)


class _Finder:
    @staticmethod
    def find_spec(name: str, *where: Any) -> Any:
        if name not in _waiting:
            return None
        others = (finder for finder in sys.meta_path if finder is not _Finder)
        spec: Any = next(filter(None, (finder.find_spec(name, *where) for finder in others)), None)
        if spec and spec.loader:
            spec.loader = _PatchingLoader(spec.loader)
        return spec


class _PatchingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for patch in _waiting.pop(module.__spec__.name, ()):
            patch(module)


def check_before(owner: Any, names: str, check: Callable[..., object]) -> None:
    """Have `check` called with the arguments of each of these functions, before it runs.

    `names` has spaces between. One that this release or platform lacks is passed over, but not all.
    """
    if not any(hasattr(owner, name) for name in names.split()):
        raise AttributeError(names)
    for name in names.split():
        if hasattr(owner, name):
            found = inspect.getattr_static(owner, name)
            if isinstance(found, classmethod):
                setattr(owner, name, classmethod(_checked(found.__func__, check)))
            else:
                setattr(owner, name, _checked(getattr(owner, name), check))


def _checked(original: Any, check: Callable[..., object]) -> Any:
    async def awaited(*args: Any, **kwargs: Any) -> Any:
        check(*args, **kwargs)
        return await original(*args, **kwargs)

    def plain(*args: Any, **kwargs: Any) -> Any:
        check(*args, **kwargs)
        return original(*args, **kwargs)

    return functools.wraps(original)(awaited if inspect.iscoroutinefunction(original) else plain)
