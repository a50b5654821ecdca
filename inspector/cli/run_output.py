"""What the commands that fork or run a graph print: events as they come, and the outcome."""

import sys
from collections.abc import Iterator
from itertools import islice

from inspector.cli.outline import answer_lines, outline, values_lines
from inspector.cli.output import (
    exit_failing,
    notice,
    paint,
    print_json,
    print_lines,
    with_flags,
)
from inspector.cli.painting import row_lines
from inspector.errors import Remedy
from inspector.replay import (
    Effect,
    Event,
    Failure,
    Notice,
    Outcome,
    Output,
    Reused,
)
from inspector.replay.later_turns import ReplayedChat, ReplayedTurn, chat_document
from inspector.replay.results import outcome_document
from inspector.views.later_turns import chat_line, turn_rows
from inspector.views.outcome import outcome_rows, reused_line
from inspector.views.rows import note


def report(event: Event) -> None:
    """Print an event on standard error, which leaves standard output to the result."""
    if isinstance(event, Notice):
        notice(with_flags(event.text, event.remedies))
    elif isinstance(event, Output):
        prefix = f"[{event.node}] " if event.node else ""
        notice("\n".join(prefix + line for line in event.text.splitlines()))
    elif isinstance(event, Failure):
        notice("\n".join(event.lines()))
    elif isinstance(event, Effect):
        advice = f"{event.sentence} It was stopped first. Allow that, if it does no harm."
        notice(with_flags(advice, [Remedy("allow", event.target)]))
    elif isinstance(event, Reused):
        notice(reused_line(event))


def print_outcome(outcome: Outcome, as_json: bool) -> None:
    if as_json:
        print_json(outcome_document(outcome))
    else:
        print_lines(_outcome_lines(outcome))
    if outcome.failure or outcome.status == "error":
        exit_failing()


def print_turn(turn: ReplayedTurn) -> None:
    print_lines(row_lines(turn_rows(turn)))
    sys.stdout.flush()


def note_turn(turn: ReplayedTurn) -> None:
    notice(f"Turn {turn.number} is {'the same' if turn.same else 'different'}.")


def print_chat(chat: ReplayedChat, as_json: bool) -> None:
    """Print how a replay of later turns ended. Its turns were printed as they came."""
    outcome = chat.outcome
    if as_json:
        print_json(outcome_document(outcome) | chat_document(chat))
    else:
        print_lines(["", *row_lines(islice(outcome_rows(outcome), 1))])
        for question in outcome.interrupts:
            print_lines(outline(f"asks ({question.id})", question.value, 0))
        print_lines(row_lines([note(*chat_line(chat))]))
    if outcome.status in ("error", "stopped"):
        exit_failing()


def _outcome_lines(outcome: Outcome) -> Iterator[str]:
    yield from row_lines(outcome_rows(outcome))
    for question in outcome.interrupts:
        yield from outline(f"asks ({question.id})", question.value, 0)
    if not (outcome.failure or outcome.interrupts):
        yield from answer_lines(outcome.values)
    yield paint("values", dim=True)
    yield from values_lines(outcome.values, full=False)
