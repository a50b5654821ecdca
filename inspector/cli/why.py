"""`inspector why`."""

import sys
from functools import cache, partial
from typing import Any

import click

from inspector.analysis.why.explanation import Explanation, Spent, explanation_document
from inspector.analysis.why.symptom import Symptom
from inspector.cli import run_options as shared
from inspector.cli.options import (
    REF_HELP,
    database_argument,
    open_thread,
    output_options,
    thread_argument,
)
from inspector.cli.output import notice, print_json, print_lines
from inspector.cli.painting import text_lines
from inspector.cli.progress import Meter
from inspector.cli.run_output import report
from inspector.history import find_history, resolve
from inspector.history.wording import counted
from inspector.replay import Event
from inspector.replay.why.explaining import BUDGET, JOBS, Inquiry, explain
from inspector.replay.why.forecasting import forecast_sentence
from inspector.views.cause import explanation_rows, spent_sentence
from inspector.views.rows import unfolded

_COUNT = click.IntRange(min=1)
_TRIALS_BETWEEN_LINES = 20


@click.command("why")
@database_argument
@thread_argument
@click.option("--says", metavar="TEXT", help="The wrong words in a reply.")
@click.option("--calls", metavar="TOOL", help="The tool that should not have been called.")
@click.option("--wrong", metavar="EXPR", help="What is true of a task's wrong writes, by channel.")
@click.option("--at", metavar="REF", help=f"The task that starts here, not the newest: {REF_HELP}.")
@click.option("--good", metavar="THREAD", help="A run that went well, to compare with.")
@click.option("--keep", metavar="TEXT", multiple=True, help="Never cut this text. Repeatable.")
@click.option("--rebuild", is_flag=True, help="Also look in the prompts that today's code makes.")
@click.option("--prove", is_flag=True, help="Ask the model again, with parts cut. It costs money.")
@click.option(
    "--budget", metavar="N", type=_COUNT, default=BUDGET, help=f"At most N calls; else {BUDGET}."
)
@click.option(
    "--jobs", metavar="N", type=_COUNT, default=JOBS, help=f"At most N at once; else {JOBS}."
)
@click.option("--fresh", is_flag=True, help="Ask anew, though trials are kept.")
@shared.code_options
@output_options
def command(target: str, thread: str, as_json: bool, **flags: Any) -> None:
    """Find the sentence or the value that made a run go wrong.

    It lists the suspects for free, and runs no code. With --prove, it sends the one request again
    with parts of its text cut, and names a cause only after a test on fresh calls. No tool runs.

    \b
    Examples:
      inspector why state.db latest --says "180 days"
      inspector why state.db latest --calls issue_refund --prove --budget 100
      inspector why state.db bad --wrong "total > 1000" --good good --prove
    """
    symptom = Symptom(flags["says"], flags["calls"], flags["wrong"])
    history = open_thread(target, thread)
    db, good = history.opened_in, flags["good"]
    inquiry = Inquiry(
        history,
        symptom,
        None if flags["at"] is None else resolve(history, flags["at"]),
        None if good is None else find_history(db, good),
        **{name: flags[name] for name in ("keep", "rebuild", "prove", "budget", "jobs", "fresh")},
    )
    found = _explained(inquiry, flags)
    if as_json:
        print_json(explanation_document(found))
        return
    print_lines(text_lines(unfolded(explanation_rows(history, found), everything=True)))
    sys.stdout.flush()
    if advice := _advice(found, inquiry):
        notice(advice)


def _explained(inquiry: Inquiry, flags: dict[str, Any]) -> Explanation:
    say, latest, told = shared.once(report), Spent(), 0

    def on_event(event: Event) -> None:
        meter.clear()
        say(event)

    def on_progress(spent: Spent) -> None:
        nonlocal latest, told
        latest, sentence = spent, spent_sentence(spent, inquiry.budget)
        meter.say(sentence)
        if not sys.stderr.isatty() and spent.calls + spent.runs >= told + _TRIALS_BETWEEN_LINES:
            told = spent.calls + spent.runs
            notice(f"So far: {sentence}")

    runner = cache(partial(shared.open_runner, flags))
    try:
        with Meter() as meter:
            return explain(runner, inquiry, shared.read_job(flags, on_event), on_progress)
    except KeyboardInterrupt:
        if latest.calls:
            notice(
                f"Stopped after {counted(latest.calls, 'call')}. Run it again to go on from there."
            )
        raise


def _advice(found: Explanation, inquiry: Inquiry) -> str | None:
    if found.unfinished:
        kept = "" if found.good else "The trials are kept. "
        return f"{kept}To go on, give a larger budget: --budget {2 * found.budget}"
    if inquiry.prove:
        return None
    if found.good:
        return "--prove tries these values in memory, and asks no model."
    if not found.forecast:
        return "--prove tests a model's request, and with --good THREAD the values of a state."
    code = "" if inquiry.rebuild else "--rebuild also looks in the system prompt and the tools.\n"
    return f"{code}--prove finds the cause. {forecast_sentence(found.forecast)}"
