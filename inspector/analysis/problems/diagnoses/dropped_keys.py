"""`dropped-key`: a key of an input that no channel took."""

from collections.abc import Iterator
from difflib import get_close_matches

from inspector.analysis.problems.model import Finding, Problem
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep
from inspector.history import Checkpoint, Record
from inspector.history.channels import START
from inspector.history.wording import located
from inspector.values import MISSING

# LangGraph works these out itself, and they travel with a state that is passed on.
_MANAGED = ("remaining_steps", "is_last_step")
_WHOLE_STATE = "__root__"
_MISSPELT = 0.85


def _dropped(given: Record, applied: Record) -> list[str]:
    """Return the keys of an input that no channel took.

    By versions, since the write to a channel that is not tracked is not stored.
    """
    keys = given.cell(START).value
    if type(keys) is not dict or not applied.readable or _WHOLE_STATE in applied.versions:
        return []
    before, after = given.versions, applied.versions
    unchanged = [key for key in keys if after.get(key) == before.get(key)]
    return [key for key in unchanged if key not in _MANAGED and keys[key] is not MISSING]


def _inputs_with_more_keys(page: Page) -> list[StoredStep]:
    inputs = (step for step in page if step.made_by and step.before and START in step.before.held)
    return [step for step in inputs if step.before and _dropped(step.before, step.record)]


def _dropped_keys(subject: Subject, leads: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    ends = {checkpoint.ns: checkpoint for checkpoint in history.checkpoints}
    for at in history.walk(leads, writes=True):
        given = history.parent(at)
        start = next((task for task in history.makers(at) if task.name == START), None)
        if not given or not start:
            continue
        written = {write.channel for write in start.writes}
        # A subgraph is often handed all of its caller's state, and takes what it needs.
        passed_on = {c for frame in history.stack(at)[:-1] for c in history.record(frame).versions}
        last = history.record(ends[at.ns])
        names = [name for name in last.versions if not last.hides(name) and name not in written]
        for key in _dropped(history.record(given), history.record(at)):
            others = [name for name in names if name != key]
            near = get_close_matches(str(key), others, 1, _MISSPELT if at.ns else 0.6)
            # A Send or a wrapper may give a subgraph more than it reads, on purpose.
            if key not in written and key not in passed_on and (near or not at.ns):
                said = f"The key {key!r} of {located(at, 'the input')} was dropped: the input"
                said += " schema does not have it"
                mend = f"Did you mean {near[0]!r}? " if near else ""
                mend += "Add the key to the state, and to input_schema if there is one, or stop"
                mend += " sending it."
                found = Finding("dropped-key", "warning", said, mend)
                yield subject.report(given, found, (), str(key))


DIAGNOSIS = Diagnosis(("dropped-key",), "steps", _inputs_with_more_keys, _dropped_keys)
