"""What writing to SQLite and to PostgreSQL share: above all, holding a thread.

There is no lock, which the app would not heed, and no table of ours. Each change compares what it
finds with what the last one left, in the transaction that makes it.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, TypeVar

from inspector.storage.database import WriteRow, check_whole
from inspector.storage.writing import FullRow, NameTaken, ThreadLost, WriteKey, Writer

_NAMESPACES = "SELECT DISTINCT checkpoint_ns FROM checkpoints WHERE thread_id = ?"
_TIP = """
    SELECT checkpoint_id, length(CAST(metadata AS TEXT)), (
        SELECT count(*) FROM {writes} w WHERE w.thread_id = c.thread_id
        AND w.checkpoint_ns = c.checkpoint_ns AND w.checkpoint_id = c.checkpoint_id)
    FROM checkpoints c WHERE thread_id = ? AND checkpoint_ns = ?
    ORDER BY checkpoint_id DESC LIMIT 1"""


class _Tip(NamedTuple):
    """Enough of a namespace's newest checkpoint to tell that anyone has written there."""

    id: str | None = None
    metadata_size: int = 0
    writes: int = 0


_Row = TypeVar("_Row", FullRow, WriteRow)


def _whole(rows: Iterable[_Row]) -> Iterator[_Row]:
    for row in rows:
        check_whole(row.type)
        yield row


class SqlWriter(Writer):
    _WRITES: str
    _held: dict[str, _Tip]

    def create_thread(
        self, thread: str, checkpoints: Iterable[FullRow], writes: Iterable[WriteRow]
    ) -> None:
        with self._transaction(thread):
            if self._tip(thread, "").id is not None:
                raise NameTaken(thread, self.label)
            self._insert(thread, _whole(checkpoints), _whole(writes))

    def append(
        self, thread: str, checkpoints: Sequence[FullRow], writes: Sequence[WriteRow]
    ) -> None:
        with self._transaction(thread):
            self._insert(thread, checkpoints, writes)

    def hold(self, thread: str, head: str | None) -> None:
        with self._transaction(thread):
            found = self._select(_NAMESPACES, [thread])
            self._held = {ns: self._tip(thread, ns) for (ns,) in found}
            if (now := self._held.get("", _Tip()).id) != head:
                raise self._lost(thread, now)

    def change(
        self,
        thread: str,
        checkpoints: Sequence[FullRow] = (),
        writes: Sequence[WriteRow] = (),
        dropped: Sequence[WriteKey] = (),
    ) -> None:
        touched = {"", *(row.ns for row in checkpoints), *(write.ns for write in writes)}
        touched.update(key[0] for key in dropped)
        with self._transaction(thread):
            if any(self._tip(thread, ns) != self._held.get(ns, _Tip()) for ns in touched):
                raise self._lost(thread, self._tip(thread, "").id)
            self._delete(thread, dropped)
            self._insert(thread, checkpoints, writes)
            left = {ns: self._tip(thread, ns) for ns in touched}
        self._held |= left

    def _tip(self, thread: str, ns: str) -> _Tip:
        rows = self._select(_TIP.format(writes=self._WRITES), [thread, ns])
        return _Tip(*rows[0]) if rows else _Tip()

    def _lost(self, thread: str, head: str | None) -> ThreadLost:
        if head is None:
            return ThreadLost(f"Thread {thread!r} was deleted from {self.label} meanwhile.")
        return ThreadLost(
            f"Another program has added to thread {thread!r} meanwhile.",
            "Let it finish, or continue on a fork.",
        )

    @abstractmethod
    def _transaction(self, thread: str) -> AbstractContextManager[None]:
        """Keeps other inspectors out of the thread, and turns failures into a `Refusal`."""

    @abstractmethod
    def _select(self, sql: str, parameters: Sequence[Any]) -> list[Any]:
        """Run a query within a transaction. `sql` has `?` for its parameters."""

    @abstractmethod
    def _insert(
        self, thread: str, checkpoints: Iterable[FullRow], writes: Iterable[WriteRow]
    ) -> None: ...

    @abstractmethod
    def _delete(self, thread: str, writes: Sequence[WriteKey]) -> None: ...
