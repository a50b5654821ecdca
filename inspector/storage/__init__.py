"""Undecoded rows, in and out of any kind of database."""

from inspector.storage.address import Address
from inspector.storage.database import (
    BlobRow,
    CheckpointRow,
    Database,
    Key,
    ThreadKey,
    WriteRow,
)
from inspector.storage.sql.sqlite_address import SqliteAddress

__all__ = [
    "Address",
    "BlobRow",
    "CheckpointRow",
    "Database",
    "Key",
    "SqliteAddress",
    "ThreadKey",
    "WriteRow",
]
