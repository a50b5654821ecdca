"""What every kind of checkpoint database offers to readers: undecoded rows."""

import marshal
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Self, TypeVar

from inspector.errors import Refusal, Remedy
from inspector.protocol.losses import UNKNOWN as UNKNOWN
from inspector.protocol.rows import BlobRow as BlobRow
from inspector.protocol.rows import WriteRow as WriteRow
from inspector.storage.address import Address
from inspector.storage.store import Store

Key = tuple[str, str, str]
"""A checkpoint's thread, namespace and id."""

Link = tuple[str, str, str | None]
"""A checkpoint's id, namespace and parent id."""

PAGE_ROWS = 500
PAGE_BYTES = 4 << 20

MAX_BYTES = 512 << 20
OVERSIZED = "oversized:"
"""With its size after it, the type of a value above `MAX_BYTES`, which is never fetched.

The bytes that come in its place only tell it from other values.
"""

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
"""An Agent Server takes no other name for a thread."""

R = TypeVar("R")


class ThreadKey(NamedTuple):
    """What the index alone says of a thread. `head` and `first` are ids in the root namespace.

    A source whose index lacks them gives stand-ins, which serve as keys to its rows and begin
    with the time as ids do. Its `checkpoints` is then 0, for not counted.
    """

    thread: str
    head: str | None
    first: str | None
    checkpoints: int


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


RawValue = tuple[str, str, bytes | None]
"""A row's thread, type and bytes; None for large bytes."""

Stored = tuple[CheckpointRow, str | None, Sequence[WriteRow]]
"""A checkpoint, its parent's id, and the writes of the tasks that started from it."""


class Database(ABC):
    """A read-only view. It may be shared by threads, and holds no cursor between calls.

    A new kind needs only the four abstract methods. It overrides others to be faster.
    """

    def __init__(self, address: Address) -> None:
        self.address = address
        self.label, self.name = address.label, address.name

    @abstractmethod
    def thread_keys(
        self, *, contains: str = "", wrote: str | None = None, limit: int | None = None
    ) -> list[ThreadKey]:
        """Return the threads, newest first: those whose id contains a text, or that wrote a
        channel.
        """

    @abstractmethod
    def links(self, thread: str, newest: int | None = None) -> list[Link]:
        """Return a thread's checkpoints in no order.

        With `newest`, those from before its `newest` root ones began may be left out.
        """

    @abstractmethod
    def checkpoints(self, keys: Sequence[Key]) -> Iterator[CheckpointRow]:
        """Yield the rows that exist, in the order of `keys`, fetched in pages of bounded size."""

    @abstractmethod
    def writes(self, keys: Sequence[Key]) -> Iterator[WriteRow]:
        """Yield the writes of tasks that started from these checkpoints, in the order of `keys`."""

    @property
    def underlying(self) -> "Database":
        """The database that this is a short-lived view of, or else itself."""
        return self

    def holder(self, thread: str) -> "Database":
        """Return the database that has a thread's rows, where this reads several as one."""
        return self

    def first_stopped(self, *, contains: str = "") -> list[ThreadKey] | None:
        """Return the first of the `stopped` pages, or None if it comes no sooner than all do."""
        return None

    def recent_thread_keys(self, limit: int) -> list[ThreadKey]:
        """Return a first page of `thread_keys`, in a time that does not grow with the database.

        No index orders threads by time. So in a large database these are at most `limit` of the
        threads whose rows were stored last, which are the newest unless old rows were imported.
        """
        return self.thread_keys(limit=limit)

    def thread_pages(self, *, contains: str = "", stopped: bool = False) -> list[bytes]:
        """Return `thread_keys` in packed pages, which take a fifth of the memory.

        With `stopped`, a thread may be left out if its head has no writes but questions, since it
        cannot have failed.
        """
        return list(map(pack_keys, in_pages(self.thread_keys(contains=contains))))

    def thread_sizes(self) -> list[tuple[str, int]]:
        """Return each thread and its number of checkpoints, the most recently written first."""
        return [(key.thread, key.checkpoints) for key in self.thread_keys()]

    def outlines(self, keys: Sequence[Key]) -> Iterator[CheckpointRow]:
        """Yield the rows with enough to tell what is next. The user's values may be left out."""
        return self.checkpoints(keys)

    def metadata(self, keys: Sequence[Key], mentioning: str = "") -> Iterator[tuple[Key, bytes]]:
        """Yield the metadata of checkpoints; with `mentioning`, only where it may have that key."""
        wanted = mentioning.encode()
        return ((row[:3], row.metadata) for row in self.outlines(keys) if wanted in row.metadata)

    def write_order(self, key: Key) -> dict[tuple[str, int], int]:
        """Return numbers that grow in the order in which writes were stored, by task and index.

        Empty where that is not kept.
        """
        return {}

    def stray_writes(self, thread: str) -> list[WriteRow]:
        """Writes under checkpoints that were never stored."""
        return []

    def stray_keys(self, threads: Sequence[str]) -> list[Key]:
        """Return the checkpoints that these threads' writes name, and that are not there."""
        return sorted({write[:3] for thread in threads for write in self.stray_writes(thread)})

    def blob(self, thread: str, ns: str, blob: BlobRow) -> bytes:
        """Return the bytes of a value that `checkpoints` left out."""
        check_whole(blob.type)
        return blob.data or b""

    def read_ahead(self, threads: Sequence[str]) -> "Database":
        """Return a view through which to read these short threads, with fewer requests in all."""
        return self

    def raw_values(self, threads: Sequence[str]) -> tuple[list[RawValue], list[RawValue]] | None:
        """Return these short threads' checkpoints and written values, or None if that is slow."""
        return None

    def whole_thread(self, thread: str) -> list[Stored] | None:
        """Return a thread's rows in no order, or None unless all are at hand, as after
        `read_ahead`.
        """
        return None

    def memory(self) -> Store | None:
        """Return the long-term memory that is kept with the checkpoints, if any is."""
        return None

    def notices(self) -> list[str]:
        """Return why what it shows may not be all that there is, each in a sentence or two."""
        return []

    def run_notices(self, key: Key) -> list[str]:
        """Say how a run from this checkpoint differs from one that the app's own saver resumes."""
        return []

    def change_token(self) -> Hashable:
        """Return a cheap value that differs once anyone has written."""
        return None

    def close(self) -> None:
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def in_pages(items: Iterable[R]) -> Iterator[list[R]]:
    remaining = iter(items)
    while page := list(islice(remaining, PAGE_ROWS)):
        yield page


def pack_keys(keys: Iterable[Sequence[object]]) -> bytes:
    return marshal.dumps(list(map(tuple, keys)))


def unpack_keys(page: bytes) -> list[ThreadKey]:
    return list(map(ThreadKey._make, marshal.loads(page)))


def check_whole(type: str) -> None:
    """Refuse to copy a value that is too large or not known."""
    if type.startswith(OVERSIZED):
        raise Refusal(
            f"The thread holds a value above the limit of {MAX_BYTES >> 20} MB.",
            "It cannot be copied: start from a checkpoint before that value.",
            Remedy("at"),
        )
    if type.startswith(UNKNOWN):
        raise Refusal(
            f"A value of the thread is unknown: {type.removeprefix(UNKNOWN)}.",
            "It cannot be copied: start from another checkpoint.",
            Remedy("at"),
        )


def in_bounded_pages(
    keys: Sequence[Key], fetch: Callable[[Sequence[Key]], tuple[list[R], int]]
) -> Iterator[R]:
    """Yield the rows of these keys, fetched in pages of bounded size.

    `fetch` gives the rows of as many keys as fit in `PAGE_BYTES`, and how many keys that is.
    """
    start, size = 0, PAGE_ROWS
    while page := keys[start : start + size]:
        rows, covered = fetch(page)
        start += covered
        # Keys that do not fit are sent in vain. Few distinct sizes keep statements cached.
        size = min(1 << covered.bit_length(), PAGE_ROWS)
        yield from rows
