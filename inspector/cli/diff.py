"""`inspector diff`."""

from collections.abc import Iterable, Iterator

import click

from inspector.analysis.diff.checkpoints import Diff, diff_checkpoints, diff_document
from inspector.analysis.diff.lines import LONGEST, MARKS, Line, bracketed, describe, worth_reading
from inspector.analysis.diff.values import Change
from inspector.cli.options import (
    REF_HELP,
    database_argument,
    internal_option,
    open_thread,
    output_options,
    thread_argument,
)
from inspector.cli.output import paint, print_json, print_lines
from inspector.errors import Refusal
from inspector.history import Checkpoint, History, resolve
from inspector.history.wording import counted, names, step_place
from inspector.values import printable

_COLOURS = {"added": "green", "removed": "red", "changed": "yellow", "moved": "cyan"}
_MARK_COLOURS = {MARKS[kind]: colour for kind, colour in _COLOURS.items()}

full_option = click.option("--full", is_flag=True, help="Shorten nothing that came or went.")


@click.command("diff")
@database_argument
@thread_argument
@click.option("--from", "start", metavar="REF", help="The old side; by default --to's parent.")
@click.option("--to", "end", metavar="REF", help=f"The new side: {REF_HELP}.")
@full_option
@internal_option
@output_options
def command(
    target: str,
    thread: str,
    start: str | None,
    end: str | None,
    full: bool,
    internal: bool,
    as_json: bool,
) -> None:
    """Show what changed between two checkpoints, and which node did it.

    By default, the head against its parent.

    \b
    Example:
      inspector diff state.db refund-4812 --from 1 --to 3
    """
    history = open_thread(target, thread)
    new = resolve(history, end)
    old = history.parent(new) if start is None else resolve(history, start)
    diff = diff_checkpoints(history, old, new, internal=internal)
    if diff.problem:
        raise Refusal(f"Checkpoint {diff.problem}.", "Choose others with --from and --to.")
    if as_json:
        print_json(diff_document(diff))
        return
    title = f"{place(history, old) if old else 'nothing'} → {place(history, new)}"
    print_lines([paint(title, bold=True)])
    print_lines(diff_lines(diff, full=full))


def place(history: History, checkpoint: Checkpoint) -> str:
    where = step_place(checkpoint, history.record(checkpoint).step)
    return printable(f"{where} ({checkpoint.short})")


def diff_lines(diff: Diff, *, full: bool) -> Iterator[str]:
    yield from change_lines(diff.changes, full=full)
    if diff.rebuilt:
        yield paint(f"  rebuilt from writes: {names(diff.rebuilt)}", dim=True)
    if not diff.changes:
        yield "  no changes"
    elif diff.unchanged:
        yield paint(f"  {counted(len(diff.unchanged), 'channel')} unchanged", dim=True)


def change_lines(changes: Iterable[Change], *, full: bool = False, depth: int = 0) -> Iterator[str]:
    for change in worth_reading(list(changes)):
        by = paint(f"(by {names(change.by)})", "magenta") if change.by else ""
        for line in describe(change, None if full else LONGEST):
            mark = paint(line.mark or " ", _MARK_COLOURS.get(line.mark))
            parts = [paint(line.label, "cyan"), _painted(line), "" if line.depth else by]
            yield f"{'  ' * (depth + line.depth)}{mark} {'  '.join(filter(None, parts))}"


def _painted(line: Line) -> str:
    return "".join(
        paint(
            bracketed(segment) if line.words else segment.text,
            _COLOURS.get(segment.kind),
            dim=segment.kind == "elided",
        )
        for segment in line.segments
    )
