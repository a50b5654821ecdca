"""`inspector diff`."""

import click

from inspector.analysis.diff.checkpoints import diff_checkpoints, diff_document
from inspector.cli.options import (
    REF_HELP,
    database_argument,
    internal_option,
    open_thread,
    output_options,
    thread_argument,
)
from inspector.cli.output import print_json, print_lines
from inspector.cli.painting import row_lines
from inspector.errors import Refusal
from inspector.history import resolve
from inspector.views.change import diff_rows, place
from inspector.views.rows import heading

full_option = click.option("--full", is_flag=True, help="Shorten nothing that came or went.")


@click.command("diff")
@database_argument
@thread_argument
@click.option("--from", "start", metavar="REF", help="The old side; by default --to's parent.")
@click.option("--to", "end", metavar="REF", help=f"The new side: {REF_HELP}.")
@full_option
@internal_option
@output_options
def command(
    target: str,
    thread: str,
    start: str | None,
    end: str | None,
    full: bool,
    internal: bool,
    as_json: bool,
) -> None:
    """Show what changed between two checkpoints, and which node did it.

    By default, the head against its parent.

    \b
    Example:
      inspector diff state.db refund-4812 --from 1 --to 3
    """
    history = open_thread(target, thread)
    new = resolve(history, end)
    old = history.parent(new) if start is None else resolve(history, start)
    diff = diff_checkpoints(history, old, new, internal=internal)
    if diff.problem:
        raise Refusal(f"Checkpoint {diff.problem}.", "Choose others with --from and --to.")
    if as_json:
        print_json(diff_document(diff))
        return
    title = f"{place(history, old) if old else 'nothing'} → {place(history, new)}"
    print_lines(row_lines([heading(title)]))
    print_lines(row_lines(diff_rows(diff, full=full)))
