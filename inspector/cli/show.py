"""`inspector show`."""

import json
from collections.abc import Iterator

import click

from inspector.cli.options import (
    at_option,
    database_argument,
    internal_option,
    open_for_command,
    output_options,
    thread_argument,
)
from inspector.cli.output import paint, print_json, print_lines, terminal_width
from inspector.history import Checkpoint, History, Task, resolve
from inspector.history.documents import state_document
from inspector.history.wording import names, step_place, what_happened
from inspector.values import (
    MAX_DEPTH,
    Obj,
    Unreadable,
    Value,
    children,
    opened,
    preview,
    printable,
    to_json,
)
from inspector.values.messages import as_message
from inspector.values.model import TOO_DEEP
from inspector.values.paths import key_text


@click.command("show")
@database_argument
@thread_argument
@at_option
@click.option("--graph", help="Load this graph, so that rebuilt values become exact.")
@click.option("--python", metavar="PATH", help="The interpreter that loads it.")
@internal_option
@output_options
def command(
    target: str,
    thread: str,
    at: str | None,
    graph: str | None,
    python: str | None,
    internal: bool,
    as_json: bool,
) -> None:
    """Print the state at a checkpoint, and the tasks that start there.

    \b
    Example:
      inspector show state.db refund-4812 --at 3
    """
    history = History(open_for_command(target), thread)
    checkpoint = resolve(history, at)
    if graph is not None:
        from inspector.replay import Replayer

        with Replayer(graph, python) as replayer:
            replayer.settle(history, checkpoint)
    if as_json:
        print_json(state_document(history, checkpoint, internal=internal))
    else:
        print_lines(state_lines(history, checkpoint, internal=internal))


def state_lines(history: History, checkpoint: Checkpoint, *, internal: bool) -> Iterator[str]:
    step = history.step(checkpoint)
    place = f"{history.thread} › {step_place(checkpoint, step.number)}"
    yield f"{paint(printable(place), bold=True)}  {printable(checkpoint.id)}"
    no_next = "nothing" if history.record(checkpoint).readable else "unknown"
    yield f"ran: {what_happened(step)}   next: {names(step.next) or no_next}"
    if step.problem:
        yield paint(printable(f"problem: {step.problem}"), "red")
    yield paint("values", dim=True)
    rebuilt = history.rebuilt(checkpoint)
    for name, value in history.values(checkpoint, internal=internal).items():
        yield from outline(f"{name} (rebuilt)" if name in rebuilt else name, value)
    if tasks := history.tasks(checkpoint):
        yield paint("tasks that start here", dim=True)
        for task in tasks:
            yield from _task_lines(task, internal)
    yield paint("metadata", dim=True)
    for name, value in history.metadata(checkpoint).items():
        yield from outline(name, value)


def _task_lines(task: Task, internal: bool) -> Iterator[str]:
    yield f"  {paint(printable(task.name), bold=True)}"
    if task.error is not None:
        yield f"    {paint('failed', 'red')}: {printable(task.error)}"
    for question in task.interrupts:
        yield from outline(f"asked ({question.id})" if question.id else "asked", question.value, 2)
    for answer in task.answers:
        yield from outline("answered", answer, 2)
    for write in task.writes:
        if internal or not write.internal:
            yield from outline(f"wrote {write.channel}", write.cell.value, 2)


def outline(name: str, value: Value, depth: int = 1) -> Iterator[str]:
    """A value whole: on one line if it fits, else with a line for each part."""
    value = opened(value) if depth <= MAX_DEPTH else TOO_DEEP
    label = "  " * depth + paint(printable(name), "cyan")
    room = max(terminal_width() - 2 * depth - len(name) - 2, 20)
    line = preview(value, room + 1)
    if isinstance(value, Unreadable):
        yield f"{label}: {paint(printable(repr(value)), 'red')}"
    elif len(line) <= room:
        yield f"{label}: {line}"
    elif not isinstance(value, dict | list):
        yield f"{label}: {printable(json.dumps(to_json(value), ensure_ascii=False))}"
    else:
        yield f"{label}: {printable(value.type)}" if isinstance(value, Obj) else f"{label}:"
        is_message = as_message(value) is not None
        for key, item in children(value):
            if not (is_message and item in (None, {}, [])):
                part = f"[{key}]" if isinstance(value, list) else key_text(key)
                yield from outline(part, item, depth + 1)
