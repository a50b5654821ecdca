"""`inspector export`."""

import click

from inspector.cli.options import database_argument, open_thread, output_options, thread_argument
from inspector.cli.output import notice, print_json, print_lines
from inspector.debugger.saved import bookmark_notes
from inspector.replay.forks.exporting import export
from inspector.sources import parse_file
from inspector.values import printable


@click.command("export")
@database_argument
@thread_argument
@click.argument("file", type=click.Path())
@output_options
def command(target: str, thread: str, file: str, as_json: bool) -> None:
    """Copy a thread to one new SQLite file, without its secrets.

    The file also holds the thread's origin and forks, its model calls, tracebacks and context, and
    your bookmarks. The inspector and LangGraph both open it.

    \b
    Example:
      inspector export state.db refund-4812 bug.db
    """
    history = open_thread(target, thread)
    done = export(history, parse_file(file), bookmarks=bookmark_notes(history.opened_in))
    if done.withheld:
        notice("Its secrets are left out. To keep them: --reveal")
    if as_json:
        print_json({"thread": history.thread, "database": file, **done._asdict()})
    else:
        others = f", and its relatives {', '.join(done.threads[1:])}" if done.threads[1:] else ""
        held = f"{history.thread}, with {done.checkpoints:,} checkpoints{others}"
        print_lines([printable(f"{file} holds {held}.")])
