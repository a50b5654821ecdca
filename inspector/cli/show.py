"""`inspector show`."""

import re
from collections.abc import Iterator, Mapping

import click

from inspector.cli.options import (
    at_option,
    database_argument,
    internal_option,
    open_thread,
    output_options,
    thread_argument,
)
from inspector.cli.outline import answer_lines, outline, values_lines
from inspector.cli.output import (
    STATUS_COLOURS,
    note_rebuilt,
    paint,
    print_json,
    print_lines,
    terminal_width,
)
from inspector.errors import Refusal, suggest
from inspector.history import Checkpoint, History, Task, resolve
from inspector.history.documents import state_document
from inspector.history.wording import names, status_detail, step_place, what_happened
from inspector.values import MISSING, Value, parse_path, preview, printable, to_json

# What LangGraph, LangChain and the Agent Server note for themselves.
_BOOKKEEPING = re.compile(
    r"(langgraph|ls|lc)_.*|counters_since_delta_snapshot|created_by|run_attempt|thread_id|parents"
)


@click.command("show")
@database_argument
@thread_argument
@at_option
@click.option("--path", metavar="PATH", help="Only this value, whole, as JSON.")
@click.option("--graph", help="Load this graph, so that rebuilt values become exact.")
@click.option("--python", metavar="PATH", help="The interpreter that loads it.")
@click.option("--full", is_flag=True, help="Print every message, file and metadata key whole.")
@internal_option
@output_options
def command(
    target: str,
    thread: str,
    at: str | None,
    path: str | None,
    graph: str | None,
    python: str | None,
    full: bool,
    internal: bool,
    as_json: bool,
) -> None:
    """Print the state at a checkpoint, and the tasks that start there.

    \b
    Example:
      inspector show state.db refund-4812 --at 3
    """
    history = open_thread(target, thread)
    checkpoint = resolve(history, at)
    if graph is not None:
        from inspector.replay import LocalRunner

        with LocalRunner(graph, python) as runner:
            runner.settle(history, checkpoint)
    if path is not None:
        print_json(to_json(_value_at(history, checkpoint, path)))
    elif as_json:
        print_json(state_document(history, checkpoint, internal=internal))
    else:
        print_lines(state_lines(history, checkpoint, internal=internal, full=full))


def _value_at(history: History, checkpoint: Checkpoint, path: str) -> Value:
    parsed = parse_path(path)
    if (value := history.value_at(checkpoint, parsed)) is MISSING:
        channels = history.channels(checkpoint)
        way_out = "" if parsed[0] in channels else suggest(parsed[0], channels)
        raise Refusal(f"{path} has no value at this checkpoint.", way_out)
    note_rebuilt({parsed[0]} & {*history.rebuilt(checkpoint)})
    return value


def state_lines(
    history: History, checkpoint: Checkpoint, *, internal: bool, full: bool = True
) -> Iterator[str]:
    step = history.step(checkpoint)
    place = f"{history.thread} › {step_place(checkpoint, step.number)}"
    yield f"{paint(printable(place), bold=True)}  {printable(checkpoint.id)}"
    no_next = "nothing" if history.record(checkpoint).readable else "unknown"
    yield f"ran: {what_happened(step)}   next: {names(step.next) or no_next}"
    if step.problem:
        yield paint(printable(f"problem: {step.problem}"), "red")
    values = history.values(checkpoint, internal=internal)
    status = None if history.children(checkpoint) else history.status(checkpoint)
    if status and status.name in ("error", "interrupted"):
        name = paint(status.name, STATUS_COLOURS[status.name], bold=True)
        yield f"{name}  {status_detail(status)}"
        if status.name == "error" and (failure := history.notes.failure(checkpoint.id)):
            yield from (printable(line) for line in failure.lines())
    elif not full:
        yield from answer_lines(values)
    yield paint("values", dim=True)
    labels = {name: f"{name} (rebuilt)" for name in history.rebuilt(checkpoint)}
    yield from values_lines(values, full=full, labels=labels)
    if tasks := history.tasks(checkpoint):
        yield paint("tasks that start here", dim=True)
        for task in tasks:
            yield from _task_lines(task, internal, full)
    yield paint("metadata", dim=True)
    metadata = history.metadata(checkpoint)
    if not (full or internal):
        metadata = {k: v for k, v in metadata.items() if not _BOOKKEEPING.fullmatch(k)}
    yield from _metadata_lines(metadata, full)


def _metadata_lines(metadata: Mapping[str, Value], full: bool) -> Iterator[str]:
    """Yield the lines of a checkpoint's metadata. Without `full`, short entries share one."""
    room, line, used = terminal_width() - 2, "", 0
    for name, value in metadata.items():
        text = preview(value, room)
        size = len(name) + len(text) + 4
        if line and used + size > room:
            yield line
            line, used = "", 0
        if full or size > room:
            yield from outline(name, value, full=full)
        else:
            line, used = f"{line}  {paint(printable(name), 'cyan')}: {text}", used + size
    if line:
        yield line


def _task_lines(task: Task, internal: bool, full: bool) -> Iterator[str]:
    yield f"  {paint(printable(task.name), bold=True)}"
    if task.error is not None:
        word = "failed" if task.failed else "had failed"
        yield f"    {paint(word, 'red')}: {printable(task.error)}"
    for question in task.interrupts:
        yield from outline(f"asked ({question.id})" if question.id else "asked", question.value, 2)
    for answer in task.answers:
        yield from outline("answered", answer, 2)
    for write in task.writes:
        if internal or not write.internal:
            yield from outline(f"wrote {write.channel}", write.cell.value, 2, full=full)
