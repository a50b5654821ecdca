"""Started by path, with the parent at the other end of its standard input and output."""

import importlib
import importlib.util
import os
import sys

# Not "inspector": the user's project may have a module of that name.
PACKAGE = "_inspector"


def main() -> None:
    folder = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != folder]
    root = os.path.dirname(folder)
    spec = importlib.util.spec_from_file_location(PACKAGE, os.path.join(root, "__init__.py"))
    assert spec is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)

    links = importlib.import_module(f"{PACKAGE}.worker.link")
    link = links.Link(links.introduction())
    try:
        server = importlib.import_module(f"{PACKAGE}.worker.server")
    except ImportError as error:
        link.next_request()
        refusals = importlib.import_module(f"{PACKAGE}.protocol.refusal")
        link.refuse(
            refusals.Refusal(
                f"{sys.executable} cannot import LangGraph 1.0 or newer ({error}).",
                "Upgrade its LangGraph, or name your project's interpreter.",
                refusals.Remedy("python"),
            )
        )
    else:
        server.serve(link)


if __name__ == "__main__":
    main()
