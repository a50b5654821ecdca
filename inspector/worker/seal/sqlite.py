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
_STORED_NUMBERS = ("user_version", "schema_version", "application_id", "default_cache_size")
_AUTO_VACUUM = {"none": "0", "full": "1", "incremental": "2"}
_EXISTS = "SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE"
_FACTORY_ARGUMENT, _CACHE_ARGUMENT = 4, 5  # Of those that follow the database.
_PlainConnection = sqlite3.Connection


def guard_sqlite() -> None:
    connect = sqlite3.connect

    @wraps(connect)
    def guarded(database: Any, *args: Any, **kwargs: Any) -> Any:
        if len(args) > _FACTORY_ARGUMENT:
            factory = _guarded_factory(args[_FACTORY_ARGUMENT])
            args = (*args[:_FACTORY_ARGUMENT], factory, *args[_CACHE_ARGUMENT:])
        else:
            kwargs["factory"] = _guarded_factory(kwargs.get("factory", Connection))
        return connect(database, *args, **kwargs)

    for module in (sqlite3, sqlite3.dbapi2):
        vars(module).update(connect=guarded, Connection=Connection)


class Connection(_PlainConnection):
    """It stands in for `sqlite3.Connection`, whose methods cannot be replaced."""

    def __init__(self, database: Any, *args: Any, **kwargs: Any) -> None:
        if SEAL.closed:
            _making_database(database)
        # The authorizer is not asked about a cached statement.
        if len(args) > _CACHE_ARGUMENT:
            args = (*args[:_CACHE_ARGUMENT], 0, *args[_CACHE_ARGUMENT + 1 :])
        else:
            kwargs["cached_statements"] = 0
        super().__init__(database, *args, **kwargs)
        self._guarded_file = _sqlite_file(database)
        Connection.set_authorizer(self, None)

    def set_authorizer(self, authorizer_callback: Any) -> None:
        self._authorizer = partial(_authorize, authorizer_callback, self._guarded_file)
        super().set_authorizer(self._authorizer)

    def backup(self, target: Any, *, name: str = "main", **options: Any) -> None:
        _changing_database(getattr(target, "_guarded_file", None), "main")
        super().backup(target, name=name, **options)

    def blobopen(self, *place: Any, readonly: bool = False, name: str = "main") -> Any:
        if not readonly:
            _changing_database(self._guarded_file, name)
        plain: Any = super()  # Python 3.10 lacks the method.
        return plain.blobopen(*place, readonly=readonly, name=name)


def _guarded_factory(factory: Any) -> Any:
    """A class that was made before the guard was installed derives from the plain connection."""
    if factory is _PlainConnection:
        return Connection
    is_connection = isinstance(factory, type) and issubclass(factory, _PlainConnection)
    if is_connection and not issubclass(factory, Connection):
        return type(factory.__name__, (factory, Connection), {})
    return factory


def expire_cached_statements() -> None:
    """Python 3.10 caches five statements however few it is asked to. A new authorizer ends them."""
    for each in gc.get_objects():
        if issubclass(type(each), Connection):
            with contextlib.suppress(sqlite3.Error, AttributeError):  # Closed, or another thread's.
                _PlainConnection.set_authorizer(each, each._authorizer)


def _sqlite_file(database: Any) -> str | None:
    """Return the file that a connection can write to. None for memory, or for reading alone."""
    name = os.fsdecode(database)
    if name.startswith("file:"):
        address = urlsplit(name)
        name = "" if re.search("mode=(ro|memory)", address.query) else unquote(address.path)
    return os.path.abspath(name) if name not in ("", ":memory:") else None


def _making_database(database: Any) -> None:
    if (file := _sqlite_file(database)) and not os.path.exists(file):
        act("database", file)


def _changing_database(file: str | None, schema: str) -> None:
    if target := {"main": file, "temp": None}.get(schema, schema):
        act("database", target)


def _authorize(own: Any, file: str | None, *request: Any) -> Any:
    """Ask the application's `own` authorizer first, since what it refuses is no act."""
    verdict = own(*request) if own else sqlite3.SQLITE_OK
    if SEAL.closed and verdict != sqlite3.SQLITE_DENY:
        _judge(file, *request[:4])
    return verdict


def _judge(file: str | None, action: int, first: Any, second: Any, schema: Any) -> None:
    schema = (first if action == sqlite3.SQLITE_ALTER_TABLE else schema) or "main"
    known = file if schema == "main" else None
    if action == sqlite3.SQLITE_ATTACH and first:
        _making_database(first)
    if action == sqlite3.SQLITE_PRAGMA:
        changes = _changes_the_file(known, first.lower(), second)
    elif action in _SQL_CREATES:  # SQLite asks even where `IF NOT EXISTS` will do nothing.
        changes = not _read(known, _EXISTS, first)
    elif action in _SQL_WRITES:  # `CREATE TABLE IF NOT EXISTS` names SQLite's own in any case.
        changes = not first.startswith("sqlite_")
    else:
        changes = action in (sqlite3.SQLITE_ALTER_TABLE, *_SQL_DROPS)
    if changes:
        _changing_database(file, schema)


def _changes_the_file(file: str | None, pragma: str, value: str | None) -> bool:
    """Applications set their pragmas on every connection, so only a new value counts."""
    if pragma == "incremental_vacuum":
        return True
    if value is None:
        return False
    value = value.lower()
    if pragma == "journal_mode":  # Of the modes, the file keeps only whether it is WAL.
        return (value == "wal") != (_read(file, "PRAGMA journal_mode") == "wal")
    if pragma == "auto_vacuum" or pragma in _STORED_NUMBERS:
        return _AUTO_VACUUM.get(value, value) != _read(file, f"PRAGMA {pragma}")
    return False


def _read(file: str | None, query: str, *parameters: str) -> str:
    """Return a query's first value. An authorizer may not use the connection that it judges."""
    try:
        with contextlib.closing(_PlainConnection(file or ":memory:", timeout=1)) as other:
            row = other.execute(query, parameters).fetchone()
    except sqlite3.Error:
        return ""
    return str(row[0]) if row else ""
