"""`inspector threads`."""

from itertools import chain

import click

from inspector.cli.options import database_argument, open_for_command, output_options
from inspector.cli.output import STATUS_COLOURS, notice, print_json_list, print_table
from inspector.history import STATUSES, Thread, list_threads
from inspector.history.documents import thread_document
from inspector.history.wording import status_detail


@click.command("threads")
@database_argument
@click.option("--status", type=click.Choice(STATUSES), help="Only threads with this status.")
@click.option("--contains", default="", metavar="TEXT", help="Only threads with this in their id.")
@click.option("--limit", type=click.IntRange(0, 2**62), metavar="N", help="Only the newest N.")
@output_options
def command(
    target: str, status: str | None, contains: str, limit: int | None, as_json: bool
) -> None:
    """List the threads and how each stands, newest first.

    \b
    Example:
      inspector threads state.db --status error
    """
    db = open_for_command(target)
    threads = list_threads(db, status=status, contains=contains, limit=limit)
    first = next(threads, None)
    threads = chain([first] if first else [], threads)
    if as_json:
        print_json_list(map(thread_document, threads))
    elif first:
        header = "thread", "status", "updated (UTC)", "rows", "detail"
        print_table(header, map(_row, threads), STATUS_COLOURS)
    if not first:
        notice(
            "No thread matches." if db.thread_keys(limit=1) else f"{db.label} has no threads yet."
        )


def _row(thread: Thread) -> tuple[str, ...]:
    detail = status_detail(thread.status)
    if thread.problem:
        detail = f"unreadable: {thread.problem}  {detail}".rstrip()
    if thread.origin:
        detail = f"fork of {thread.origin.thread}  {detail}".rstrip()
    updated = (thread.updated or "")[:19].replace("T", " ")
    return thread.id, thread.status.name, updated, str(thread.checkpoints), detail
