"""`inspector calls`."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

import click

from inspector.analysis.calls import (
    ModelCall,
    call_document,
    calls_of,
    previous_call,
    request_changes,
)
from inspector.cli import run_options as shared
from inspector.cli.options import (
    REF_HELP,
    database_argument,
    open_for_command,
    open_thread,
    output_options,
    thread_argument,
)
from inspector.cli.output import exit_failing, notice, print_json, print_json_list, print_lines
from inspector.cli.painting import cut, painted, row_lines, text_lines
from inspector.errors import Refusal
from inspector.history import Checkpoint, History, find_thread, resolve
from inspector.storage.sql.call_places import forget_thread
from inspector.values import printable
from inspector.views.call import call_heading, call_place, reply_rows, request_rows
from inspector.views.change import change_rows
from inspector.views.rows import Row, plain, spaced

_WIDTH = 84
_TEXT_COLUMN = 19
_LAST_MESSAGES = 4


@click.command("calls")
@database_argument
@thread_argument
@click.option("--node", "nodes", metavar="NODE", multiple=True, help="Only its calls. Repeatable.")
@click.option("--at", metavar="REF", help=f"Only the step that starts here, in full: {REF_HELP}.")
@click.option("--rebuild", is_flag=True, help="Run each task up to its call. Nothing is sent.")
@click.option("--diff", is_flag=True, help="What differs from the node's previous request.")
@click.option("--forget", is_flag=True, help="Remove the thread's captured calls and tracebacks.")
@shared.code_options
@output_options
def command(target: str, thread: str, at: str | None, as_json: bool, **flags: Any) -> None:
    """Show what each model was sent, and what it replied.

    A checkpoint stores only the reply. The request is captured in runs that the inspector makes,
    and --rebuild gets it for any other from today's code.

    \b
    Examples:
      inspector calls state.db latest
      inspector calls state.db latest --at 2 --rebuild
    """
    if flags["forget"]:
        if at or flags["nodes"] or flags["rebuild"] or flags["diff"]:
            raise click.UsageError("--forget removes all of a thread's calls, and shows none.")
        _forget(target, thread, as_json=as_json)
        return
    history = open_thread(target, thread)
    checkpoint = None if at is None else resolve(history, at)
    printed = _Printed()
    if flags["rebuild"]:
        calls = printed.each(_rebuilt(history, checkpoint, flags, printed))
    else:
        calls = printed.each(calls_of(history, flags["nodes"], checkpoint))
    if as_json:
        print_json_list(map(call_document, calls), batch=1)
    else:
        last: dict[object, ModelCall] = {}
        for call in calls:
            print_lines(
                _differences(history, call, last) if flags["diff"] else _lines(call, whole=bool(at))
            )
    if flags["rebuild"] and not (printed.count or flags["nodes"]):
        notice("No node was seen to have a chat model. Name one to run it: --node NODE")
    elif not (as_json or flags["rebuild"]) and (printed.lacks_a_request or not printed.count):
        only_replies = "Of a stored call only the reply is known."
        known = only_replies if printed.count else "No call is on record."
        notice(f"{known} Today's code can make the request: --rebuild")
    if printed.has_failed:
        exit_failing()


class _Printed:
    """What is remembered of the calls, each of which is printed as it comes and then dropped."""

    def __init__(self) -> None:
        self.count, self.lacks_a_request, self.has_failed = 0, False, False

    def each(self, calls: Iterable[ModelCall]) -> Iterator[ModelCall]:
        warned: set[str] = set()
        for call in calls:
            self.count += 1
            self.lacks_a_request |= not call.request
            for warning in (each for each in call.warnings if each not in warned):
                warned.add(warning)
                notice(warning)
            yield call
            sys.stdout.flush()


def _forget(target: str, name: str, *, as_json: bool) -> None:
    """Take the name as it is given, since the app may have deleted the thread already."""
    db = open_for_command(target)
    thread = find_thread(db, name) if name == "latest" else name
    if not (count := forget_thread(db.holder(thread).address, thread)) and not db.links(thread, 1):
        raise Refusal(f"No call of a thread {thread!r} is kept.", "Give the thread's whole id.")
    if as_json:
        print_json({"thread": thread, "removed": count})
    else:
        print_lines([printable(f"Removed the captured calls of {thread}: {count:,}.")])


def _rebuilt(
    history: History, at: Checkpoint | None, flags: dict[str, Any], printed: _Printed
) -> Iterator[ModelCall]:
    from inspector.cli.run_output import report
    from inspector.replay.calls.rebuilding import rebuild_all

    runner, job = shared.open_runner(flags), shared.read_job(flags, shared.once(report))
    notice("Rebuilding with today's code. Each task runs up to its call, which is not sent.")
    for task in rebuild_all(runner, history, flags["nodes"], at, job):
        printed.has_failed |= bool(task.failure)
        yield from task.calls


def _heading(call: ModelCall) -> str:
    return painted(spaced(call_place(call), call_heading(call).spans))


def _lines(call: ModelCall, *, whole: bool) -> Iterator[str]:
    yield _heading(call)
    for row in (*request_rows(call, _LAST_MESSAGES), *reply_rows(call)):
        yield from _part_lines(row, whole)


def _part_lines(row: Row, whole: bool) -> Iterator[str]:
    """Yield a part of a call in three columns: its label, its tokens, and what it says."""
    fold, said = row.fold, row.spans
    opens = whole and fold and not (fold.repeats and len(plain(said)) <= _WIDTH)
    inner = list(fold.rows()) if fold and opens else []
    if fold and inner and fold.replaces:
        yield from (line for part in inner for line in _part_lines(part, whole))
        return
    if not row.lead:  # It stands for earlier messages.
        row, said = row._replace(lead=[("…", "")]), [(plain(said).removeprefix("… "), "")]
    if fold and inner and fold.spans is not None:
        said = fold.spans
    margin = f"{plain(row.lead).rstrip():6} {plain(row.right):>8}"
    yield painted([(f"  {margin}  ", "dim"), *(said if row.wraps else cut(said, _WIDTH))]).rstrip()
    for part in inner:
        if part.lead:
            yield from _part_lines(part, whole)
        else:
            yield from text_lines([part._replace(lead=[(" " * _TEXT_COLUMN, "")])])


def _differences(history: History, call: ModelCall, last: dict[object, ModelCall]) -> Iterator[str]:
    """Yield how a call differs from its node's previous one.

    `last` holds each node's latest call, and is brought up to date.
    """
    key = call.checkpoint.ns, call.path, call.purpose
    previous, last[key] = last.get(key) or previous_call(history, call), call
    yield _heading(call)
    if previous is None:
        yield "  its first call"
    elif not (call.request and previous.request):
        yield f"  {'the previous' if call.request else 'its'} request is not known"
    elif changes := request_changes(previous.request, call.request):
        yield from row_lines(change_rows(changes), depth=1)
    else:
        yield "  the same request"
