"""Rows as plain text of any width, for a document or a report."""

from collections.abc import Callable, Iterable, Iterator

from inspector.views.change import bracketed
from inspector.views.rows import Row, spaced, unfolded


def plain_lines(
    rows: Iterable[Row], clean: Callable[[str], str], *, everything: bool = False
) -> Iterator[str]:
    """Yield the rows' lines. `clean` makes a text safe, and `everything` opens every fold."""
    for row in unfolded(rows, everything=everything):
        margin = "  " * row.depth + clean("".join(map(bracketed, row.lead)))
        if row.columns:
            lines = [
                f"{side}│ {line}"
                for side, column in zip("ab", row.columns, strict=False)
                for line in plain_lines(column, clean, everything=everything)
            ]
        else:
            # A place, which a page would link to, reads best on a line of its own.
            gap = "\n" if row.position and row.wraps else "  "
            text = "".join(map(bracketed, spaced(row.spans, row.right, gap=gap)))
            lines = clean(text).split("\n")
        for line in lines:
            yield (margin + line).rstrip()
            margin = " " * len(margin)
