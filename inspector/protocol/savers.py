"""Reading through the user's own saver, which the setup's `graph` names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .requests import Request
from .rows import Blob, FullRow, WriteRow


class Counted(NamedTuple):
    """A thread. `head` and `first` are ids in the root namespace."""

    thread: str
    head: str | None
    first: str | None
    checkpoints: int
    writes: int


@dataclass(frozen=True)
class ListThreads(Request[list[Counted]]):
    pass


class SavedThread(NamedTuple):
    checkpoints: Sequence[tuple[FullRow, Sequence[Blob]]]
    """Each with its values apart, and with the Sends that formats before 4 keep beside them."""
    writes: Sequence[WriteRow]


@dataclass(frozen=True)
class ReadThread(Request[SavedThread]):
    thread: str
