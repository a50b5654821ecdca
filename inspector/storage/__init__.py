"""Rows in and out of SQLite and PostgreSQL. All the SQL lives here."""

from inspector.errors import Refusal
from inspector.storage.addresses import SCHEME, file_name, is_postgres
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
    "file_name",
    "is_postgres",
    "open_database",
]


def open_database(target: str) -> Database:
    """Open a path, `sqlite:///path` or `postgresql://…` for reading."""
    scheme = SCHEME.match(target)
    if is_postgres(target):
        try:
            from inspector.storage.sql.postgres import PostgresDatabase
        except ImportError as error:
            raise Refusal(
                f"PostgreSQL needs psycopg, which did not load ({error}).",
                "Install the inspector with its `postgres` extra.",
            ) from None
        return PostgresDatabase(f"postgresql://{target[scheme.end() :]}" if scheme else target)

    from inspector.storage.sql.sqlite import SqliteDatabase

    if scheme and scheme[1].lower() != "sqlite":
        # The rest of the address may hold a password, so only the scheme is repeated.
        raise Refusal(
            f"{scheme[1]}:// databases cannot be read.",
            "Give the path of a SQLite file, or a postgresql:// address.",
        )
    return SqliteDatabase(file_name(target))
