"""`inspector history`."""

import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import click

from inspector.analysis.story.outline import Entry, outline, told_document
from inspector.analysis.story.subagents import subagent
from inspector.analysis.story.summary import changed_nothing, describe, summarize, walk_to_summarize
from inspector.cli.options import (
    database_argument,
    internal_option,
    open_thread,
    output_options,
    thread_argument,
)
from inspector.cli.output import print_json_list, print_lines, print_table
from inspector.cli.show import state_lines
from inspector.history import Checkpoint, History, Step
from inspector.history.documents import state_document, step_document
from inspector.history.wording import (
    STATUS_MARKS,
    located,
    names,
    status_detail,
    step_number,
    what_happened,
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
    line = history.walk(history.checkpoints, writes=True)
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
        print_table(columns, _rows(history))


def _documents(history: History) -> Iterator[dict[str, Any]]:
    for checkpoint in walk_to_summarize(history, history.checkpoints):
        step = history.step(checkpoint)
        yield step_document(history, checkpoint, step) | told_document(history, checkpoint, step)


class _Told(NamedTuple):
    entry: Entry
    step: Step
    branches_off: str


def _told(history: History) -> Iterator[_Told]:
    entries = outline(history)
    latest: dict[str, str] = {}
    line = walk_to_summarize(history, (entry.checkpoint for entry in entries))
    for entry, checkpoint in zip(entries, line, strict=True):
        fork = latest.get(checkpoint.ns) != checkpoint.parent and history.parent(checkpoint)
        latest[checkpoint.ns] = checkpoint.id
        yield _Told(
            entry, history.step(checkpoint), f" (branches off {fork.short})" if fork else ""
        )


def _rows(history: History) -> Iterator[tuple[str, ...]]:
    """One for each checkpoint, for programs to read."""
    for entry, step, branches_off in _told(history):
        checkpoint = entry.checkpoint
        said = [_heading(history, entry), _summary(history, entry, step), _ending(history, entry)]
        yield (
            *_place(checkpoint, step),
            located(checkpoint, what_happened(step)) + branches_off,
            names(step.next),
            " ".join([*step.changed, f"[{step.problem}]"] if step.problem else step.changed),
            _GUIDE * (entry.depth - bool(entry.begins)) + "  ".join(filter(None, said)),
        )


def _rows_to_read(history: History, unfolded: bool) -> Iterator[tuple[str, ...]]:
    for entry, step, branches_off in _told(history):
        checkpoint, guides = entry.checkpoint, _GUIDE * entry.depth
        if heading := _heading(history, entry):
            yield "", "", "", guides.removesuffix(_GUIDE) + heading
        if unfolded or branches_off or not changed_nothing(history, checkpoint, step):
            said = summarize(history, checkpoint, step).text
            yield *_place(checkpoint, step), guides + f"{branches_off} {said}".lstrip()
        if ending := _ending(history, entry):
            yield "", "", "", guides + ending


def _place(checkpoint: Checkpoint, step: Step) -> tuple[str, str, str]:
    return checkpoint.short, step_number(step.number), (step.time or "")[11:19]


def _summary(history: History, entry: Entry, step: Step) -> str:
    """A subagent's heading has its input already."""
    is_told = entry.begins and step.source == "input"
    return "" if is_told else summarize(history, entry.checkpoint, step).text


def _heading(history: History, entry: Entry) -> str:
    if not entry.begins:
        return ""
    return "▸ " + "".join(text for text, _ in describe(subagent(history, entry.begins)))


def _ending(history: History, entry: Entry) -> str:
    """How a branch stands, unless it simply ended."""
    if history.children(entry.checkpoint):
        return ""
    status = history.status(entry.checkpoint)
    if status.name == "done":
        return ""
    return f"{STATUS_MARKS[status.name]} {status.name}  {status_detail(status)}".rstrip()
