"""How many stored bytes each channel accounts for."""

from dataclasses import dataclass

from inspector.analysis.sweep import Rows
from inspector.history import Checkpoint, Record
from inspector.history.channels import RETURN, SENDS, START
from inspector.values import Cell

# LangGraph's own channels, but full of the user's data.
_CARRIERS = frozenset({START, SENDS, RETURN})


@dataclass(slots=True)
class Usage:
    """Bytes, before any compression by the database."""

    stored: int = 0
    """In checkpoints and writes together."""
    copies: int = 0
    """How many checkpoints store a value."""
    first: int = 0
    largest: int = 0
    largest_at: Checkpoint | None = None


class Sizes:
    """Adds up one thread's rows. Channels of one name count as one, in whichever subgraph."""

    def __init__(self, thread: str) -> None:
        self._thread = thread
        self.total = 0
        self._usage: dict[str, Usage] = {}
        self._hidden: set[str] = set()
        self._blobs: set[tuple[str, str, object]] = set()

    def add(self, rows: Rows) -> None:
        checkpoint, record, writes = rows
        if checkpoint.owner != self._thread:  # A fork's past is stored by its origin.
            return
        self.total += record.size
        for name, held in record.held.items():
            if type(held) is not Cell:
                size = len(held)
            elif (blob := (record.ns, name, record.versions.get(name))) in self._blobs:
                self.total -= held.size  # PostgreSQL stores a value once for each version.
                continue
            else:
                self._blobs.add(blob)
                size = held.size
            usage = self._usage.get(name) or self._begin(name, record)
            usage.stored += size
            usage.copies += 1
            usage.first = usage.first or size
            if size > usage.largest:
                usage.largest, usage.largest_at = size, checkpoint
        for write in writes:
            usage = self._usage.get(write.channel) or self._begin(write.channel, record)
            usage.stored += len(write.value)
            self.total += len(write.value)

    def _begin(self, name: str, record: Record) -> Usage:
        if name not in _CARRIERS and record.hides(name):
            self._hidden.add(name)
        return self._usage.setdefault(name, Usage())

    def channels(self) -> dict[str, Usage]:
        """What they leave of `total` is LangGraph's bookkeeping, or could not be read."""
        return {name: usage for name, usage in self._usage.items() if name not in self._hidden}


def size_text(size: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size:.0f} B"
