"""How a watched value goes over a run, drawn in one line."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from inspector.analysis.expressions.expression import Expression
from inspector.cancel import NEVER, Cancel
from inspector.history import Checkpoint, History
from inspector.values import MISSING, same

_BARS = "▁▂▃▄▅▆▇█"


class Trace(NamedTuple):
    numbers: list[float | None] | None
    """At each checkpoint, if the value is a number wherever it has one."""
    changes: list[bool]

    def marks(self, width: int) -> str:
        """Return a sparkline, or a mark where the value changed. A cell may cover many steps."""
        size = len(self.changes)
        cells = min(size, width)
        spans = [slice(size * at // cells, size * (at + 1) // cells) for at in range(cells)]
        known = [number for number in self.numbers or () if number is not None]
        if not self.numbers or not known:
            return "".join("◆" if any(self.changes[span]) else "·" for span in spans)
        low, reach = (
            min(known) / 2,
            (max(known) / 2 - min(known) / 2) or 1,
        )  # Halves cannot overflow.
        latest = (self.numbers[span][-1] for span in spans)
        return "".join(
            " " if n is None else _BARS[round((n / 2 - low) / reach * 7)] for n in latest
        )

    def cell_of(self, place: int, width: int) -> int:
        size = len(self.changes)
        return ((place + 1) * min(size, width) - 1) // size


def trace(
    expression: Expression,
    history: History,
    line: Sequence[Checkpoint],
    cancel: Cancel = NEVER,
) -> Trace:
    numbers: list[float | None] = []
    changes, before, numeric = [], MISSING, True
    for reading in expression.along(history, line):
        if cancel.is_set():
            break
        value = reading.value
        is_number = isinstance(value, int | float) and abs(value) < 1e308 and math.isfinite(value)
        numeric = numeric and (is_number or value is MISSING or value is None)
        numbers.append(float(value) if is_number else None)
        changes.append(not same(before, value))
        before = value
    return Trace(numbers if numeric else None, changes)
