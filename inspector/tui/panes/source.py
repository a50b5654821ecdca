"""The Source tab: the code of the node in focus."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from inspector.debugger.source import Place, source_place
from inspector.tui.host import Perform
from inspector.tui.lines import Row
from inspector.tui.panes.pane import Pane, View, hint
from inspector.tui.spans import Span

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
    rows: list[Row]
    place: Place | None = None


class SourcePane(Pane):
    label = "Source"
    chooses_on_click = False
    _place: Place | None = None

    def build(self, view: View, width: int) -> _Listing:
        if view.graph is None:
            return _Listing(hint("No code is loaded. l loads it, which imports your graph.", width))
        if not (place := source_place(view.graph, view.position, view.node)):
            return _Listing(hint("No node with source is selected. Pick one in the graph.", width))
        try:
            lines = _highlighted(Path(place.file).read_bytes())
        except (OSError, SyntaxError, UnicodeError) as error:
            return _Listing(hint(f"{place.file} cannot be read ({error}).", width))
        rows = [
            Row(
                [(f"{number:4} ", "bold accent" if number == place.line else "faint"), *line],
                value="".join(text for text, _ in line),
                item=Place(place.file, number),
            )
            for number, line in enumerate(lines, 1)
        ]
        return _Listing(rows, place)

    def show(self, built: _Listing | list[Row]) -> None:
        rows, place = built if isinstance(built, _Listing) else (built, None)
        self.set_rows(rows)
        self.set_note(f"{Path(place.file).name}:{place.line}  E edits" if place else "")
        if place and place != self._place:
            self.place_cursor(place.line - 1, reveal=False)
            self.scroll_to(y=place.line - 2, animate=False, force=True, immediate=True)
        self._place = place

    def chosen(self, row: Row) -> None:
        self.host.request(Perform("editor"))


@lru_cache(maxsize=8)
def _highlighted(source: bytes) -> list[list[Span]]:
    from importlib.util import decode_source

    from pygments.lexers.python import PythonLexer

    lines: list[list[Span]] = [[]]
    for token, text in PythonLexer(stripnl=False, tabsize=4).get_tokens(decode_source(source)):
        role = next((role for name, role in _ROLES.items() if str(token).startswith(name)), "")
        first, *rest = text.split("\n")
        lines[-1].append((first, role))
        lines += [[(part, role)] for part in rest]
    return lines[:-1]
