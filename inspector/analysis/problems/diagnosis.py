"""What a diagnosis is: a quick sign in the stored rows, and the explanation of what it found."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from inspector.analysis.problems.model import Problem
from inspector.analysis.problems.stored import Page, Stored
from inspector.analysis.problems.subject import Subject
from inspector.history import Checkpoint, is_internal


class Diagnosis(NamedTuple):
    kinds: tuple[str, ...]
    looks_at: Literal["ends", "steps"]
    """`ends` are the head and the last checkpoint of each subgraph call, and are told first."""
    sign: Callable[[Page], list[Stored]]
    """The checkpoints that deserve a closer look. It sees every thread, so it must be quick."""
    explain: Callable[[Subject, list[Checkpoint]], Iterable[Problem]]
    """Given those checkpoints, oldest first. It is not called if there are none."""


def unfinished_head(page: Page) -> list[Stored]:
    """The sign of a run that may not have reached its end."""
    return [
        end
        for end in page
        if end.head and (end.writes or end.record.v < 4 or any(map(is_internal, end.record.held)))
    ]
