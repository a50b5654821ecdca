"""Python runs this at its start, since `inspector record` puts this folder on PYTHONPATH.

Any Python may get here, however old, so this file uses nothing new.
"""

import importlib
import importlib.util
import os
import sys

PACKAGE = "_inspector"


def _start(here):  # type: (str) -> None
    root = os.path.dirname(os.path.dirname(os.path.dirname(here)))
    spec = importlib.util.spec_from_file_location(PACKAGE, os.path.join(root, "__init__.py"))
    assert spec is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    importlib.import_module(PACKAGE + ".worker.recorder.hook").wait_for_langgraph()


def _main():  # type: () -> None
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
    if sys.version_info[:2] >= (3, 10):  # noqa: UP036
        _start(here)
    ours = sys.modules.pop("sitecustomize")
    if importlib.util.find_spec("sitecustomize"):  # The one that this file hides.
        importlib.import_module("sitecustomize")
    else:
        sys.modules["sitecustomize"] = ours


_main()
