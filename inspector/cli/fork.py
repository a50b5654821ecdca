"""`inspector fork`."""

from typing import Any

import click

from inspector.cli import run_options as shared
from inspector.cli.options import (
    at_option,
    database_argument,
    open_thread,
    output_options,
    thread_argument,
)
from inspector.cli.output import print_json, print_lines
from inspector.cli.run_output import report
from inspector.history import resolve
from inspector.replay import Start
from inspector.replay.results import fork_document
from inspector.sources.runners import runner_for
from inspector.values import printable
from inspector.views.outcome import node_names


@click.command("fork")
@database_argument
@thread_argument
@at_option
@shared.edit_options
@shared.change_options
@shared.where_options
@shared.code_options
@output_options
def command(target: str, thread: str, at: str | None, as_json: bool, **flags: Any) -> None:
    """Copy a checkpoint to a new thread, with edits, and run nothing.

    A VALUE is JSON, or else plain text; @FILE reads it from a file. The original stays as it is.

    \b
    Example:
      inspector fork state.db refund-4812 --at 3 --set order.total=96
    """
    history = open_thread(target, thread)
    checkpoint = None if at is None else resolve(history, at)
    edits = shared.read_edits(flags)
    where, models = shared.read_where(flags), shared.read_model_changes(flags)
    start = Start(history, checkpoint, edits, flags["as_node"], where, models=models)
    fork = runner_for(start, shared.open_runner(flags)).fork(start, shared.read_job(flags, report))
    if as_json:
        print_json(fork_document(fork))
        return
    short = (checkpoint or history.head).short
    made = f"{fork.thread} in {fork.destination.label}, forked from {history.thread} at {short}"
    print_lines([printable(made), f"next: {node_names(fork.next)}"])
