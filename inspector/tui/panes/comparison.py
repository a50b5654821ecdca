"""Two runs side by side, for the Results tab."""

from collections.abc import Iterator
from itertools import zip_longest
from threading import Event

from inspector.analysis import compare
from inspector.analysis.side_by_side import Parting, headings, side_by_side
from inspector.debugger.position import Position, whole
from inspector.debugger.stepping import branch_through
from inspector.history import History
from inspector.history.wording import counted, what_happened
from inspector.tui.lines import Row
from inspector.tui.panes.diff import change_rows
from inspector.tui.panes.messages import ROLES
from inspector.tui.panes.pane import hint
from inspector.tui.spans import Span, Spans, fit, wrap
from inspector.values import message_line, one_line
from inspector.values.conversation import passages
from inspector.values.messages import Message

_MOST_LINES = 8
_INDENT = [(" " * 6, "")]
_PASSAGES = {"call": "key", "failure": "bad", "note": "dim"}


def comparison_rows(here: Position, base: Position | None, _: Event, width: int) -> Iterator[Row]:
    """With no `base`, `here` is a fork, and is compared with its origin."""
    if base is None:
        origin = here.history.origin
        assert origin
        other = History(here.history.opened_in, origin.thread)
        base = Position(other, other.by_id.get(origin.checkpoint, other.head))
    return _comparison(_run_through(base), _run_through(here), width)


def _run_through(position: Position) -> compare.Run:
    history = whole(position.history)
    return compare.Run(history, branch_through(history, history.stack(position.checkpoint)[0])[-1])


def _comparison(left: compare.Run, right: compare.Run, width: int) -> Iterator[Row]:
    """Conversations come first, where there are any that differ: they are the news."""
    titles = headings(left, right)
    of_calls, conversations, others = side_by_side(left, right, compare.compare_ends(left, right))
    yield from change_rows(of_calls, width)
    for parting in conversations:
        yield from _parting_rows(parting, titles, width)
    if not conversations:
        yield from _step_rows(left, right, titles, width)
    if others.changes:
        yield Row(
            [("The other values at their ends" if conversations else "At their ends", "bold")]
        )
        yield from change_rows(others.changes, width)
    if conversations:
        yield Row([("Step by step", "bold")])
        yield from _step_rows(left, right, titles, width)


def _parting_rows(parting: Parting, titles: tuple[str, str], width: int) -> Iterator[Row]:
    digits = len(str(max(len(parting.left), len(parting.right))))
    column = (width - digits - 6) // 2

    def line(lead: Span, left: Spans, right: Spans) -> Spans:
        return [*fit([lead], digits + 3), *fit(left, column), (" │ ", "faint"), *right]

    yield Row(line(("", ""), [(titles[0], "bold")], [(titles[1], "bold")]))
    if parting.shared:
        verb = "is" if parting.shared == 1 else "are"
        same = f"{'':{digits + 3}}{counted(parting.shared, 'message')} {verb} the same"
        yield Row(
            [(same, "dim"), (f" in {parting.channel}" * (parting.channel != "messages"), "dim")]
        )
    for pair in parting.pairs():
        lead = (f"{'=' if pair.alike else '≠'} {pair.position}", "dim" if pair.alike else "warn")
        message = pair.right or pair.left
        sides = (_cell(side, column, pair.alike) for side in (pair.left, pair.right))
        for left, right in zip_longest(*sides, fillvalue=()):
            yield Row(line(lead, left, right), value=message and message.fields)
            lead = ("", "")
    if change := parting.first_change:
        yield Row([("The first difference", "bold")])
        yield from change_rows([change], width)


def _cell(message: Message | None, width: int, is_alike: bool) -> list[list[Span]]:
    """What both said takes one line. Reasoning gives way to what was done."""
    if message is None:
        return []
    lead: Spans = [
        (f"{message.role:6}", "dim" if is_alike else f"bold {ROLES.get(message.role, '')}")
    ]
    if is_alike:
        return [[*lead, (message_line(message, width), "dim")]]
    lines: list[list[Span]] = []
    for kind, text in passages(message):
        if kind == "reasoning":
            found = [[*lead, (f"∴ {one_line(text, width)}", "dim")]]
        else:
            part = text[: (_MOST_LINES + 1) * width].strip()
            found = wrap([(part, _PASSAGES.get(kind, ""))], width, _INDENT, lead)
        lines += found[:_MOST_LINES] + [[*_INDENT, ("…", "dim")]] * (len(found) > _MOST_LINES)
        lead = _INDENT
    return lines


def _step_rows(
    left: compare.Run, right: compare.Run, titles: tuple[str, str], width: int
) -> Iterator[Row]:
    column = min((width - 8) // 3, 44)

    def cell(text: str, role: str) -> list[Span]:
        return [*fit([(text, role)], column - 1), (" ", "")]

    yield Row([("        ", ""), *cell(titles[0], "bold"), *cell(titles[1], "bold")])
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
        word = "diverges: " if row.channels else "diverges"
        spans += [(word * row.diverges, "bold warn"), (" ".join(row.channels), "key")]
        run, side = (right, row.right) if row.right else (left, row.left)
        yield Row(spans, position=side and Position(run.history, side.checkpoint))
    if not diverged:
        yield from hint(f"All {counted(len(shared), 'step')} are the same.", width)
