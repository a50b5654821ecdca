"""What SQLite and PostgreSQL have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from inspector.errors import Refusal
from inspector.storage.database import Database, Key, Link, WriteRow


class SqlDatabase(Database):
    _WRITES: str
    """The name of the table of writes."""
    _STORED_ORDER: str
    """The SQL for a number that grows as rows are stored."""

    @abstractmethod
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """Return all rows of one statement in this database's dialect."""

    def portable_query(self, sql: str, parameters: Sequence[Any]) -> list[Any]:
        """Run SQL that both dialects take, written with `?` for its parameters."""
        return self.query(sql, parameters)

    @abstractmethod
    def columns(self, table: str) -> set[str]:
        """Return a table's columns, or none if there is no such table."""

    def has_table(self, name: str) -> bool:
        return bool(self.columns(name))

    def write_order(self, key: Key) -> dict[tuple[str, int], int]:
        sql = (
            f"SELECT task_id, CAST(idx AS INTEGER), {self._STORED_ORDER} FROM {self._WRITES}"
            " WHERE thread_id = ? AND checkpoint_ns = ? AND checkpoint_id = ?"
        )
        return {(task, idx): order for task, idx, order in self.portable_query(sql, key)}

    def stray_writes(self, thread: str) -> list[WriteRow]:
        return list(self.writes(self.stray_keys([thread])))

    def stray_keys(self, threads: Sequence[str]) -> list[Key]:
        sql = (
            "SELECT DISTINCT thread_id, checkpoint_ns, checkpoint_id"
            f" FROM {self._WRITES} w {among(threads)} AND NOT EXISTS (SELECT 1 FROM checkpoints c"
            " WHERE c.thread_id = w.thread_id AND c.checkpoint_ns = w.checkpoint_ns"
            " AND c.checkpoint_id = w.checkpoint_id)"
        )
        return sorted(self.portable_query(sql, threads))

    def _select_links(self, thread: str, newest: int | None) -> list[Link]:
        """Return a thread's links, where the table of checkpoints exists."""
        select = (
            "SELECT checkpoint_id, checkpoint_ns, parent_checkpoint_id FROM checkpoints"
            " WHERE thread_id = ?"
        )
        if newest is not None:
            latest = f"{select} AND checkpoint_ns = '' ORDER BY checkpoint_id DESC LIMIT ?"
            roots = self.portable_query(latest, [thread, newest])
            if len(roots) == newest:
                inner = f"{select} AND checkpoint_ns > '' AND checkpoint_id > ?"
                return roots + self.portable_query(inner, [thread, roots[-1][0]])
        return self.portable_query(select, [thread])


def among(threads: Sequence[str]) -> str:
    return f"WHERE thread_id IN ({','.join('?' * len(threads))})"


def not_text(error: UnicodeEncodeError) -> Refusal:
    """Return the refusal of a name from the command line that no database can hold."""
    return Refusal(f"{error.object!r} is not valid UTF-8.", "Check your terminal's encoding.")


def too_large(label: str) -> Refusal:
    return Refusal(
        f"A row of {label} does not fit in the memory that is free.",
        "Free some memory, or raise its limit.",
    )
