"""Whether a run that goes round is getting anywhere."""

from collections.abc import Sequence
from typing import NamedTuple

from inspector.history import Checkpoint, History
from inspector.values import Unreadable, Value
from inspector.values.generated import no_ids
from inspector.values.messages import Message, ToolCall
from inspector.values.sameness import alike
from inspector.values.tools import tool_uses

ROUNDS = 3


class Repeat(NamedTuple):
    call: ToolCall
    times: int
    in_vain: bool
    """Whether its latest results are the same. Those of a poll move on."""


def repeated_call(turn: list[Message]) -> Repeat | None:
    """Return one of the latest calls, if the turn has made it several times with the same
    arguments.
    """
    uses, repeats = [use for use in tool_uses(turn) if use.request], []
    for call in (use.call for use in uses if use.request is uses[-1].request):
        made = {id(use.request): use.result for use in uses if same_call(call, use.call)}
        if len(made) >= ROUNDS:
            answers = [result.fields.get("content") for result in made.values() if result]
            # A poll may stand still for a while, so half of its results have to.
            latest = answers[-max(ROUNDS, len(answers) // 2) :]
            repeats.append(Repeat(call, len(made), all(_alike(latest[0], a) for a in latest)))
    return min(repeats, key=lambda repeat: repeat.in_vain, default=None)


def same_call(one: ToolCall, other: ToolCall) -> bool:
    return one.name == other.name and _alike(one.args, other.args)


def only_repeating(history: History, laps: Sequence[Checkpoint]) -> list[str] | None:
    """Return the lists that got the same items in both rounds, or None after any other change."""
    if not all(history.record(lap).readable for lap in laps):
        return None
    last, middle, first = map(history.cells, laps)
    if not last.keys() == middle.keys() == first.keys():
        return None
    growing = []
    for channel in last:
        a, b, c = first[channel].value, middle[channel].value, last[channel].value
        if any(isinstance(value, Unreadable) for value in (a, b, c)):
            return None
        if _alike(a, b) and _alike(b, c):
            continue
        if not (isinstance(a, list) and isinstance(b, list) and isinstance(c, list)):
            return None
        added = b[len(a) :]
        if not (added and _alike(c[len(b) :], added) and _alike(c[: len(a)], a)):
            return None
        growing.append(channel)
    return growing


def _alike(one: Value, other: Value) -> bool:
    return alike(one, other, no_ids)
