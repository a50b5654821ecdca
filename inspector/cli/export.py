"""`inspector export`."""

from collections.abc import Iterator
from itertools import islice

import click

from inspector import page
from inspector.cli.options import database_argument, open_thread, output_options, thread_argument
from inspector.cli.output import notice, print_json, print_lines
from inspector.debugger.saved import bookmark_notes
from inspector.history.wording import counted
from inspector.replay.forks.exporting import export
from inspector.sources import parse_file
from inspector.values import preview, printable
from inspector.values.redaction import Redactor

_MOST_LISTED = 20


@click.command("export")
@database_argument
@thread_argument
@click.argument("file", type=click.Path())
@click.option(
    "--redact",
    "patterns",
    metavar="REGEX",
    multiple=True,
    help="Replace each text that matches by a stand-in, everywhere. It can be repeated.",
)
@output_options
def command(target: str, thread: str, file: str, patterns: tuple[str, ...], as_json: bool) -> None:
    """Write a thread to one new file, without its secrets.

    A FILE that ends in .html is a page that opens in any browser, offline. One that ends in .md is
    a short report for a tracker. Any other is a SQLite database, which the inspector and LangGraph
    both open. It also holds the thread's origin and forks, its model calls, tracebacks and context,
    and your bookmarks.

    \b
    Example:
      inspector export state.db refund-4812 bug.html
    """
    history, redact = open_thread(target, thread), Redactor(patterns)
    held = f"{history.thread}, with {len(history.checkpoints):,} checkpoints"
    if page.is_page(file):
        page.save(history, file, redact)
        document = {"file": file, "checkpoints": len(history.checkpoints)}
    else:
        bookmarks = bookmark_notes(history.opened_in)
        done = export(history, parse_file(file), redact=redact, bookmarks=bookmarks)
        document = {"file": file, "database": file, **done._asdict()}
        held += f", and its relatives {', '.join(done.threads[1:])}" if done.threads[1:] else ""
        if done.withheld:
            notice("Its secrets are left out. To keep them: --reveal")
    if as_json:
        taken = [{"text": text, "stand_in": name} for text, name in redact.stand_ins.items()]
        print_json({"thread": history.thread, **document, "redacted": taken})
    else:
        print_lines(map(printable, [f"{file} holds {held}.", *_redaction_lines(redact)]))


def _redaction_lines(redact: Redactor) -> Iterator[str]:
    if taken := redact.stand_ins:
        yield f"Redacted {counted(len(taken), 'text')}:"
    elif redact:
        yield "Nothing matched, so nothing was redacted."
    for text, stand_in in islice(taken.items(), _MOST_LISTED):
        yield f"  {stand_in}  {preview(text)}"
    if (rest := len(taken) - _MOST_LISTED) > 0:
        yield f"  … and {rest:,} more, which --json lists"
