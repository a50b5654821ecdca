"""`inspector problems`."""

import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator

import click

from inspector.analysis.problems import (
    KINDS,
    Groups,
    Problem,
    ProblemGroup,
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
    print_json,
    print_lines,
    print_table,
    terminal_width,
)
from inspector.cli.painting import row_lines
from inspector.cli.progress import Meter
from inspector.history.tree import SHORT_ID
from inspector.history.wording import names
from inspector.storage import Database
from inspector.values import printable
from inspector.views.problem import group_rows, problem_rows, tally_text
from inspector.views.rows import Row, note, plain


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
    history = None if thread is None else open_thread(target, thread)
    found = thread_problems(history) if history else _swept(open_for_command(target))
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
        notice(tally_text(tally))
        if history and not tally and (status := history.status()).name == "pending" and status.next:
            notice(
                f"The run has not got past {printable(names(status.next))}. It is at work, at a"
                " breakpoint or was killed, or a Pydantic state refused its values."
            )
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
            print_lines(_paragraph(problem_rows(problem)))
    elif rows := [
        (p.severity, p.kind, p.thread, p.checkpoint[-SHORT_ID:], p.message, p.mend)
        for p in problems
    ]:
        print_table(("severity", "kind", "thread", "checkpoint", "message", "mend"), rows)


def _print_groups(groups: list[ProblemGroup], as_json: bool) -> None:
    def examples(group: ProblemGroup) -> str:
        more = ", …" if group.count > len(group.newest) else ""
        return ", ".join(problem.thread for problem in group.newest) + more

    if as_json:
        print_json(list(map(group_document, groups)))
    elif sys.stdout.isatty():
        for group in groups:
            print_lines(
                _paragraph([*group_rows(group), note(f"In {examples(group)}", "", depth=1)])
            )
    elif rows := [
        (str(g.count), g.newest[0].severity, g.newest[0].kind, g.message, examples(g))
        for g in groups
    ]:
        print_table(("count", "severity", "kind", "message", "threads"), rows)


def _paragraph(rows: Iterable[Row]) -> Iterator[str]:
    width = max(terminal_width() - 2, 20)
    for row in rows:
        if row.wraps:
            lines = textwrap.wrap(printable(plain(row.spans)), width)
            yield from row_lines(row._replace(spans=[(line, row.spans[0][1])]) for line in lines)
        else:
            yield from row_lines([row])
    yield ""
