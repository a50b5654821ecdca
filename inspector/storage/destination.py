"""A database to store a thread in, which may be a SQLite file that does not exist yet."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from inspector.errors import Refusal
from inspector.storage import Database, file_name, is_postgres, open_database
from inspector.storage.sql.writing_sqlite import SqliteWriter
from inspector.storage.writing import Writer


@dataclass(frozen=True)
class Destination:
    target: str = field(repr=False)
    """What `open_database` takes. It may hold a password: show `label`."""
    label: str
    exists: bool = True

    @classmethod
    def of(cls, db: Database) -> "Destination":
        return cls(db.target, db.label)

    @classmethod
    def named(cls, target: str) -> "Destination":
        """Refuses a file that is something else, and a folder that is not there."""
        name = file_name(target)
        path = Path(os.path.realpath(os.path.expanduser(name)))
        if is_postgres(target) or "://" in name or os.path.lexists(path):
            with open_database(target) as db:
                return cls.of(db)
        if not os.path.isdir(path.parent):
            raise Refusal(f"There is no folder {path.parent}.", "Create it, or give another path.")
        return cls(str(path), name, exists=False)

    @property
    def is_server(self) -> bool:
        return is_postgres(self.target)

    @contextmanager
    def writer(self) -> Iterator[Writer]:
        if not self.is_server:
            with SqliteWriter(Path(self.target), self.label) as writer:
                yield writer
            return
        with open_database(self.target) as db:
            from inspector.storage.sql.postgres import PostgresDatabase
            from inspector.storage.sql.writing_postgres import PostgresWriter

            assert isinstance(db, PostgresDatabase)
            with PostgresWriter(db) as server:
                yield server
