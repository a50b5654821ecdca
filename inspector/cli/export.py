"""`inspector export`."""

import click

from inspector.cli.options import database_argument, json_option, open_thread, thread_argument
from inspector.cli.output import print_json, print_lines
from inspector.replay import export
from inspector.sources import parse_file
from inspector.values import printable


@click.command("export")
@database_argument
@thread_argument
@click.argument("file", type=click.Path())
@json_option
def command(target: str, thread: str, file: str, as_json: bool) -> None:
    """Copy one thread, whole, to a new SQLite file.

    The inspector and LangGraph both open it. A fork takes its past along.

    \b
    Example:
      inspector export state.db refund-4812 bug.db
    """
    count = export(open_thread(target, thread), parse_file(file))
    if as_json:
        print_json({"thread": thread, "database": file, "checkpoints": count})
    else:
        print_lines([printable(f"{file} holds {thread}, with {count:,} checkpoints.")])
