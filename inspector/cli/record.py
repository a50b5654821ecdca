"""`inspector record`."""

import click

from inspector.cli.output import notice
from inspector.recording.program import record_program
from inspector.sources import parse_file
from inspector.storage.sql.call_file import RECORDED_RUNS


@click.command("record", context_settings={"allow_interspersed_args": False})
@click.option(
    "--into", metavar="FILE", default=RECORDED_RUNS, show_default=True, help="A SQLite file."
)
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
def command(into: str, words: tuple[str, ...]) -> None:
    """Run a program, and record its graphs' runs, even without a saver.

    The program is not changed, and sees no difference. Its output and exit status are its own.

    \b
    Examples:
      inspector record -- python app.py
      inspector record -- pytest
      inspector record -- langgraph dev
    """
    click.get_current_context().exit(record_program(words, parse_file(into), notice))
