"""What every view gives: rows of text with roles, which may fold."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from inspector.debugger.position import Position
from inspector.values import MISSING, Path, Value

Span = tuple[str, str]
"""A text, not yet escaped, and its roles with spaces between.

The roles are `bold`, `dim`, `faint`, `accent`, `good`, `warn` and `bad`; `key`, `node`, `string`,
`number` and `keyword` for kinds of names and values; and `added` and `removed` for the words that
changed within a text, which a painter must also tell apart without colour.
"""
Spans = Sequence[Span]

GIST = 240
"""The most characters that a one-line summary of a value has. A painter cuts it further."""


class Fold(NamedTuple):
    """Rows that belong under a row. They are made only if a painter opens it."""

    rows: Callable[[], Iterable["Row"]]
    open: bool = False
    """Whether it starts open."""
    spans: Spans | None = None
    """What the row says while it is open, if that differs."""
    replaces: bool = False
    """Whether the rows take the place of the row, as for "… 30 more items"."""
    repeats: bool = False
    """Whether the rows only repeat the row, for a painter that had to cut it."""


class Row(NamedTuple):
    """One thing to read, and what it stands for."""

    spans: Spans = ()
    right: Spans = ()
    """A short remark for the margin, such as an author or a count of tokens."""
    lead: Spans = ()
    """A mark or label that comes first. Wrapped text is indented past it."""
    depth: int = 0
    """Its indentation. That of a fold's rows counts from one level below their parent."""
    wraps: bool = False
    """Whether it is running text, with line breaks of its own. Any other row is one line."""
    most_lines: int | None = None
    """How many lines of running text to show until the reader asks for the rest."""
    fold: Fold | None = None
    columns: Sequence[Sequence["Row"]] = ()
    """Rows to set side by side, in place of `spans`."""

    key: Hashable = None
    """The same for this row at another step, so that a fold stays open and a cursor stays put."""
    path: Path | None = None
    """Where its value is in the state."""
    value: Value = MISSING
    node: str | None = None
    position: Position | None = None
    """The step that it leads to, or is about."""
    place: tuple[str, str] | None = None
    """The thread and the checkpoint id that it leads to, where that thread has not been read."""
    item: Any = None
    """Whatever else it stands for. Each view says what."""


BLANK = Row()


def note(text: str, role: str = "dim", **fields: Any) -> Row:
    """Return a sentence as a row."""
    return Row([(text, role)], wraps=True, **fields)


def heading(text: str) -> Row:
    return Row([(text, "bold")])


def more(text: str, key: Hashable, rows: Callable[[], Iterable[Row]], depth: int = 0) -> Row:
    """Return a row that stands for rows which are left out until the reader asks for them."""
    return Row([(f"… {text}", "dim")], depth=depth, key=key, fold=Fold(rows, replaces=True))


def plain(spans: Iterable[Span]) -> str:
    return "".join([text for text, _ in spans])


def spaced(*parts: Spans, gap: str = "  ") -> list[Span]:
    """Join the parts that have any text, with a gap between them."""
    said = [part for part in parts if any(text for text, _ in part)]
    return [span for part in said for span in ((gap, ""), *part)][1:]


def indented(rows: Iterable[Row], levels: int = 1) -> Iterator[Row]:
    return (row._replace(depth=row.depth + levels) for row in rows)


def unfolded(rows: Iterable[Row], *, everything: bool = False) -> Iterator[Row]:
    """Yield the rows with the folds that start open, or with every fold, opened in place."""
    for row in rows:
        fold = row.fold
        if not fold or not (fold.open or everything):
            yield row
            continue
        if not fold.replaces:
            yield row._replace(spans=row.spans if fold.spans is None else fold.spans, fold=None)
        inner = unfolded(fold.rows(), everything=everything)
        yield from indented(inner, row.depth + (not fold.replaces))
