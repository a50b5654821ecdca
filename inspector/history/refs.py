"""From what a user types to a checkpoint."""

import re
from bisect import bisect_left

from inspector.errors import Refusal
from inspector.history.history import History
from inspector.history.tree import SHORT_ID, Checkpoint

_FORMS = "Give a checkpoint id, its short form, a step number, `head` or `head~N`."


def resolve(history: History, ref: str | None) -> Checkpoint:
    """Return the checkpoint named by an id, a short id, a step number, `head` or `head~N`."""
    ref = "head" if ref is None else ref.strip()
    if ref in history.by_id:
        return history.by_id[ref]
    if back := re.fullmatch(r"head(?:~([0-9]{1,18}))?", ref, re.IGNORECASE):
        return _before_head(history, int(back[1] or 0))
    found = _at_step(history, int(ref)) if re.fullmatch(r"-?[0-9]{1,18}", ref) else []
    if len(ref) >= SHORT_ID:
        part = ref.lower()
        found += [c for c in history.checkpoints if c.id.endswith(part) or c.id.startswith(part)]
    if len(found) == 1:
        return found[0]
    if found:
        listed = ", ".join(f"{c.id} (step {history.record(c).step})" for c in found[:8])
        more = f" and {len(found) - 8:,} more" if len(found) > 8 else ""
        raise Refusal(f"{ref!r} could be {listed}{more}.", "Give one of those ids.")
    branch = history.branch()
    first, last = history.record(branch[0]).step, history.record(branch[-1]).step
    raise Refusal(
        f"Thread {history.thread!r} has no checkpoint {ref!r};"
        f" its steps run from {first} to {last}.",
        f"{_FORMS} `inspector history` lists them.",
    )


def _before_head(history: History, steps: int) -> Checkpoint:
    checkpoint = history.head
    for taken in range(steps):
        if not (parent := history.parent(checkpoint)):
            raise Refusal(
                f"Thread {history.thread!r} has no checkpoint head~{steps}.",
                f"Its first is head~{taken}.",
            )
        checkpoint = parent
    return checkpoint


def _at_step(history: History, number: int) -> list[Checkpoint]:
    branch = history.branch()

    def step_of(checkpoint: Checkpoint) -> int:
        step = history.record(checkpoint).step
        if step is None:
            raise LookupError
        return step

    try:
        start = bisect_left(branch, number, key=step_of)
        nearby = branch[start : start + 8]
    except LookupError:  # A damaged row has no number to halve the search by.
        nearby = branch
    return [c for c in history.walk(nearby) if history.record(c).step == number]
