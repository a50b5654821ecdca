"""`racing-runs`: two runs on one thread at once. The thread keeps only the one that wrote last."""

from collections.abc import Iterator

from inspector.analysis.problems.ends import runs_straight_on
from inspector.analysis.problems.model import Finding, Problem, listed
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep
from inspector.history import Checkpoint
from inspector.history.channels import START


def _overtaken(page: Page) -> list[StoredStep]:
    """Return the steps before which another run stored something. Time travel never does that."""
    odd = (step for step in page if step.parent != step.previous and not step.record.ns)
    return [s for s in odd if (runs_straight_on(s.record, s.before) if s.before else _is_anew(s))]


def _is_anew(step: StoredStep) -> bool:
    """Whether a run found the thread empty, as the run before it had."""
    return bool(step.previous) and not step.parent and step.record.step == -1


def _races(subject: Subject, leads: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    kept = set(history.branch())
    roots = [c for c in history.checkpoints if c.ns == history.head.ns]
    places = {checkpoint.id: place for place, checkpoint in enumerate(roots)}
    lost: dict[Checkpoint, None] = {}
    for lead in leads:
        for racer in (lead, roots[places[lead.id] - 1]):
            waiting = [racer]
            for at in waiting:  # Grows as it goes, up and down the branch that lost.
                if at not in kept and at not in lost:
                    lost[at] = None
                    waiting += filter(None, [history.parent(at), *history.children(at)])
    steps = [history.step(at) for at in history.walk(sorted(lost))]
    nodes = list(dict.fromkeys(node for step in steps for node in step.ran if node != START))
    channels = list(dict.fromkeys(channel for step in steps for channel in step.changed))
    what = f"what {listed(nodes)} wrote" if nodes else "what the other wrote"
    said = "Two runs wrote to this thread at once. It goes on from the one that wrote last, and"
    said += f" has lost {what}{f' to {listed(channels)}' if channels else ''}"
    mend = "A checkpointer does not lock a thread. Hold a lock for each thread_id around a run or"
    mend += " an update, or on an Agent Server set multitask_strategy to enqueue or reject."
    found = Finding("racing-runs", "warning", said, mend)
    yield subject.report(max(lost, default=leads[0]), found, nodes, *channels)


DIAGNOSIS = Diagnosis(("racing-runs",), "steps", _overtaken, _races)
