"""How many stored bytes each channel accounts for."""

from dataclasses import dataclass

from inspector.analysis.stored import StoredStep
from inspector.history import Record
from inspector.history.channels import RETURN, SENDS, START
from inspector.values import Cell

# LangGraph's own channels, but full of the user's data.
_CARRIERS = frozenset({START, SENDS, RETURN})


@dataclass(slots=True)
class ChannelSize:
    """The bytes that a channel takes, before any compression by the database."""

    stored: int = 0
    """In checkpoints and writes together."""
    copies: int = 0
    """How many checkpoints store a value."""
    first: int = 0
    largest: int = 0
    largest_at: str = ""
    """The id of that checkpoint."""


class Sizes:
    """Adds up rows. Channels of one name count as one, in whichever subgraph or thread."""

    def __init__(self) -> None:
        self.total = 0
        self._sizes: dict[str, ChannelSize] = {}
        self._hidden: set[str] = set()
        self._blobs: set[tuple[str, str, str, object]] = set()

    def add(self, step: StoredStep) -> None:
        record, sizes = step.record, self._sizes
        total = record.size
        for name, held in record.held.items():
            if type(held) is not Cell:
                size = len(held)
            elif (blob := (step.thread, record.ns, name, record.versions.get(name))) in self._blobs:
                total -= held.size  # PostgreSQL stores a value once for each version.
                continue
            else:
                self._blobs.add(blob)
                size = held.size
            channel = sizes.get(name) or self._begin(name, record)
            channel.stored += size
            channel.copies += 1
            if size > channel.largest:
                channel.first = channel.first or size
                channel.largest, channel.largest_at = size, record.id
        for write in step.writes:
            total += (size := len(write.value))
            (sizes.get(write.channel) or self._begin(write.channel, record)).stored += size
        self.total += total

    def _begin(self, name: str, record: Record) -> ChannelSize:
        if name not in _CARRIERS and record.hides(name):
            self._hidden.add(name)
        return self._sizes.setdefault(name, ChannelSize())

    def channels(self) -> dict[str, ChannelSize]:
        """Return the user's channels. The rest of `total` is bookkeeping, or could not be read."""
        return {name: size for name, size in self._sizes.items() if name not in self._hidden}


def size_text(size: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size:.0f} B"
