"""`inspector history`."""

from collections.abc import Iterator

import click

from inspector.cli.options import (
    database_argument,
    internal_option,
    open_thread,
    output_options,
    thread_argument,
)
from inspector.cli.output import print_json_list, print_lines, print_table
from inspector.cli.show import state_lines
from inspector.history import History
from inspector.history.documents import state_document, step_document
from inspector.history.wording import located, names, step_number, what_happened


@click.command("history")
@database_argument
@thread_argument
@click.option("--full", is_flag=True, help="Give each checkpoint as `show` does.")
@internal_option
@output_options
def command(target: str, thread: str, full: bool, internal: bool, as_json: bool) -> None:
    """List a thread's checkpoints, oldest first.

    Every branch and subgraph is included.

    \b
    Example:
      inspector history state.db refund-4812
    """
    history = open_thread(target, thread)
    line = history.walk(history.checkpoints, writes=full)
    if as_json and full:
        print_json_list((state_document(history, c, internal=internal) for c in line), batch=1)
    elif as_json:
        print_json_list(step_document(history, checkpoint) for checkpoint in line)
    elif full:
        for checkpoint in line:
            print_lines([*state_lines(history, checkpoint, internal=internal), ""])
    else:
        print_table(("id", "step", "time (UTC)", "ran", "next", "changed"), _rows(history))


def _rows(history: History) -> Iterator[tuple[str, ...]]:
    latest: dict[str, str] = {}
    for checkpoint in history.walk(history.checkpoints):
        step = history.step(checkpoint)
        ran = located(checkpoint, what_happened(step))
        if latest.get(checkpoint.ns) != checkpoint.parent and (fork := history.parent(checkpoint)):
            ran += f" (branches off {fork.short})"
        latest[checkpoint.ns] = checkpoint.id
        yield (
            checkpoint.short,
            step_number(step.number),
            (step.time or "")[11:19],
            ran,
            names(step.next),
            " ".join([*step.changed, f"[{step.problem}]"] if step.problem else step.changed),
        )
