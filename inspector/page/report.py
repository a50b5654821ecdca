"""The finding as Markdown, for a tracker."""

import re
from collections.abc import Callable, Iterable, Iterator

from inspector.page.finding import DETAILS, Section
from inspector.views.plain_text import plain_lines
from inspector.views.rows import Row

_MOST_LINES = 60
_LONGEST_LINE = 2000


def report_text(sections: Iterable[Section], clean: Callable[[str], str]) -> str:
    """Return the report. All recorded text is in code blocks, where it is no link or mention."""
    parts = ["# A LangGraph run"]
    for title, rows in sections:
        shown = (_aside(row) for row in rows if row.key != DETAILS)
        text = "\n".join(_shortened(list(plain_lines(shown, clean))))
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        parts += [f"## {title}", f"{fence}text\n{text}\n{fence}"]
    return "\n\n".join(parts) + "\n"


def _aside(row: Row) -> Row:
    """Put a row's place in brackets, since plain text cannot set it apart from what was said."""
    if not row.right or row.right[0][0].startswith("("):
        return row
    return row._replace(right=[("(", ""), *row.right, (")", "")])


def _shortened(lines: list[str]) -> Iterator[str]:
    for line in lines[:_MOST_LINES]:
        yield line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…"
    if (rest := len(lines) - _MOST_LINES) > 0:
        yield f"… and {rest:,} more lines"
