"""The small panes that appear when they have something to say: watches, breakpoints, the stack."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from inspector.analysis.story.subagents import subagent
from inspector.cancel import Cancel
from inspector.debugger.saved import Bookmark, Breakpoint
from inspector.debugger.source import SourceLine
from inspector.debugger.stepping import branch_through
from inspector.errors import Refusal
from inspector.history import Checkpoint, History, graph_path
from inspector.history.wording import short_id, step_number
from inspector.tui.host import EditWatch, GoTo, ToggleEnabled
from inspector.tui.lanes import Lane
from inspector.tui.panes.pane import Pane, Snapshot
from inspector.values import MISSING
from inspector.views.rows import Row, Span
from inspector.views.state import value_span

if TYPE_CHECKING:
    from inspector.debugger.watches import Trace

_Traced = tuple[dict[str, int], dict[str, "Trace | Refusal"]]
"""Each checkpoint's place on the branch, and each watch's trace along it."""

_MARKS = {"node": "●", "change": "◆", "condition": "◈", "error": "✗", "interrupt": "‖"}


class WatchPane(Pane):
    label = "Watch"
    chooses_on_click = False

    def __init__(self) -> None:
        super().__init__("watch")
        self._traced: tuple[History, tuple[str, ...], str] | None = None
        self._places: dict[str, int] = {}
        self._traces: dict[str, Trace | Refusal] = {}

    def prepare(self, view: Snapshot) -> None:
        (history, checkpoint), sources = view.position, view.saved.watches
        subject = history, sources, checkpoint.ns
        on_the_line = checkpoint.id in self._places or self.host.jobs.is_running(Lane.TRACES)
        if not sources or (self._traced == subject and on_the_line):
            return
        self._traced = subject

        def work(stop: Cancel) -> Iterator[_Traced]:
            from inspector.analysis.expressions.expression import Expression
            from inspector.debugger.watches import trace

            line = branch_through(history, checkpoint)
            traces: dict[str, Trace | Refusal] = {}
            for source in sources:
                try:
                    expression = Expression(source)
                    expression.check(history)
                    traces[source] = trace(expression, history, line, stop)
                except Refusal as refusal:
                    traces[source] = refusal
            yield {member.id: at for at, member in enumerate(line)}, traces

        def traced(found: list[_Traced]) -> None:
            self._places, self._traces = found[-1]
            self.host.rebuild()

        self.host.jobs.stream(Lane.TRACES, work, traced)

    def build(self, view: Snapshot, width: int) -> list[Row]:
        return [row for source in view.saved.watches for row in self._rows(source, view, width)]

    def _rows(self, source: str, view: Snapshot, width: int) -> Iterator[Row]:
        from inspector.analysis.expressions.expression import Expression, NoValue

        traced, value, remark = self._traces.get(source), MISSING, ""
        try:
            expression = Expression(source)
            value = expression.evaluate(*view.position)
            remark = " (rebuilt)" if expression.rebuilt_at(*view.position) else ""
            shown = value_span(value, max(width - len(source) - 1, width // 2))
        except Refusal as refusal:
            shown = ("no value", "dim") if isinstance(refusal, NoValue) else ("error", "bad")
            traced = traced if isinstance(refusal, NoValue) else refusal
        yield Row([(source, "key"), (remark, "dim")], [shown], key=source, value=value, item=source)
        place = self._places.get(view.position.checkpoint.id)
        below: list[Span] = []
        if isinstance(traced, Refusal):
            below = [(traced.cause, "bad")]
        elif traced and place is not None and place < len(traced.changes):
            marks, at = traced.marks(width - 1), traced.cell_of(place, width - 1)
            here = marks[at : at + 1].replace(" ", "·")
            below = [(marks[:at], "dim"), (here, "bold accent"), (marks[at + 1 :], "dim")]
        yield Row([(" ", ""), *below], value=value, item=source)

    def chosen(self, row: Row) -> None:
        self.host.request(EditWatch(row.item))


class BreakpointsPane(Pane):
    label = "Breakpoints"

    def build(self, view: Snapshot, width: int) -> list[Row]:
        rows = [
            Row([(f"{_MARKS[p.kind]} ", "bad"), (str(p), "")], value=str(p), item=p)
            if p.enabled
            else Row([(f"○ {p}", "dim")], value=str(p), item=p)
            for p in view.saved.breakpoints
        ]
        for point in view.line_breaks:
            text = f"{os.path.basename(point.file)}:{point.line}"
            text += f" if {point.condition}" * bool(point.condition)
            mark = _MARKS["condition" if point.condition else "node"]
            rows.append(Row([(f"{mark} ", "bad"), (text, "")], value=text, item=point))
        rows += [
            Row(
                [("⚑ ", "warn"), (b.note, ""), (f"  {short_id(b.thread)}", "dim")],
                value=b.note,
                item=b,
            )
            for b in view.saved.bookmarks
        ]
        return rows

    def chosen(self, row: Row) -> None:
        if isinstance(row.item, Bookmark):
            self.host.request(GoTo(row.item.thread, row.item.checkpoint))
        elif isinstance(row.item, Breakpoint):
            self.host.request(ToggleEnabled(row.item))


class StackPane(Pane):
    label = "Call stack"

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self._names: dict[str, str] = {}
        """By namespace, for the frames in sight: naming a subagent reads its whole run."""

    def build(self, view: Snapshot, width: int) -> list[Row]:
        history, checkpoint = view.position
        frames, known = history.stack(checkpoint), self._names
        names = self._names = {at.ns: known.get(at.ns) or _name(history, at) for at in frames}
        lines = view.inside.stand.stack if view.inside and view.inside.stand else ()
        top = None if lines else checkpoint
        calls = [
            Row(
                [("  " if level else "▶ ", "bold accent"), (line.function, "node")],
                [(f"{os.path.basename(line.file)}:{line.line}", "dim")],
                item=SourceLine(line.file, line.line),
            )
            for level, line in enumerate(lines)
        ]
        return calls + [
            Row(
                [("▶ " if frame is top else "  ", "bold accent"), (names[frame.ns], "node")],
                [(f"step {step_number(history.record(frame).step)}", "dim")],
                position=view.position.to(frame),
            )
            for frame in reversed(frames)
        ]


def _name(history: History, frame: Checkpoint) -> str:
    call = history.call_of(frame)
    return subagent(history, call).name if call else (graph_path(frame.ns) or ["main graph"])[-1]
