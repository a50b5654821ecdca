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
from inspector.storage.sql.sqlite_address import LOCAL_FORKS, SqliteAddress, place_of_forks

__all__ = [
    "LOCAL_FORKS",
    "Address",
    "BlobRow",
    "CheckpointRow",
    "Database",
    "Key",
    "SqliteAddress",
    "ThreadKey",
    "WriteRow",
    "place_of_forks",
]
