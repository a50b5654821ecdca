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
    job, where = shared.read_job(flags, report), shared.read_where(flags)
    address, reach = parse_address(target), shared.read_reach(flags)
    outcome = shared.open_runner(flags).start_thread(address, where, reach, job)
    print_outcome(outcome, as_json)
