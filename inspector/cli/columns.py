"""Two conversations in two columns."""

from collections.abc import Iterator
from itertools import islice, zip_longest

from inspector.analysis.side_by_side import Parting
from inspector.cli.output import paint, terminal_width
from inspector.history.wording import counted
from inspector.values import printable
from inspector.values.conversation import Passage, passages
from inspector.values.messages import Message

ROLE_COLOURS = {"human": "blue", "ai": "green", "tool": "magenta"}
_MOST_LINES = 6
_MOST_PAIRS = 30
_ROLE = 7

_Line = tuple[str, int]
"""Painted text, and the cells that it takes."""


def parting_lines(parting: Parting, headings: tuple[str, str], *, full: bool) -> Iterator[str]:
    total = max(len(parting.left), len(parting.right))
    digits = len(str(total))
    width = max((terminal_width() - digits - 6) // 2, 24)

    def rows(lead: str, left: list[_Line], right: list[_Line]) -> Iterator[str]:
        for (one, used), (other, _) in zip_longest(left, right, fillvalue=("", 0)):
            line = (
                f"{lead:>{digits + 2}} {one}{' ' * (width - used)} {paint('│', dim=True)} {other}"
            )
            yield line.rstrip()
            lead = ""

    same = (
        f"after {counted(parting.shared, 'message')} alike" if parting.shared else "from the start"
    )
    yield f"{paint(printable(parting.channel), 'cyan')}  {paint(same, dim=True)}"
    yield from rows(
        "", *([(paint(t, bold=True), n) for t, n in _wrapped(each, width)] for each in headings)
    )
    for pair in islice(parting.pairs(), None if full else _MOST_PAIRS):
        sides = (_cell(message, width, full) for message in (pair.left, pair.right))
        yield from rows(f"{'=' if pair.alike else '≠'} {pair.position:>{digits}}", *sides)
    if not full and (more := total - parting.shared - _MOST_PAIRS) > 0:
        yield paint(f"  … {more:,} more (--full shows everything)", dim=True)


def _cell(message: Message | None, width: int, full: bool) -> list[_Line]:
    if message is None:
        return []
    lines = [line for each in passages(message) for line in _passage(each, width - _ROLE, full)]
    role = paint(f"{message.role[: _ROLE - 1]:{_ROLE}}", ROLE_COLOURS.get(message.role))
    return [
        ((" " * _ROLE if number else role) + text, _ROLE + used)
        for number, (text, used) in enumerate(lines)
    ]


def _passage(passage: Passage, width: int, full: bool) -> list[_Line]:
    kind, text = passage
    most = None if full else 2 if kind == "reasoning" else _MOST_LINES
    text = f"[reasoning] {text}" if kind == "reasoning" else text
    part = text if most is None else text[: (most + 1) * width]
    lines = _wrapped(part, width)
    if most and (len(lines) > most or len(part) < len(text)):
        lines = [*lines[:most], ("…", 1)]
    colour, dim = "red" if kind == "failure" else None, kind in ("reasoning", "note")
    return [(paint(line, colour, dim=dim), used) for line, used in lines]


def _wrapped(text: str, width: int) -> list[_Line]:
    # Rich knows how wide each character is, and is slow to import.
    from rich.cells import cell_len
    from rich.console import Console
    from rich.text import Text

    lines = Text(printable(text.strip(), lines=True)).wrap(Console(), width)
    return [(plain := line.plain.rstrip(), cell_len(plain)) for line in lines]
