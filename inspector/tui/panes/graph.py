"""The Graph pane: boxes and arrows, marked with where the cursor is."""

from bisect import bisect_right
from collections.abc import Collection, Mapping
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.strip import Strip

from inspector.analysis.shape import END, START, Node, Shape, observing, without_middleware
from inspector.debugger.source import agents_on_the_way, shape_of
from inspector.debugger.state import State
from inspector.errors import Refusal
from inspector.history import History
from inspector.tui.canvas import strip
from inspector.tui.host import SelectNode, VisitNode
from inspector.tui.lanes import Lane
from inspector.tui.panes.pane import Pane, Snapshot
from inspector.tui.typesetting import hint
from inspector.views.rows import Row, Span

_MOST_HOOKS = 30
_HEAVY = str.maketrans("─│┌┐└┘╭╮╰╯┬┴├┤", "━┃┏┓┗┛┏┓┗┛┯┷┠┨")
_MARKS = {"next": "▶", "failed": "✗", "waits": "‖", "ran": "✓"}
_ROLES = {"next": "bold accent", "failed": "bold bad", "waits": "bold warn", "ran": "good"}


class _Picture(NamedTuple):
    shape: Shape
    lines: list[tuple[Span, ...]]
    width: int
    boxes: Mapping[str, Region]
    centre: str | None
    """The node to keep in view."""
    folded: int


class GraphPane(Pane):
    label = "Graph"
    BINDINGS = [Binding("left", "move(-1)", show=False), Binding("right", "move(1)", show=False)]

    def __init__(self) -> None:
        super().__init__("graph")
        self._observed: tuple[tuple[str, tuple[str, ...]], Shape] | None = None
        self._observing: tuple[History, tuple[str, ...]] | None = None
        self._picture: _Picture | None = None
        self._selected: str | None = None

    def follow(self, state: State) -> None:
        self._selected = state.node

    def prepare(self, view: Snapshot) -> None:
        history, path = view.position.history, view.position.path
        if self._observing != (history, path):
            self._observing = history, path

            def seen(shapes: list[Shape]) -> None:
                self._observed = (history.thread, path), shapes[-1]
                self.host.rebuild()

            self.host.jobs.stream(Lane.SHAPE, lambda _: observing(history, path), seen)

    def build(self, view: Snapshot, width: int) -> _Picture | list[Row]:
        observed = self._observed
        if not observed or observed[0] != (view.position.thread, view.position.path):
            return hint("Reading the run…", width)
        try:
            agents = agents_on_the_way(view.position)
            shape = shape_of(view.graph, view.position.path, observed[1], agents)
            return _paint(shape, view, width)
        except Refusal as refusal:
            return hint(str(refusal), width)

    def show(self, built: _Picture | list[Row]) -> None:
        was, self._picture = self._picture, built if isinstance(built, _Picture) else None
        if not isinstance(built, _Picture):
            self.set_rows(built)
            return
        folded = f", {built.folded} middleware hidden" if built.folded else ""
        self.set_note(("as it ran" if built.shape.observed else "from the code") + folded)
        self.set_rows([Row(line) for line in built.lines])
        if not was or was.width != built.width:
            self.refresh()
        if not was or was[2:] != built[2:]:
            self.reveal(0)

    def _extent(self) -> Size:
        return Size(self._picture.width if self._picture else 0, self.rows.size)

    def reveal(self, row: int) -> None:
        """Scroll to the node in focus, whatever the row."""
        if self._picture and (box := self._picture.boxes.get(self._picture.centre or "")):
            around = min(max((self.outer_size.height - box.height) // 2, 0), 3)
            region = box.grow((around, 2, around, 2))
            self.scroll_to_region(region, animate=False, force=True, immediate=True)

    @property
    def _margin(self) -> int:
        used = self._picture.width if self._picture else 0
        return max((self.look.width - used) // 2, 0)

    def line(self, y: int) -> Strip:
        if not self._picture:
            return super().line(y)
        width, _, (left, top), _, dark = self.look
        line = self._picture.lines[top + y] if top + y < len(self._picture.lines) else ()
        return _cropped(line, self._margin, left, width, dark)

    @property
    def selected(self) -> Row | None:
        picture = self._picture
        name = picture and picture.centre
        return Row((), node=name, value=name) if name else None

    def action_move(self, rows: int) -> None:
        if picture := self._picture:
            boxes = picture.boxes
            names = sorted(boxes.keys() - {START, END}, key=lambda n: (boxes[n].y, boxes[n].x))
            current = self._selected or picture.centre
            at = names.index(current) + rows if current in names else 0
            if names:
                self.host.request(SelectNode(names[max(0, min(at, len(names) - 1))]))

    def chosen(self, row: Row) -> None:
        nodes = self._picture.shape.nodes if self._picture else ()
        if node := next((node for node in nodes if node.name == row.node), None):
            self.host.request(VisitNode(node))

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()
        if self._picture and (at := event.get_content_offset(self)):
            x, y = at + self.scroll_offset
            for name, box in self._picture.boxes.items():
                if box.contains(x - self._margin, y) and name not in (START, END):
                    self.chosen(Row((), node=name))


@lru_cache(maxsize=512)
def _cropped(line: tuple[Span, ...], margin: int, left: int, width: int, dark: bool) -> Strip:
    padded = [(" " * margin, ""), *line, (" " * (left + width), "")]
    return strip(padded, "", dark).crop(left, left + width)


def _states(view: Snapshot, drawn: Collection[str]) -> dict[str, str]:
    history, checkpoint = view.position
    states = dict.fromkeys(history.step(checkpoint).ran, "ran")
    states.update((task.name, "failed") for task in history.makers(checkpoint) if task.failed)
    states.update(
        (name, "next") for name in _next_drawn(view, drawn) if states.get(name) != "failed"
    )
    status = history.status(checkpoint)
    if status.node:
        waiting = [t.name for t in history.tasks(checkpoint) if t.interrupts and not t.finished]
        states.update(dict.fromkeys(waiting, "waits"))
        states[status.node] = "failed" if status.name == "error" else "waits"
    return {name: state for name, state in states.items() if name in drawn}


def _next_drawn(view: Snapshot, drawn: Collection[str]) -> list[str]:
    """Return the nodes that are next, looking past hidden middleware in the recording."""
    history, at = view.position
    for _ in range(_MOST_HOOKS):
        due = [task.name for task in history.tasks(at) if task.due]
        if not due or any(name in drawn for name in due) or len(history.children(at)) != 1:
            break
        at = history.children(at)[0]
    return due


def _paint(whole: Shape, view: Snapshot, width: int) -> _Picture:
    from inspector.tui.drawing import draw

    def is_watched(name: str) -> bool:
        return any(point.watches_node(view.position.path, name) for point in view.saved.breakpoints)

    shape = whole if view.unfolded else without_middleware(whole, is_watched)
    drawing = draw(shape, width)
    cells = [list(row) for row in drawing.cells]
    roles = [["dim"] * len(row) for row in cells]
    for taken in (False, True):
        for edge in shape.edges:
            if edge.taken is taken:
                for x, y in drawing.edges.get((edge.source, edge.target), ()):
                    roles[y][x] = "dim" if taken else "faint"
    states = _states(view, drawing.boxes)
    boxes = {name: Region(*box) for name, box in drawing.boxes.items()}
    for node in shape.nodes:
        _paint_box(cells, roles, boxes[node.name], node, states.get(node.name), view)
    lines = list(map(_runs, map(tuple, cells), map(tuple, roles)))
    ahead = [name for name, state in states.items() if state != "ran"]
    centre = view.node if view.node in boxes else next(iter(ahead or states), None)
    return _Picture(shape, lines, drawing.width, boxes, centre, len(whole.nodes) - len(shape.nodes))


def _paint_box(
    cells: list[list[str]],
    roles: list[list[str]],
    box: Region,
    node: Node,
    state: str | None,
    view: Snapshot,
) -> None:
    role = _ROLES.get(state or "", "" if node.visits and node.name != START else "dim")
    left, top, right, bottom = box.corners
    for y in range(top, bottom):
        roles[y][left:right] = [role] * box.width
        is_inner = top < y < bottom - 1
        if is_inner and view.node == node.name:
            roles[y][left + 1 : right - 1] = [f"{role} cursor"] * (box.width - 2)
        if state not in (None, "ran"):
            for x in (left, right - 1) if is_inner else range(left, right):
                cells[y][x] = cells[y][x].translate(_HEAVY)
    if state:
        cells[box.y][box.right - 1] = _MARKS[state]
    if any(point.watches_node(view.position.path, node.name) for point in view.saved.breakpoints):
        cells[box.y][box.x], roles[box.y][box.x] = "●", "bad"
    if node.visits > 1 and node.name != START:
        so_far = bisect_right(node.made, view.position.checkpoint.id)
        tally = next(
            (t for t in (f"{so_far}/{node.visits}", f"×{node.visits}") if len(t) < box.width), ""
        )
        cells[box.bottom - 1][box.right - len(tally) : box.right] = tally


@lru_cache(maxsize=512)
def _runs(cells: tuple[str, ...], roles: tuple[str, ...]) -> tuple[Span, ...]:
    runs = groupby(zip(cells, roles, strict=True), key=lambda pair: pair[1])
    return tuple(("".join([cell for cell, _ in run]), role) for role, run in runs)
