"""Started by path, with the parent at the other end of its standard input and output."""

import gc
import importlib
import importlib.util
import os
import sys

# Not "inspector": the user's project may have a module of that name.
PACKAGE = "_inspector"


def main() -> None:
    gc.disable()  # Importing makes many objects, and no garbage. `serve` turns it on again.
    folder = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != folder]
    root = os.path.dirname(folder)
    spec = importlib.util.spec_from_file_location(PACKAGE, os.path.join(root, "__init__.py"))
    assert spec is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)

    links = importlib.import_module(f"{PACKAGE}.worker.link")
    link = links.Link(links.introduction())
    needs = importlib.import_module(f"{PACKAGE}.worker.internals.needs")
    try:
        needs.require_langgraph()
        needs.require(needs.Feature.RUNNING)
    except needs.Refusal as refusal:
        while link.next_request():
            link.refuse(refusal)
    else:
        importlib.import_module(f"{PACKAGE}.worker.server").serve(link)


if __name__ == "__main__":
    main()
