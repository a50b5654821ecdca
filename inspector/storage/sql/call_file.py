"""The file of captured model calls: our own, beside a database and never a table in it.

A *part* is a message, or a request's tools and parameters, and is stored once. A request's
messages are a chain of *links*, so that one which only adds to an earlier one shares its start.
"""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from inspector.errors import Refusal
from inspector.protocol.rows import Blob
from inspector.storage.address import Address
from inspector.storage.sql.sqlite_address import SqliteAddress

SUFFIX = ".calls"
VERSION = 1
RECORDED_RUNS = "inspector-runs.db"
_APPLICATION = int.from_bytes(b"LGIC")
_TABLES = (
    "parts (id INTEGER PRIMARY KEY, digest BLOB UNIQUE, type TEXT, data BLOB)",
    "links (id INTEGER PRIMARY KEY, previous INTEGER, part INTEGER, UNIQUE (previous, part))",
    """calls (thread TEXT, checkpoint TEXT, run INTEGER, number INTEGER, task TEXT, head INTEGER,
    system INTEGER, messages INTEGER, reply INTEGER, error INTEGER, milliseconds INTEGER,
    PRIMARY KEY (thread, checkpoint, run, number)) WITHOUT ROWID""",
    "notes (kind TEXT, id TEXT, json TEXT, PRIMARY KEY (kind, id)) WITHOUT ROWID",
)


class CallRow(NamedTuple):
    thread: str
    checkpoint: str
    run: int
    """When its run began. A task that failed or asked may run again."""
    number: int
    task: str
    head: int
    """The part with all of the request but its messages."""
    system: int
    """The last link of the system prompt, which may change at every call. 0 is no link."""
    messages: int
    reply: int | None
    error: int | None
    milliseconds: int | None


def calls_path(address: Address) -> Path:
    if isinstance(address, SqliteAddress):
        return address.file.with_name(address.file.name + SUFFIX)
    from platformdirs import user_data_path

    name = hashlib.sha256(address.identity.encode(errors="replace")).hexdigest()[:24]
    return user_data_path("langgraph-inspector") / "calls" / (name + SUFFIX)


def call_files(address: Address) -> list[Path]:
    """Those that exist of its own, and of the recordings that may have watched its graphs."""
    folders = [Path.cwd(), *([address.home] if address.home else [])]
    recorded = (calls_path(SqliteAddress(folder / RECORDED_RUNS)) for folder in folders)
    return [
        path for path in dict.fromkeys([calls_path(address), *recorded]) if os.path.exists(path)
    ]


class CallFile:
    """Without `write` it changes nothing, and the file must exist. Trouble is a `Refusal`."""

    def __init__(self, path: Path, *, write: bool = False) -> None:
        self.path = path
        self._part_ids: dict[bytes, int] = {}
        self._link_ids: dict[tuple[int, int], int] = {}
        self._links: dict[int, tuple[int, int]] = {}
        with self._refusing():
            if write and not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
            uri = f"{path.absolute().as_uri()}?mode={'rw' if write else 'ro'}"
            self._db = sqlite3.connect(uri, 10, isolation_level=None, uri=True)
        try:
            self._empty = self._prepare(write=write)
        except Refusal:
            self.close()
            raise

    def _prepare(self, *, write: bool) -> bool:
        with self._refusing():
            self._db.execute("PRAGMA synchronous = OFF")
        with self.changing() if write else self._refusing():
            (made_by,) = self._db.execute("PRAGMA application_id").fetchone()
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if not self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in (
                    *(f"CREATE TABLE {table}" for table in _TABLES),
                    f"PRAGMA application_id = {_APPLICATION}",
                    f"PRAGMA user_version = {VERSION}",
                )[: None if write else 0]:
                    self._db.execute(statement)
                return not write
        if made_by != _APPLICATION:
            raise Refusal(f"{self.path} is not a file of model calls.", "Move it away.")
        if version != VERSION:
            raise Refusal(f"A newer inspector wrote the model calls in {self.path}.", "Upgrade.")
        return False

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise Refusal(f"The model calls in {self.path} cannot be used: {error}.") from None

    @contextmanager
    def changing(self) -> Iterator[None]:
        """All that is added meanwhile is stored, or none of it."""
        try:
            with self._refusing(), self._db:
                self._db.execute("BEGIN IMMEDIATE")
                yield
        except BaseException:
            self._part_ids, self._link_ids = {}, {}
            raise

    def add_part(self, digest: bytes, stored: Callable[[], Blob]) -> int:
        if digest not in self._part_ids:
            self._part_ids[digest] = self._first(
                "SELECT id FROM parts WHERE digest = ?", digest
            ) or self._insert("INSERT INTO parts VALUES (NULL, ?, ?, ?)", digest, *stored())
        return self._part_ids[digest]

    def add_chain(self, parts: Iterable[int]) -> int:
        last = 0
        for part in parts:
            if (link := (last, part)) not in self._link_ids:
                self._link_ids[link] = self._first(
                    "SELECT id FROM links WHERE previous = ? AND part = ?", *link
                ) or self._insert("INSERT INTO links VALUES (NULL, ?, ?)", *link)
            last = self._link_ids[link]
        return last

    def add_call(self, row: CallRow) -> None:
        self._insert(f"INSERT OR REPLACE INTO calls VALUES ({', '.join('?' * len(row))})", *row)

    def add_copies(self, source: "CallFile", rows: Iterable[CallRow]) -> None:
        """Calls of any file, with the parts that they need, as those are stored."""
        if source.path == self.path:
            for row in rows:
                self.add_call(row)
            return
        copied: dict[int, int] = {}

        def part(id: int) -> int:
            if id not in copied:
                digest = source._first("SELECT digest FROM parts WHERE id = ?", id)
                copied[id] = self.add_part(digest, lambda: source.part(id))
            return copied[id]

        for row in rows:
            self.add_call(
                row._replace(
                    head=part(row.head),
                    system=self.add_chain(map(part, source.chain(row.system))),
                    messages=self.add_chain(map(part, source.chain(row.messages))),
                    reply=row.reply and part(row.reply),
                    error=row.error and part(row.error),
                )
            )

    def add_note(self, kind: str, id: str, text: str) -> None:
        self._insert("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", kind, id, text)

    def note(self, kind: str, id: str) -> str | None:
        query = "SELECT json FROM notes WHERE kind = ? AND id = ?"
        with self._refusing():
            return None if self._empty else self._first(query, kind, id)

    def forget(self, thread: str) -> None:
        self._db.execute("DELETE FROM calls WHERE thread = ?", (thread,))

    def calls(self, thread: str, checkpoint: str | None = None) -> Sequence[CallRow]:
        """In the order in which they were made."""
        if self._empty:
            return []
        where, given = ("AND checkpoint = ?", [checkpoint]) if checkpoint else ("", [])
        query = f"SELECT * FROM calls WHERE thread = ? {where} ORDER BY checkpoint, run, number"
        with self._refusing():
            return [CallRow(*row) for row in self._db.execute(query, [thread, *given])]

    def part(self, id: int) -> Blob:
        return Blob(*self._row("SELECT type, data FROM parts WHERE id = ?", id))

    def chain(self, last: int) -> list[int]:
        """The ids of its parts, first to last."""
        parts = []
        while last:
            if last not in self._links:
                query = "SELECT previous, part FROM links WHERE id = ? AND previous < id"
                self._links[last] = self._row(query, last)
            last, part = self._links[last]
            parts.append(part)
        return parts[::-1]

    def _row(self, query: str, id: int) -> Any:
        with self._refusing():
            if row := self._db.execute(query, (id,)).fetchone():
                return row
            raise sqlite3.DatabaseError("a message is missing")

    def _first(self, query: str, *given: object) -> Any:
        return next((row[0] for row in self._db.execute(query, given)), None)

    def _insert(self, statement: str, *given: object) -> int:
        return self._db.execute(statement, given).lastrowid or 0

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
