"""Failures that the thread has gone on from: left behind, run past, or hidden by a caller."""

from collections.abc import Iterator

from inspector.analysis.problems.ends import TaskFailure, end_at, failures, one_of_each, told
from inspector.analysis.problems.model import Finding, Problem
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep
from inspector.history import Checkpoint, History
from inspector.history.channels import ERROR
from inspector.history.wording import located

_ROUTE_AGAIN = (
    "invoke(None) takes a task that wrote for finished, even if its router raised. Mend the router,"
    " then resume from this step with the inspector, which routes it again."
)


def _with_errors(page: Page) -> list[StoredStep]:
    return [step for step in page for w in step.writes if w.channel == ERROR and not step.head]


def _ran_past(history: History, failure: TaskFailure) -> bool:
    """Whether LangGraph took a task's writes and went on, although its router raised."""
    after = history.children(failure.checkpoint)
    return failure.task.wrote and any(history.record(c).source == "loop" for c in after)


def _hider(history: History, end: Checkpoint) -> str | None:
    """Return the node that finished although its last subgraph call, this one, had failed."""
    call, caller = history.call_of(end), history.caller(end)
    if not call or not caller or call.checkpoints[-1] != end:
        return None
    task = history.calling_task(call)
    later = (other for other in history.calls(caller) if other.checkpoints[0].id > end.id)
    again = any((other.node, other.task) == (call.node, call.task) for other in later)
    return call.node if task and task.finished and not again else None


def _past_errors(subject: Subject, leads: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    for at in history.walk(leads, writes=True):
        node, caller = _hider(history, at), history.caller(at)
        is_left = at.ns == history.head.ns and at.owner == history.thread
        # One that ended a turn is told with that turn.
        is_left = is_left and (history.goes_on(at) or not history.children(at))
        for failure, words in one_of_each(failures(end_at(history, at))):
            nodes, cause = [failure.task.name], told(failure)
            if _ran_past(history, failure):
                said = f"The run went on without a route from {failure.place}. {words}"
                found = Finding("ended-early", "warning", said, _ROUTE_AGAIN, "")
            elif failure.task.cancelled:
                continue
            elif is_left:
                mend = "The thread has gone on without that step. To try again, resume from there."
                found = Finding("error", "info", f"Earlier, {words}", mend, "", cause)
            elif node and caller:
                said, nodes = f"{located(caller, node)} went on although ", [*nodes, node]
                mend = f"{node} caught that error. If it is not meant to, narrow its except clause."
                found = Finding("swallowed-error", "info", said + words, mend, "", said + cause)
            else:
                continue
            yield subject.report(failure.checkpoint, found, nodes)


KINDS = "error", "ended-early", "swallowed-error"
DIAGNOSIS = Diagnosis(KINDS, "steps", _with_errors, _past_errors)
