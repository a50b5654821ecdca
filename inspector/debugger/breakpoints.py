"""Where breakpoints stop, in a recording and in a live run alike."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from inspector.analysis.expressions.expression import (
    Expression,
    ExpressionError,
    NoValue,
    TooCostly,
)
from inspector.analysis.expressions.spelling import check_path
from inspector.cancel import NEVER, Cancel
from inspector.debugger.position import Position
from inspector.debugger.saved import Breakpoint
from inspector.debugger.stepping import execution_order, previous
from inspector.errors import Refusal
from inspector.history import Checkpoint, History, Step, graph_path
from inspector.history.wording import names
from inspector.values import format_path, parse_path, preview, same
from inspector.values.questions import question_line


class Stop(NamedTuple):
    checkpoint: Checkpoint
    reason: str
    hit: bool = True


def parse_breakpoint(text: str, history: History, nodes: Iterable[str] = ()) -> Breakpoint:
    """Read a breakpoint: a node, `outer/inner`, a path, a condition, `errors` or `interrupts`.

    `nodes` are those that the code has, beyond the ones in the recording.
    """
    *within, node = text.split("/")
    known = {*nodes, *_recorded_nodes(history)}
    if text in known:
        return Breakpoint("node", text)
    if node in known and known.issuperset(within):
        return Breakpoint("node", node, tuple(within))
    if text in ("errors", "interrupts"):
        return Breakpoint("error" if text == "errors" else "interrupt")
    source = text.removesuffix(" changes")
    if source != text or not any(mark in source.partition("[")[0] for mark in " <>=!("):
        try:
            path = parse_path(source)
        except Refusal:
            path = ()
        if path and (source != text or format_path(path) == source):
            return Breakpoint("change", format_path(path))
    return Breakpoint("condition", Expression(text).source)


def check_names(point: Breakpoint, history: History) -> None:
    """Raise `UnknownName` for a channel or a field that is nowhere in the thread."""
    if point.kind == "condition":
        Expression(point.text).check(history)
    elif point.kind == "change":
        check_path(history, parse_path(point.text))


def _recorded_nodes(history: History) -> Iterator[str]:
    ends = {graph_path(c.ns): c for c in history.checkpoints}
    for path, end in ends.items():
        yield from (*path, *history.record(end).nodes(), *history.step(end).next)
    sampled = history.checkpoints[:: max(len(history.checkpoints) // 500, 1)]
    for checkpoint in history.walk(sampled):  # A Send's target leaves no other trace.
        yield from (send["node"] for send in history.record(checkpoint).sends())


class BreakpointSet:
    """Says why the debugger stops at a checkpoint, if it does.

    A node stops it before it runs. A condition stops it where it becomes true, so that reverse
    continue finds the step where a value went bad, and not each step at which it still was.
    """

    def __init__(self, breakpoints: Iterable[Breakpoint]) -> None:
        self.points = [point for point in breakpoints if point.enabled]
        self._conditions = {p: Expression(p.text) for p in self.points if p.kind == "condition"}
        self._paths = {p: parse_path(p.text) for p in self.points if p.kind == "change"}
        self._guards = {p: Expression(p.when) for p in self.points if p.when}

    def reason(self, history: History, at: Checkpoint) -> str | None:
        step = history.step(at)
        if step.source == "input" and at.ns:
            return None
        for point in self.points:
            if found := self._reason(point, history, at, step):
                holds = _truth(self._guards[point], history, at) if point.when else True
                if holds:
                    return found if holds is True else f"{point.when} fails: {holds}"
        return None

    def _reason(
        self, point: Breakpoint, history: History, at: Checkpoint, step: Step
    ) -> str | None:
        if point.kind == "checkpoint":
            return "this step has a breakpoint" if at.id == point.text else None
        if point.kind in ("error", "interrupt"):
            return _trouble(history, at, point.kind)
        if point.kind != "node":
            found = self._value_reason(point, history, at, step.changed)
            return f"{found}, by {names(step.ran)}" if found and step.ran else found
        if not any(point.watches_node(graph_path(at.ns), node) for node in step.next):
            return None
        if point.tool:
            from inspector.debugger.focus import will_call

            is_called = will_call(Position(history, at), point.text, point.tool)
            return f"{point.tool} is next" if is_called else None
        return f"{point} is next"

    def _value_reason(
        self, point: Breakpoint, history: History, at: Checkpoint, changed: list[str]
    ) -> str | None:
        before = previous(history, at)
        if before and at.ns and history.record(before).source == "input":
            before = history.caller(at)  # What a subgraph is handed is no change.
        if path := self._paths.get(point):
            if path[0] not in changed or before is None:
                return None
            old, new = history.value_at(before, path), history.value_at(at, path)
            return (
                None if same(old, new) else f"{point.text}: {preview(old, 30)} → {preview(new, 30)}"
            )
        condition = self._conditions[point]
        if not changed or ("state" not in condition.names and condition.names.isdisjoint(changed)):
            return None
        now = _truth(condition, history, at)
        if now and now != (before and _truth(condition, history, before)):
            return f"{point.text} became true" if now is True else f"{point.text} fails: {now}"
        return None


def _truth(condition: Expression, history: History, at: Checkpoint) -> bool | str:
    """Return whether a condition holds, or else its error's text, which must not pass for false."""
    try:
        return bool(condition.evaluate(history, at))
    except NoValue:
        return False
    except TooCostly:
        raise
    except ExpressionError as error:
        return error.cause


def _trouble(history: History, at: Checkpoint, kind: str) -> str | None:
    # A subgraph's error or question is stored again by each of its callers.
    callers = {call.node for call in history.calls(at) if _has_stopped(history, call.checkpoints)}
    for task in history.tasks(at):
        if task.name in callers:
            continue
        if kind == "error" and task.error is not None:
            return f"{task.name} failed: {task.error}"
        if kind == "interrupt" and task.interrupts:
            return f"{task.name} asked {question_line(task.interrupts[0].value, 60)}"
    return None


def _has_stopped(history: History, line: list[Checkpoint]) -> bool:
    return any(t.error is not None or t.interrupts for c in line for t in history.tasks(c))


def continue_from(
    position: Position,
    breakpoints: Iterable[Breakpoint],
    *,
    backwards: bool = False,
    cancel: Cancel = NEVER,
) -> Stop:
    """Return the next hit along the cursor's branch, subgraphs included, or else its end."""
    history, start = position
    order = execution_order(history, start)
    at = order.index(start)
    ahead = order[:at][::-1] if backwards else order[at + 1 :]
    active = BreakpointSet(breakpoints)
    needs_writes = any(point.kind in ("error", "interrupt") for point in active.points)
    for checkpoint in history.walk(ahead if active.points else [], writes=needs_writes):
        if cancel.is_set():
            break
        if reason := active.reason(history, checkpoint):
            return Stop(checkpoint, reason)
    end = order[0] if backwards else history.stack(order[-1])[0]
    missed = "No breakpoint was hit" if active.points else "No breakpoint is set"
    return Stop(end, f"{missed}: this is the {'start' if backwards else 'end'}.", hit=False)
