"""The address of a SQLite file."""

import os
from pathlib import Path

from inspector.errors import Refusal, suggest
from inspector.storage.address import Address, without_password
from inspector.storage.database import Database
from inspector.storage.sql.sqlite import SqliteDatabase
from inspector.storage.writing import Writer

SUFFIXES = (".db", ".sqlite", ".sqlite3")

LOCAL_FORKS = "inspector-forks.db"


class SqliteAddress(Address):
    """The file need not exist yet: its writer creates it."""

    file: Path
    writable = True
    needs_write_flag = False

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.label = os.fspath(path)
        self.file = Path(os.path.realpath(os.path.expanduser(path)))
        self.name, self.identity = self.file.name, str(self.file)

    def open(self) -> Database:
        if os.path.isfile(self.file):
            return SqliteDatabase(self, self.file)
        if os.path.isdir(self.file):
            raise Refusal(
                f"{self.label or '.'} is a folder.",
                f"Give the database file. {suggest('', _databases_in(self.file))}".strip(),
            )
        if os.path.exists(self.file):
            raise Refusal(
                f"{self.label} is not a regular file.", "Save the database to a file first."
            )
        raise Refusal(
            f"There is no file {without_password(self.label)}.",
            suggest(self.name, _databases_in(self.file.parent))
            or "Give the file that your app passes to SqliteSaver, or try `inspector demo`.",
        )

    def writer(self) -> Writer:
        from inspector.storage.sql.writing_sqlite import SqliteWriter

        return SqliteWriter(self.file, self.label)

    def exists(self) -> bool:
        return os.path.lexists(self.file)

    def check_destination(self) -> None:
        if self.exists() or "://" in self.label:
            super().check_destination()
        elif not os.path.isdir(self.file.parent):
            raise Refusal(
                f"There is no folder {self.file.parent}.", "Create it, or give another path."
            )


def _databases_in(folder: Path) -> list[str]:
    names = os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
    return sorted(name for name in names if name.endswith(SUFFIXES))


def place_of_forks(source: Address, may_write: bool) -> Address:
    """Return where forks go by default: beside their origin, or else in the current folder."""
    return source if source.takes_threads(may_write) else SqliteAddress(LOCAL_FORKS)
