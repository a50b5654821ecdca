"""Two runs side by side: their steps, their conversations, and how their final states differ."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby, islice

from inspector.analysis import compare
from inspector.analysis.side_by_side import MessagePair, Parting, SideBySide, headings, side_by_side
from inspector.debugger.position import Position
from inspector.history.wording import counted, names, what_happened
from inspector.values.messages import Message
from inspector.views.change import change_rows, diff_rows
from inspector.views.conversation import ROLES, passage_rows
from inspector.views.rows import BLANK, Row, heading, more, note

_MOST_LINES = 6
_MOST_PAIRS = 30
_MOST_ALIKE = 3
_ROLE = 7


def comparison_rows(left: compare.ComparedRun, right: compare.ComparedRun) -> Iterator[Row]:
    """Yield how two runs' ends differ, and their steps from where they part."""
    titles = headings(left, right)
    pairs = list(compare.compare_steps(left, right))
    parted = next((at for at, pair in enumerate(pairs) if pair.diverges), None)
    pair = None if parted is None else pairs[parted]
    yield note(divergence(pair and pair.step), "", position=pair and _position(pair, left, right))
    yield from end_rows(side_by_side(left, right, compare.compare_ends(left, right)), titles)
    if parted is None:
        return
    yield BLANK
    yield Row(
        lead=[(" step  ", "bold")], columns=[[heading(name)] for name in (*titles, "differs")]
    )
    for pair in pairs[parted:]:
        roles = ["warn" if pair.nodes_differ else "node" if pair.differs else "dim"] * 2 + ["key"]
        cells = [[Row([cell])] for cell in zip(step_cells(pair), roles, strict=True)]
        position = _position(pair, left, right)
        yield Row(lead=[(f"{pair.step:5}  ", "dim")], columns=cells, position=position)


def _position(
    pair: compare.StepPair, left: compare.ComparedRun, right: compare.ComparedRun
) -> Position | None:
    run, side = (right, pair.right) if pair.right else (left, pair.left)
    return side and Position(run.history, side.checkpoint)


def end_rows(ends: SideBySide, titles: tuple[str, str], *, full: bool = False) -> Iterator[Row]:
    """Yield the changes to model calls, the first difference, and how the two ends differ."""
    yield from change_rows(ends.of_calls, full=full)
    if ends.first:
        yield from _first_rows(ends.first, titles, full)
    shown = [(change.old, change.new) for change in ends.first.changes] if ends.first else []
    for parting in ends.conversations:
        yield BLANK
        yield from _parting_rows(parting, titles, full)
        if (change := parting.first_change) and (change.old, change.new) not in shown:
            yield note("the first of these that differs")
            yield from change_rows([change._replace(by=())], full=full)
    if ends.others.changes or not ends.conversations:
        what = "The other values at the end" if ends.conversations else "At the end"
        yield from (BLANK, heading(f"{what}, {' → '.join(titles)}"))
        yield from diff_rows(ends.others, full=full)


def _first_rows(
    first: compare.FirstDifference, titles: tuple[str, str], full: bool
) -> Iterator[Row]:
    within = f" of {'/'.join(first.within)}" if first.within else ""
    yield heading(f"The first difference, at step {first.step}{within}")
    if not first.changes:
        for title, ran in zip(titles, first.ran, strict=True):
            yield note(f"{title} ran {names(ran) or 'nothing'}", "", depth=1)
    yield from change_rows(first.changes, full=full)


def _parting_rows(parting: Parting, titles: tuple[str, str], full: bool) -> Iterator[Row]:
    total, shared = max(len(parting.left), len(parting.right)), parting.shared
    digits = len(str(total))

    def rows_of(pairs: Iterable[MessagePair]) -> Iterator[Row]:
        for pair in pairs:
            mark, role = ("=", "dim") if pair.alike else ("≠", "warn")
            message = pair.right or pair.left
            yield Row(
                lead=[(f"{mark} {pair.position:>{digits}} ", role)],
                columns=[_cell(side, full) for side in (pair.left, pair.right)],
                key=(parting.channel, pair.position),
                value=message and message.fields,
            )

    def rows(stretches: Iterable[list[MessagePair]]) -> Iterator[Row]:
        for pairs in stretches:
            if pairs[1:]:
                key = parting.channel, "alike", pairs[0].position
                yield more(f"{len(pairs):,} messages alike", key, partial(rows_of, pairs))
            else:
                yield from rows_of(pairs)

    same = f"after {counted(shared, 'message')} alike" if shared else "from the start"
    yield Row([(parting.channel, "key"), (f"  {same}", "dim")])
    yield Row(lead=[(" " * (digits + 3), "")], columns=[[note(title, "bold")] for title in titles])
    stretches = _stretches(parting, full)
    yield from rows(islice(stretches, None if full else _MOST_PAIRS))
    if rest := list(stretches):
        key = parting.channel, "more"
        yield more(f"{sum(map(len, rest)):,} more", key, partial(rows, rest), depth=1)


def _stretches(parting: Parting, full: bool) -> Iterator[list[MessagePair]]:
    """Yield the pairs of each row. Many that are alike share one.

    The last of them keeps its own row if a difference follows, since it is often the question.
    """
    last = max(len(parting.left), len(parting.right)) - 1
    for alike, group in groupby(parting.pairs(), lambda pair: pair.alike):
        run = list(group)
        if alike and not full and len(run) > _MOST_ALIKE:
            yield from [run] if run[-1].position == last else [run[:-1], run[-1:]]
        else:
            yield from ([pair] for pair in run)


def _cell(message: Message | None, full: bool) -> list[Row]:
    if message is None:
        return []
    speaker = [(f"{message.role[: _ROLE - 1]:{_ROLE}}", ROLES.get(message.role, ""))]
    return [
        row._replace(lead=[(" " * _ROLE, "")] if number else speaker)
        for number, row in enumerate(passage_rows(message, None if full else _MOST_LINES))
    ]


def divergence(step: int | None) -> str:
    return "The runs do not diverge." if step is None else f"They diverge at step {step}."


def step_cells(row: compare.StepPair) -> tuple[str, str, str]:
    """Return who ran in one step of each run, and what differs after it."""
    what = ", ".join(
        ["(nodes)"] * row.nodes_differ + ["(in a subgraph)"] * row.inside + list(row.channels)
    )
    return _ran(row.left), _ran(row.right), f"◀ {what}" if row.diverges else what


def _ran(side: compare.Side | None) -> str:
    if side and side.step.problem:
        return f"{what_happened(side.step)} [{side.step.problem}]"
    return what_happened(side.step) if side else ""
