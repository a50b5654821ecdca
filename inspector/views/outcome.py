"""How a run went: what it tells on the way, where it failed, and how it ended."""

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from inspector.debugger.source import SourceLine
from inspector.history.wording import STATUS_ROLES, names, short_id
from inspector.views.rows import Row, Span, note, spaced

if TYPE_CHECKING:
    from inspector.replay import Failure, Outcome, Reused

_LONGEST_LINE = 4000
_MOST_FRAMES = 20


def outcome_rows(outcome: "Outcome") -> Iterator[Row]:
    """Yield a run's status and place, the nodes that ran and are next, and its error."""
    status = outcome.status, f"bold {'warn' if outcome.effect else STATUS_ROLES[outcome.status]}"
    yield Row(spaced([status], [(f"{outcome.thread} in {outcome.destination.label}", "")]))
    yield Row([(f"ran: {node_names(outcome.ran)}   next: {node_names(outcome.next)}", "")])
    if outcome.failure:
        yield note(_summary(outcome.failure), "")


def outcome_line(outcome: "Outcome") -> Span:
    """Return how a run ended as one sentence, without its full stop, and the sentence's role."""
    thread = short_id(outcome.thread)
    if outcome.status == "done":
        return f"{thread} is done", "good"
    if outcome.effect:
        return f"{thread} was stopped before it {outcome.effect.phrase}", "warn"
    if outcome.failure:
        return f"{thread} failed: {outcome.failure.summary}", "bad"
    return f"{thread} stopped before {names(outcome.next) or 'its first step'}", ""


def node_names(nodes: Sequence[str]) -> str:
    return names(nodes) or "nothing"


def reused_line(event: "Reused") -> str:
    return f"{event.node} is not run: its recorded writes from step {event.step} are reused."


def failure_rows(failure: "Failure") -> Iterator[Row]:
    """Yield an error, the user's own lines that led to it, innermost first, and its traceback.

    The rows of those lines have their place in the code as their item.
    """
    whole = failure.traceback or failure.summary
    yield note(_summary(failure)[:_LONGEST_LINE], "bold bad", lead=[("✗ ", "bad")], value=whole)
    for frame in reversed([frame for frame in failure.frames if frame.users][-_MOST_FRAMES:]):
        place = SourceLine(frame.file, frame.line)
        where = f"{os.path.basename(frame.file)}:{frame.line}", "accent"
        yield Row([where, (f" in {frame.function}", "dim")], depth=1, value=whole, item=place)
        yield Row([(frame.code.strip(), "")], depth=2, value=whole, item=place)
    for line in "\n".join(failure.lines()).splitlines():
        yield note(line[:_LONGEST_LINE], depth=1, value=whole)


def _summary(failure: "Failure") -> str:
    return f"{failure.node}: {failure.summary}" if failure.node else failure.summary
