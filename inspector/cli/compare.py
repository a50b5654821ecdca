"""`inspector compare`."""

import click

from inspector.analysis.compare import (
    ComparedRun,
    compare_ends,
    compare_steps,
    comparison_document,
    first_divergence,
)
from inspector.analysis.side_by_side import headings, side_by_side
from inspector.cli.diff import full_option
from inspector.cli.options import (
    complete_thread,
    database_argument,
    internal_option,
    open_for_command,
    output_options,
)
from inspector.cli.output import print_json, print_lines, print_table
from inspector.cli.painting import row_lines
from inspector.errors import Refusal
from inspector.history import find_history
from inspector.views.comparison import divergence, end_rows, step_cells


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
    left, right = (ComparedRun(find_history(db, name)) for name in (first, second))
    ends = compare_ends(left, right, internal=internal)
    if ends.problem:
        raise Refusal(f"Checkpoint {ends.problem}.", "Both threads' heads must be readable.")
    if as_json:
        print_json(comparison_document(first_divergence(left, right), ends))
        return
    rows = list(compare_steps(left, right))
    titles = headings(left, right)
    print_table(("step", *titles, "differs"), ((str(row.step), *step_cells(row)) for row in rows))
    parted = next((row.step for row in rows if row.diverges), None)
    print_lines(["", divergence(parted)])
    print_lines(row_lines(end_rows(side_by_side(left, right, ends), titles, full=full)))
