"""One finding, and the words that findings share."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from inspector.history import Checkpoint, History
from inspector.values import printable

Severity = Literal["error", "warning", "info"]

KINDS = (
    "error",
    "waiting",
    "write-conflict",
    "loop",
    "unanswered-tool-call",
    "duplicated-items",
    "bloat",
    "unreadable",
)
MARKS = {"error": "✗", "warning": "⚠", "info": "‖"}

_MOST_NAMES = 6


@dataclass(frozen=True, slots=True)
class Problem:
    """`message` and `mend` are single lines that are safe to print, though not as markup."""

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


def problem_document(problem: Problem) -> dict[str, Any]:
    return asdict(problem)


def problem_at(
    history: History,
    checkpoint: Checkpoint,
    kind: str,
    severity: Severity,
    message: str,
    mend: str,
    *,
    nodes: Iterable[str] = (),
    channels: Iterable[str] = (),
) -> Problem:
    return Problem(
        kind,
        severity,
        history.thread,
        checkpoint.id,
        history.record(checkpoint).step,
        printable(message),
        printable(mend),
        tuple(dict.fromkeys(nodes)),
        tuple(channels),
    )


def listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1:,} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)
