"""`inspector problems`."""

import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator

import click

from inspector.analysis.problems import (
    KINDS,
    MARKS,
    Problem,
    database_problems,
    problem_document,
    thread_problems,
)
from inspector.cli.options import (
    complete_thread,
    database_argument,
    open_for_command,
    output_options,
)
from inspector.cli.output import (
    exit_failing,
    notice,
    paint,
    print_json,
    print_lines,
    print_table,
    terminal_width,
)
from inspector.history import History
from inspector.history.tree import SHORT_ID
from inspector.history.wording import counted
from inspector.values import printable

_COLOURS = {"error": "red", "warning": "yellow", "info": "cyan"}


@click.command("problems")
@database_argument
@click.argument("thread", required=False, shell_complete=complete_thread)
@click.option(
    "--kind", "kinds", type=click.Choice(KINDS), multiple=True, help="Only this kind. Repeatable."
)
@output_options
def command(target: str, thread: str | None, kinds: tuple[str, ...], as_json: bool) -> None:
    """Say what went wrong, in one thread or in all.

    The exit status is 1 if there is an error or a warning.

    \b
    Example:
      inspector problems state.db refund-4812
    """
    db = open_for_command(target)
    found: Iterable[Problem]
    if thread is None:
        found = (problem for problems, _ in database_problems(db) for problem in problems)
    else:
        found = thread_problems(History(db, thread))
    tally: Counter[str] = Counter()

    def wanted() -> Iterator[Problem]:
        for problem in found:
            if not kinds or problem.kind in kinds:
                tally[problem.severity] += 1
                yield problem

    if as_json:
        print_json(list(map(problem_document, wanted())))
    else:
        _print(wanted())
        sys.stdout.flush()
        notice(_summary(tally))
    if tally["error"] or tally["warning"]:
        exit_failing()


def _print(problems: Iterable[Problem]) -> None:
    if sys.stdout.isatty():
        for problem in problems:
            print_lines(_paragraph(problem))
    elif rows := [
        (p.severity, p.kind, p.thread, p.checkpoint[-SHORT_ID:], p.message, p.mend)
        for p in problems
    ]:
        print_table(("severity", "kind", "thread", "checkpoint", "message", "mend"), rows)


def _paragraph(problem: Problem) -> list[str]:
    def wrapped(text: str) -> list[str]:
        return [f"  {line}" for line in textwrap.wrap(text, max(terminal_width() - 2, 20))]

    kind = paint(f"{MARKS[problem.severity]} {problem.kind}", _COLOURS[problem.severity], bold=True)
    step = "" if problem.step is None else f"step {problem.step}, "
    place = paint(f"{step}at {printable(problem.checkpoint[-SHORT_ID:])}", dim=True)
    return [
        f"{kind}  {printable(problem.thread)}  {place}",
        *wrapped(problem.message),
        *(paint(line, dim=True) for line in wrapped(problem.mend)),
        "",
    ]


def _summary(tally: Counter[str]) -> str:
    nouns = {"error": "error", "warning": "warning", "info": "note"}
    parts = [counted(tally[severity], noun) for severity, noun in nouns.items() if tally[severity]]
    return f"{', '.join(parts) or 'No problems found'}."
