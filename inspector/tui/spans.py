"""Lines of text with roles. No markup is parsed, so a user's text can only be text."""

import re
from collections.abc import Iterable, Sequence

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.text import Text

from inspector.tui.theme import style_of
from inspector.values import MISSING, Secret, Unknown, Unreadable, Value, opened, preview, printable

Span = tuple[str, str]
"""A text and its roles."""
Spans = Sequence[Span]

_WORDS = re.compile(r"\r?\n| +|[^ \n]+?(?=\r?\n| |$)")


def width_of(spans: Spans) -> int:
    return sum(cell_len(text) for text, _ in spans)


def fit(spans: Spans, width: int) -> list[Span]:
    """Printable and exactly `width` cells wide: padded, or cut with …"""
    safe = [(printable(text[: 2 * width + 2]), role) for text, role in spans]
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
    """Broken at spaces and newlines. Lines begin with `indent`, or the first with `first`."""
    lines = [list(indent if first is None else first)]
    full = max(width - width_of(indent), 8)
    room = width - width_of(lines[0])
    for text, role in spans:
        for word in _WORDS.findall(text):
            if word.endswith("\n"):
                lines.append(list(indent))
                room = full
                continue
            word = printable(word.expandtabs(4))
            for part in chop_cells(word, full) if cell_len(word) > full else [word]:
                if (size := cell_len(part)) > room:
                    lines.append(list(indent))
                    room = full
                    if part.isspace():
                        continue
                lines[-1].append((part, role))
                room -= size
    return lines


def value_span(value: Value, width: int) -> Span:
    value = opened(value)
    if isinstance(value, Unreadable):
        role = "warn" if isinstance(value, Unknown) else "bad"
    elif value is None or value is MISSING or isinstance(value, Secret):
        role = "dim"
    elif isinstance(value, str | bytes):
        role = "string"
    else:
        role = "number" if isinstance(value, int | float) else ""
    return preview(value, max(width, 8)), role


def as_text(spans: Iterable[Span], dark: bool) -> Text:
    """For Textual's own widgets."""
    return Text.assemble(*((printable(t, lines=True), style_of(role, dark)) for t, role in spans))
