"""`inspector threads`."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import click

from inspector.cli.options import (
    database_argument,
    filter_options,
    open_for_command,
    output_options,
)
from inspector.cli.output import STATUS_COLOURS, notice, print_json_list, print_table
from inspector.history import Filter, Thread, list_threads, short_ids
from inspector.history.documents import thread_document
from inspector.history.status import DONE
from inspector.history.wording import age, status_detail


@click.command("threads")
@database_argument
@filter_options
@click.option("--contains", default="", metavar="TEXT", help="Only threads with this in their id.")
@click.option("--limit", type=click.IntRange(0, 2**62), metavar="N", help="Only the newest N.")
@output_options
def command(
    target: str,
    status: str | None,
    contains: str,
    match: str,
    where: tuple[str, ...],
    since: str | None,
    limit: int | None,
    as_json: bool,
) -> None:
    """List the threads and how each stands, newest first.

    \b
    Examples:
      inspector threads state.db --status error
      inspector threads state.db --match refund --where user_id=42 --since 2h
    """
    wanted = Filter.of(match, where, since)
    db = open_for_command(target)
    threads = list_threads(
        db, status=status, contains=contains, limit=limit, wanted=wanted, titled=True
    )
    first = next(threads, None)
    threads = chain([first] if first else [], threads)
    if as_json:
        print_json_list(map(thread_document, threads))
    elif first and sys.stdout.isatty():
        header = "thread", "status", "age", "title"
        print_table(header, _rows_to_read(list(threads)), STATUS_COLOURS)
    elif first:
        columns = "thread", "status", "updated (UTC)", "rows", "detail", "title"
        print_table(columns, map(_row, threads))
    if not first:
        notice(
            "No thread matches." if db.thread_keys(limit=1) else f"{db.label} has no threads yet."
        )


def _row(thread: Thread) -> tuple[str, ...]:
    updated = (thread.updated or "")[:19].replace("T", " ")
    detail, title = _detail(thread, {}), thread.title or ""
    return thread.id, thread.status.name, updated, str(thread.checkpoints), detail, title


def _rows_to_read(threads: Sequence[Thread]) -> Iterator[tuple[str, ...]]:
    """A thread that did not simply end has a second line."""
    origins = [thread.origin.thread for thread in threads if thread.origin]
    short = short_ids([*(thread.id for thread in threads), *origins])
    for thread in threads:
        yield short[thread.id], thread.status.name, age(thread.updated), thread.title or ""
        if detail := _detail(thread, short):
            yield "", "", "", f"└ {detail}"


def _detail(thread: Thread, short: Mapping[str, str]) -> str:
    detail = "" if thread.status is DONE else status_detail(thread.status)
    if thread.problem:
        detail = f"unreadable: {thread.problem}  {detail}".rstrip()
    if origin := thread.origin:
        detail = f"fork of {short.get(origin.thread, origin.thread)}  {detail}".rstrip()
    return detail
