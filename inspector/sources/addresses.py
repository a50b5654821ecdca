"""Telling which kind of source a text names."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from inspector.errors import Refusal
from inspector.sources.dev.address import dev_address
from inspector.storage import Address, SqliteAddress

_SAVER = "saver:"
_SCHEME = re.compile(r"\s*(?:jdbc:)?([A-Za-z][\w-]+)(?:\+\w+)?://")
_LIBPQ_KEYWORDS = re.compile(
    r"\s*(\w+\s*=.*\s)?(host|hostaddr|dbname|user|password|port|service)\s*=", re.DOTALL
)
_SSL_OPTION = re.compile(r"(?<=[?&])ssl=([\w-]+)(?=&|$)")
_SSL_MODES = {"true": "require", "1": "require", "false": "disable", "0": "disable"}


def parse_address(text: str, headers: Mapping[str, str] | None = None) -> Address:
    """Connects to nothing and runs nothing. `headers` are for an Agent Server."""
    if text.startswith(_SAVER) and not os.path.exists(text):
        from inspector.sources.saver import SaverAddress

        return SaverAddress(text.removeprefix(_SAVER))
    scheme = _SCHEME.match(text)
    if scheme and scheme[1].lower() in ("http", "https"):
        from inspector.sources.server.address import ServerAddress

        return ServerAddress(text.strip(), headers or {})
    if scheme:
        if parse_url := _BY_WHOLE_URL.get(scheme[1].lower()):
            return parse_url(text.strip())
        if parse := _BY_SCHEME.get(scheme[1].lower()):
            return parse(text[scheme.end() :])
        # The rest of the address may hold a password, so only the scheme is repeated.
        raise Refusal(
            f"{scheme[1]}:// databases cannot be read.",
            "Read it through your own saver: saver:FILE.py:NAME.",
        )
    if not os.path.exists(text):
        if _LIBPQ_KEYWORDS.match(text):
            return _postgres(text)
        if text.startswith("file:"):
            return _file_uri(text)
    return dev_address(text) or SqliteAddress(text)


def parse_file(text: str) -> SqliteAddress:
    """Return the address of a SQLite file, which need not exist. Refuse any other source."""
    if isinstance(address := parse_address(text), SqliteAddress):
        return address
    raise Refusal(f"{address.label} is not a SQLite file.", "Give a path, such as runs.db.")


def _sqlite_url(rest: str) -> Address:
    """Return the address in SQLAlchemy's form: three slashes, the path, and perhaps options."""
    path = rest.removeprefix("/")
    if os.path.exists(path):
        return SqliteAddress(path)
    return _file_uri(path) if path.startswith("file:") else SqliteAddress(path.partition("?")[0])


def _file_uri(uri: str) -> Address:
    from urllib.request import url2pathname

    path = re.split("[?#]", uri.removeprefix("file:"))[0]
    return SqliteAddress(url2pathname(re.sub("^//(localhost)?(?=/)", "", path)))


def _postgres_url(rest: str) -> Address:
    """asyncpg and node-postgres say `ssl` where libpq says `sslmode`."""
    rest = _SSL_OPTION.sub(lambda ssl: f"sslmode={_SSL_MODES.get(ssl[1].lower(), ssl[1])}", rest)
    return _postgres(f"postgresql://{rest}")


@contextmanager
def _driver(kind: str, package: str, extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise Refusal(
            f"{kind} needs {package}, which did not load ({error}).",
            f"Install the inspector with its `{extra}` extra.",
        ) from None


def _postgres(conninfo: str) -> Address:
    with _driver("PostgreSQL", "psycopg", "postgres"):
        from inspector.storage.sql.postgres_address import PostgresAddress
    return PostgresAddress(conninfo)


def _mongodb(url: str) -> Address:
    with _driver("MongoDB", "pymongo", "mongodb"):
        from inspector.sources.mongodb.address import MongoAddress
    return MongoAddress(url)


def _redis(url: str) -> Address:
    with _driver("Redis", "redis", "redis"):
        from inspector.sources.redis.address import RedisAddress
    return RedisAddress(url)


_BY_WHOLE_URL = {"mongodb": _mongodb, "redis": _redis, "rediss": _redis}
_BY_SCHEME: dict[str, Callable[[str], Address]] = {
    "sqlite": _sqlite_url,
    "file": lambda rest: _file_uri(f"file://{rest}"),
    "postgres": _postgres_url,
    "postgresql": _postgres_url,
}
