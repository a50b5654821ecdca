"""What every kind of database offers to writers: new threads, and more rows for a thread."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Self, TypeVar

from inspector.errors import Refusal, Remedy
from inspector.storage.database import WriteRow, check_whole
from inspector.worker.protocol.rows import FullRow as FullRow
from inspector.worker.protocol.rows import WriteKey as WriteKey
from inspector.worker.protocol.rows import write_key as write_key


class NameTaken(Refusal):
    def __init__(self, thread: str, label: str) -> None:
        super().__init__(
            f"{label} already has a thread {thread!r}.", "Choose another name.", Remedy("name")
        )


class DatabaseLost(Refusal):
    """The file is no longer the one that was written to, or the server no longer answers."""


_Row = TypeVar("_Row", FullRow, WriteRow)


def _whole(rows: Iterable[_Row]) -> Iterator[_Row]:
    for row in rows:
        check_whole(row.type)
        yield row


class Writer(ABC):
    """Each call is one short transaction. It adds no table, column or index to a database."""

    label: str
    keeps_values_apart: bool
    """Whether it takes rows in PostgreSQL's form."""

    def create_thread(
        self, thread: str, checkpoints: Iterable[FullRow], writes: Iterable[WriteRow]
    ) -> None:
        with self._transaction(thread):
            if self._newest(thread) is not None:
                raise NameTaken(thread, self.label)
            self._insert(thread, _whole(checkpoints), _whole(writes))

    def change(
        self,
        thread: str,
        checkpoints: Sequence[FullRow] = (),
        writes: Sequence[WriteRow] = (),
        dropped: Sequence[WriteKey] = (),
        *,
        head: str | None = None,
    ) -> None:
        """Add or replace rows; with `head`, only if the thread still ends at that checkpoint."""
        with self._transaction(thread):
            if head and self._newest(thread) != head:
                raise Refusal(
                    f"Another program has added to thread {thread!r} meanwhile.",
                    "Let it finish, or continue on a fork.",
                )
            self._delete(thread, dropped)
            self._insert(thread, checkpoints, writes)

    @abstractmethod
    def _transaction(self, thread: str) -> AbstractContextManager[None]:
        """Keeps other inspectors out of the thread, and turns failures into a `Refusal`."""

    @abstractmethod
    def _newest(self, thread: str) -> str | None:
        """The id of the thread's head."""

    @abstractmethod
    def _insert(
        self, thread: str, checkpoints: Iterable[FullRow], writes: Iterable[WriteRow]
    ) -> None: ...

    @abstractmethod
    def _delete(self, thread: str, writes: Sequence[WriteKey]) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
