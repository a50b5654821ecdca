"""`bloat`: a channel that makes a thread large."""

from collections.abc import Iterator

from inspector.analysis.problems.model import Finding, Problem
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.sizes import Sizes, size_text
from inspector.analysis.stored import Page, StoredStep, step_pages
from inspector.history import Checkpoint
from inspector.history.channels import SENDS
from inspector.history.wording import counted

# A channel is reported from this size on if it is stored over and over, and from `_HUGE` anyway.
_LARGE = 2_000_000
_HUGE = 20_000_000
_OVER_AND_OVER = 4
_LEAST_SHARE = 0.25
# A list of smaller items, such as an ordinary chat, grows in the way that LangGraph intends.
_LARGE_ITEM = 20_000

_ELSEWHERE = "keep large values in a file or the store, and only their keys in the state."


def _is_large(page: Page) -> list[StoredStep]:
    return [step for step in page if step.head and step.thread_bytes >= _LARGE]


def _bloated_channels(subject: Subject, _: list[Checkpoint]) -> Iterator[Problem]:
    history, sizes = subject.history, Sizes()
    for steps, _ends in step_pages(history):
        if subject.cancel.is_set():
            return
        for step in steps:  # A fork's past is stored by its origin.
            if history.by_id[step.record.id].owner == history.thread:
                sizes.add(step)
    for channel, usage in sizes.channels().items():
        share = usage.stored / sizes.total
        repeated = usage.stored >= max(_LARGE, _OVER_AND_OVER * usage.largest)
        if not usage.largest_at or share < _LEAST_SHARE or not (repeated or usage.stored >= _HUGE):
            continue
        at = history.by_id[usage.largest_at]
        items = history.value_at(at, (channel,))
        is_ordinary = isinstance(items, list) and usage.largest < _LARGE_ITEM * len(items)
        is_ordinary = is_ordinary and usage.largest >= 2 * usage.first and channel != SENDS
        if is_ordinary and usage.stored < _HUGE:
            continue
        if usage.largest >= 2 * usage.first:
            growth = f"It grew from {size_text(usage.first)} to {size_text(usage.largest)}"
            mend = f"Trim or summarise it, make it a DeltaChannel, or {_ELSEWHERE}"
        else:
            growth = f"It stays at about {size_text(usage.largest)}"
            mend = _ELSEWHERE.capitalize()
        if channel == SENDS:
            mend = "Each Send stores its whole argument: send only what the node reads."
        said = f"{channel} takes {size_text(usage.stored)}, {share:.0%} of this thread. {growth},"
        said += f" and is stored whole in {counted(usage.copies, 'checkpoint')}"
        cause = f"{channel} takes much of the thread's room."
        found = Finding("bloat", "info" if is_ordinary else "warning", said, mend, cause=cause)
        yield subject.report(at, found, (), channel)


DIAGNOSIS = Diagnosis(("bloat",), "steps", _is_large, _bloated_channels)
