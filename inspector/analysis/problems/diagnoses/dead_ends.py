"""`ended-early`: a route to a node that the graph does not have. LangGraph only logs it."""

from collections.abc import Iterator
from difflib import get_close_matches

from inspector.analysis.problems.model import Finding, Problem
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep
from inspector.history import Checkpoint, History
from inspector.history.channels import END, SENDS, edge_target
from inspector.history.wording import located
from inspector.values import MISSING, Value, preview

# A Send that is ignored stays in the last checkpoint, just like one that is being worked on.
_LONGEST_TASK = 3600


def _routes_not_taken(page: Page) -> list[StoredStep]:
    found = []
    for step in page:
        versions = step.record.versions
        for write in step.made_by:
            if write.channel not in versions and edge_target(write.channel):
                found.append(step)
                break
        else:
            is_idle = step.head and not step.writes and any(map(edge_target, step.record.held))
            if is_idle or (SENDS in versions and _has_idle_sends(step)):
                found.append(step)
    return found


def _has_idle_sends(step: StoredStep) -> bool:
    if step.head and not step.writes and step.record.sends():
        return True
    sends = step.before.sends() if step.before else ()
    return any(send["node"] not in step.record.seen for send in sends)


def _ignored(history: History, at: Checkpoint) -> Iterator[tuple[str, str]]:
    """Yield the node that chose each route which led nowhere in this step, and the route's name."""
    record, parent = history.record(at), history.parent(at)
    if not parent or record.source != "loop" or not record.follows(history.record(parent)):
        return
    # Another run from the same checkpoint, on other code, may have left those writes.
    outcomes = [history.record(child) for child in history.children(parent)]
    if not all(outcome.readable for outcome in outcomes):
        return
    for task in history.makers(at):
        for write in task.writes if task.due else ():
            target = edge_target(write.channel)
            if target and target != END and all(write.channel not in o.versions for o in outcomes):
                yield task.name, target
    yield from _idle_sends(history, parent, at)


def _idle_sends(history: History, at: Checkpoint, later: Checkpoint) -> Iterator[tuple[str, str]]:
    if (record := history.record(later)).v < 4:  # Earlier formats leave out some tasks' rows.
        return
    senders = [t.name for t in history.makers(at) if any(w.channel == SENDS for w in t.writes)]
    called = {call.node for call in history.calls(at)}
    for task in history.tasks(at):
        sent = task.due and task.due.send is not None
        if sent and not task.rows and task.name not in record.seen and task.name not in called:
            yield senders[0] if len(senders) == 1 else "a Send", task.name


def _forms(value: Value) -> set[type]:
    items = value if type(value) is list else ()
    return {float if type(each) is int else type(each) for each in (value, *items)}


def _never_began(subject: Subject, head: Checkpoint) -> Iterator[Problem]:
    """Say what may have kept the newest step's tasks from starting, which leaves no row."""
    history, start = subject.history, subject.history.parent(head)
    for node, target in dict.fromkeys(_idle_sends(history, head, head)):
        if subject.has_stopped(_LONGEST_TASK):
            said = f"{node} sent work to {target!r}, which has never run in this thread"
            mend = "LangGraph ignores a Send to a name that is no node, so check the spelling."
            mend += " A breakpoint, or a process that was killed, leaves the same trace."
            yield subject.report(head, Finding("ended-early", "info", said, mend), [node])
    if not start or subject.is_javascript or history.calls(head):
        return
    for task in history.makers(head):
        for name in (write.channel for write in task.writes if not write.internal):
            old, new = history.value_at(start, (name,)), history.value_at(head, (name,))
            is_odd = old not in (MISSING, None, []) and _forms(new) - _forms(old)
            if (is_odd or (type(new) is list and None in new)) and subject.has_stopped():
                said = f"The run has not gone on since {task.name} changed the type in {name}"
                mend = "A Pydantic state refuses that between two nodes, and no error is stored:"
                mend += " return the declared type. Or else the run is paused, or still at work."
                found = Finding("ended-early", "info", said, mend, f": {preview(new, 60)}")
                yield subject.report(head, found, [task.name], name)


def _dead_ends(subject: Subject, leads: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    for at in history.walk(leads, writes=True):
        for node, target in dict.fromkeys(_ignored(history, at)):
            near = get_close_matches(target, history.record(at).nodes(), 1)
            said = f"{located(at, node)} routed to {target!r}, which is no node of its graph, so"
            mend = f"Did you mean {near[0]!r}? " if near else ""
            mend += "Route to a name that was given to add_node, or to END."
            mend += " For a node of the graph above, add graph=Command.PARENT." if at.ns else ""
            found = Finding("ended-early", "warning", f"{said} that path ended", mend)
            yield subject.report(at, found, [node])
    tasks = history.tasks(history.head) if history.head in leads else ()
    if tasks and not any(task.rows for task in tasks):
        yield from _never_began(subject, history.head)


DIAGNOSIS = Diagnosis(("ended-early",), "steps", _routes_not_taken, _dead_ends)
