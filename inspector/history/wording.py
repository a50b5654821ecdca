"""The words and marks for steps and statuses, the same in commands and on the screen."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime

from inspector.history.finding import short_ids
from inspector.history.history import Step
from inspector.history.status import Status
from inspector.history.times import parse_time as parse_time
from inspector.history.tree import Checkpoint, graph_path
from inspector.history.turns import TurnEnding
from inspector.values import printable
from inspector.values.questions import question_line

STATUS_MARKS = {"done": "✓", "interrupted": "‖", "error": "✗", "pending": "…"}
STATUS_ROLES = {"done": "good", "interrupted": "warn", "error": "bad", "pending": "accent"}
ENDING_MARKS = {"answered": "✓", "asked": "‖", "failed": "✗", "cancelled": "■", "cut short": "…"}
ENDING_ROLES = {
    "answered": "good",
    "asked": "warn",
    "failed": "bad",
    "cancelled": "dim",
    "cut short": "accent",
}


def names(nodes: Iterable[str]) -> str:
    """Return node names, with a repeated one counted: `plan, research ×3`."""
    nodes = list(nodes)
    if len(nodes) < 2:
        return printable("".join(nodes))
    counted = Counter(nodes).items()
    return printable(", ".join(name if n == 1 else f"{name} ×{n:,}" for name, n in counted))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def short_id(thread: str) -> str:
    """Return a thread's name for a message or a list: a UUID is cut to its start."""
    return short_ids([thread])[thread]


def located(checkpoint: Checkpoint, name: str) -> str:
    """Return a name after those of the subgraphs that it is in: `checkout › pay`.

    Not yet printable.
    """
    return " › ".join([*graph_path(checkpoint.ns), name])


def step_number(step: int | None) -> str:
    return "?" if step is None else str(step)


def step_place(checkpoint: Checkpoint, step: int | None) -> str:
    """Return a step's place, such as `checkout › step 4`. Not yet printable."""
    return located(checkpoint, f"step {step_number(step)}")


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def what_happened(step: Step) -> str:
    if step.ran:
        return names(step.ran)
    return printable(f"({step.source or 'unknown'})")


def status_detail(status: Status, width: int = 200) -> str:
    """Return the node that waits, failed or is next, with its question or error."""
    if status.interrupts:
        more = f" (+{len(status.interrupts) - 1} more)" if len(status.interrupts) > 1 else ""
        asked = question_line(status.interrupts[0].value, width)
        return f"{printable(status.node or '')}: {asked}{more}"
    if status.cancelled:
        return printable(f"cancelled while {status.node} ran")
    if status.error is not None:
        return printable(": ".join(filter(None, (status.node, shortened(status.error, width)))))
    if last := status.may_be_paused_after:
        return printable(f"or paused after {last}: before LangGraph 0.4 the rows are the same")
    return f"next: {names(status.next)}" if status.next else ""


def ending_text(ending: TurnEnding, width: int = 200) -> str:
    """Return how a turn ended, such as `✗ failed  pay: TimeoutError()`."""
    detail = status_detail(ending.status, width).removeprefix("cancelled ")
    return f"{ENDING_MARKS[ending.name]} {ending.name}  {detail}".rstrip()


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{max(seconds, 0) * 1000:.0f} ms"
    for limit, size, unit in ((120, 1, "s"), (7200, 60, "min"), (172_800, 3600, "h")):
        if seconds < limit:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds / 86_400:.0f} d"


def age(time: str | None) -> str:
    """Return how long ago a time was, in at most four characters."""
    if not (moment := parse_time(time)):
        return ""
    seconds = (datetime.now(UTC) - moment).total_seconds()
    for size, unit in ((31_536_000, "y"), (86_400, "d"), (3600, "h"), (60, "m")):
        if seconds >= size:
            return f"{seconds // size:.0f}{unit}"
    return "now"
