"""The file of captured model calls and notes: our own, beside a database and never a table in it.

Only an export, which is our own file too, has the same tables inside it, under a prefix.

A *part* is a message, or a request's tools and parameters, and is stored once. A request's
messages are a chain of *links*, so that one which only adds to an earlier one shares its start.
"""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from inspector.errors import Refusal
from inspector.protocol.rows import Blob
from inspector.storage.new_files import create_private
from inspector.storage.sql.sqlite_file import connect

SUFFIX = ".calls"
VERSION = 2
RECORDED_RUNS = "inspector-runs.db"
HOME = "home"
"""The kind of note that says that a run's checkpoints are in another database, and in which."""

_APPLICATION = int.from_bytes(b"LGIC")
_PREFIX = "inspector_"
_PATIENCE_SECONDS = 10
# In every statement, `@` stands for the prefix of the tables.
_CREATE = (
    "CREATE TABLE @parts (id INTEGER PRIMARY KEY, digest BLOB UNIQUE, type TEXT, data BLOB)",
    """CREATE TABLE @links (id INTEGER PRIMARY KEY, previous INTEGER, part INTEGER,
    UNIQUE (previous, part))""",
    """CREATE TABLE @calls (thread TEXT, checkpoint TEXT, run INTEGER, number INTEGER, task TEXT,
    head INTEGER, system INTEGER, messages INTEGER, reply INTEGER, error INTEGER,
    milliseconds INTEGER, PRIMARY KEY (thread, checkpoint, run, number)) WITHOUT ROWID""",
    """CREATE TABLE @notes (kind TEXT, id TEXT, json TEXT, thread TEXT, checkpoint TEXT,
    PRIMARY KEY (kind, id)) WITHOUT ROWID""",
    f"PRAGMA application_id = {_APPLICATION}",
)
_UPGRADE_FROM_1 = (
    "ALTER TABLE @notes ADD thread TEXT",
    "ALTER TABLE @notes ADD checkpoint TEXT",
    # That format did not say which threads were of a program's own saver, so any may be.
    f"""INSERT INTO @notes SELECT DISTINCT '{HOME}', thread, 'null', thread, '' FROM @calls
    WHERE EXISTS (SELECT 1 FROM @notes WHERE kind = 'run')""",
)
_SWEEP = (
    """DELETE FROM @links WHERE id NOT IN (WITH RECURSIVE used (id) AS (
    SELECT system FROM @calls UNION SELECT messages FROM @calls
    UNION SELECT previous FROM @links JOIN used USING (id)) SELECT id FROM used)""",
    """DELETE FROM @parts WHERE id NOT IN (SELECT part FROM @links UNION SELECT head FROM @calls
    UNION SELECT ifnull(reply, 0) FROM @calls UNION SELECT ifnull(error, 0) FROM @calls)""",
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


class NoteRow(NamedTuple):
    kind: str
    id: str
    """Of a task or a checkpoint."""
    json: str
    thread: str | None = None
    checkpoint: str | None = None
    """With `thread`, what the note is about. It is removed with that checkpoint."""


def is_export(database: Path) -> bool:
    """Return whether a SQLite database has the tables of calls inside it."""
    try:
        with closing(connect(database, "immutable=1", 0)) as db:
            return bool(db.execute("PRAGMA application_id").fetchone()[0] == _APPLICATION)
    except sqlite3.Error:
        return False


class CallFile:
    """The SQLite tables that hold captured model calls and notes.

    Without `write` it changes nothing, and the file must exist. Trouble is a `Refusal`.
    """

    def __init__(self, path: Path, *, write: bool = False) -> None:
        self.path = path
        self._prefix = "" if path.name.endswith(SUFFIX) else _PREFIX
        self._part_ids: dict[bytes, int] = {}
        self._link_ids: dict[tuple[int, int], int] = {}
        self._links: dict[int, tuple[int, int]] = {}
        self._data_version = 0
        with self._refusing():
            if write and not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                create_private(path)
            self._db = self._connect(write=write)
        try:
            with self.changing() if write else self._refusing():
                self._empty = self._prepare(write=write)
        except Refusal:
            self.close()
            raise

    def _connect(self, *, write: bool) -> sqlite3.Connection:
        if write:
            options = "mode=rw"
        elif self._prefix:  # Any other way would leave a log beside the export.
            options = "immutable=1"
        else:  # Only a connection that may write can undo what a killed writer left half done.
            options = "mode=rw" if os.path.exists(f"{self.path}-journal") else "mode=ro"
        db = connect(self.path.absolute(), options, _PATIENCE_SECONDS)
        try:
            db.executescript("PRAGMA synchronous = OFF; PRAGMA secure_delete = ON")
        except sqlite3.Error:
            db.close()
            raise
        return db

    def _prepare(self, *, write: bool) -> bool:
        """Check the format, upgrade it for writing, and return whether it has no tables."""
        made_by, version = self._first("PRAGMA application_id"), self._first("PRAGMA user_version")
        is_new = not made_by and (self._prefix or not self._first("SELECT 1 FROM sqlite_master"))
        if not is_new and made_by != _APPLICATION:
            raise Refusal(f"{self.path} is not a file of model calls.", "Move it away.")
        if not is_new and version not in (1, VERSION):
            raise Refusal(f"A newer inspector wrote the model calls in {self.path}.", "Upgrade.")
        if write and (is_new or version != VERSION):
            for statement in _CREATE if is_new else _UPGRADE_FROM_1:
                self._run(statement)
            self._run(f"PRAGMA user_version = {VERSION}")
        return bool(is_new) and not write

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise Refusal(f"The model calls in {self.path} cannot be used: {error}.") from None

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Store all that is added meanwhile, or none of it. An inner one is part of the outer."""
        if self._db.in_transaction:
            yield
            return
        try:
            with self._refusing(), self._db:
                self._run("BEGIN IMMEDIATE")
                # Another process may have removed parts whose ids are remembered here.
                if (version := self._first("PRAGMA data_version")) != self._data_version:
                    self._drop_remembered_ids()
                    self._data_version = version
                yield
        except BaseException:
            self._drop_remembered_ids()
            raise

    def _drop_remembered_ids(self) -> None:
        self._part_ids, self._link_ids, self._links = {}, {}, {}

    def add_part(self, digest: bytes, stored: Callable[[], Blob]) -> int:
        if digest not in self._part_ids:
            self._part_ids[digest] = self._first(
                "SELECT id FROM @parts WHERE digest = ?", digest
            ) or self._insert("INSERT INTO @parts VALUES (NULL, ?, ?, ?)", digest, *stored())
        return self._part_ids[digest]

    def add_chain(self, parts: Iterable[int]) -> int:
        last = 0
        for part in parts:
            if (link := (last, part)) not in self._link_ids:
                self._link_ids[link] = self._first(
                    "SELECT id FROM @links WHERE previous = ? AND part = ?", *link
                ) or self._insert("INSERT INTO @links VALUES (NULL, ?, ?)", *link)
            last = self._link_ids[link]
        return last

    def add_call(self, row: CallRow) -> None:
        self._insert(f"INSERT OR REPLACE INTO @calls VALUES ({', '.join('?' * len(row))})", *row)

    def add_copies(
        self,
        source: "CallFile",
        rows: Iterable[CallRow],
        change: Callable[[Blob], Blob] | None = None,
    ) -> None:
        """Add calls of any file, with the parts that they need, each after any `change`."""
        if source.path == self.path and not change:
            for row in rows:
                self.add_call(row)
            return
        copied: dict[int, int] = {}

        def part(id: int) -> int:
            if id not in copied:
                digest = source._first("SELECT digest FROM @parts WHERE id = ?", id)
                stored = source.part(id)
                blob = change(stored) if change else stored
                # The old digest would confirm a guess at what was taken out.
                digest = digest if blob == stored else os.urandom(len(digest))
                copied[id] = self.add_part(digest, lambda: blob)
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

    def add_note(self, note: NoteRow) -> None:
        self._insert("INSERT OR REPLACE INTO @notes VALUES (?, ?, ?, ?, ?)", *note)

    def note(self, kind: str, id: str) -> str | None:
        query = "SELECT json FROM @notes WHERE kind = ? AND id = ?"
        with self._refusing():
            return None if self._empty else self._first(query, kind, id)

    def notes(self, kind: str, limit: int = -1) -> list[NoteRow]:
        query = "SELECT * FROM @notes WHERE kind = ? LIMIT ?"
        with self._refusing():
            return [] if self._empty else [NoteRow(*row) for row in self._run(query, kind, limit)]

    def threads(self) -> list[str]:
        """Return each thread that has calls or notes. The file must be open for writing."""
        query = "SELECT thread FROM @calls UNION SELECT thread FROM @notes WHERE thread NOT NULL"
        with self._refusing():
            return [thread for (thread,) in self._run(query)]

    def forget(self, kept_from: Mapping[str, str | None]) -> int:
        """Remove each thread's calls and notes before a checkpoint, or all, and count the calls.

        Their messages are overwritten, unless a call that stays has them too.
        """
        removed, where = 0, "WHERE thread = ? AND (checkpoint < ?) IS NOT 0"
        with self.changing():
            for given in kept_from.items():
                removed += self._run(f"DELETE FROM @calls {where}", *given).rowcount
            notes = self._run("SELECT kind, id, thread, checkpoint FROM @notes").fetchall()
            for kind, id, thread, checkpoint in notes:
                if thread in kept_from and checkpoint < (kept_from[thread] or checkpoint + "+"):
                    self._run("DELETE FROM @notes WHERE kind = ? AND id = ?", kind, id)
            for statement in _SWEEP if removed else ():
                self._run(statement)
        self._drop_remembered_ids()
        return removed

    def calls(self, thread: str, checkpoint: str | None = None) -> Sequence[CallRow]:
        """Return a thread's calls in the order in which they were made."""
        if self._empty:
            return []
        where, given = ("AND checkpoint = ?", [checkpoint]) if checkpoint else ("", [])
        query = f"SELECT * FROM @calls WHERE thread = ? {where} ORDER BY checkpoint, run, number"
        with self._refusing():
            return [CallRow(*row) for row in self._run(query, thread, *given)]

    def part(self, id: int) -> Blob:
        return Blob(*self._row("SELECT type, data FROM @parts WHERE id = ?", id))

    def chain(self, last: int) -> list[int]:
        """Return the ids of the parts of the chain that ends at a link, first to last."""
        parts = []
        while last:
            if last not in self._links:
                query = "SELECT previous, part FROM @links WHERE id = ? AND previous < id"
                self._links[last] = self._row(query, last)
            last, part = self._links[last]
            parts.append(part)
        return parts[::-1]

    def _row(self, query: str, id: int) -> Any:
        with self._refusing():
            if row := self._run(query, id).fetchone():
                return row
            raise sqlite3.DatabaseError("a message is missing")

    def _first(self, query: str, *given: object) -> Any:
        return next((row[0] for row in self._run(query, *given)), None)

    def _insert(self, statement: str, *given: object) -> int:
        return self._run(statement, *given).lastrowid or 0

    def _run(self, statement: str, *given: object) -> sqlite3.Cursor:
        return self._db.execute(statement.replace("@", self._prefix), given)

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
