"""The guard on `sqlite3`, which judges each statement before it runs."""

import contextlib
import gc
import os
import re
import sqlite3
from functools import partial, wraps
from typing import Any
from urllib.parse import unquote, urlsplit

from .gate import SEAL, act

_SQL_WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
_SQL_DROPS = (sqlite3.SQLITE_DROP_TABLE, sqlite3.SQLITE_DROP_INDEX, sqlite3.SQLITE_DROP_VIEW)
_SQL_CREATES = (
    sqlite3.SQLITE_CREATE_TABLE,
    sqlite3.SQLITE_CREATE_INDEX,
    sqlite3.SQLITE_CREATE_VIEW,
    sqlite3.SQLITE_CREATE_TRIGGER,
    sqlite3.SQLITE_CREATE_VTABLE,
)
_plain_sqlite = sqlite3.connect


def guard_sqlite() -> None:
    sqlite3.connect = sqlite3.dbapi2.connect = _guarded_sqlite(sqlite3.connect)


def _guarded_sqlite(connect: Any) -> Any:
    @wraps(connect)
    def guarded(database: Any, *args: Any, **kwargs: Any) -> Any:
        if SEAL.closed:
            _making_database(database)
        if database and len(args) < 5:  # The authorizer is not asked about a cached statement.
            kwargs["cached_statements"] = 0
        connection = connect(database, *args, **kwargs)
        if database:
            authorize = partial(_authorize, _sqlite_file(database))
            sqlite3.Connection.set_authorizer(connection, authorize)
        return connection

    return guarded


def _making_database(database: Any) -> None:
    if (file := _sqlite_file(database)) and not os.path.exists(file):
        act("database", file)


def _exists(file: str | None, name: str) -> bool:
    """SQLite asks about `CREATE … IF NOT EXISTS` even where that will do nothing."""
    query = "SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE"
    try:
        with contextlib.closing(_plain_sqlite(file or ":memory:", timeout=1)) as other:
            return bool(other.execute(query, [name]).fetchall())
    except sqlite3.Error:
        return False


def expire_cached_statements() -> None:
    """Python 3.10 caches five statements however few it is asked to. A new authorizer ends them."""
    for each in gc.get_objects():
        if issubclass(type(each), sqlite3.Connection):
            with contextlib.suppress(sqlite3.Error):  # Closed, or another thread's.
                file = sqlite3.Cursor(each).execute("PRAGMA database_list").fetchone()[2]
                each.set_authorizer(partial(_authorize, file or None))


def _sqlite_file(database: Any) -> str | None:
    """Return the file that a connection can write to. None for memory, or for reading alone."""
    name = os.fsdecode(database)
    if name.startswith("file:"):
        address = urlsplit(name)
        name = "" if re.search("mode=(ro|memory)", address.query) else unquote(address.path)
    return os.path.abspath(name) if name not in ("", ":memory:") else None


def _authorize(file: str | None, action: int, first: Any, _: Any, schema: Any, __: Any) -> int:
    """SQLite's own tables are passed over: `CREATE TABLE IF NOT EXISTS` names them in any case."""
    if SEAL.closed:
        altering = action == sqlite3.SQLITE_ALTER_TABLE
        schema = first if altering else schema
        writing = action in _SQL_WRITES and not first.startswith("sqlite_")
        creating = action in _SQL_CREATES and not (schema == "main" and _exists(file, first))
        if action == sqlite3.SQLITE_ATTACH and first:
            _making_database(first)
        if altering or writing or creating or action in _SQL_DROPS:
            target = {"main": file, "temp": None}.get(schema, schema)
            if target:
                act("database", target)
    return sqlite3.SQLITE_OK
