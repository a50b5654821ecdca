"""Finding the sources that a project has, for when the user names none."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from inspector.errors import Refusal
from inspector.sources.dev.address import FOLDER, DevAddress
from inspector.storage import LOCAL_FORKS, Address, SqliteAddress
from inspector.storage.sql.call_file import RECORDED_RUNS

_SUFFIXES = (".db", ".db3", ".sqlite", ".sqlite3")
_NOT_THE_USERS = {"node_modules", "site-packages", "__pycache__", ".git", ".cache", ".tox", ".nox"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
_DEEPEST = 4
_MOST_ENTRIES = 50_000
_MOST_IN_A_FOLDER = 5_000
_EMPTY_BYTES = 100


class Found(NamedTuple):
    address: Address
    kind: str
    written: float
    is_empty: bool


def find_sources(folder: str = ".") -> list[Found]:
    """Return the sources in and under a folder, the last written first and forks last.

    Empty ones are returned only if there are no others.
    """
    found = list(filter(None, map(_source, _candidates(folder))))
    found = [source for source in found if not source.is_empty] or found
    return sorted(found, key=lambda source: (source.address.name == LOCAL_FORKS, -source.written))


def _candidates(top: str) -> Iterator[str]:
    """Yield the paths that may be sources, the nearest first.

    So a huge tree costs a bounded time, and loses only the farthest.
    """
    folders, room = deque([(top, 0)]), _MOST_ENTRIES
    while folders and room > 0:
        folder, depth = folders.popleft()
        with suppress(OSError), os.scandir(folder) as listing:
            entries = list(islice(listing, _MOST_IN_A_FOLDER if depth else _MOST_ENTRIES))
            room -= len(entries)
            if depth and any(entry.name in _ENVIRONMENT_MARKS for entry in entries):
                continue
            for entry in entries:
                if entry.name == FOLDER or entry.name.lower().endswith(_SUFFIXES):
                    yield os.path.normpath(entry.path)
                elif depth < _DEEPEST and _is_worth_a_look(entry):
                    folders.append((entry.path, depth + 1))


def _is_worth_a_look(entry: os.DirEntry[str]) -> bool:
    is_a_tools = entry.name in _NOT_THE_USERS or entry.name.endswith("_cache")
    return not is_a_tools and entry.is_dir(follow_symlinks=False)


def _source(path: str) -> Found | None:
    try:
        return _dev_folder(path) if os.path.basename(path) == FOLDER else _sqlite_file(path)
    except (Refusal, OSError):
        return None


def _dev_folder(path: str) -> Found | None:
    """Judged from outside, since opening it reads all of it."""
    address = DevAddress(path)
    size = os.path.getsize(address.file) if os.path.exists(address.file) else 0
    written = os.path.getmtime(address.file if size else path)
    return Found(address, "langgraph dev", written, size < _EMPTY_BYTES)


def _sqlite_file(path: str) -> Found | None:
    address = SqliteAddress(path)
    if not os.path.getsize(path):
        return None
    with address.open() as db:
        is_empty = not db.recent_thread_keys(1)
    written = max(os.path.getmtime(f) for f in (path, f"{path}-wal") if os.path.exists(f))
    kind = {RECORDED_RUNS: "inspector record", LOCAL_FORKS: "forks"}.get(address.name, "SQLite")
    return Found(address, kind, written, is_empty)
