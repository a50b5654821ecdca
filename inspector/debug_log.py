"""A log to attach to a bug report. It is off until `start` is called.

Give it names of our own types, counts, times and versions. Never a value, an address, a path of
the user's or an exception's message: each of those can hold a secret.
"""

import logging
import os
import re
import traceback
from collections.abc import Iterable
from pathlib import PurePath

from inspector.errors import Refusal

log = logging.getLogger("inspector")

_PACKAGES = ("langgraph-inspector", "langgraph", "langgraph-checkpoint", "textual", "psycopg")
_PLACE = re.compile(r'^[ |]*File "(.+)", line (\d+), in (\S+)$', re.MULTILINE)


def start(file: str) -> None:
    import platform

    try:
        handler = logging.FileHandler(file, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise Refusal(f"The log {file} cannot be written: {error.strerror}.") from None
    handler.setFormatter(logging.Formatter("%(asctime)s %(process)d %(module)s: %(message)s"))
    logging.raiseExceptions = False  # A log on a full disk is no reason for a traceback.
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    log.debug("Python %s on %s", platform.python_version(), platform.platform())
    log.debug("%s", ", ".join(f"{name} {_version(name)}" for name in _PACKAGES))


def _version(package: str) -> str:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version(package)
    except PackageNotFoundError:
        return "absent"


def note_exception(error: BaseException) -> None:
    """Log an exception's type and where it came from, and the same of its causes."""
    seen: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in seen:
        frames = traceback.walk_tb(link.__traceback__)
        places = [(f.f_code.co_filename, line, f.f_code.co_name) for f, line in frames]
        _note("caused by" if seen else "raised", type(link).__name__, places)
        seen.append(link)
        link = link.__cause__ or link.__context__


def note_traceback(kind: str, text: str) -> None:
    """Log the type and the places of an exception that another process has printed."""
    _note("the child raised", kind, _PLACE.findall(text))


def _note(verb: str, kind: str, places: Iterable[tuple[str, object, str]]) -> None:
    lines = (
        f"\n    {os.path.join(*PurePath(file).parts[-2:])}:{line} in {function}"
        for file, line, function in places
    )
    log.debug("%s %s%s", verb, kind, "".join(lines), stacklevel=3)
