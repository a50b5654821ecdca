"""The Source tab: the code of the node in focus; inside a node, its line and its locals."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from textual.strip import Strip
from textual.widget import Widget

from inspector.debugger.source import SourceLine, source_of, source_place
from inspector.debugger.state import Visit
from inspector.tui.canvas import Canvas, drawn
from inspector.tui.host import Perform
from inspector.tui.lines import LazyRows, Rows
from inspector.tui.panes.locals import Locals
from inspector.tui.panes.pane import Pane, Snapshot
from inspector.tui.typesetting import hint, width_of
from inspector.views.rows import Row, Span, Spans

if TYPE_CHECKING:
    from inspector.protocol.tracing import Stand

_ROLES = {
    "Token.Keyword": "keyword",
    "Token.Operator.Word": "keyword",
    "Token.Literal.String": "string",
    "Token.Literal.Number": "number",
    "Token.Comment": "dim",
    "Token.Name.Function": "node",
    "Token.Name.Class": "node",
    "Token.Name.Decorator": "node",
}


class _Listing(NamedTuple):
    rows: Rows
    place: SourceLine | None = None
    note: str = ""
    stand: "Stand | None" = None
    locals: Sequence[Row] = ()


class SourcePane(Pane):
    label = "Source"
    chooses_on_click = False

    def __init__(self) -> None:
        super().__init__("source")
        self._shown = _Listing([])
        self._rule, self.locals = _Rule(id="locals-rule"), Locals(lambda: self.host.rebuild())
        self.locals.can_focus = False

    @property
    def parts(self) -> list[Widget]:
        return [self, self._rule, self.locals]

    @property
    def selection(self) -> Row | None:
        return self.locals.selected if self.locals.has_focus else self.selected

    def build(self, view: Snapshot, width: int) -> _Listing:
        if visit := view.inside:
            if visit.stand:
                return self._inside(view, visit, visit.stand, width)
            self.locals.forget()
        if view.graph is None:
            said = "Your code is not loaded yet. Press l to load it, which imports your graph."
            return _Listing(hint("Loading the code…" if visit else said, width))
        if not (place := source_place(view.graph, view.position, view.node)):
            return _Listing(
                hint("No node of yours ran in this step. Press g to pick one in the graph.", width)
            )
        return _listing(view, place, " ", "E edits", width)

    def _inside(self, view: Snapshot, visit: Visit, stand: "Stand", width: int) -> _Listing:
        place = SourceLine(*stand.stack[0][:2])
        files = {line.file for line in stand.stack} & visit.sources.keys()
        is_old = any(_saved(file) != visit.sources[file] for file in files)
        note = "changed since: v restarts" if is_old else "E edits"
        arrow = "✗" if stand.error else "▶" if stand.live else "▷"
        listing = _listing(view, place, arrow, note, width)
        return listing._replace(stand=stand, locals=self.locals.build(stand, width))

    def show(self, built: _Listing | list[Row]) -> None:
        was, now = self._shown, built if isinstance(built, _Listing) else _Listing(built)
        self._shown, place = now, now.place
        self.set_rows(now.rows)
        self.set_note(now.note)
        self._show_locals(now, was)
        if not place or (place, now.stand) == (was.place, was.stand):
            return
        if now.stand:
            is_far = not (was.place and was.place.file == place.file and self._shows(place.line))
            self.place_cursor(place.line - 1, reveal=False)
            if is_far:
                self._scroll(place.line - 1 - self.outer_size.height // 3)
            self.reveal(place.line - 1)
        else:
            self.place_cursor(place.line - 1, reveal=False)
            self._scroll(place.line - 2)

    def _shows(self, line: int) -> bool:
        return 0 <= line - 1 - self.scroll_offset.y < self.outer_size.height

    def _scroll(self, top: int) -> None:
        self.scroll_to(y=top, animate=False, force=True, immediate=True)

    def _show_locals(self, now: _Listing, was: _Listing) -> None:
        stand = now.stand
        if bool(stand) != bool(was.stand):
            if self.locals.has_focus:
                self.take_focus()
            self.locals.can_focus = bool(stand)
            for part in (self._rule, self.locals):
                part.set_class(bool(stand), "inside")
        is_news = stand and stand != was.stand and (stand.note or stand.error)
        self.locals.set_rows(now.locals, 0 if is_news else None)
        if stand:
            self._rule.show(stand)

    def chosen(self, row: Row) -> None:
        self.host.request(Perform("editor"))


class _Rule(Canvas):
    _title: Spans = ()

    def show(self, stand: "Stand") -> None:
        is_past = not (stand.live or stand.error or stand.reason == "pause")
        self._title = [("── ", "frame"), ("Locals of ", "dim"), (stand.stack[0].function, "node")]
        self._title += [("  in the past, read-only" * is_past, "accent"), (" ", "")]
        self.refresh()

    def line(self, y: int) -> Strip:
        width = self.look.width
        spans = (*self._title, ("─" * (width - width_of(self._title)), "frame"))
        return drawn(spans, (), width, "", self.look.dark)


def _saved(file: str) -> bytes | None:
    try:
        return Path(file).read_bytes()
    except OSError:
        return None


def _listing(view: Snapshot, place: SourceLine, arrow: str, note: str, width: int) -> _Listing:
    try:
        lines = _highlighted(source_of(place.file, view.inside), Path(place.file).suffix)
    except (OSError, SyntaxError, UnicodeError) as error:
        return _Listing(hint(f"{place.file} cannot be read ({error}).", width))
    marks = {p.line: "◈" if p.condition else "●" for p in view.line_breaks if p.file == place.file}
    digits = max(len(str(len(lines))), 3)

    def row(at: int) -> Row:
        number, is_here = at + 1, at + 1 == place.line
        gutter = [
            (marks.get(number, " "), "bad"),
            (f"{number:{digits}}", "bold accent" if is_here else "faint"),
            (arrow if is_here else " ", {"▶": "bold warn", "✗": "bold bad"}.get(arrow, "accent")),
        ]
        text = "".join(text for text, _ in lines[at])
        return Row([*gutter, *lines[at]], value=text, item=SourceLine(place.file, number))

    note = f"{Path(place.file).name}:{place.line}  {note}"
    return _Listing(LazyRows(len(lines), row), place, note)


@lru_cache(maxsize=8)
def _highlighted(source: bytes, suffix: str) -> list[list[Span]]:
    from importlib.util import decode_source

    from pygments.lexers.javascript import TypeScriptLexer
    from pygments.lexers.python import PythonLexer

    # TypeScript's also reads JavaScript.
    lexer = TypeScriptLexer if suffix.removesuffix("x").endswith(("js", "ts")) else PythonLexer
    lines: list[list[Span]] = [[]]
    for token, text in lexer(stripnl=False, tabsize=4).get_tokens(decode_source(source)):
        role = next((role for name, role in _ROLES.items() if str(token).startswith(name)), "")
        first, *rest = text.split("\n")
        lines[-1].append((first, role))
        lines += [[(part, role)] for part in rest]
    return lines[:-1]
