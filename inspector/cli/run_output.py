"""What the commands that fork or run a graph print: events as they come, and the outcome."""

from collections.abc import Iterator, Sequence

from inspector.cli.outline import answer_lines, outline, values_lines
from inspector.cli.output import (
    STATUS_COLOURS,
    exit_failing,
    notice,
    paint,
    print_json,
    print_lines,
    with_flags,
)
from inspector.history.wording import names
from inspector.replay import (
    Event,
    Failure,
    Notice,
    Outcome,
    Output,
    Reused,
)
from inspector.replay.results import outcome_document
from inspector.values import printable


def report(event: Event) -> None:
    """On standard error, which leaves standard output to the result."""
    if isinstance(event, Notice):
        notice(with_flags(event.text, event.remedies))
    elif isinstance(event, Output):
        prefix = f"[{event.node}] " if event.node else ""
        notice("\n".join(prefix + line for line in event.text.splitlines()))
    elif isinstance(event, Failure):
        notice("\n".join(event.lines()))
    elif isinstance(event, Reused):
        notice(f"{event.node} is not run: its recorded writes from step {event.step} are reused.")


def print_outcome(outcome: Outcome, as_json: bool) -> None:
    if as_json:
        print_json(outcome_document(outcome))
    else:
        print_lines(_outcome_lines(outcome))
    if outcome.status == "error":
        exit_failing()


def _outcome_lines(outcome: Outcome) -> Iterator[str]:
    status = paint(outcome.status, STATUS_COLOURS[outcome.status], bold=True)
    yield f"{status}  {printable(f'{outcome.thread} in {outcome.destination.label}')}"
    yield f"ran: {names(outcome.ran) or 'nothing'}   next: {next_nodes(outcome.next)}"
    if failure := outcome.failure:
        yield printable(f"{failure.node}: {failure.summary}" if failure.node else failure.summary)
    for question in outcome.interrupts:
        yield from outline(f"asks ({question.id})", question.value, 0)
    if not (outcome.failure or outcome.interrupts):
        yield from answer_lines(outcome.values)
    yield paint("values", dim=True)
    yield from values_lines(outcome.values, full=False)


def next_nodes(nodes: Sequence[str]) -> str:
    return names(nodes) or "nothing"
