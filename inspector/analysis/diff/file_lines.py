"""Two versions of a file as lines that stayed, went and came."""

from collections.abc import Iterator

from inspector.analysis.diff.alignment import equal_runs
from inspector.analysis.diff.words import Segment

_CONTEXT = 2
# Aligning costs the product of the lengths. Past this, what lies between the ends was rewritten.
_MOST_COMPARISONS = 10**10


def line_diff(old: str, new: str) -> Iterator[Segment]:
    """A segment for each line, with a few unchanged ones around each change."""
    before, after = lines_of(old), lines_of(new)
    if before == after:  # Only the last line's ending differs.
        before, after = old.split("\n"), new.split("\n")
    runs = equal_runs(before, after) if len(before) * len(after) <= _MOST_COMPARISONS else ()
    i = j = 0
    for a, b, length in [*runs, (len(before), len(after), 0)]:
        yield from (Segment("removed", line) for line in before[i:a])
        yield from (Segment("added", line) for line in after[j:b])
        i, j = a + length, b + length
        lead = _CONTEXT if a or b else 0
        tail = _CONTEXT if i < len(before) or j < len(after) else 0
        if length <= lead + tail + 1:
            yield from (Segment("same", line) for line in before[a:i])
            continue
        yield from (Segment("same", line) for line in before[a : a + lead])
        yield Segment("elided", f"…{length - lead - tail:,} lines unchanged…")
        yield from (Segment("same", line) for line in before[i - tail : i])


def lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []
