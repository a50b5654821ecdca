"""`inspector compare`."""

from collections.abc import Iterator, Sequence

import click

from inspector.analysis.compare import (
    Row,
    Run,
    Side,
    compare_ends,
    compare_steps,
    comparison_document,
    first_divergence,
)
from inspector.analysis.side_by_side import SideBySide, headings, side_by_side
from inspector.cli.columns import parting_lines
from inspector.cli.diff import change_lines, diff_lines, full_option
from inspector.cli.options import (
    complete_thread,
    database_argument,
    internal_option,
    open_for_command,
    output_options,
)
from inspector.cli.output import paint, print_json, print_lines, print_table
from inspector.errors import Refusal
from inspector.history import History, find_thread
from inspector.history.wording import what_happened


@click.command("compare")
@database_argument
@click.argument("first", metavar="THREAD", shell_complete=complete_thread)
@click.argument("second", metavar="THREAD", shell_complete=complete_thread)
@full_option
@internal_option
@output_options
def command(
    target: str, first: str, second: str, full: bool, internal: bool, as_json: bool
) -> None:
    """Show where two runs part, and how their final states differ.

    Conversations stand side by side. What a run generates, such as ids, signatures and token
    counts, is no difference.

    \b
    Example:
      inspector compare state.db shipping-1 shipping-2
    """
    db = open_for_command(target)
    left, right = (Run(History(db, find_thread(db, name))) for name in (first, second))
    ends = compare_ends(left, right, internal=internal)
    if ends.problem:
        raise Refusal(f"Checkpoint {ends.problem}.", "Both threads' heads must be readable.")
    if as_json:
        print_json(comparison_document(first_divergence(left, right), ends))
        return
    rows = list(compare_steps(left, right))
    titles = headings(left, right)
    print_table(("step", *titles, "differs"), _table(rows))
    parted = next((row.step for row in rows if row.diverges), None)
    verdict = "The runs do not diverge." if parted is None else f"They diverge at step {parted}."
    print_lines(["", verdict])
    print_lines(_end_lines(side_by_side(left, right, ends), titles, full))


def _end_lines(ends: SideBySide, titles: tuple[str, str], full: bool) -> Iterator[str]:
    yield from change_lines(ends.of_calls, full=full)
    for parting in ends.conversations:
        yield ""
        yield from parting_lines(parting, titles, full=full)
        if change := parting.first_change:
            yield paint("the first difference", dim=True)
            yield from change_lines([change], full=full)
    if ends.others.changes or not ends.conversations:
        yield ""
        what = "The other values at the end" if ends.conversations else "At the end"
        yield paint(f"{what}, {' → '.join(titles)}", bold=True)
        yield from diff_lines(ends.others, full=full)


def _table(rows: Sequence[Row]) -> Iterator[tuple[str, ...]]:
    for row in rows:
        what = ", ".join(["(nodes)"] * row.nodes_differ + list(row.channels))
        yield str(row.step), _ran(row.left), _ran(row.right), f"◀ {what}" if row.diverges else what


def _ran(side: Side | None) -> str:
    if side and side.step.problem:
        return f"{what_happened(side.step)} [{side.step.problem}]"
    return what_happened(side.step) if side else ""
