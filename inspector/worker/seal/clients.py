"""The guards on clients that reach the world from native code, past Python's sockets and files."""

import os
import re
from collections.abc import Callable
from contextvars import copy_context
from functools import cache, partial, wraps
from typing import Any
from urllib.parse import urlsplit

from .gate import SEAL, act
from .patching import check_before, when_imported

_HTTP_METHODS = "request get head options delete post put patch"
_GRPC_CALLS = ("UnaryUnary", "UnaryStream", "StreamUnary", "StreamStream")
_DUCKDB_READS = ("SELECT", "EXPLAIN", "PRAGMA", "SET", "TRANSACTION", "LOAD", "PREPARE")


unguarded: list[str] = []
"""The clients that were imported, and lack a name that their guard needs."""


def guard_native_clients() -> None:
    def attempt(guard: Callable[[Any], None], module: Any) -> None:
        try:
            guard(module)
        except (AttributeError, TypeError):
            unguarded.append(module.__name__.partition(".")[0])

    for name, guard in {
        "psycopg": _psycopg,
        "psycopg2": _psycopg2,
        "curl_cffi.requests.session": _curl,
        "primp": _primp,
        "grpc._channel": _grpc,
        "grpc.aio._channel": _grpc_aio,
        "duckdb": _duckdb,
        "uvloop": _uvloop,
        "aiosqlite.core": _aiosqlite,
    }.items():
        when_imported(name, partial(attempt, guard))


def _postgres(host: object) -> None:
    act("database", str(host or os.environ.get("PGHOST") or "localhost").partition(",")[0])


def _psycopg(module: Any) -> None:
    def connecting(_: Any, conninfo: str = "", **options: Any) -> None:
        if SEAL.closed:
            _postgres(options.get("host") or module.conninfo.conninfo_to_dict(conninfo).get("host"))

    def waiting(connection: Any, *_: Any, **__: Any) -> None:
        if SEAL.closed and not connection.closed:
            host = connection.info.host
            # It may have been allowed as "localhost" before it found the server's socket.
            act("database", host, *(["localhost"] if os.path.isabs(host) else []))

    for kind in (module.Connection, module.AsyncConnection):
        check_before(kind, "connect", connecting)
        check_before(kind, "wait", waiting)
    module.connect = module.Connection.connect


def _psycopg2(module: Any) -> None:
    """Guard psycopg2's connections and cursors.

    Its classes cannot be changed, and its wait callback comes after a statement is sent.
    """
    connect, extensions = module._connect, module.extensions

    def executing(cursor: Any, *_: Any, **__: Any) -> None:
        if SEAL.closed:
            _postgres(cursor.connection.get_dsn_parameters().get("host"))

    @cache
    def cursor_class(base: type) -> type:
        kind = type(base.__name__, (base,), {})
        statements = "execute executemany callproc copy_from copy_to copy_expert"
        check_before(kind, statements, executing)
        return kind

    @cache
    def connection_class(base: Any) -> type:
        def cursor(self: Any, name: Any = None, cursor_factory: Any = None, **rest: Any) -> Any:
            wanted: Any = cursor_factory or self.cursor_factory or type(base.cursor(self))
            return base.cursor(self, name, cursor_factory=cursor_class(wanted), **rest)

        return type(base.__name__, (base,), {"cursor": cursor})

    @wraps(connect)
    def guarded(dsn: str, connection_factory: Any = None, **options: Any) -> Any:
        _postgres(extensions.parse_dsn(dsn).get("host"))
        base = connection_factory or extensions.connection
        factory = connection_class(base) if isinstance(base, type) else base
        return connect(dsn, connection_factory=factory, **options)

    module._connect = guarded


def _requesting(*args: Any, **kwargs: Any) -> None:
    """Guard a function that has a URL among its arguments."""
    if SEAL.closed:
        urls = (each for each in (kwargs.get("url"), *args) if isinstance(each, str))
        hosts = (urlsplit(url).hostname for url in urls if "://" in url)
        act("network", next(filter(None, hosts), "the network"))


def _curl(module: Any) -> None:
    for kind in (module.Session, module.AsyncSession):
        check_before(kind, "request ws_connect", _requesting)


def _primp(module: Any) -> None:
    for owner in (module, module.Client, getattr(module, "AsyncClient", module.Client)):
        check_before(owner, _HTTP_METHODS, _requesting)


def _grpc_target(target: Any) -> None:
    act("network", re.sub(r"^\w+:/+|:\d+$", "", os.fsdecode(target)))


def _grpc(module: Any) -> None:
    def calling(call: Any, *_: Any, **__: Any) -> None:
        _grpc_target(getattr(call, "_target", "a gRPC server"))

    for name in _GRPC_CALLS:
        check_before(getattr(module, f"_{name}MultiCallable"), "__call__ with_call future", calling)


def _grpc_aio(module: Any) -> None:
    make, targets = module.Channel.__init__, {}

    @wraps(make)
    def made(channel: Any, target: str, *args: Any, **kwargs: Any) -> None:
        make(channel, target, *args, **kwargs)
        targets[id(channel._channel)] = target

    def calling(call: Any, *_: Any, **__: Any) -> None:
        _grpc_target(targets[id(call._channel)])

    module.Channel.__init__ = made
    for name in _GRPC_CALLS:
        check_before(getattr(module, f"{name}MultiCallable"), "__call__", calling)


def _duckdb(module: Any) -> None:
    kind = module.DuckDBPyConnection
    execute = kind.execute
    files = "SELECT path FROM duckdb_databases() WHERE path IS NOT NULL AND NOT readonly"

    def executing(connection: Any, query: Any = "", *_: Any, **__: Any) -> None:
        if SEAL.closed and isinstance(query, str):
            statements = connection.extract_statements(query)
            if any(each.type.name not in _DUCKDB_READS for each in statements):
                for (file,) in execute(connection.cursor(), files).fetchall():
                    act("database", os.path.abspath(file))

    check_before(kind, "execute executemany sql query", executing)


def _aiosqlite(module: Any) -> None:
    """Run each of aiosqlite's jobs in its caller's context.

    Its thread works for one caller at a time, and needs that caller's task and pass.
    """
    execute = module.Connection._execute

    def in_context(connection: Any, job: Any, *args: Any, **kwargs: Any) -> Any:
        return execute(connection, copy_context().run, job, *args, **kwargs)

    module.Connection._execute = in_context


def _uvloop(module: Any) -> None:
    def connecting(_: Any, protocol: Any, host: Any = None, *__: Any, **___: Any) -> None:
        if host:
            act("network", str(host))

    def starting(_: Any, protocol: Any, program: Any, *__: Any, **___: Any) -> None:
        act("process", os.path.basename(os.fsdecode(program)))

    check_before(module.Loop, "create_connection create_unix_connection", connecting)
    check_before(module.Loop, "subprocess_exec subprocess_shell", starting)
