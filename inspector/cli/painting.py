"""The rows of `views` as lines for a terminal or a pipe."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from inspector.cli.output import paint, terminal_width
from inspector.values import printable
from inspector.views.change import bracketed
from inspector.views.rows import Row, Span, Spans, plain, spaced

_COLOURS = {
    **dict.fromkeys(("good", "added"), "green"),
    **dict.fromkeys(("bad", "removed"), "red"),
    "warn": "yellow",
    "accent": "blue",
    "key": "cyan",
    "node": "magenta",
}
_NARROWEST = 20
_NARROWEST_COLUMN = 24


def painted(spans: Iterable[Span]) -> str:
    """Return spans as printable text on one line, in colour if this is a terminal."""
    return "".join([_painted(printable(bracketed(span)), span[1]) for span in spans])


def _painted(text: str, roles: str) -> str:
    if not roles:
        return text
    names = roles.split()
    is_dim = "dim" in names or "faint" in names
    return paint(text, _COLOURS.get(names[-1]), bold="bold" in names, dim=is_dim)


def row_lines(rows: Iterable[Row], depth: int = 0) -> Iterator[str]:
    """Yield one line for each row, however long, so that a pipe loses nothing."""
    for row in rows:
        if row.columns:
            yield from _side_by_side(row)
        else:
            way = " (--full shows everything)" if row.fold and row.fold.replaces else ""
            yield _margin(row, depth) + painted([*spaced(row.spans, row.right), (way, "dim")])


def cut_lines(rows: Iterable[Row], depth: int = 0, taken: int = 0) -> Iterator[str]:
    """Yield one line for each row, cut to what the terminal has left beside `taken` columns."""
    for row in rows:
        used = taken + 2 * (depth + row.depth) + len(plain(row.lead))
        spans = row.spans if row.wraps else cut(row.spans, max(terminal_width() - used, _NARROWEST))
        yield _margin(row, depth) + painted(spans)


def text_lines(rows: Iterable[Row], depth: int = 0) -> Iterator[str]:
    """Yield rows with the line breaks that their running text has."""
    for row in rows:
        margin, lines = _margin(row, depth), [""]
        for text, role in row.spans:
            first, *rest = printable(text, lines=row.wraps).split("\n")
            lines[-1] += _painted(first, role)
            lines += [_painted(line, role) for line in rest]
        for line in lines:
            yield (margin + line).rstrip()
            margin = " " * (2 * (depth + row.depth) + len(plain(row.lead)))


def cut(spans: Spans, room: int) -> Spans:
    """Return at most `room` characters of the spans, ending in … if any are left out."""
    if len(plain(spans)) <= room:
        return spans
    kept: list[Span] = []
    room -= 1
    for text, role in spans:
        if len(text) > room:
            return [*kept, (f"{text[:room]}…", role)]
        kept.append((text, role))
        room -= len(text)
    return kept


def _margin(row: Row, depth: int) -> str:
    return "  " * (depth + row.depth) + painted(row.lead)


def _side_by_side(row: Row) -> Iterator[str]:
    lead, taken = painted(row.lead), len(plain(row.lead))
    width = max((terminal_width() - taken - 3) // 2, _NARROWEST_COLUMN)
    left, right = ([line for r in rows for line in _wrapped(r, width)] for rows in row.columns)
    for (one, used), (other, _) in zip_longest(left, right, fillvalue=("", 0)):
        yield f"{lead}{one}{' ' * (width - used)} {paint('│', dim=True)} {other}".rstrip()
        lead = " " * taken


def _wrapped(row: Row, width: int) -> Iterator[tuple[str, int]]:
    """Yield each painted line of a row that has one role, and the cells that the line takes."""
    # Rich knows how wide each character is, and is slow to import.
    from rich.cells import cell_len
    from rich.console import Console
    from rich.text import Text

    lead, taken, most = painted(row.lead), len(plain(row.lead)), row.most_lines
    text = printable(plain(row.spans), lines=True)
    part = text if most is None else text[: (most + 1) * (width - taken)]
    lines = [line.plain.rstrip() for line in Text(part.strip()).wrap(Console(), width - taken)]
    if most and (len(lines) > most or len(part) < len(text)):
        lines = [*lines[:most], "…"]
    for line in lines:
        yield lead + _painted(line, row.spans[0][1]), taken + cell_len(line)
        lead = " " * taken
