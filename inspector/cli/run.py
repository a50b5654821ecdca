"""`inspector run`."""

from typing import Any

import click

from inspector.cli import run_options as shared
from inspector.cli.options import database_argument, output_options
from inspector.cli.run_output import print_outcome, report
from inspector.sources import parse_address


@click.command("run")
@database_argument
@click.option("--input", metavar="VALUE", required=True, help="The graph's input.")
@shared.limit_options
@shared.where_options
@shared.code_options
@output_options
def command(target: str, as_json: bool, **flags: Any) -> None:
    """Start a new thread, in a database that is created if need be.

    A VALUE is JSON, or else plain text; @FILE reads it from a file.

    \b
    Example:
      inspector run state.db --graph agent.py:graph --input '{"topic": "tides"}'
    """
    options, where = shared.read_run_options(flags), shared.read_where(flags)
    outcome = shared.open_replayer(flags).run(parse_address(target), options, where, report)
    print_outcome(outcome, as_json)
