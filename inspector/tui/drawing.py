"""A graph's shape as boxes and arrows in terminal cells. The only module that uses termaid."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, compress, pairwise
from typing import NamedTuple

from rich.cells import cell_len, chop_cells, split_graphemes
from termaid.graph import model
from termaid.graph.shapes import NodeShape
from termaid.renderer.charset import UNICODE
from termaid.renderer.draw import _draw
from termaid.routing.router import layout_and_route

from inspector.analysis.shape import END, START, Shape
from inspector.errors import Refusal
from inspector.values import printable

MAX_NODES = 300
MAX_EDGES = 400
SUBGRAPH_MARK = "▸"

# Names wrap at the first of these widths that lets the drawing fit.
_LABEL_WIDTHS = (24, 16, 11)
_BETWEEN_WORDS = re.compile(r"(?<=[\s_./:-])(?![\s_./:▸-])|(?<=[a-z])(?=[A-Z])")
_LABEL_LINES = 6
# Past this many edges a layout takes long enough that only one is tried.
_FEW_EDGES = 30
# With a smaller gap, lines turn in the row of the arrowheads. Spare cells are squeezed out later.
_GAP = 4
_TERMINALS = {START: "start", END: "end"}

Point = tuple[int, int]
"""A cell's column and row."""

_Label = tuple[str, str]
_Link = tuple[str, str, bool]


class Box(NamedTuple):
    """A node's rectangle, border included."""

    x: int
    y: int
    width: int
    height: int

    def contains(self, x: int, y: int) -> bool:
        return self.x <= x < self.x + self.width and self.y <= y < self.y + self.height


@dataclass(frozen=True)
class Drawing:
    cells: tuple[tuple[str, ...], ...]
    """`cells[y][x]`, all rows equally long. The cell after a wide character is empty."""
    boxes: Mapping[str, Box]
    edges: Mapping[tuple[str, str], frozenset[Point]]
    """By source and target, outside the boxes. Edges that meet share cells."""

    @property
    def width(self) -> int:
        return len(self.cells[0]) if self.cells else 0

    @property
    def height(self) -> int:
        return len(self.cells)

    @property
    def lines(self) -> list[str]:
        return ["".join(row) for row in self.cells]

    def node_at(self, x: int, y: int) -> str | None:
        return next((name for name, box in self.boxes.items() if box.contains(x, y)), None)


def draw(shape: Shape, width: int = 48) -> Drawing:
    """Draw top-down, wrapping names to stay within `width` where that is enough.

    Visits and taken edges do not move anything, so drawing the same graph again costs nothing.
    """
    if len(shape.nodes) > MAX_NODES or len(shape.edges) > MAX_EDGES:
        raise Refusal(
            f"This graph has {len(shape.nodes):,} nodes and {len(shape.edges):,} edges; up to"
            f" {MAX_NODES} nodes and {MAX_EDGES} edges can be drawn.",
            "Save it as Mermaid instead.",
        )
    labels = tuple((node.name, _label(node.name, node.subgraph)) for node in shape.nodes)
    links = tuple((edge.source, edge.target, edge.conditional) for edge in shape.edges)
    if not labels:
        return Drawing((), {}, {})
    if len(links) > _FEW_EDGES:
        return _lay_out(labels, links, _LABEL_WIDTHS[1])
    for label_width in _LABEL_WIDTHS:
        # termaid keeps siblings in the order given, and a loop often crosses in only one of them.
        both = (_lay_out(labels, links, label_width), _lay_out(labels, links, label_width, True))
        drawing = min(both, key=lambda d: (d.width > width, _crossings(d)))
        if drawing.width <= width:
            return drawing
    # It has to scroll anyway, so the names may as well stay readable.
    return _lay_out(labels, links, _LABEL_WIDTHS[1])


def _label(name: str, subgraph: bool) -> str:
    longest = _LABEL_WIDTHS[0] * _LABEL_LINES
    if len(name) > longest:
        name = f"{name[: longest // 2]}…{name[-longest // 2 :]}"
    text = _TERMINALS.get(name) or printable(name).strip() or '""'
    return f"{text} {SUBGRAPH_MARK}" if subgraph else text


def _wrap(label: str, width: int) -> list[str]:
    """Break a name between its words. A word is cut only if it is too long to be one."""
    lines: list[str] = []
    for word in _BETWEEN_WORDS.split(label):
        for part in chop_cells(word, _LABEL_WIDTHS[0]):
            if lines and cell_len((lines[-1] + part).rstrip()) <= width:
                lines[-1] += part
            else:
                lines.append(part)
    lines = [line.rstrip() for line in lines]
    if len(lines) > _LABEL_LINES:
        # Generated names tend to differ at the end.
        return [*lines[: _LABEL_LINES - 2], "…", lines[-1]]
    return lines or [""]


def _crossings(drawing: Drawing) -> int:
    return sum(row.count("┼") for row in drawing.cells)


@lru_cache(maxsize=64)
def _lay_out(
    labels: tuple[_Label, ...], links: tuple[_Link, ...], label_width: int, mirrored: bool = False
) -> Drawing:
    texts = {name: _wrap(label, label_width) for name, label in labels}
    graph = _termaid_graph(texts, links, mirrored)
    layout, routes = layout_and_route(graph, 2, 0, _GAP, _LABEL_WIDTHS[0], True)
    canvas = _draw(graph, layout, routes, [], {}, UNICODE, True, True, None)
    grid = [[canvas.get(y, x) for x in range(canvas.width)] for y in range(canvas.height)]

    names = list(texts)
    boxes = {
        names[int(number)]: Box(place.draw_x, place.draw_y, place.draw_width, place.draw_height)
        for number, place in layout.placements.items()
    }
    for name, box in boxes.items():
        _write_label(grid, box, texts[name])
    edges = {
        (names[int(route.edge.source)], names[int(route.edge.target)]): route.draw_path
        for route in routes
    }
    return _squeezed(grid, boxes, edges)


def _termaid_graph(
    texts: Mapping[str, list[str]], links: Sequence[_Link], mirrored: bool
) -> model.Graph:
    """Build termaid's graph of numbers and filler, so that no name is taken for its syntax."""
    numbers = {name: str(number) for number, name in enumerate(texts)}
    graph = model.Graph()
    for name, lines in texts.items():
        filler = "\n".join(["x" * max(1, *map(cell_len, lines))] * len(lines))
        outline = NodeShape.ROUNDED if name in _TERMINALS else NodeShape.RECTANGLE
        graph.add_node(model.Node(numbers[name], filler, outline))
    for source, target, conditional in reversed(links) if mirrored else links:
        style = model.EdgeStyle.DOTTED if conditional else model.EdgeStyle.SOLID
        graph.add_edge(model.Edge(numbers[source], numbers[target], style=style))
    if mirrored:
        graph.node_order[1:] = graph.node_order[:0:-1]
    return graph


def _write_label(grid: list[list[str]], box: Box, lines: list[str]) -> None:
    inner = box.width - 2
    above = (box.height - 2 - len(lines)) // 2
    for row in range(box.height - 2):
        line = lines[row - above] if 0 <= row - above < len(lines) else ""
        cells = [" "] * ((inner - cell_len(line)) // 2)
        for start, end, cell_width in split_graphemes(line)[0]:
            if cell_width:
                cells += [line[start:end], *[""] * (cell_width - 1)]
        grid[box.y + 1 + row][box.x + 1 : box.x + 1 + inner] = (cells + [" "] * inner)[:inner]


def _squeezed(
    grid: list[list[str]],
    boxes: Mapping[str, Box],
    paths: Mapping[tuple[str, str], Sequence[Point]],
) -> Drawing:
    """Return the drawing without margins, or rows and columns that only make lines longer."""
    box_rows = {y for box in boxes.values() for y in range(box.y, box.y + box.height)}
    box_columns = {x for box in boxes.values() for x in range(box.x, box.x + box.width)}
    keep_row = _needed(grid, box_rows, spare=" │", spare_if_repeated=" │┆")
    keep_column = _needed(list(zip(*grid, strict=True)), box_columns, "", " ─┄")
    new_y, new_x = [0, *accumulate(keep_row)], [0, *accumulate(keep_column)]
    return Drawing(
        tuple(tuple(compress(row, keep_column)) for row in compress(grid, keep_row)),
        {name: box._replace(x=new_x[box.x], y=new_y[box.y]) for name, box in boxes.items()},
        {
            ends: frozenset(
                (new_x[x], new_y[y])
                for x, y in _between_ends(path)
                if keep_column[x] and keep_row[y]
            )
            for ends, path in paths.items()
        },
    )


def _needed(
    strips: Sequence[Sequence[str]], boxed: set[int], spare: str, spare_if_repeated: str
) -> list[bool]:
    """Return for each row, or each column, whether it shows more than the spare characters."""
    used = [n for n, strip in enumerate(strips) if set(strip) != {" "}]
    return [
        n in boxed
        or (
            used[0] <= n <= used[-1]
            and not set(strip) <= set(spare_if_repeated if strip == strips[n - 1] else spare)
        )
        for n, strip in enumerate(strips)
    ]


def _between_ends(corners: Sequence[Point]) -> Iterator[Point]:
    """Yield a path's cells, but for its first and last, which lie on the borders of boxes."""
    for (x1, y1), (x2, y2) in pairwise(corners):
        for x in range(min(x1, x2), max(x1, x2) + 1):
            for y in range(min(y1, y2), max(y1, y2) + 1):
                if (x, y) not in (corners[0], corners[-1]):
                    yield x, y
