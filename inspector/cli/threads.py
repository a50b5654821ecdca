"""`inspector threads`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import click

from inspector.cli.options import (
    database_argument,
    filter_options,
    open_for_command,
    output_options,
)
from inspector.cli.output import STATUS_COLOURS, notice, print_json_list, print_table
from inspector.history import Filter, Thread, short_ids
from inspector.history.documents import thread_document
from inspector.history.status import DONE
from inspector.history.threads import shown_threads
from inspector.history.wording import age, status_detail
from inspector.storage import Database
from inspector.storage.database import PAGE_ROWS

# Looking for warnings reads a whole thread, so only this many of the newest get it.
_CHECKED = 100
_AT_A_TIME = 50
_WARNED = "done ⚠"
_COLOURS = {**STATUS_COLOURS, _WARNED: "yellow"}


@click.command("threads")
@database_argument
@filter_options
@click.option("--having", metavar="EXPR", help="Only threads at whose head this is true.")
@click.option("--contains", default="", metavar="TEXT", help="Only threads with this in their id.")
@click.option("--limit", type=click.IntRange(0, 2**62), metavar="N", help="Only the newest N.")
@output_options
def command(
    target: str,
    status: str | None,
    having: str | None,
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
      inspector threads state.db --having 'len(messages) > 40'
    """
    wanted = Filter.of(match, where, since)
    if having is not None:
        from inspector.analysis.having import Having

        wanted = wanted._replace(having=Having(having))
    db = open_for_command(target)
    to_read = sys.stdout.isatty() and not as_json
    show: Callable[[Thread], Any] = thread_document if as_json else _brief if to_read else _row
    rows = shown_threads(db, show, status=status, contains=contains, limit=limit, wanted=wanted)
    first = next(rows, None)
    if wanted.having and not first:
        wanted.having.check()
    rows = chain([first] if first else [], rows)
    if as_json:
        print_json_list(rows, batch=_AT_A_TIME)
    elif first and to_read:
        header = "thread", "status", "age", "title"
        print_table(header, _rows_to_read(db, listed := list(rows)), _COLOURS)
        if not all(_is_checked(at, thread) for at, (thread, _) in enumerate(listed)):
            notice("Older or longer threads were not checked for warnings: `problems` does that.")
    elif first:
        columns = "thread", "status", "updated (UTC)", "rows", "detail", "title"
        print_table(columns, rows, batch=_AT_A_TIME)
    if wanted.having and (passed_over := wanted.having.check()):
        notice(passed_over)
    if not first:
        notice(
            "No thread matches." if db.thread_keys(limit=1) else f"{db.label} has no threads yet."
        )


def _row(thread: Thread) -> tuple[str, ...]:
    updated = (thread.updated or "")[:19].replace("T", " ")
    detail = _with_origin(thread.origin and thread.origin.thread, _detail(thread))
    return (
        thread.id,
        thread.status.label,
        updated,
        str(thread.checkpoints or "?"),
        detail,
        thread.title or "",
    )


def _brief(thread: Thread) -> tuple[Thread, str]:
    """Return a thread without its stored values, so that another process can hand it over."""
    return thread._replace(status=thread.status._replace(interrupts=())), _detail(thread)


def _rows_to_read(db: Database, listed: Sequence[tuple[Thread, str]]) -> Iterator[tuple[str, ...]]:
    """Yield the table for a terminal. A thread that did not simply end has a second line."""
    from inspector.analysis.problems import worst_problems

    threads = [thread for thread, _ in listed]
    origins = [thread.origin.thread for thread in threads if thread.origin]
    short = short_ids([*(thread.id for thread in threads), *origins])
    ended = [t for at, t in enumerate(threads) if t.status.name == "done" and _is_checked(at, t)]
    warnings = {problem.thread: problem.message for problem in worst_problems(db, ended)}
    for thread, detail in listed:
        status = _WARNED if thread.id in warnings else thread.status.label
        yield short[thread.id], status, age(thread.updated), thread.title or ""
        origin = thread.origin and short[thread.origin.thread]
        if detail := _with_origin(origin, warnings.get(thread.id, detail)):
            yield "", "", "", f"└ {detail}"


def _is_checked(position: int, thread: Thread) -> bool:
    return position < _CHECKED and 0 < thread.checkpoints <= PAGE_ROWS


def _detail(thread: Thread) -> str:
    detail = "" if thread.status is DONE else status_detail(thread.status)
    return f"unreadable: {thread.problem}  {detail}".rstrip() if thread.problem else detail


def _with_origin(origin: str | None, detail: str) -> str:
    return f"fork of {origin}  {detail}".rstrip() if origin else detail
