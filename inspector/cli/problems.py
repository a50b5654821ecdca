"""`inspector problems`."""

import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator

import click

from inspector.analysis.problems import (
    KINDS,
    MARKS,
    Group,
    Groups,
    Problem,
    database_problems,
    group_document,
    problem_document,
    thread_problems,
)
from inspector.cli.options import (
    complete_thread,
    database_argument,
    open_for_command,
    open_thread,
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
from inspector.cli.progress import Meter
from inspector.history.tree import SHORT_ID
from inspector.history.wording import counted
from inspector.storage import Database
from inspector.values import printable

_COLOURS = {"error": "red", "warning": "yellow", "info": "cyan"}


@click.command("problems")
@database_argument
@click.argument("thread", required=False, shell_complete=complete_thread)
@click.option(
    "--kind", "kinds", type=click.Choice(KINDS), multiple=True, help="Only this kind. Repeatable."
)
@click.option("--group", is_flag=True, help="One row for each cause, the commonest first.")
@output_options
def command(
    target: str, thread: str | None, kinds: tuple[str, ...], group: bool, as_json: bool
) -> None:
    """Say what went wrong, in one thread or in all.

    The exit status is 1 if there is an error or a warning.

    \b
    Examples:
      inspector problems state.db refund-4812
      inspector problems state.db --group
    """
    found: Iterable[Problem]
    if thread is None:
        found = _swept(open_for_command(target))
    else:
        found = thread_problems(open_thread(target, thread))
    tally: Counter[str] = Counter()

    def wanted() -> Iterator[Problem]:
        for problem in found:
            if not kinds or problem.kind in kinds:
                tally[problem.severity] += 1
                yield problem

    if group:
        groups = Groups()
        groups.add(wanted())
        _print_groups(groups.commonest_first(), as_json)
    elif as_json:
        print_json(list(map(problem_document, wanted())))
    else:
        _print(wanted())
    if not as_json:
        sys.stdout.flush()
        notice(_summary(tally))
    if tally["error"] or tally["warning"]:
        exit_failing()


def _swept(db: Database) -> Iterator[Problem]:
    with Meter() as meter:
        for problems, progress in database_problems(db):
            if problems:
                meter.clear()
            yield from problems
            meter.show(progress)


def _print(problems: Iterable[Problem]) -> None:
    if sys.stdout.isatty():
        for problem in problems:
            print_lines(_paragraph(problem, _place(problem), problem.message))
    elif rows := [
        (p.severity, p.kind, p.thread, p.checkpoint[-SHORT_ID:], p.message, p.mend)
        for p in problems
    ]:
        print_table(("severity", "kind", "thread", "checkpoint", "message", "mend"), rows)


def _print_groups(groups: list[Group], as_json: bool) -> None:
    def examples(group: Group) -> str:
        more = ", …" if group.count > len(group.newest) else ""
        return ", ".join(problem.thread for problem in group.newest) + more

    if as_json:
        print_json(list(map(group_document, groups)))
    elif sys.stdout.isatty():
        for group in groups:
            print_lines(_paragraph(group.newest[0], group.tally, group.message, examples(group)))
    elif rows := [
        (str(g.count), g.newest[0].severity, g.newest[0].kind, g.message, examples(g))
        for g in groups
    ]:
        print_table(("count", "severity", "kind", "message", "threads"), rows)


def _place(problem: Problem) -> str:
    step = "" if problem.step is None else f"step {problem.step}, "
    where = paint(f"{step}at {printable(problem.checkpoint[-SHORT_ID:])}", dim=True)
    return f"{printable(problem.thread)}  {where}"


def _paragraph(problem: Problem, heading: str, message: str, threads: str = "") -> list[str]:
    def wrapped(text: str) -> list[str]:
        return [f"  {line}" for line in textwrap.wrap(text, max(terminal_width() - 2, 20))]

    kind = paint(f"{MARKS[problem.severity]} {problem.kind}", _COLOURS[problem.severity], bold=True)
    return [
        f"{kind}  {heading}",
        *wrapped(message),
        *(paint(line, dim=True) for line in wrapped(problem.mend)),
        *wrapped(threads and f"In {printable(threads)}"),
        "",
    ]


def _summary(tally: Counter[str]) -> str:
    nouns = {"error": "error", "warning": "warning", "info": "note"}
    parts = [counted(tally[severity], noun) for severity, noun in nouns.items() if tally[severity]]
    return f"{', '.join(parts) or 'No problems found'}."
