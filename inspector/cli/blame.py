"""`inspector blame`."""

import click

from inspector.analysis.diff.blame import blame, blame_document
from inspector.cli.diff import full_option
from inspector.cli.options import (
    at_option,
    database_argument,
    open_thread,
    output_options,
    thread_argument,
)
from inspector.cli.output import note_rebuilt, notice, print_json_list, print_lines
from inspector.cli.painting import row_lines
from inspector.history import resolve
from inspector.values import parse_path
from inspector.views.change import blame_rows


@click.command("blame")
@database_argument
@thread_argument
@click.argument("path")
@at_option
@full_option
@output_options
def command(target: str, thread: str, path: str, at: str | None, full: bool, as_json: bool) -> None:
    """List the steps that changed a value, and who did, newest first.

    An item of a list is followed wherever it moves, and into the subgraph that made it.

    \b
    Examples:
      inspector blame state.db refund-4812 order.total
      inspector blame state.db refund-4812 'messages[-1].content'
    """
    parsed = parse_path(path)
    history = open_thread(target, thread)
    end = resolve(history, at)
    entries = blame(history, parsed, end)
    # A snapshot is stored whole, but the step before it is not.
    recent = filter(None, (end, history.parent(end)))
    note_rebuilt({name for each in recent for name in history.rebuilt(each) if name == parsed[0]})
    if as_json:
        print_json_list(map(blame_document, entries), batch=8)
    elif first := next(entries, None):
        print_lines(row_lines(blame_rows(history, first, full=full)))
        print_lines(
            row_lines(row for each in entries for row in blame_rows(history, each, full=full))
        )
    else:
        notice(f"{path} has no value on the way to this checkpoint. Try another with --at.")
