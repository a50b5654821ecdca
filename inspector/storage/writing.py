"""What every kind of database offers to writers: new threads, and more rows for a thread."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Self

from inspector.errors import Refusal, Remedy
from inspector.protocol.rows import FullRow as FullRow
from inspector.protocol.rows import WriteKey as WriteKey
from inspector.protocol.rows import write_key as write_key
from inspector.storage.database import WriteRow


class NameTaken(Refusal):
    def __init__(self, thread: str, label: str) -> None:
        super().__init__(
            f"{label} already has a thread {thread!r}.", "Choose another name.", Remedy("name")
        )


class DatabaseLost(Refusal):
    """The file is no longer the one that was written to, or the server no longer answers."""


class ThreadLost(Refusal):
    """Another program has changed or deleted the thread that was held."""


class Writer(ABC):
    """Each call is one short transaction. It adds no table, column or index to a database."""

    label: str
    keeps_values_apart: bool
    """Whether it takes rows in PostgreSQL's form."""

    @abstractmethod
    def create_thread(
        self, thread: str, checkpoints: Iterable[FullRow], writes: Iterable[WriteRow]
    ) -> None:
        """Store a new thread. Raises `NameTaken` if there is one of that name."""

    @abstractmethod
    def append(
        self, thread: str, checkpoints: Sequence[FullRow], writes: Sequence[WriteRow]
    ) -> None:
        """Add rows as a saver does, whoever else writes. For a thread that is being recorded."""

    @abstractmethod
    def hold(self, thread: str, head: str | None) -> None:
        """Take up a thread that ends at `head`. Raises `ThreadLost` if it does not."""

    @abstractmethod
    def change(
        self,
        thread: str,
        checkpoints: Sequence[FullRow] = (),
        writes: Sequence[WriteRow] = (),
        dropped: Sequence[WriteKey] = (),
    ) -> None:
        """Add, replace or remove rows. Raises `ThreadLost` if anyone else has, since `hold`."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
