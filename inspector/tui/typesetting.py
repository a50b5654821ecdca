"""The rows of `views` as lines of a given width. No markup is parsed, so text can only be text."""

import re
from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache
from itertools import groupby, takewhile, zip_longest
from typing import Any

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.text import Text

from inspector.history.wording import counted
from inspector.tui.theme import style_of
from inspector.values import printable
from inspector.values.secrets import masked
from inspector.views.rows import Fold, Row, Span, Spans

_WORDS = re.compile(r"\n| +|[^ \n]+")
_MOST_LINES = 200
_LONGEST_TEXT = 200_000
_LONGEST_CACHED = 4000
# A secret is masked before it is cut, so that not even its start is shown.
_PAST_THE_CUT = 256
_SIDES = (("- ", "bad", "added"), ("+ ", "good", "removed"))
"""The mark and role of each side of a changed text, and the words that this side lacks."""


class Typesetter:
    """Lays rows out, and remembers which folds the reader has opened or closed.

    Each line that it gives is a row too, which stands for what its row did. A line that Enter
    opens or closes has a fold, which says how it is now.
    """

    def __init__(self, *, is_tree: bool = True) -> None:
        """Start with no fold changed. In a tree, keyed rows line up with those that fold."""
        self._is_tree = is_tree
        self.opened: dict[Hashable, bool] = {}
        """It is replaced and never changed, since lines are made on another thread."""

    def toggle(self, line: Row) -> None:
        self.opened = {**self.opened, line.key: not (line.fold and line.fold.open)}

    def lines(
        self, rows: Iterable[Row], width: int, above: Hashable = None, depth: int = 0
    ) -> Iterator[Row]:
        for row in rows:
            key, level = None if row.key is None else (above, row.key), depth + row.depth
            indent = "  " * min(level, width // 4)
            if row.columns:
                yield from self._columns(row._replace(key=key), width)
            elif not row.wraps:
                yield from self._line(row, key, width, above, level)
            elif any(role in ("added", "removed") for _, role in row.spans):
                yield from self.lines(_old_and_new(row), width, above, depth)
            else:
                indent += "  " * (above is not None)
                yield from self._text(row._replace(key=key, depth=level), width, indent)

    def _line(
        self, row: Row, key: Hashable, width: int, above: Hashable, level: int
    ) -> Iterator[Row]:
        fold, indent = row.fold, "  " * min(level, width // 4)
        if fold and fold.repeats:
            needed = len(indent) + 4 + width_of([*row.lead, *row.spans, *row.right])
            fold = fold if needed > width else None
        fold = fold and fold._replace(open=self.opened.get(key, fold.open))
        if fold and fold.open and fold.replaces:
            yield from self.lines(fold.rows(), width, above, level)
            return
        spans = fold.spans if fold and fold.open and fold.spans is not None else row.spans
        arrow = "  " * (self._is_tree and key is not None)
        if fold and fold.replaces:
            spans = [*spans, ("  Enter shows them", "faint")]
        elif fold:
            arrow = "▾ " if fold.open else "▸ "
        line = [(indent + arrow, "dim"), *row.lead, *spans]
        yield row._replace(spans=line, depth=level, fold=fold, key=key)
        if fold and fold.open:
            yield from self.lines(fold.rows(), width, key, level + 1)

    def _text(self, row: Row, width: int, indent: str) -> Iterator[Row]:
        size, most = sum(len(text) for text, _ in row.spans), row.most_lines or _MOST_LINES
        key = row.spans[0][0][:_PAST_THE_CUT] if row.key is None and size > most else row.key
        is_open = self.opened.get(key, False)
        room = _LONGEST_TEXT if is_open else (most + 1) * width
        first = ((indent, ""), *row.lead)
        hanging = ((" " * min(width_of(first), width // 2), ""),)
        wrapped = _wrap_short if min(size, room) <= _LONGEST_CACHED else wrap
        lines = wrapped(_start(row.spans, room), width, hanging, first)
        is_cut = size > room or (len(lines) > most + 1 and not is_open)
        if is_cut or is_open:
            row = row._replace(key=key, fold=Fold(list, is_open))
        if is_cut:
            way = "y copies all" if is_open else "Enter shows all"
            rest = [(f"… {counted(size, 'character')}", "dim"), (f"  {way}", "faint")]
            lines = [*(lines if is_open else lines[:most]), [*hanging, *rest]]
        # A remark takes no room from the text: it follows it, on a line of its own if need be.
        fits = width_of([*lines[-1], *row.right]) + 2 <= width
        beside = len(lines) - fits if row.right else None
        remark, row = row.right, row._replace(right=())
        for at, line in enumerate([*lines, [*hanging]] if beside == len(lines) else lines):
            yield row._replace(spans=[*line, ("  ", ""), *remark] if at == beside else line)

    def _columns(self, row: Row, width: int) -> Iterator[Row]:
        lead, is_open = row.lead, self.opened.get(row.key, False)
        column = max((width - width_of(lead) + 3) // len(row.columns) - 3, 10)
        sides = [
            list(self.lines((r._replace(most_lines=None) if is_open else r for r in rows), column))
            for rows in row.columns
        ]
        if is_open or any(line.fold for side in sides for line in side):
            row = row._replace(fold=Fold(list, is_open))
        for cells in zip_longest(*sides, fillvalue=Row()):
            parts = [
                span for cell in cells for span in ((" │ ", "faint"), *fit(cell.spans, column))
            ]
            yield row._replace(spans=[*lead, *parts[1:]])
            lead = [(" " * width_of(lead), "")]


def _old_and_new(row: Row) -> Iterator[Row]:
    """Yield a changed text as it was and as it is, so that it reads without colour."""
    label = list(takewhile(lambda span: span[1] == "key", row.spans))
    if label:
        yield row._replace(spans=label)
    words = row.spans[2 * len(label) :]
    for mark, role, lacking in _SIDES:
        spans = [(text, f"bold {r}" if r in ("added", "removed") else r) for text, r in words]
        spans = [span for span in spans if span[1] != f"bold {lacking}"]
        depth = row.depth + bool(label)
        yield row._replace(spans=spans, right=(), lead=[(mark, role)], depth=depth, key=None)


def _start(spans: Spans, room: int) -> tuple[Span, ...]:
    """Return about the first `room` characters, with secrets masked."""
    kept = []
    for text, role in spans:
        if room > 0:
            kept.append((masked(text[: room + _PAST_THE_CUT])[: room + 1], role))
        room -= len(text)
    return tuple(kept)


def paragraph(
    spans: Spans, width: int, indent: str = "", first: Spans | None = None, **meaning: Any
) -> list[Row]:
    """Return wrapped lines that all stand for one thing."""
    return [Row(line, **meaning) for line in wrap(spans, width, [(indent, "")], first)]


def hint(text: str, width: int) -> list[Row]:
    return paragraph([(text, "dim")], width)


def width_of(spans: Spans) -> int:
    return sum([cell_len(text) for text, _ in spans])


def fit(spans: Spans, width: int) -> list[Span]:
    """Return the spans printable and exactly `width` cells wide: padded, or cut with …"""
    safe = [(printable(text[: 2 * width + _PAST_THE_CUT]), role) for text, role in spans]
    if (used := width_of(safe)) <= width:
        return [*safe, (" " * (width - used), "")]
    fitted: list[Span] = []
    room = width - 1
    for text, role in safe:
        if cell_len(text) > room:
            return [*fitted, (set_cell_size(text, room) + "…", role)] if width > 0 else []
        fitted.append((text, role))
        room -= cell_len(text)
    return fitted


def wrap(
    spans: Spans, width: int, indent: Spans = (), first: Spans | None = None
) -> list[list[Span]]:
    """Break text at spaces and newlines. Lines begin with `indent`, or the first with `first`."""
    lines = [list(indent if first is None else first)]
    full = max(width - width_of(indent), 8)
    room = width - width_of(lines[0])
    for word in _words(spans):
        text = word[0][0]
        if text == "\n":
            lines.append(list(indent))
            room = full
        elif (size := width_of(word) if word[1:] else cell_len(text)) <= room:
            lines[-1] += word
            room -= size
        elif text[0] == " ":
            lines.append(list(indent))
            room = full
        else:
            chopped = ([(part, role)] for t, role in word for part in chop_cells(t, full))
            for part in [word] if size <= full else chopped:
                if width_of(part) > room:
                    lines.append(list(indent))
                    room = full
                lines[-1] += part
                room -= width_of(part)
    return [merged(line) for line in lines]


def _words(spans: Spans) -> list[list[Span]]:
    """Split spans into printable words, spaces and line breaks. One word may have several roles."""
    words: list[list[Span]] = []
    is_in_word = False
    for text, role in spans:
        for piece in _WORDS.findall(printable(text, lines=True)):
            was_in_word, is_in_word = is_in_word, piece[0] not in " \n"
            if was_in_word and is_in_word:
                words[-1].append((piece, role))
            else:
                words.append([(piece, role)])
    return words


# Most of a conversation is the same from one step to the next.
_wrap_short = lru_cache(maxsize=512)(wrap)


def merged(spans: Iterable[Span]) -> list[Span]:
    """Join neighbours that have the same role, and drop empty ones."""
    runs = groupby((span for span in spans if span[0]), key=lambda span: span[1])
    return [("".join([text for text, _ in run]), role) for role, run in runs]


def as_text(spans: Iterable[Span], dark: bool) -> Text:
    """Return spans as text for one of Textual's own widgets."""
    return Text.assemble(*((printable(t, lines=True), style_of(role, dark)) for t, role in spans))
