"""What every kind of checkpoint database offers to readers: undecoded rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, Self, TypeVar

from inspector.errors import Refusal
from inspector.storage.addresses import is_postgres

Key = tuple[str, str, str]
"""A checkpoint's thread, namespace and id."""

Link = tuple[str, str, str | None]
"""A checkpoint's id, namespace and parent id."""

PAGE_ROWS = 500
PAGE_BYTES = 4 << 20

R = TypeVar("R")


class ThreadKey(NamedTuple):
    """What the index alone says of a thread. `head` and `first` are ids in the root namespace."""

    thread: str
    head: str | None
    first: str | None
    checkpoints: int


class BlobRow(NamedTuple):
    """A channel value that PostgreSQL keeps apart. A large one's `data` is left on the server."""

    channel: str
    version: str
    type: str
    size: int
    data: bytes | None


class CheckpointRow(NamedTuple):
    thread: str
    ns: str
    id: str
    type: str
    checkpoint: bytes
    metadata: bytes
    blobs: Sequence[BlobRow] | None = None
    """None where the values are inside `checkpoint`."""
    sends: Sequence[tuple[str, bytes]] = ()
    """Type and bytes of the Sends that PostgreSQL kept as the parent's writes before format 4."""


class WriteRow(NamedTuple):
    thread: str
    ns: str
    checkpoint: str
    task: str
    path: str
    idx: int
    channel: str
    type: str
    value: bytes


class Database(ABC):
    """A read-only view. It may be shared by threads, and holds no cursor between calls."""

    target: str
    """What opens this database again. It may hold a password: show `label`."""
    label: str
    name: str
    """A short form of `label`, for a title."""

    @abstractmethod
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """All rows of one statement in this database's dialect. For this package's modules."""

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    @abstractmethod
    def thread_keys(
        self, *, contains: str = "", wrote: str | None = None, limit: int | None = None
    ) -> list[ThreadKey]:
        """Threads, newest first: those whose id contains a text, or that wrote a channel."""

    def recent_thread_keys(self, limit: int) -> list[ThreadKey]:
        """A first page of `thread_keys`, in a time that does not grow with the database.

        No index orders threads by time. So in a large database these are at most `limit` of the
        threads whose rows were stored last, which are the newest unless old rows were imported.
        """
        return self.thread_keys(limit=limit)

    @abstractmethod
    def links(self, thread: str, newest: int | None = None) -> list[Link]:
        """A thread's checkpoints in no order; or only those since its `newest` root ones began."""

    @abstractmethod
    def checkpoints(self, keys: Sequence[Key]) -> Iterator[CheckpointRow]:
        """The rows that exist, in the order of `keys`, fetched in pages of bounded size."""

    def outlines(self, keys: Sequence[Key]) -> Iterator[CheckpointRow]:
        """As `checkpoints`, but enough only to tell what is next: user values may be left out."""
        return self.checkpoints(keys)

    @abstractmethod
    def metadata(self, keys: Sequence[Key], mentioning: str = "") -> Iterator[tuple[Key, bytes]]:
        """The metadata of checkpoints; with `mentioning`, only where it may have that key."""

    @abstractmethod
    def writes(self, keys: Sequence[Key]) -> Iterator[WriteRow]:
        """The writes of tasks that started from these checkpoints, in the order of `keys`."""

    def blob(self, thread: str, ns: str, blob: BlobRow) -> bytes:
        """The bytes of a value that `checkpoints` left out."""
        return blob.data or b""

    @abstractmethod
    def change_token(self) -> Hashable:
        """A cheap value that differs once anyone has written."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def portable_query(db: Database, sql: str, parameters: Sequence[Any]) -> list[Any]:
    """For SQL that both dialects take, written with `?` for its parameters."""
    return db.query(sql.replace("?", "%s") if is_postgres(db.target) else sql, parameters)


def select_links(db: Database, thread: str, newest: int | None) -> list[Link]:
    """`Database.links`, where the table of checkpoints exists."""
    select = (
        "SELECT checkpoint_id, checkpoint_ns, parent_checkpoint_id FROM checkpoints"
        " WHERE thread_id = ?"
    )
    if newest is not None:
        latest = f"{select} AND checkpoint_ns = '' ORDER BY checkpoint_id DESC LIMIT ?"
        roots = portable_query(db, latest, [thread, newest])
        if len(roots) == newest:
            inner = f"{select} AND checkpoint_ns > '' AND checkpoint_id > ?"
            return roots + portable_query(db, inner, [thread, roots[-1][0]])
    return portable_query(db, select, [thread])


def not_text(error: UnicodeEncodeError) -> Refusal:
    """For a name from the command line that no database can hold."""
    return Refusal(f"{error.object!r} is not valid UTF-8.", "Check your terminal's encoding.")


def in_bounded_pages(
    keys: Sequence[Key], fetch: Callable[[Sequence[Key]], tuple[list[R], int]]
) -> Iterator[R]:
    """`fetch` gives the rows of as many keys as fit in `PAGE_BYTES`, and how many keys that is."""
    start, size = 0, PAGE_ROWS
    while page := keys[start : start + size]:
        rows, covered = fetch(page)
        start += covered
        # Keys that do not fit are sent in vain. Few distinct sizes keep statements cached.
        size = min(1 << covered.bit_length(), PAGE_ROWS)
        yield from rows
