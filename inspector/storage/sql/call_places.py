"""Which files hold a database's model calls and notes, and removing those of deleted threads."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path

from inspector.errors import Refusal
from inspector.storage.address import Address
from inspector.storage.database import Database
from inspector.storage.sql.call_file import HOME, RECORDED_RUNS, SUFFIX, CallFile, is_export
from inspector.storage.sql.sqlite_address import SqliteAddress


def calls_path(address: Address) -> Path:
    """Return the file to which a database's new calls go."""
    if isinstance(address, SqliteAddress):
        return address.file.with_name(address.file.name + SUFFIX)
    from platformdirs import user_data_path

    name = hashlib.sha256(address.identity.encode(errors="replace")).hexdigest()[:24]
    return user_data_path("langgraph-inspector") / "calls" / (name + SUFFIX)


def call_files(address: Address) -> list[Path]:
    """Return a database's own files, then those of recordings that may have watched its graphs.

    One call may be in several of them.
    """
    paths = _own_files(address)
    # An export is whole, and the recording that it came from has what was taken out of it.
    is_whole = isinstance(address, SqliteAddress) and address.file in paths
    for folder in () if is_whole else filter(None, (Path.cwd(), address.home)):
        with suppress(OSError):
            paths += _recordings(folder, os.stat(folder).st_mtime_ns)
    return [path for path in dict.fromkeys(paths) if os.path.exists(path)]


def _own_files(address: Address) -> list[Path]:
    with suppress(OSError):
        if isinstance(address, SqliteAddress):
            found = os.stat(address.file)
            if _is_export(address.file, found.st_ino, found.st_mtime_ns):
                return [address.file, calls_path(address)]
    return [calls_path(address)]


@lru_cache(maxsize=16)
def _is_export(file: Path, *_stamp: int) -> bool:
    return is_export(file)


@lru_cache(maxsize=16)
def _recordings(folder: Path, _stamp: int) -> list[Path]:
    found = [calls_path(SqliteAddress(folder / RECORDED_RUNS))]
    for path in sorted(folder.glob(f"*{SUFFIX}")):
        with suppress(Refusal), CallFile(path) as file:
            found += [path] if file.notes("run", limit=1) else []
    return found


def open_for_writing(address: Address) -> CallFile:
    """Open a database's file of calls, having removed those of checkpoints that were deleted."""
    with ExitStack() as stack:
        file = stack.enter_context(CallFile(calls_path(address), write=True))
        with suppress(Refusal):  # What cannot be read now is not known to be deleted.
            _forget_deleted(file, address)
        stack.pop_all()
    return file


def _forget_deleted(file: CallFile, address: Address) -> None:
    homes: dict[str | None, set[str | None]] = defaultdict(set)
    for note in file.notes(HOME):
        homes[note.thread].add(json.loads(note.json))
    if not (threads := file.threads()):
        return
    with ExitStack() as stack:
        own = [stack.enter_context(address.open())] if address.exists() else []
        others = {}
        for home in filter(None, set[str | None]().union(*homes.values())):
            with suppress(Refusal):
                others[home] = stack.enter_context(SqliteAddress(home).open())
        oldest = {
            thread: _oldest(thread, [*own, *(others[home] for home in homes[thread] if home)])
            for thread in threads
            if homes[thread] <= others.keys()
        }
    file.forget(oldest)


def _oldest(thread: str, databases: Iterable[Database]) -> str | None:
    """Ids sort by time, so this also tells a thread from a deleted one that had its name."""
    return min((link[0] for db in databases for link in db.links(thread)), default=None)


def forget_thread(address: Address, thread: str) -> int:
    """Remove the calls and notes of a thread, which may be deleted already, and count the calls."""
    removed = 0
    for path in call_files(address):
        recording = SqliteAddress(path.with_suffix(""))
        if path not in _own_files(address) and recording.exists():
            with recording.open() as db:
                if db.links(thread, 1):  # The recording's own thread of that name is another.
                    continue
        with CallFile(path, write=True) as file:
            removed += file.forget({thread: None})
    return removed
