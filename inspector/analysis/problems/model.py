"""One finding, and the words that findings share."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

Severity = Literal["error", "warning", "info"]

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")
"""The worst first."""
MARKS = {"error": "✗", "warning": "⚠", "info": "‖"}

MOST_ALIKE = 50
"""How many cases of one kind a diagnosis looks into, where each takes a pass over the thread."""
_MOST_NAMES = 6


@dataclass(frozen=True, slots=True)
class Problem:
    """One finding about a thread.

    `message` and `mend` are single lines that are safe to print, though not as markup.
    """

    kind: str
    severity: Severity
    thread: str
    checkpoint: str
    """Where to look. It may be inside a subgraph."""
    step: int | None
    message: str
    mend: str
    nodes: tuple[str, ...]
    channels: tuple[str, ...]
    cause: str
    """The message, less what is particular to this thread."""
    time: str | None


class Finding(NamedTuple):
    """A problem's words, before it has a place."""

    kind: str
    severity: Severity
    said: str
    """The cause, with no full stop."""
    mend: str
    detail: str = "."
    """What follows it, and is particular to this thread."""
    cause: str = ""
    """In place of `said`, where that has more of this thread's own than ids and numbers."""


def problem_document(problem: Problem) -> dict[str, Any]:
    return asdict(problem)


def listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1:,} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)
