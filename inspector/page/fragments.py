"""Pieces of the page that many steps share, so that its size follows what changed.

Each fragment is stored once, and may refer to others by their numbers. The page's script puts them
together for the step that is shown.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any
from zlib import crc32

from jinja2 import Environment
from markupsafe import Markup

from inspector.debugger.position import Position
from inspector.history.wording import counted
from inspector.values import Packed, Path, Value, children, format_path, opened, preview
from inspector.values.conversation import message_at, summary_in
from inspector.values.model import MAX_DEPTH
from inspector.views.conversation import message_rows
from inspector.views.rows import Row, Spans, heading, note

_SHORT_TEXT = 200
_LONGEST_PIECE = 2000
_GROUP = 8
_GIST = 80
_NEWEST_MESSAGES = 30
_UNCUT = 1 << 40
# Each level takes several of Python's frames.
_DEEPEST = MAX_DEPTH // 3


class Fragments:
    """Paints rows and values, and gives back the number of the fragment that holds them."""

    def __init__(
        self,
        templates: Environment,
        clean: Callable[[str], str],
        link: Callable[[Position], str | None],
    ) -> None:
        self._clean = clean
        self.numbers: dict[Markup, int] = {}
        self._known: dict[Hashable, int] = {}
        self._is_result: dict[int, bool] = {}
        helpers = {"text": self._text, "link": link, "fragment": self.rows}
        self.paint: Any = templates.get_template("rows.html").make_module(helpers)

    def _add(self, markup: Markup) -> int:
        return self.numbers.setdefault(markup, len(self.numbers))

    def joined(self, numbers: Sequence[int]) -> int:
        """Return one fragment that holds these in order.

        They are grouped at places that depend on the fragments alone. So a list that has grown,
        shrunk or changed in one place shares its other groups with the list before it.
        """
        while len(numbers) > _GROUP:
            numbers = [self._group(group) for group in _groups(numbers)]
        return self._group(tuple(numbers))

    def _group(self, numbers: tuple[int, ...]) -> int:
        if len(numbers) == 1:
            return numbers[0]
        if numbers not in self._known:
            self._known[numbers] = self._add(self.paint.uses(numbers))
        return self._known[numbers]

    def _text(self, raw: str) -> str | Markup:
        text = self._clean(raw)
        if len(text) <= _SHORT_TEXT:
            return text
        pieces = [self._add(self.paint.piece(piece)) for piece in _pieces(text)]
        return Markup(self.paint.uses([self.joined(pieces)]))

    def rows(self, rows: Iterable[Row]) -> int:
        return self.joined([self._add(self.paint.row(row)) for row in rows])

    def state(self, values: dict[str, Value]) -> int:
        return self.joined([self._value(name, value, 0) for name, value in values.items()])

    def _value(self, label: str, value: Value, depth: int) -> int:
        if not isinstance(value, (Packed, str)):
            return self._tree(label, value, depth)
        key = label, value if isinstance(value, str) else (value.code, bytes(value.data))
        if (number := self._known.get(key)) is None:
            number = self._known[key] = self._tree(label, value, depth)
        return number

    def _tree(self, label: str, value: Value, depth: int) -> int:
        value, lead = opened(value), [(f"{label} ", "key")] * bool(label)
        if not (isinstance(value, dict | list) and value and depth < _DEEPEST):
            return self._add(self.paint.row(Row(_leaf(value), lead=lead, wraps=True)))
        is_list = isinstance(value, list)
        members = [
            self._value("" if is_list else format_path((key,)), item, depth + 1)
            for key, item in children(value)
        ]
        gist = counted(len(value), "item") if is_list else preview(value, _GIST)
        row, is_open = Row([(gist, "dim")], lead=lead), depth == 0 and len(value) <= _GROUP * 2
        return self._add(self.paint.fold(row, self.joined(members), is_open, is_list))

    def conversations(self, values: dict[str, Value], lists: dict[Path, list[Value]]) -> int:
        parts = []
        for path, items in lists.items():
            if len(lists) > 1:
                parts.append(self.rows([heading(format_path(path))]))
            if len(path) == 1 and (summary := summary_in(values, path[0])):
                parts.append(self.rows([note(summary.note, "warn")]))
            said = list(self._exchanges(items))
            if earlier := said[:-_NEWEST_MESSAGES]:
                row = Row([("earlier messages", "dim")])
                parts.append(self._add(self.paint.fold(row, self.joined(earlier), False, False)))
            parts.append(self.joined(said[len(earlier) :]))
        return self.joined(parts)

    def _exchanges(self, items: list[Value]) -> Iterator[int]:
        """Yield a fragment for each message together with the tool results that follow it."""
        numbers, start = [self._value("", item, 1) for item in items], 0
        for at, number in enumerate(numbers):
            if number not in self._is_result:
                self._is_result[number] = bool(message_at(items, at).answers)
        for end in range(1, len(items) + 1):
            if end == len(items) or not self._is_result[numbers[end]]:
                if (key := ("exchange", start, *numbers[start:end])) not in self._known:
                    rows = self.rows(message_rows((), items, range(start, end)))
                    self._known[key] = self._add(self.paint.message(rows))
                yield self._known[key]
                start = end


def _leaf(value: Value) -> Spans:
    if isinstance(value, str):
        return [(value, "quoted")]
    return [(preview(value, _UNCUT), "number" if isinstance(value, int | float) else "keyword")]


def _groups(numbers: Sequence[int]) -> Iterator[tuple[int, ...]]:
    start = 0
    for end, number in enumerate(numbers, 1):
        is_boundary = (number * 2654435761 >> 16) % _GROUP == 0
        if (is_boundary and end - start > 1) or end - start == 4 * _GROUP or end == len(numbers):
            yield tuple(numbers[start:end])
            start = end


def _pieces(text: str) -> Iterator[str]:
    """Split a text at line ends that depend on the lines alone, so that versions share pieces."""
    piece = ""
    for line in text.splitlines(keepends=True):
        piece += line
        while len(piece) > _LONGEST_PIECE:
            end = piece.rfind(" ", 0, _LONGEST_PIECE) + 1 or _LONGEST_PIECE
            yield piece[:end]
            piece = piece[end:]
        if len(piece) > _SHORT_TEXT and crc32(line.encode(errors="replace")) % _GROUP == 0:
            yield piece
            piece = ""
    if piece:
        yield piece
