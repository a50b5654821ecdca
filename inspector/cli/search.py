"""`inspector search`."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice

import click

from inspector.analysis.search import (
    Hit,
    Unsearched,
    hit_document,
    last_sent,
    search_database,
    search_thread,
)
from inspector.analysis.sweep import Progress
from inspector.cli.options import (
    complete_thread,
    database_argument,
    open_for_command,
    output_options,
)
from inspector.cli.output import notice, paint, print_json_list, print_lines, print_table
from inspector.cli.progress import Meter
from inspector.history import find_history
from inspector.history.wording import counted, located, step_number, step_place
from inspector.values import format_path, printable


@click.command("search")
@database_argument
@click.argument("text")
@click.option("--thread", metavar="T", shell_complete=complete_thread, help="Only this thread.")
@click.option("--limit", metavar="N", type=click.IntRange(min=1), help="Stop after N places.")
@output_options
def command(target: str, text: str, thread: str | None, limit: int | None, as_json: bool) -> None:
    """Find where a text first appears, ignoring case.

    It looks in the state, and in errors, questions and answers.

    \b
    Example:
      inspector search state.db "SPRING coupon"
    """
    db = open_for_command(target)
    history = None if thread is None else find_history(db, thread)
    found = search_thread(history, text) if history else search_database(db, text)
    unsearched: list[Unsearched] = []
    places: Counter[str] = Counter()
    with Meter() as meter:
        hits: Iterator[Hit] = islice(_hits(found, unsearched, places, meter), limit)
        first = next(hits, None)
        hits = chain([first] if first else [], hits)
        if as_json:
            print_json_list(map(hit_document, hits))
        elif first and sys.stdout.isatty():
            _print_as_found(hits)
        elif first:
            print_table(("thread", "id", "step", "path", "excerpt"), map(_row, hits))
    if not first and not as_json:
        notice(f"{text!r} was not found.")
    elif thread is None and not as_json:
        sys.stdout.flush()
        so_far = " before the limit" if places.total() == limit else ""
        where = f"{counted(places.total(), 'place')} of {counted(len(places), 'thread')}"
        notice(f"Found in {where}{so_far}.")
    elif history and not as_json and (sent := last_sent(history, text)):
        from inspector.views.search import last_sent_row

        sys.stdout.flush()
        notice(last_sent_row(history.thread, sent).spans[0][0])
    if unsearched:
        count, example = sum(each.checkpoints for each in unsearched), unsearched[0]
        notice(f"Checkpoints not searched: {count:,} (in {example.thread}: {example.reason}).")


def _hits(
    found: Iterable[object], unsearched: list[Unsearched], places: Counter[str], meter: Meter
) -> Iterator[Hit]:
    for item in found:
        if isinstance(item, Hit):
            meter.clear()
            places[item.thread] += 1
            yield item
        elif isinstance(item, Unsearched):
            unsearched.append(item)
        elif isinstance(item, Progress):
            meter.show(item)
    meter.clear()


def _print_as_found(hits: Iterable[Hit]) -> None:
    for thread, own in groupby(hits, key=lambda hit: hit.thread):
        print_lines([paint(printable(thread), bold=True)])
        for hit in own:
            place = printable(f"{step_place(hit.checkpoint, hit.step)} ({hit.checkpoint.short})")
            path = paint(printable(format_path(hit.path)), "cyan")
            text = hit.before + paint(hit.match, "yellow", bold=True) + hit.after
            print_lines([f"  {paint(place, dim=True)}  {path}  {text}"])


def _row(hit: Hit) -> tuple[str, ...]:
    step = located(hit.checkpoint, step_number(hit.step))
    return hit.thread, hit.checkpoint.short, step, format_path(hit.path), hit.excerpt
