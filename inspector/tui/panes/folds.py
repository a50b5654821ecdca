"""Which row shows which entry, when runs of entries are folded."""

from bisect import bisect_right
from collections.abc import Iterable


class Folds:
    """Maps rows to entries. A lone folded entry takes no row, and a longer run takes one."""

    def __init__(self, entries: int, idle: Iterable[int] = (), turns: Iterable[range] = ()) -> None:
        """Fold neighbours among the `idle` entries together, and each of `turns` alone."""
        runs: list[range] = []
        for at in sorted(idle):
            joins = runs and runs[-1].stop == at
            runs.append(range(runs.pop().start if joins else at, at + 1))
        self.idle = sum(map(len, runs))
        self.runs = sorted([*runs, *turns], key=lambda run: run.start)
        self._starts = [run.start for run in self.runs]
        self._saved = [0]
        """The rows that the runs before each have saved."""
        self._rows_after: list[int] = []
        for run in self.runs:
            self._saved.append(self._saved[-1] + max(len(run) - 1, 1))
            self._rows_after.append(run.stop - self._saved[-1])
        self.size = entries - self._saved[-1]

    def entries_at(self, row: int) -> range:
        """Return the entry that a row shows, or the folded run of several."""
        passed = bisect_right(self._rows_after, row)
        at = row + self._saved[passed]
        if passed < len(self.runs) and self.runs[passed].start == at:
            return self.runs[passed]
        return range(at, at + 1)

    def row_of(self, entry: int) -> int:
        """Return an entry's row. For one that takes no row, it is that of the next."""
        begun = bisect_right(self._starts, entry)
        if begun and entry in self.runs[begun - 1]:
            return self._starts[begun - 1] - self._saved[begun - 1]
        return entry - self._saved[begun]
