"""`inspector verify`."""

import contextlib
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from inspector.cli import run_options as shared
from inspector.cli.diff import change_lines
from inspector.cli.options import (
    REF_HELP,
    database_argument,
    open_thread,
    output_options,
    thread_argument,
)
from inspector.cli.output import exit_failing, notice, paint, print_json, print_lines
from inspector.cli.run_output import report
from inspector.errors import Refusal
from inspector.history import resolve
from inspector.replay import Event, Notice, Verdict, recorded_tasks
from inspector.replay.runs.pytest_file import check_test_path
from inspector.replay.runs.verifying import verdict_document
from inspector.values import parse_path, printable

_COLOURS = {"same": "green", "different": "yellow", "failed": "red"}


@click.command("verify")
@database_argument
@thread_argument
@click.option(
    "--node",
    "nodes",
    metavar="NODE",
    multiple=True,
    help="Its tasks, in subgraphs too. Repeatable.",
)
@click.option("--all", "every", is_flag=True, help="Every node's tasks.")
@click.option("--at", metavar="REF", help=f"Only the tasks that start here: {REF_HELP}.")
@click.option(
    "--ignore", metavar="PATH", multiple=True, help="No difference here; * is any part. Repeatable."
)
@click.option("--pdb", is_flag=True, help="Stop in Python's debugger at the node's first line.")
@click.option(
    "--write-test",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Also write a pytest file that asserts the recorded writes, and a database beside it.",
)
@click.option("--accept", is_flag=True, help="Have that test assert today's writes instead.")
@shared.code_options
@output_options
def command(target: str, thread: str, at: str | None, as_json: bool, **flags: Any) -> None:
    """Run recorded tasks again on today's code, and compare what they write.

    Each runs alone, with the input that it had, and nothing is stored. The nodes really run:
    models cost money, and tools act on the world. Exit status 1 unless all are the same.

    \b
    Examples:
      inspector verify state.db refund-4812 --node price
      inspector verify state.db refund-4812 --node price --write-test test_price.py
    """
    history = open_thread(target, thread)
    if bool(flags["nodes"]) == flags["every"]:
        raise Refusal(
            "Nodes cost money and act on the world, so only those that you name are run.",
            "Give either --node NODE or --all.",
        )
    if flags["write_test"]:
        check_test_path(flags["write_test"])
    elif flags["accept"]:
        raise Refusal(
            "--accept is for the test that --write-test writes.", "Add --write-test FILE."
        )
    tasks = recorded_tasks(history, flags["nodes"], None if at is None else resolve(history, at))
    options, ignored = shared.read_run_options(flags), [*map(parse_path, flags["ignore"])]
    replayer, prompt = shared.open_replayer(flags), _prompt if flags["pdb"] else None

    said: set[Event] = set()

    def report_once(event: Event) -> None:
        """Each notice once, though every task gives it."""
        if not isinstance(event, Notice):
            report(event)
        elif event not in said:
            said.add(event)
            report(event)

    verdicts = []
    for task in tasks:
        verdicts.append(replayer.verify(task, options, report_once, ignored=ignored, prompt=prompt))
        if failure := verdicts[-1].failure:
            report(failure)
        if not as_json:
            print_lines(_lines(verdicts[-1]))
            sys.stdout.flush()
    if file := flags["write_test"]:
        database = replayer.write_test(verdicts, file, accept=flags["accept"])
        notice(f"Wrote {file} and {database}.")
    results = Counter(verdict.result for verdict in verdicts)
    if as_json:
        print_json([verdict_document(verdict) for verdict in verdicts])
    else:
        print_lines([paint(", ".join(f"{n} {result}" for result, n in results.items()), dim=True)])
    if set(results) != {"same"}:
        exit_failing()


def _prompt(text: str) -> str | None:
    try:
        if sys.stdin.isatty() and sys.stdout.isatty():
            with contextlib.suppress(ImportError):
                import readline  # noqa: F401  Importing it gives input() its line editing.
            return input(text)
        click.echo(text, nl=False, err=True)
        return input()
    except EOFError:
        return None


def _lines(verdict: Verdict) -> Iterator[str]:
    task = verdict.task
    result = paint(f"{verdict.result:9}", _COLOURS[verdict.result])
    sent = "" if task.send_index is None else f"[{task.send_index}]"
    place = f"{'/'.join(task.path)}{sent}  from step {task.step} ({task.checkpoint.short})"
    yield f"{result}  {printable(place)}"
    if verdict.failure:
        yield f"  {printable(verdict.failure.summary)}"
    yield from change_lines(verdict.changes, depth=1)
