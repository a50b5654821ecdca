"""Rows in and out of SQLite and PostgreSQL. All the SQL lives here."""

import re

from inspector.errors import Refusal
from inspector.storage.database import (
    BlobRow,
    CheckpointRow,
    Database,
    Key,
    ThreadKey,
    WriteRow,
)

__all__ = [
    "BlobRow",
    "CheckpointRow",
    "Database",
    "Key",
    "ThreadKey",
    "WriteRow",
    "is_postgres",
    "open_database",
]

_SCHEME = re.compile(r"([A-Za-z][\w-]+)(?:\+\w+)?://")
_POSTGRES_KEYWORDS = re.compile(r"\s*(host|hostaddr|dbname|user|password|port|service)\s*=")


def is_postgres(target: str) -> bool:
    if scheme := _SCHEME.match(target):
        return scheme[1].lower() in ("postgres", "postgresql")
    return bool(_POSTGRES_KEYWORDS.match(target))


def open_database(target: str) -> Database:
    """Open a path, `sqlite:///path` or `postgresql://…` for reading."""
    scheme = _SCHEME.match(target)
    if is_postgres(target):
        try:
            from inspector.storage.postgres import PostgresDatabase
        except ImportError as error:
            raise Refusal(
                f"PostgreSQL needs psycopg, which did not load ({error}).",
                "Install the inspector with its `postgres` extra.",
            ) from None
        return PostgresDatabase(f"postgresql://{target[scheme.end() :]}" if scheme else target)

    from inspector.storage.sqlite import SqliteDatabase

    if not scheme:
        return SqliteDatabase(target)
    if scheme[1].lower() != "sqlite":
        # The rest of the address may hold a password, so only the scheme is repeated.
        raise Refusal(
            f"{scheme[0]} databases cannot be read.",
            "Give the path of a SQLite file, or a postgresql:// address.",
        )
    return SqliteDatabase(target[scheme.end() :].removeprefix("/"))
