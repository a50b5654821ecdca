"""Reading the tables of LangGraph's PostgreSQL savers, in read-only transactions."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from inspector.errors import Refusal
from inspector.storage.database import (
    BlobRow,
    CheckpointRow,
    Database,
    Key,
    Link,
    ThreadKey,
    WriteRow,
    pages,
)

# Larger values stay on the server until someone looks at them.
_EAGER_BYTES = 2048

# A server that vanishes is noticed within half a minute.
_TIMEOUTS = {
    "connect_timeout": 10,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}


def _joined(table: str) -> str:
    return (
        "FROM unnest(%s::text[], %s::text[], %s::text[]) WITH ORDINALITY k(thread, ns, id, n)"
        f" JOIN {table} t"
        " ON t.thread_id = k.thread AND t.checkpoint_ns = k.ns AND t.checkpoint_id = k.id"
    )


_CHECKPOINTS = f"""
    SELECT k.n, convert_to(t.checkpoint::text, 'UTF8'), convert_to(t.metadata::text, 'UTF8'),
        CASE WHEN t.checkpoint->>'v' IN ('1', '2', '3') THEN t.parent_checkpoint_id END
    {_joined("checkpoints")} ORDER BY k.n"""

_BLOBS = f"""
    SELECT k.n, b.channel, b.version, b.type, coalesce(octet_length(b.blob), 0),
        CASE WHEN coalesce(octet_length(b.blob), 0) <= {_EAGER_BYTES} THEN coalesce(b.blob, '') END
    {_joined("checkpoints")},
    LATERAL jsonb_each_text(CASE jsonb_typeof(t.checkpoint->'channel_versions')
        WHEN 'object' THEN t.checkpoint->'channel_versions' END) v,
    LATERAL (SELECT * FROM checkpoint_blobs WHERE thread_id = k.thread AND checkpoint_ns = k.ns
        AND channel = v.key AND version = v.value LIMIT 1) b
    WHERE b.type <> 'empty'"""


def _columns(keys: Sequence[Key]) -> list[list[str]]:
    return [list(column) for column in zip(*keys, strict=True)]


class PostgresDatabase(Database):
    def __init__(self, url: str) -> None:
        self.target = url
        try:
            self._settings: dict[str, Any] = conninfo_to_dict(url)
        except psycopg.Error:
            # libpq's message repeats the address, password and all.
            raise Refusal(
                "That is not a valid PostgreSQL address.",
                "Write postgresql://user:password@host:port/database, and percent-encode"
                " any special character in the password.",
            ) from None
        if "@" in f"{self._settings.get('host')}{self._settings.get('dbname')}" or not set(
            str(self._settings.get("port", ""))
        ) <= set("0123456789,"):
            raise Refusal(
                "The PostgreSQL address has a stray @ or /, or a port that is no number.",
                "In a password, write @ as %40 and / as %2F.",
            )
        user, host, port, name = map(self._settings.get, ("user", "host", "port", "dbname"))
        server = f"{f'{user}@' if user else ''}{host or ''}{f':{port}' if port else ''}"
        self.label = f"postgresql://{server}/{name or ''}"
        self.name = str(name or self.label)
        self._lock = threading.RLock()
        self._connection: psycopg.Connection[Any] | None = None
        if not (self.has_table("checkpoints") and self.has_table("checkpoint_blobs")):
            self.close()
            raise Refusal(
                f"{self.label} has no LangGraph checkpoint tables.",
                "Check the database's name. For tables in another schema, add"
                " ?options=-csearch_path%3DSCHEMA to the address.",
            )
        self.has_task_path = bool(
            self.query(
                "SELECT 1 FROM pg_attribute"
                " WHERE attrelid = to_regclass('checkpoint_writes') AND attname = 'task_path'"
            )
        )

    def connect(self) -> psycopg.Connection[Any]:
        """A new connection to the same server."""
        settings = {**_TIMEOUTS, "application_name": "inspector", **self._settings}
        # Prepared statements do not survive a transaction pooler.
        return psycopg.connect(autocommit=True, prepare_threshold=None, **settings)

    def refusal(self, error: psycopg.Error) -> Refusal:
        """An error of the server or the network, in words and without the password."""
        reason = " ".join(str(error).partition("\nLINE ")[0].split())
        if password := self._settings.get("password"):
            reason = reason.replace(str(password), "***")
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            return Refusal(f"{self.label}: {reason}.", "Use a role that has that privilege.")
        if isinstance(error, psycopg.OperationalError):
            return Refusal(
                f"No connection to {self.label} ({reason}).",
                "Check the server and the address, and try again.",
            )
        return Refusal(f"{self.label}: {reason}.", "Check that LangGraph wrote these tables.")

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._lock:
            try:
                if self._connection is None or self._connection.closed:
                    self._connection = self.connect()
                    self._connection.read_only = True
                with self._connection.transaction():
                    cursor = self._connection.execute(sql.encode(), parameters, binary=True)
                    return cursor.fetchall()
            except psycopg.Error as error:
                raise self.refusal(error) from None

    def has_table(self, name: str) -> bool:
        return bool(self.query("SELECT to_regclass(%s) IS NOT NULL", [name])[0][0])

    def thread_keys(
        self, *, contains: str = "", wrote: str | None = None, limit: int | None = None
    ) -> list[ThreadKey]:
        tests = {
            "strpos(lower(thread_id), lower(%s)) > 0": contains,
            "thread_id IN (SELECT thread_id FROM checkpoint_writes WHERE channel = %s)": wrote,
        }
        asked = {test: value for test, value in tests.items() if value}
        # Ids sort by time only byte by byte, whatever the database's collation.
        root_id = "(checkpoint_id COLLATE \"C\") FILTER (WHERE checkpoint_ns = '')"
        rows = self.query(
            f"SELECT thread_id, max{root_id} AS head, min{root_id}, count(*) FROM checkpoints"
            f" WHERE {' AND '.join(asked) or 'true'} GROUP BY thread_id"
            ' ORDER BY head DESC NULLS LAST, thread_id COLLATE "C" LIMIT %s',
            [*asked.values(), limit],
        )
        return list(map(ThreadKey._make, rows))

    def links(self, thread: str, newest: int | None = None) -> list[Link]:
        select = (
            "SELECT checkpoint_id, checkpoint_ns, parent_checkpoint_id FROM checkpoints"
            " WHERE thread_id = %s"
        )
        if newest is not None:
            roots = self.query(
                f"{select} AND checkpoint_ns = '' ORDER BY checkpoint_id DESC LIMIT %s",
                [thread, newest],
            )
            if len(roots) == newest:
                inner = f"{select} AND checkpoint_ns > '' AND checkpoint_id > %s"
                return roots + self.query(inner, [thread, roots[-1][0]])
        return self.query(select, [thread])

    def checkpoints(self, keys: Sequence[Key]) -> Iterator[CheckpointRow]:
        for page in pages(keys):
            rows = self.query(_CHECKPOINTS, _columns(page))
            blobs = defaultdict(list)
            for number, *blob in self.query(_BLOBS, _columns(page)):
                blobs[number].append(BlobRow(*blob))
            senders = {n: (*page[n - 1][:2], parent) for n, _, _, parent in rows if parent}
            sends = self._sends(list(set(senders.values())))
            for number, checkpoint, metadata, _ in rows:
                sent = sends.get(senders[number], ()) if number in senders else ()
                yield CheckpointRow(
                    *page[number - 1], "json", checkpoint, metadata, blobs[number], sent
                )

    def _sends(self, keys: Sequence[Key]) -> dict[Key, list[tuple[str, bytes]]]:
        sends = defaultdict(list)
        for write in sorted(self.writes(keys), key=lambda w: (w.path, w.task, w.idx)):
            if write.channel == "__pregel_tasks":
                sends[write[:3]].append((write.type, write.value))
        return sends

    def metadata(self, keys: Sequence[Key], mentioning: str = "") -> Iterator[tuple[Key, bytes]]:
        for page in pages(keys):
            rows = self.query(
                f"SELECT k.n, convert_to(t.metadata::text, 'UTF8') {_joined('checkpoints')}"
                " WHERE %s = '' OR t.metadata ? %s ORDER BY k.n",
                [*_columns(page), mentioning, mentioning],
            )
            yield from ((page[number - 1], metadata) for number, metadata in rows)

    def writes(self, keys: Sequence[Key]) -> Iterator[WriteRow]:
        path = "t.task_path" if self.has_task_path else "''::text"
        sql = (
            f"SELECT k.thread, k.ns, k.id, t.task_id, {path}, t.idx, t.channel,"
            f" coalesce(t.type, ''), t.blob {_joined('checkpoint_writes')} ORDER BY k.n"
        )
        for page in pages(keys):
            yield from map(WriteRow._make, self.query(sql, _columns(page)))

    def blob(self, thread: str, ns: str, blob: BlobRow) -> bytes:
        if blob.data is not None:
            return blob.data
        rows = self.query(
            "SELECT blob FROM checkpoint_blobs"
            " WHERE thread_id = %s AND checkpoint_ns = %s AND channel = %s AND version = %s",
            [thread, ns, blob.channel, blob.version],
        )
        return rows[0][0] if rows else b""

    def change_token(self) -> Hashable:
        return str(self.query("SELECT txid_current_snapshot()::text")[0][0])

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
