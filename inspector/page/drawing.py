"""Where the boxes and arrows of a graph go, in a picture that reads from top to bottom."""

from collections import defaultdict
from statistics import fmean
from typing import NamedTuple

from inspector.analysis.shape import END, Shape

HEIGHT = 28
_LETTER, _PADDING, _ACROSS, _DOWN, _BOW = 7.3, 22, 16, 30, 22


class NodeBox(NamedTuple):
    name: str
    label: str
    x: float
    """Of its middle."""
    y: int
    """Of its top."""
    width: float


class Arrow(NamedTuple):
    source: str
    target: str
    path: str
    conditional: bool


class GraphLayout(NamedTuple):
    boxes: list[NodeBox]
    arrows: list[Arrow]
    left: float
    width: float
    height: int


def draw(shape: Shape, labels: dict[str, str]) -> GraphLayout:
    """Return a graph laid out in rows. An arrow that skips a row or leads back bows outwards."""
    sources = defaultdict(list)
    for edge in shape.edges:
        sources[edge.target].append(edge.source)
    boxes: dict[str, NodeBox] = {}

    def above(name: str) -> float:
        return fmean([boxes[source].x for source in sources[name] if source in boxes] or [0])

    rows = _rows(shape, sources)
    for number, row in enumerate(rows):
        widths = {name: len(labels[name]) * _LETTER + _PADDING for name in sorted(row, key=above)}
        x = -(sum(widths.values()) + _ACROSS * (len(row) - 1)) / 2
        for name, width in widths.items():
            boxes[name] = NodeBox(
                name, labels[name], x + width / 2, number * (HEIGHT + _DOWN), width
            )
            x += width + _ACROSS
    arrows = [
        Arrow(e.source, e.target, _path(boxes, boxes[e.source], boxes[e.target]), e.conditional)
        for e in shape.edges
        if e.source in boxes and e.target in boxes
    ]
    reach = max((abs(box.x) + box.width / 2 for box in boxes.values()), default=0) + 2 * _BOW
    height = len(rows) * (HEIGHT + _DOWN) - _DOWN
    return GraphLayout(list(boxes.values()), arrows, -reach, 2 * reach, height)


def _rows(shape: Shape, sources: dict[str, list[str]]) -> list[list[str]]:
    """Put each node below those that led to it before it first ran. The end comes last."""
    levels: dict[str, int] = {}
    rows = defaultdict(list)
    for name in (node.name for node in shape.nodes):
        earlier = levels if name == END else (each for each in sources[name] if each in levels)
        levels[name] = max((levels[each] + 1 for each in earlier), default=int(bool(levels)))
        rows[levels[name]].append(name)
    return [rows[level] for level in sorted(rows)]


def _path(boxes: dict[str, NodeBox], start: NodeBox, end: NodeBox) -> str:
    if end.y - start.y == HEIGHT + _DOWN:
        top, middle = start.y + HEIGHT, start.y + HEIGHT + _DOWN / 2
        return _curve(start.x, top, start.x, middle, end.x, middle, end.x, end.y)
    side = -1 if end.y > start.y else 1
    first, last = sorted((start.y, end.y))
    passed = (box for box in boxes.values() if first <= box.y <= last)
    outside = side * (max(side * box.x + box.width / 2 for box in passed) + 1.6 * _BOW)
    x1, x2 = (box.x + side * box.width / 2 for box in (start, end))
    y1, y2 = start.y + HEIGHT / 2 + 5 * (start is end), end.y + HEIGHT / 2 - 5 * (start is end)
    return _curve(x1, y1, outside, y1, outside, y2, x2, y2)


def _curve(*coordinates: float) -> str:
    return "M{} {}C{} {} {} {} {} {}".format(*map(round, coordinates))
