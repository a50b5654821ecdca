"""Starting to watch once the program imports LangGraph, which most of its processes never do."""

import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

from ...protocol.spool import SPOOL_VARIABLE, STARTED

_TRIGGER = "langgraph.pregel"


class _LangGraphFinder:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if name != _TRIGGER:
            return None
        sys.meta_path.remove(self)
        spec = find_spec(name)
        if spec and (loader := spec.loader):
            execute = loader.exec_module

            def execute_and_watch(module: ModuleType) -> None:
                del vars(loader)["exec_module"]
                execute(module)
                from .spool import Spool, start_watching

                start_watching(Spool(self._folder))

            vars(loader)["exec_module"] = execute_and_watch
        return spec


def wait_for_langgraph() -> None:
    if folder := os.environ.get(SPOOL_VARIABLE):
        try:
            os.mkdir(os.path.join(folder, STARTED))
        except FileExistsError:
            pass
        except OSError:  # The recording is over, and this process has outlived it.
            return
        sys.meta_path.insert(0, _LangGraphFinder(folder))
