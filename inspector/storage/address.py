"""Where a database is, and what kind of place that is."""

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING

from inspector.errors import Refusal

if TYPE_CHECKING:
    from inspector.storage.database import Database
    from inspector.storage.writing import Writer

_PASSWORD = re.compile(r"(?<=:).*(?=@)|(?<=password=).*", re.I | re.DOTALL)


class Address(ABC):
    """Where a database is.

    Making one opens nothing. Two are equal if they lead to the same rows.
    """

    label: str
    """For messages. It holds no password."""
    name: str
    """A short form of `label`, for a title."""
    identity: str
    """The same in every session and folder, and holds no password. It names the saved marks."""
    file: Path | None = None
    """A local file that changes when the rows do."""
    writable = False
    """Whether it has a writer. If not, its forks go to a local file."""
    keeps_types = True
    """Whether a date, a decimal or a set is told from a text or a list there."""
    needs_write_flag = True
    """Whether the user must allow writing there: everywhere but in a local SQLite file."""
    rests = False
    """Whether a connection answers from its last scan for a while, so that two can disagree."""

    @property
    def home(self) -> Path | None:
        """The folder in which the project's code is sought."""
        return self.file and self.file.parent

    def takes_threads(self, allowed: bool) -> bool:
        """Whether forks are stored here, given whether the user has allowed writing to a server."""
        return self.writable and (allowed or not self.needs_write_flag)

    @abstractmethod
    def open(self) -> "Database":
        """Open it for reading."""

    def writer(self) -> "Writer":
        raise self._takes_no_threads()

    def exists(self) -> bool:
        """Whether it exists. False only for a file that its writer would create."""
        return True

    def check_destination(self) -> None:
        """Refuses, before anything runs, a place where a thread plainly cannot be stored."""
        if not self.writable:
            raise self._takes_no_threads()
        self.open().close()

    def _takes_no_threads(self) -> Refusal:
        return Refusal(f"{self.label} is only ever read.", "Store the thread in a SQLite file.")

    def _key(self) -> Hashable:
        return self.identity

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Address) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.label!r})"


def without_password(text: str) -> str:
    """Return what may be a mistyped address with all from the first colon to the last @ hidden."""
    return _PASSWORD.sub("***", text)
