"""`inspector history`."""

import sys
from collections.abc import Iterator
from typing import Any

import click

from inspector.analysis.story.outline import told_document
from inspector.analysis.story.summary import summarize, walk_to_summarize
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
from inspector.history.wording import (
    located,
    names,
    step_number,
    what_happened,
)
from inspector.views.rows import plain
from inspector.views.timeline import (
    ToldStep,
    a_step_behind,
    branch_spans,
    is_idle_middleware,
    thread_rows,
    told_steps,
)

_GUIDE = "│ "


@click.command("history")
@database_argument
@thread_argument
@click.option("--full", is_flag=True, help="Give each checkpoint as `show` does.")
@click.option("--all", "unfolded", is_flag=True, help="Also list the steps that changed nothing.")
@internal_option
@output_options
def command(
    target: str, thread: str, full: bool, unfolded: bool, internal: bool, as_json: bool
) -> None:
    """List what happened in a thread, oldest first.

    Every branch is included, and each subgraph or subagent stands under the step that began it.

    \b
    Example:
      inspector history state.db refund-4812
    """
    history = open_thread(target, thread)
    line = a_step_behind(history.walk(history.checkpoints, writes=True))
    if as_json and full:
        states = (
            state_document(history, c, internal=internal) | told_document(history, c) for c in line
        )
        print_json_list(states, batch=1)
    elif as_json:
        print_json_list(_documents(history))
    elif full:
        for checkpoint in line:
            print_lines([*state_lines(history, checkpoint, internal=internal), ""])
    elif sys.stdout.isatty():
        header = "id", "step", "time (UTC)", "what happened"
        print_table(header, _rows_to_read(history, unfolded))
    else:
        columns = "id", "step", "time (UTC)", "ran", "next", "changed", "summary"
        print_table(columns, _rows(history, unfolded))


def _documents(history: History) -> Iterator[dict[str, Any]]:
    for checkpoint in a_step_behind(walk_to_summarize(history, history.checkpoints)):
        step = history.step(checkpoint)
        yield step_document(history, checkpoint, step) | told_document(history, checkpoint, step)


def _rows(history: History, unfolded: bool) -> Iterator[tuple[str, ...]]:
    """Yield a row for each checkpoint, for programs to read."""
    for told in told_steps(history):
        if not unfolded and is_idle_middleware(history, told):
            continue
        checkpoint, step = told.checkpoint, told.step
        is_in_heading = told.heading and step.source == "input"
        summary = "" if is_in_heading else summarize(history, checkpoint, step).text
        said = filter(None, [plain(told.heading), summary, plain(told.ending)])
        yield (
            *_place(told),
            f"{located(checkpoint, what_happened(step))} {plain(branch_spans(told))}".rstrip(),
            names(step.next),
            " ".join([*step.changed, f"[{step.problem}]"] if step.problem else step.changed),
            _GUIDE * (told.depth - bool(told.heading)) + "  ".join(said),
        )


def _rows_to_read(history: History, unfolded: bool) -> Iterator[tuple[str, ...]]:
    for row in thread_rows(history, unfolded=unfolded):
        yield (
            *(_place(row.item) if row.item else ("", "", "")),
            _GUIDE * row.depth + plain(row.spans),
        )


def _place(told: ToldStep) -> tuple[str, str, str]:
    return told.checkpoint.short, step_number(told.step.number), (told.step.time or "")[11:19]
