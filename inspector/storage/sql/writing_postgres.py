"""Writing to the tables of LangGraph's PostgreSQL savers."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import psycopg

from inspector.errors import Refusal, Remedy
from inspector.storage.database import WriteRow
from inspector.storage.sql.postgres import PostgresDatabase
from inspector.storage.sql.writing import SqlWriter
from inspector.storage.writing import DatabaseLost, FullRow, WriteKey

if TYPE_CHECKING:
    from inspector.storage.sql.postgres_address import PostgresAddress

_INSERT_CHECKPOINT = """
    INSERT INTO checkpoints
        (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata)
    VALUES (%s, %s, %s, %s, %s::jsonb, %s::jsonb)
    ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id)
    DO UPDATE SET checkpoint = EXCLUDED.checkpoint, metadata = EXCLUDED.metadata"""

_INSERT_BLOB = """
    INSERT INTO checkpoint_blobs (thread_id, checkpoint_ns, channel, version, type, blob)
    VALUES (%s, %s, %s, %s, %s, %s)
    ON CONFLICT (thread_id, checkpoint_ns, channel, version) DO NOTHING"""


class PostgresWriter(SqlWriter):
    keeps_values_apart = True
    _WRITES = "checkpoint_writes"

    def __init__(self, address: "PostgresAddress") -> None:
        self.label = address.label
        self._address = address
        with PostgresDatabase(address) as db:
            if db.id_type != "text":
                raise Refusal(
                    f"{self.label} has an Agent Server's tables, which are only ever read.",
                    "Store the thread in a SQLite file, or name the server's own address.",
                    Remedy("into", "FILE"),
                )
            self._has_task_path = db.has_task_path
            [(is_standby, read_only)] = db.query(
                "SELECT pg_is_in_recovery(), current_setting('default_transaction_read_only')::bool"
            )
        if is_standby or read_only:
            raise address.read_only("is a standby" if is_standby else "takes no writes")
        self._open: psycopg.Connection[Any] | None = None
        # A value that has not changed is not sent again with each step.
        self._sent: set[tuple[str, str, str, str]] = set()

    @property
    def _connection(self) -> psycopg.Connection[Any]:
        if self._open is None:
            self._open = self._address.connect()
        return self._open

    @contextmanager
    def _transaction(self, thread: str) -> Iterator[None]:
        try:
            with self._connection.transaction():
                self._connection.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [thread])
                yield
        except psycopg.Error as error:
            self._sent.clear()
            if self._open and (self._open.broken or self._address.is_lost(error)):
                self.close()
                raise DatabaseLost(
                    f"The connection to {self.label} was lost ({self._address.reason(error)}).",
                    "Go on from what it holds, once the server is back.",
                ) from None
            raise self._address.refusal(error) from None

    def _select(self, sql: str, parameters: Sequence[Any]) -> list[Any]:
        return self._connection.execute(sql.replace("?", "%s").encode(), parameters).fetchall()

    def _insert(
        self, thread: str, checkpoints: Iterable[FullRow], writes: Iterable[WriteRow]
    ) -> None:
        path, mark = (", task_path", ", %s") if self._has_task_path else ("", "")
        insert_write = (
            "INSERT INTO checkpoint_writes AS w (thread_id, checkpoint_ns, checkpoint_id, task_id,"
            f" idx, channel, type, blob{path}) VALUES (%s, %s, %s, %s, %s, %s, %s, %s{mark})"
            " ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)"
            " DO UPDATE SET type = EXCLUDED.type, blob = EXCLUDED.blob WHERE w.idx < 0"
        )
        with self._connection.pipeline(), self._connection.cursor() as cursor:
            for row in checkpoints:
                for blob in row.blobs or ():
                    if (key := (thread, row.ns, blob.channel, blob.version)) not in self._sent:
                        self._sent.add(key)
                        cursor.execute(_INSERT_BLOB, [*key, blob.type, blob.data])
                documents = row.checkpoint.decode(), row.metadata.decode()
                cursor.execute(_INSERT_CHECKPOINT, [thread, *row[:3], *documents])
            for w in writes:
                values = [thread, w.ns, w.checkpoint, w.task, w.idx, w.channel, w.type, w.value]
                cursor.execute(insert_write.encode(), [*values, w.path] if path else values)

    def _delete(self, thread: str, writes: Sequence[WriteKey]) -> None:
        for key in writes:
            self._connection.execute(
                "DELETE FROM checkpoint_writes WHERE thread_id = %s AND checkpoint_ns = %s"
                " AND checkpoint_id = %s AND task_id = %s AND idx = %s",
                [thread, *key],
            )

    def close(self) -> None:
        if self._open:
            self._open.close()
            self._open = None
