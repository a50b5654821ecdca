"""What every runner offers and gives back, and the one check of what it is asked to do."""

from collections.abc import Collection, Iterable, Iterator
from typing import Protocol, TypeVar

from inspector.errors import Refusal
from inspector.protocol.abilities import IN_WORDS, Ability
from inspector.replay.job import Attempt, Job, Start, Steps
from inspector.replay.planning import Plan
from inspector.replay.results import Fork
from inspector.replay.tasks.verifying import OneTask

R = TypeVar("R")


class Runner(Protocol):
    """Runs a graph from a checkpoint. Each method blocks, and may be called from any thread.

    A `Refusal` means that nothing was stored. A failure of the graph is part of the result.
    """

    takes: frozenset[Ability]

    def plan(self, attempt: Attempt[R], job: Job) -> Plan:
        """Say what would run first and where it would be stored, and run none of the code."""

    def fork(self, start: Start, job: Job) -> Fork:
        """Store a new thread that stands at `start`, and run no node."""

    def run(self, attempt: Attempt[R], job: Job) -> R:
        """Run as far as the attempt reaches."""


def refuse_what_is_not_taken(
    attempt: Attempt[R], job: Job, takes: Collection[Ability], who: str, otherwise: str = ""
) -> None:
    """Raise a `Refusal` that names all that the attempt asks for and `who` cannot do."""
    refuse_lacking(_asked_for(attempt, job), takes, who, otherwise)


def refuse_lacking(
    asked: Iterable[Ability], takes: Collection[Ability], who: str, otherwise: str = ""
) -> None:
    if lacking := [IN_WORDS[each] for each in asked if each not in takes]:
        raise Refusal(
            f"{who} cannot {', nor '.join(lacking)}.", f"Leave that out. {otherwise}".strip()
        )


def _asked_for(attempt: Attempt[R], job: Job) -> Iterator[Ability]:
    start, reach, options = attempt.start, attempt.reach, job.options
    task = reach if isinstance(reach, OneTask) else None
    asked: dict[Ability, object] = {
        "edits": start.edits,
        "rerouting": start.as_node,
        "model_changes": start.models,
        "recorded_replies": options.recorded_replies,
        "reuse": options.reuse,
        "one_task": task,
        "pdb": task and task.prompt,
        "lines": task and task.lines,
        "in_memory": isinstance(reach, Steps) and not attempt.keep,
        "names": start.where.name is not None,
        "in_place": start.in_place and not start.continues_a_fork,
        "subgraph_start": start.at and start.at.ns,
        "awaited": options.awaited is not None,
    }
    return (ability for ability, given in asked.items() if given)
