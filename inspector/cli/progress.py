"""A line on a terminal that says how far long work has come."""

import sys
from time import monotonic
from typing import Self

from inspector.analysis.sweep import Progress

_PATIENCE = 0.5
_BETWEEN_UPDATES = 0.1


class Meter:
    """A line of progress in a terminal. Call `clear` before printing anything else."""

    def __init__(self) -> None:
        self._due = monotonic() + _PATIENCE
        self._shown = ""

    def show(self, progress: Progress) -> None:
        self.say(f"{progress.done:,} of {progress.total:,} threads")

    def say(self, text: str) -> None:
        if monotonic() >= self._due and sys.stderr.isatty():
            self._due = monotonic() + _BETWEEN_UPDATES
            self._write(text)

    def clear(self) -> None:
        if self._shown:
            self._write("")

    def _write(self, text: str) -> None:
        sys.stderr.write(f"\r{' ' * len(self._shown)}\r{text}")
        sys.stderr.flush()
        self._shown = text

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()
