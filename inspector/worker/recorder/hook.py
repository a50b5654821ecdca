"""Starting to watch once the program imports LangGraph, which most of its processes never do."""

import os
import sys
from importlib.util import find_spec
from typing import Any

from ...protocol.sightings import SPOOL_VARIABLE, PythonSeen
from .spool import Spool

_TRIGGER = "langgraph.pregel"


class _Finder:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool

    def find_spec(self, name: str, *_: object) -> Any:
        if name != _TRIGGER:
            return None
        sys.meta_path.remove(self)
        spec: Any = find_spec(name)
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_watch(module: Any) -> None:
                del spec.loader.exec_module
                execute(module)
                self._watch()

            spec.loader.exec_module = execute_and_watch
        return spec

    def _watch(self) -> None:
        self._spool.send(PythonSeen(has_langgraph=True))
        try:
            from .watcher import Watcher

            Watcher(self._spool).install()
        except Exception as error:
            self._spool.give_up(f"it needs LangGraph 1.0 or newer ({error!r})")


def wait_for_langgraph() -> None:
    if folder := os.environ.get(SPOOL_VARIABLE):
        spool = Spool(folder)
        spool.send(PythonSeen(has_langgraph=False))
        sys.meta_path.insert(0, _Finder(spool))
