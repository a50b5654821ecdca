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


# Superseded by `Address` and `inspector.sources`.
def _parse(target: str) -> Address:
    from importlib import import_module

    address: Address = import_module("inspector.sources").parse_address(target)
    return address


def open_database(target: str) -> Database:
    return _parse(target).open()


def is_postgres(target: str) -> bool:
    return _parse(target).file is None


def file_name(target: str) -> str:
    return _parse(target).label
