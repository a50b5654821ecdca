"""Two runs side by side, for the Results tab."""

from collections.abc import Iterator
from threading import Event

from inspector.analysis import compare
from inspector.debugger.position import Position, whole
from inspector.debugger.stepping import branch_through
from inspector.history import History
from inspector.history.wording import counted, what_happened
from inspector.tui.lines import Row
from inspector.tui.panes.diff import change_rows
from inspector.tui.panes.pane import hint
from inspector.tui.spans import Span, fit


def comparison_rows(here: Position, base: Position | None, _: Event, width: int) -> Iterator[Row]:
    """With no `base`, `here` is a fork, and is compared with its origin."""
    if base is None:
        origin = here.history.origin
        assert origin
        other = History(here.history.db, origin.thread)
        base = Position(other, other.by_id.get(origin.checkpoint, other.head))
    return _comparison(_run_through(base), _run_through(here), width)


def _run_through(position: Position) -> compare.Run:
    history = whole(position.history)
    return compare.Run(history, branch_through(history, history.stack(position.checkpoint)[0])[-1])


def _comparison(left: compare.Run, right: compare.Run, width: int) -> Iterator[Row]:
    column = min((width - 8) // 3, 36)

    def cell(text: str, role: str) -> list[Span]:
        return [*fit([(text, role)], column - 1), (" ", "")]

    yield Row(
        [("        ", ""), *cell(left.history.thread, "bold"), *cell(right.history.thread, "bold")]
    )
    diverged = False
    shared: list[int] = []
    for row in compare.compare_steps(left, right):
        if not (diverged or row.diverges):
            shared.append(row.step)
            continue
        if shared and not diverged:
            yield Row([(f"        steps {shared[0]} to {shared[-1]} are the same", "dim")])
        diverged = True
        role = "warn" if row.nodes_differ else "node" if row.differs else "dim"
        spans = [
            ("▶" if row.diverges else "≠" if row.differs else " ", "warn"),
            (f"{row.step:5}  ", "dim"),
        ]
        for side in (row.left, row.right):
            spans += cell(what_happened(side.step), role) if side else cell("—", "faint")
        spans += [("diverges: " * row.diverges, "bold warn"), (" ".join(row.channels), "key")]
        run, side = (right, row.right) if row.right else (left, row.left)
        yield Row(spans, position=side and Position(run.history, side.checkpoint))
    if not diverged:
        yield from hint(f"All {counted(len(shared), 'step')} are the same.", width)
    if changes := compare.compare_ends(left, right).changes:
        yield Row([("At their ends", "bold")])
        yield from change_rows(changes, width)
