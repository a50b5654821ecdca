"""`inspector eval`."""

from collections.abc import Iterable, Iterator

import click

from inspector.analysis.expressions.expression import (
    Evaluation,
    Expression,
    NoValue,
    reading_document,
)
from inspector.cli.options import (
    REF_HELP,
    database_argument,
    open_thread,
    output_options,
    thread_argument,
)
from inspector.cli.output import note_rebuilt, print_json_list, print_table
from inspector.history import History, resolve
from inspector.history.wording import step_number
from inspector.values import preview

_WIDEST_VALUE = 2000


@click.command("eval", context_settings={"ignore_unknown_options": True})
@database_argument
@thread_argument
@click.argument("source", metavar="EXPR")
@click.option("--at", metavar="REF", help=f"End at this checkpoint: {REF_HELP}.")
@output_options
def command(target: str, thread: str, source: str, at: str | None, as_json: bool) -> None:
    """Evaluate a Python-like expression at every step of a run.

    It reads the state's channels by name, and can change nothing.

    \b
    Examples:
      inspector eval state.db refund-4812 'order.total > 100'
      inspector eval state.db refund-4812 '[m.type for m in messages]'
    """
    expression = Expression(source)
    history = open_thread(target, thread)
    line = history.branch(resolve(history, at))
    expression.check(history)
    # The last state is usually the largest: a refusal for its cost comes before any output.
    next(expression.along(history, line[-1:]))
    readings = _noting_rebuilt(history, expression, expression.along(history, line))
    if as_json:
        print_json_list(map(reading_document, readings), batch=8)
    else:
        print_table(("id", "step", "value"), _rows(readings))


def _noting_rebuilt(
    history: History, expression: Expression, readings: Iterable[Evaluation]
) -> Iterator[Evaluation]:
    rebuilt: set[str] = set()
    for reading in readings:
        rebuilt.update(expression.rebuilt_at(history, reading.checkpoint))
        yield reading
    note_rebuilt(rebuilt)


def _rows(readings: Iterable[Evaluation]) -> Iterator[tuple[str, ...]]:
    for checkpoint, step, value, error in readings:
        if error:
            text = f"({error.cause})" if isinstance(error, NoValue) else f"error: {error}"
        else:
            text = preview(value, _WIDEST_VALUE)
        yield checkpoint.short, step_number(step), text
