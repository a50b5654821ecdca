"""`inspector verify`."""

import contextlib
import sys
from pathlib import Path
from typing import Any

import click

from inspector.analysis.expressions.expression import Expression
from inspector.cli import run_options as shared
from inspector.cli.options import (
    REF_HELP,
    complete_thread,
    database_argument,
    filter_options,
    open_for_command,
    open_thread,
    output_options,
)
from inspector.cli.output import exit_failing, notice, paint, print_json, print_lines
from inspector.cli.painting import row_lines
from inspector.cli.run_output import report
from inspector.errors import Refusal
from inspector.history import Filter, resolve
from inspector.replay import (
    Experiment,
    Notice,
    RecordedTask,
    Stopped,
    Trial,
    recorded_tasks,
    run_trials,
)
from inspector.replay.experiments import have_passed, numbered, trial_document, what_it_did
from inspector.replay.tasks.pytest_file import check_test_path, write_test
from inspector.replay.tasks.recorded import tasks_of_threads
from inspector.values import parse_path
from inspector.views.verdict import group_rows, total_row, trial_rows, verdict_rows

_COUNT = click.IntRange(min=1)


@click.command("verify")
@database_argument
@click.argument("thread", required=False, shell_complete=complete_thread)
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
    help="Also write a pytest file for these tasks, and a database beside it.",
)
@click.option(
    "--accept", is_flag=True, help="After a mend: that test expects what today's code does."
)
@click.option("--repeat", metavar="N", type=_COUNT, default=1, help="Run each task N times.")
@click.option("--expect", metavar="EXPR", help="What must hold of its writes, or of __request__.")
@click.option("--jobs", metavar="N", type=_COUNT, default=1, help="Run N side by side.")
@click.option(
    "--threads", metavar="N", type=_COUNT, help="In place of THREAD: the newest N that fit."
)
@filter_options
@shared.edit_options
@shared.model_options
@shared.code_options
@output_options
def command(target: str, thread: str | None, as_json: bool, **flags: Any) -> None:
    """Run recorded tasks again on today's code, and compare what they write.

    Each runs alone, with the input that it had, and nothing is stored. Models are asked, which
    costs money. A task that would act in any other way is stopped first, unless you --allow it.
    Exit status 1 unless all are the same, or with --expect, unless all are as expected.

    \b
    Examples:
      inspector verify state.db refund-4812 --node price
      inspector verify state.db refund-4812 --node price --write-test test_price.py
      inspector verify state.db latest --all --recorded-replies
      inspector verify state.db latest --node model --at 0 --repeat 20 --system @prompt.txt
    """
    _check(thread, flags)
    experiment = Experiment(
        _tasks(target, thread, flags),
        flags["repeat"],
        flags["jobs"],
        shared.read_edits(flags),
        shared.read_model_changes(flags),
        None if flags["expect"] is None else Expression(flags["expect"]),
        [*map(parse_path, flags["ignore"])],
        _prompt if flags["pdb"] else None,
    )
    runner, say = shared.open_runner(flags), shared.once(report)
    job = shared.read_job(flags, say)
    many_threads, counted = thread is None, experiment.repeat > 1
    if counted or many_threads:
        notice(_forecast(experiment))
    if flags["write_test"]:
        runner.require("written_tests", experiment.tasks[0].history, job)
    finished: list[Trial] = []

    def on_trial(trial: Trial) -> None:
        finished.append(trial)
        if trial.doubt:
            say(Notice(f"The expectation is not met. {trial.doubt}"))
        if counted or (many_threads and as_json):
            notice(f"{len(finished)} of {experiment.count}: {what_it_did(trial.verdict)}")
        elif trial.verdict.failure and not trial.verdict.effect:
            report(trial.verdict.failure)
        if not (as_json or counted):
            print_lines(row_lines(verdict_rows(trial.verdict, trial.expected, thread=many_threads)))
            sys.stdout.flush()

    try:
        trials = run_trials(runner, experiment, job, on_trial)
        if len(trials) < experiment.count:
            raise Stopped
    except (KeyboardInterrupt, Stopped):
        if finished:
            notice(f"Stopped after {len(finished)} of {experiment.count}.")
            _print(numbered(experiment, finished), experiment, many_threads, as_json)
        raise
    if file := flags["write_test"]:
        verdicts = [trial.verdict for trial in trials]
        database = write_test(
            runner, verdicts, file, job, accept=flags["accept"], expect=experiment.expect
        )
        notice(f"Wrote {file} and {database}.")
    _print(trials, experiment, many_threads, as_json)
    if not have_passed(trials):
        exit_failing()


def _check(thread: str | None, flags: dict[str, Any]) -> None:
    def given(*names: str) -> bool:
        return any(flags[name] not in (None, ()) for name in names)

    if (thread is None) == (flags["threads"] is None):
        raise Refusal("Which threads are meant?", "Give either THREAD or --threads N.")
    if bool(flags["nodes"]) == flags["every"]:
        raise Refusal(
            "Models cost money, so only those that you name are run.",
            "Give either --node NODE or --all.",
        )
    if thread is not None and (flags["match"] or given("status", "where", "since")):
        raise Refusal("The filters choose among threads.", "Give --threads N in place of THREAD.")
    if given("threads") and given("at"):
        raise Refusal("A checkpoint belongs to one thread.", "Leave out --at or --threads.")
    if given("as_node"):
        raise Refusal("A task that runs alone is not routed to.", "Leave out --as-node.")
    if flags["pdb"] and flags["jobs"] > 1:
        raise Refusal("The debugger follows one task at a time.", "Leave out --jobs.")
    if flags["write_test"]:
        if flags["repeat"] > 1 or given("threads", "sets", "unsets", "system", "params", "replies"):
            raise Refusal(
                "A test runs the tasks of one thread once, as they were recorded.",
                "Leave out --repeat, --threads, and the changes to the state and the model.",
            )
        check_test_path(flags["write_test"])
    elif flags["accept"]:
        raise Refusal(
            "--accept is for the test that --write-test writes.", "Add --write-test FILE."
        )


def _tasks(target: str, thread: str | None, flags: dict[str, Any]) -> list[RecordedTask]:
    if thread is None:
        db, wanted = (
            open_for_command(target),
            Filter.of(flags["match"], flags["where"], flags["since"]),
        )
        return tasks_of_threads(db, flags["nodes"], flags["threads"], flags["status"], wanted)
    history = open_thread(target, thread)
    at = None if flags["at"] is None else resolve(history, flags["at"])
    return recorded_tasks(history, flags["nodes"], at)


def _forecast(experiment: Experiment) -> str:
    tasks = experiment.tasks
    threads = len({task.history.thread for task in tasks})
    return (
        f"{experiment.count:,} to run: {len(tasks):,} recorded {'tasks' if tasks[1:] else 'task'}"
        + (f" of {threads:,} threads" if threads > 1 else "")
        + (f", {experiment.repeat:,} times" if experiment.repeat > 1 else "")
        + f", {min(experiment.jobs, experiment.count)} at a time."
    )


def _print(trials: list[Trial], experiment: Experiment, many_threads: bool, as_json: bool) -> None:
    if as_json:
        print_json([trial_document(trial) for trial in trials])
        return
    if experiment.repeat > 1:
        print_lines(row_lines(trial_rows(trials, thread=many_threads)))
    if many_threads:
        print_lines([paint("All threads", bold=True), *row_lines(group_rows(trials))])
    print_lines(row_lines([total_row(trials)]))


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
