"""`inspector resume`."""

from typing import Any

import click

from inspector.cli import run_options as shared
from inspector.cli.options import (
    at_option,
    database_argument,
    open_thread,
    output_options,
    thread_argument,
)
from inspector.cli.output import notice
from inspector.cli.run_output import note_turn, print_chat, print_outcome, print_turn, report
from inspector.history import resolve
from inspector.replay import Attempt, Start
from inspector.replay.later_turns import RecordedChat, run_later_turns
from inspector.sources.runners import runner_for
from inspector.views.later_turns import forecast_line


@click.command("resume")
@database_argument
@thread_argument
@at_option
@shared.edit_options
@shared.model_options
@shared.answer_options
@click.option("--input", metavar="VALUE", help="Start a new turn with this input.")
@click.option(
    "--reuse",
    metavar="NODE",
    multiple=True,
    help="Take this node's recorded writes wherever its input is the same. Repeatable.",
)
@click.option(
    "--later-turns",
    is_flag=True,
    help="Then send the inputs that the thread got later, and its answers to the same questions.",
)
@shared.limit_options
@shared.where_options
@click.option("--in-place", is_flag=True, help="Continue the thread itself, and not a fork.")
@shared.code_options
@output_options
def command(
    target: str, thread: str, at: str | None, in_place: bool, as_json: bool, **flags: Any
) -> None:
    """Run a thread on, on a fork. Its nodes really run: tools act on the world.

    With --at, that checkpoint's step runs again. Without, the head is continued and finished
    tasks are kept. A fork is continued in place, unless you edit it.

    A VALUE is JSON, or else plain text; @FILE reads it from a file.

    \b
    Examples:
      inspector resume state.db refund-4812 --at 3 --set order.total=96
      inspector resume state.db notice-7 --answer approve
      inspector resume state.db chat-3 --at 4 --later-turns
    """
    history = open_thread(target, thread)
    checkpoint = None if at is None else resolve(history, at)
    edits, where = shared.read_edits(flags), shared.read_where(flags)
    start = Start(
        history,
        checkpoint,
        edits,
        flags["as_node"],
        where,
        in_place,
        shared.read_model_changes(flags),
    )
    attempt, job = Attempt(start, shared.read_reach(flags)), shared.read_job(flags, report)
    runner = runner_for(start, shared.open_runner(flags))
    if flags["later_turns"]:
        if offer := RecordedChat(history, checkpoint).offer():
            notice(forecast_line(offer, acts=not job.options.recorded_replies))
        on_turn = note_turn if as_json else print_turn
        print_chat(run_later_turns(runner, attempt, job, on_turn), as_json)
    else:
        print_outcome(runner.run(attempt, job), as_json)
