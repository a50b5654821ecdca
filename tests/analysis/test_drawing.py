from dataclasses import replace
from itertools import pairwise

import pytest
from rich.cells import cell_len

from inspector.analysis.shape import END, START, Edge, Node, Shape
from inspector.errors import Refusal
from inspector.tui.drawing import MAX_NODES, draw


def shape_of(*edges):
    names = dict.fromkeys(name for edge in edges for name in edge[:2])
    return Shape(tuple(map(Node, names)), tuple(Edge(*edge) for edge in edges))


def inside(drawing, name):
    x, y, width, height = drawing.boxes[name]
    rows = drawing.cells[y + 1 : y + height - 1]
    return "".join("".join(row[x + 1 : x + width - 1]).strip() for row in rows)


def assert_sound(shape, drawing):
    """The rectangles and paths come from termaid's internals: they must match what it drew."""
    assert {cell_len(line) for line in drawing.lines} == {drawing.width}
    for node in shape.nodes:
        x, y, width, height = drawing.boxes[node.name]
        top, bottom = drawing.cells[y], drawing.cells[y + height - 1]
        assert top[x] + top[x + width - 1] + bottom[x] + bottom[x + width - 1] in ("┌┐└┘", "╭╮╰╯")
    on_edges = set()
    for edge in shape.edges:
        cells = drawing.edges[edge.source, edge.target]
        marks = {drawing.cells[y][x] for x, y in cells}
        assert marks & set("▼▲◄►") and " " not in marks
        on_edges |= cells
    for y, row in enumerate(drawing.cells):
        for x, cell in enumerate(row):
            assert cell == " " or ((x, y) in on_edges) != (drawing.node_at(x, y) is not None)


AGENT = shape_of(
    (START, "model"), ("model", "tools", True), ("model", END, True), ("tools", "model")
)


def test_a_loop_is_drawn_without_a_crossing():
    assert [line.rstrip() for line in draw(AGENT).lines] == [
        "╭───────╮",
        "│ start │",
        "╰───┬───╯",
        "    ▼",
        "┌───────┐",
        "│ model │◄───────────╮",
        "└───┬───┘            │",
        "    ┆                │",
        "    ├┄┄┄┄┄┄┄┄┄┄╮     │",
        "    ▼          ▼     │",
        "╭───────╮  ┌───────┐ │",
        "│  end  │  │ tools ├─╯",
        "╰───────╯  └───────┘",
    ]


@pytest.mark.parametrize(
    "shape",
    [
        AGENT,
        shape_of((START, "tick"), ("tick", "tick", True), ("tick", END, True)),
        shape_of(*[edge for n in "abcde" for edge in [("boss", n, True), (n, "boss")]]),
        shape_of(*[(a, b, True) for a in "abcd" for b in "abcd"]),
        shape_of(*pairwise(map(str, range(150)))),
        Shape((Node("alone"),), ()),
    ],
)
def test_rectangles_and_edges_match_the_cells(shape):
    assert_sound(shape, draw(shape))


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("환불_요청", "환불_요청"),
        ("👩‍💻 e\u0301", "👩‍💻 e\u0301"),
        ('a"]-->b<br>', 'a"]-->b<br>'),
        ("[red]`**x**`", "[red]`**x**`"),
        ("\x1b[2J\n", "\\x1b[2J\\n"),
        ("end", "end"),
        (" ", '""'),
    ],
)
def test_any_name_stays_text(name, shown):
    shape = shape_of((START, name), (name, "next"), (name, name, True), ("next", END))
    drawing = draw(shape)
    assert_sound(shape, drawing)
    assert inside(drawing, name) == shown


def test_names_wrap_to_fit_the_pane():
    names = ["HumanInTheLoopMiddleware.after_model", "결제_내역을_확인하고_환불한다"]
    shape = shape_of(*[(START, name) for name in names])
    drawing = draw(shape, width=34)
    assert drawing.width <= 34 < draw(shape, width=80).width
    assert [inside(drawing, name) for name in names] == names
    assert_sound(shape, drawing)


def test_an_endless_name_is_cut_and_says_so():
    name = "x" * 100_000
    assert "…" in inside(draw(shape_of((START, name))), name)


def test_a_subgraph_is_marked():
    assert inside(draw(Shape((Node("checkout", subgraph=True),), ())), "checkout") == "checkout ▸"


def test_visits_move_nothing():
    visited = replace(AGENT, nodes=tuple(replace(node, made=("a", "b")) for node in AGENT.nodes))
    assert draw(visited) is draw(AGENT)


def test_an_empty_graph_is_an_empty_drawing():
    assert draw(Shape((), ())).lines == []


def test_too_large_a_graph_is_refused():
    with pytest.raises(Refusal, match=f"up to {MAX_NODES} nodes"):
        draw(shape_of(*pairwise(map(str, range(MAX_NODES + 1)))))
