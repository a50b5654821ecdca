"""Failures that the thread has gone on from: left behind, run past, or hidden by a caller."""

from collections.abc import Iterator

from inspector.analysis.problems.diagnosis import Diagnosis
from inspector.analysis.problems.ends import Failure, end_at, failures, one_of_each, told
from inspector.analysis.problems.model import Problem
from inspector.analysis.problems.stored import Page, Stored
from inspector.analysis.problems.subject import Subject
from inspector.history import Checkpoint, History
from inspector.history.channels import ERROR
from inspector.history.wording import located


def _with_errors(page: Page) -> list[Stored]:
    return [step for step in page for w in step.writes if w.channel == ERROR and not step.head]


def _ran_past(history: History, failure: Failure) -> bool:
    """LangGraph took the writes of a task whose router had raised, and went on without a route."""
    after = history.children(failure.checkpoint)
    return failure.task.wrote and any(history.record(c).source == "loop" for c in after)


def _hider(history: History, end: Checkpoint) -> str | None:
    """The node that finished although this, its last subgraph call of that step, had failed."""
    call, caller = history.call_of(end), history.caller(end)
    if not call or not caller or call.checkpoints[-1] != end:
        return None
    task = history.calling_task(call)
    later = (other for other in history.calls(caller) if other.checkpoints[0].id > end.id)
    again = any((other.node, other.task) == (call.node, call.task) for other in later)
    return call.node if task and task.finished and not again else None


def _past_errors(subject: Subject, leads: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    skipped: list[Failure] = []
    left: list[Failure] = []
    hidden: dict[tuple[str, str], list[Failure]] = {}
    for at in history.walk(dict.fromkeys(leads), writes=True):
        for failure in failures(end_at(history, at)):
            if _ran_past(history, failure):
                skipped += [failure] if failure.checkpoint == at else []
            elif at.ns == history.head.ns:
                left += [failure] if at.owner == history.thread else []
            elif (node := _hider(history, at)) and (caller := history.caller(at)):
                hidden.setdefault((node, located(caller, node)), []).append(failure)
    for failure, words in one_of_each(skipped):
        yield subject.problem(
            failure.checkpoint,
            "ended-early",
            "warning",
            f"The run went on without a route from {failure.place}. {words}",
            "invoke(None) takes a task that wrote for finished, even if its router raised. Mend"
            " the router, then resume from this step with the inspector, which routes it again.",
            nodes=[failure.task.name],
        )
    for (node, place), found in hidden.items():
        for failure, words in one_of_each(found):
            yield subject.problem(
                failure.checkpoint,
                "swallowed-error",
                "info",
                f"{place} went on although {words}",
                f"{node} caught that error. If it is not meant to, narrow its except clause.",
                nodes=[failure.task.name, node],
                cause=f"{place} went on although {told(failure)}",
            )
    for failure, words in one_of_each(left):
        yield subject.problem(
            failure.checkpoint,
            "error",
            "info",
            f"Earlier, {words}",
            "The thread has gone on without that step. To try it again, resume from there.",
            nodes=[failure.task.name],
            cause=f"Earlier, {told(failure)}",
        )


DIAGNOSIS = Diagnosis(
    ("error", "ended-early", "swallowed-error"), "steps", _with_errors, _past_errors
)
