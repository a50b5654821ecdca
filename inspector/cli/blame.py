"""`inspector blame`."""

from collections.abc import Iterator

import click

from inspector.analysis.diff.blame import Blame, blame, blame_document
from inspector.cli.diff import change_lines, full_option, place
from inspector.cli.options import (
    at_option,
    database_argument,
    open_thread,
    output_options,
    thread_argument,
)
from inspector.cli.output import note_rebuilt, notice, paint, print_json_list, print_lines
from inspector.history import History, resolve
from inspector.history.wording import names
from inspector.values import parse_path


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
        print_lines(_lines(history, first, full))
        print_lines(line for entry in entries for line in _lines(history, entry, full))
    else:
        notice(f"{path} has no value on the way to this checkpoint. Try another with --at.")


def _lines(history: History, entry: Blame, full: bool, depth: int = 0) -> Iterator[str]:
    by = paint(names(entry.by), "magenta")
    yield f"{'  ' * depth}{paint(place(history, entry.checkpoint), bold=True)}  {by}".rstrip()
    changes = [c if c.by != entry.by else c._replace(by=()) for c in entry.changes]
    yield from change_lines(changes, full=full, depth=depth + 1)
    for inner in entry.inside:
        yield from _lines(history, inner, full, depth + 2)
