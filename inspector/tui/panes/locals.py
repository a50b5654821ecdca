"""The lower part of the Source tab, inside a node: the locals of the line, and its callers'."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from textual.binding import Binding

from inspector.errors import Refusal
from inspector.history.wording import counted
from inspector.tui.lines import Lines
from inspector.tui.typesetting import hint, paragraph
from inspector.views.rows import Row, Span

if TYPE_CHECKING:
    from inspector.protocol.tracing import Shown, Spot, Stand

_PAGE = 100
_ROLES = {"str": "string", "bytes": "string", "int": "number", "float": "number", "NoneType": "dim"}

_Key = tuple[str, ...]
"""A function's name, and then the names that lead to a value. It stays open as the user steps."""


class Local(NamedTuple):
    owner: "Spot"
    shown: "Shown"


class _More(NamedTuple):
    of: _Key


class Locals(Lines):
    BINDINGS = [
        Binding("right", "unfold(True)", show=False),
        Binding("left", "unfold(False)", show=False),
    ]

    def __init__(self, rebuild: Callable[[], None]) -> None:
        super().__init__("locals")
        self._rebuild = rebuild
        self.members: Callable[[Spot, int], Sequence[Shown] | None] = lambda *_: None
        """Asks the node, so it blocks. None if that has moved on meanwhile."""
        self._outlines: dict[_Key, list[Shown]] = {}
        """Members without their values, which keep the rows in place while a key is held."""
        self._open: dict[_Key, int] = {}
        """How many members each lists."""
        self._stand: Stand | None = None
        self._before: dict[str, str] | None = None
        """The same function's locals at the last stop."""

    def build(self, stand: "Stand", width: int) -> list[Row]:
        from inspector.protocol.tracing import Spot

        if (last := self._stand) and last.moment != stand.moment:
            is_same = [at.function for at in last.stack] == [at.function for at in stand.stack]
            self._before = {row.name: row.text for row in last.locals} if is_same else None
        self._stand, (top, *callers) = stand, stand.stack
        rows = paragraph([(f"✗ {stand.error}", "bold bad")], width) if stand.error else []
        rows += paragraph([(f"{stand.note}.", "warn")], width) if stand.note else []
        for shown in stand.locals:
            is_new = self._before is not None and self._before.get(shown.name) != shown.text
            rows += self._rows((top.function,), Local(Spot(stand.moment), shown), width, is_new)
        rows += [] if stand.locals else hint("  No locals.", width)
        for level, caller in enumerate(callers[:_PAGE], 1):
            key = (f"{caller.function} {len(callers) - level}",)
            spans = [self._arrow(key), ("called from ", "dim"), (caller.function, "node")]
            where = f"{os.path.basename(caller.file)}:{caller.line}"
            rows.append(Row(spans, [(where, "dim")], key=key, item=True))
            rows += self._inner(key, Spot(stand.moment, level), 0, width, 1)
        if (unlisted := len(callers) - _PAGE) > 0:
            rows += hint(f"  … {counted(unlisted, 'more caller')}", width)
        return rows

    def forget(self) -> None:
        self._stand = self._before = None

    def _arrow(self, key: _Key) -> Span:
        return "▾ " if key in self._open else "▸ ", "dim"

    def _rows(
        self, above: _Key, local: Local, width: int, changed: bool = False, depth: int = 0
    ) -> Iterator[Row]:
        shown, indent = local.shown, "  " * min(depth, width // 4)
        key, role = (*above, shown.name), _ROLES.get(shown.type, "")
        is_cut = len(indent + shown.name + shown.text) + 4 > width
        spans = [(indent, ""), self._arrow(key) if shown.spot or is_cut else ("  ", "")]
        spans += [(shown.name, "bold warn" if changed else "key"), ("  ", ""), (shown.text, role)]
        yield Row(spans, [("●", "warn")] * changed, key=key, value=shown.text, item=local)
        if shown.spot:
            yield from self._inner(key, shown.spot, shown.size, width, depth + 1)
        elif is_cut and key in self._open:
            yield from paragraph([(shown.text, role)], width, indent + "    ", value=shown.text)

    def _inner(self, key: _Key, spot: "Spot", size: int, width: int, depth: int) -> Iterator[Row]:
        if not (most := self._open.get(key)):
            return
        try:
            members = self.members(spot, most)
        except Refusal as refusal:
            yield from paragraph([(refusal.cause, "dim")], width, "  " * (depth + 1))
            return
        if members is None:
            members = self._outlines.get(key, [])
        self._outlines[key] = [shown._replace(text="…", type="") for shown in members]
        for shown in members:
            yield from self._rows(key, Local(spot, shown), width, depth=depth)
        if size > most:
            more = f"{'  ' * depth}  … {counted(size - most, 'more item')} (Enter shows more)"
            yield Row([(more, "dim")], item=_More(key))

    def chosen(self, row: Row) -> None:
        if isinstance(row.item, _More):
            self._open[row.item.of] = 4 * self._open.get(row.item.of, _PAGE)
        elif isinstance(row.key, tuple) and not self._open.pop(row.key, None):
            self._open[row.key] = _PAGE
        self._rebuild()

    def action_unfold(self, wanted: bool) -> None:
        if (row := self.selected) and (row.key in self._open) != wanted:
            self.chosen(row)
