"""Reading what the recorded processes have appended to their files."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from inspector.protocol.framing import take_messages
from inspector.protocol.sightings import Sighting


class SpoolReader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read: dict[str, int] = defaultdict(int)
        self._partial: dict[str, bytearray] = defaultdict(bytearray)

    def batches(self) -> Iterator[list[Sighting]]:
        """What is new, a file at a time. A file is removed once its process has begun another."""
        files = {entry.name: entry for entry in os.scandir(self._folder)}
        for name in sorted(files, key=lambda name: int(name.rpartition(".")[2])):
            process, _, number = name.rpartition(".")
            if os.path.getsize(files[name]) > self._read[name]:
                with open(files[name], "rb") as file:
                    file.seek(self._read[name])
                    self._partial[process] += file.read()
                    self._read[name] = file.tell()
                yield list(take_messages(self._partial[process]))
            if f"{process}.{int(number) + 1}" in files:
                with suppress(PermissionError):  # On Windows, a forked process may hold it.
                    os.remove(files[name])
