"""What commands print: JSON, tables that fit a terminal and stay plain in a pipe, and notices."""

import json
import os
import shlex
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NoReturn, TextIO
from unicodedata import combining, east_asian_width

import click

from inspector.errors import Refusal, Remedy
from inspector.values import printable
from inspector.values.secrets import masked, may_quote_a_secret

STATUS_COLOURS = {"done": "green", "interrupted": "yellow", "error": "red", "pending": "cyan"}

_BATCH = 500
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False).encode
# JSON leaves these control codes as they are, and a terminal would obey them.
_C1_ESCAPES = {code: f"\\u{code:04x}" for code in range(0x7F, 0xA0)}


def print_json(document: Any) -> None:
    _write_json(_as_json(document) + "\n")


def print_json_list(documents: Iterable[Any], *, batch: int = _BATCH) -> None:
    """Print one array as it is made, `batch` items at a time."""
    remaining, opening = iter(documents), "["
    while items := list(islice(remaining, batch)):
        _write_json(opening + _as_json(items)[1:-1])
        sys.stdout.flush()
        opening = ",\n"
    _write_json("[]\n" if opening == "[" else "]\n")


def _as_json(document: Any) -> str:
    text = _encode(document)
    return _encode(masked(document)) if may_quote_a_secret(text) else text


def _write_json(text: str) -> None:
    if sys.stdout.isatty():
        text = text.translate(_C1_ESCAPES)
    # JSON is UTF-8 in any locale; half of a surrogate pair becomes its JSON escape.
    sys.stdout.buffer.write(text.encode(errors="backslashreplace"))


def paint(text: str, colour: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
    """Return `text`, which must be printable already, in colour if this is a terminal."""
    if not text or not _is_terminal(sys.stdout) or os.environ.get("NO_COLOR"):
        return text
    return click.style(text, fg=colour, bold=bold or None, dim=dim or None)


@lru_cache(maxsize=1)
def _is_terminal(stream: TextIO) -> bool:
    """Return whether it is a terminal. This is cached, since asking is a system call."""
    return stream.isatty()


def print_lines(lines: Iterable[str], *, batch: int = _BATCH) -> None:
    """Print lines that are printable already, `batch` at a time."""
    remaining = iter(lines)
    while taken := list(islice(remaining, batch)):
        sys.stdout.write(masked("\n".join(taken)) + "\n")
        sys.stdout.flush()


def print_table(
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    colours: Mapping[str, str] | None = None,
    *,
    batch: int = _BATCH,
) -> None:
    """Print a table: aligned and cut to fit in a terminal, and whole with tabs in a pipe.

    `colours` gives the colour of cells by their text. A pipe gets `batch` rows at a time.
    """
    if not sys.stdout.isatty():
        print_lines(["\t".join(header)])
        print_lines(("\t".join(_printable_cells(row)) for row in rows), batch=batch)
        return
    table = [list(header), *map(_printable_cells, rows)]
    widths = [min(max(map(_width, column)), 48) for column in zip(*table, strict=True)][:-1]
    room = max(terminal_width() - sum(widths) - 2 * len(widths), 24)
    painted = {text: paint(text, colour) for text, colour in (colours or {}).items()}

    def line(row: Sequence[str]) -> str:
        cells = [
            painted.get(cell, cell) + " " * (width - _width(cell))
            for cell, width in zip(row, widths, strict=False)
        ]
        return "  ".join([*cells, _cut(row[-1], room)]).rstrip()

    print_lines([paint(line(table[0]), dim=True)])
    print_lines(map(line, table[1:]))


def _printable_cells(row: Sequence[str]) -> Sequence[str]:
    return row if printable(joined := " ".join(row)) == joined else list(map(printable, row))


def terminal_width() -> int:
    return (os.get_terminal_size().columns if sys.stdout.isatty() else 0) or 120


def notice(text: str) -> None:
    """Print a remark on standard error, which leaves standard output to the result."""
    click.echo(printable(text, lines=True), err=True)


def note_rebuilt(channels: Collection[str]) -> None:
    if channels:
        listed = ", ".join(sorted(channels))
        notice(f"Rebuilt from writes by the usual reducers, which may not be yours: {listed}.")


def refuse(refusal: Refusal) -> None:
    click.secho(printable(refusal.cause, lines=True), err=True, fg="red")
    if way_out := with_flags(refusal.way_out, refusal.remedies):
        notice(way_out)


def with_flags(advice: str, remedies: Sequence[Remedy]) -> str:
    """Return advice, followed by the options that carry it out."""
    flags = ", ".join(f"--{remedy.option} {_quoted(remedy.value)}".rstrip() for remedy in remedies)
    return f"{advice.removesuffix('.') or 'See'}: {flags}" if flags else advice


def _quoted(value: str) -> str:
    """Quote JSON for the shell. Any other value is a word, or stands for some."""
    return shlex.quote(value) if value.startswith("{") else value


def exit_failing() -> NoReturn:
    """Exit with status 1: the graph failed, or a check found something."""
    click.get_current_context().exit(1)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)


def _cut(text: str, room: int) -> str:
    if _width(text[: room + 1]) <= room:
        return text
    text = text[:room]
    while _width(text) >= room:
        text = text[:-1]
    return text + "…"
