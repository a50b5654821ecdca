"""`ran-twice`: a node that each of two branches set off, because one branch is longer."""

from collections.abc import Iterator
from typing import NamedTuple

from inspector.analysis.problems.model import Finding, Problem, listed
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep
from inspector.history import Checkpoint, History
from inspector.history.channels import SENDS, START, edge_target
from inspector.history.wiring import nodes_that_ran
from inspector.history.wording import located

_LATEST = 200


class _NodeRun(NamedTuple):
    node: str
    result: Checkpoint
    sources: frozenset[str]
    """The nodes that set it off."""
    upstream: frozenset[str]
    """Every node that led to it."""


def _parallel_steps(page: Page) -> list[StoredStep]:
    shared = (s for s in page if len(s.made_by) > 1 and len({w.task for w in s.made_by}) > 1)
    return [step for step in shared if len(set(nodes_that_ran(step.record, step.before))) > 1]


def _runs(history: History, line: list[Checkpoint]) -> Iterator[_NodeRun]:
    writers: dict[str, list[_NodeRun]] = {}
    for at in history.walk(line, writes=True):
        started = []
        for task in history.makers(at):
            if due := task.due:
                causes = [r for c in due.triggers or (SENDS,) for r in writers.get(c, ())]
                sources = frozenset(cause.node for cause in causes)
                upstream = sources.union(*{cause.upstream for cause in causes})
                started.append((task, due, _NodeRun(task.name, at, sources, upstream)))
        for _, due, _ in started:
            for channel in due.triggers or (SENDS,):
                writers.pop(channel, None)
        for task, due, run in started:
            for channel in {write.channel for write in task.writes if write.internal}:
                if run not in (known := writers.setdefault(channel, [])):
                    known.append(run)
            if due.send is None:  # A Send asks for one more run in so many words.
                yield run


def _repeats(history: History, line: list[Checkpoint]) -> Iterator[tuple[_NodeRun, _NodeRun]]:
    runs = list(_runs(history, line))
    in_a_cycle = {run.node for run in runs if run.node in run.upstream}
    first: dict[str, _NodeRun] = {}
    for run in runs:
        earlier = first.setdefault(run.node, run)
        # What follows a node that ran twice also runs twice, but from the same source.
        if run.node not in in_a_cycle and run.sources - earlier.sources:
            yield earlier, run


def _edges_beside_routes(subject: Subject) -> Iterator[Problem]:
    """Find a node that always sets off one node, and beside it another that it chooses."""
    history, routes = subject.history, dict[str, set[tuple[str, ...]]]()
    for at in history.walk(history.checkpoints[-_LATEST:], writes=True):
        for task in history.makers(at):
            edges = (w.channel for w in task.writes if w.channel.startswith("branch:"))
            targets = tuple(sorted(filter(None, map(edge_target, edges))))
            (seen := routes.setdefault(place := located(at, task.name), set())).add(targets)
            always = set(targets).intersection(*seen)
            if len(always) == 1 and len(seen) > 1 and all(len(each) == 2 for each in seen):
                said = f"{place} sets off {min(always)} each time, beside the route that it chooses"
                mend = "A goto or a router adds to add_edge. Unless both should run, drop the edge."
                yield subject.report(at, Finding("ran-twice", "info", said, mend), [task.name])


def _ran_twice(subject: Subject, leads: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    walked: set[Checkpoint] = set()
    yield from _edges_beside_routes(subject)
    for lead in leads:
        if lead in walked or subject.cancel.is_set():
            continue
        line = [at for at in subject.run_of(lead) if at.id >= lead.id]
        walked.update(line)
        # The step before says what set off the first nodes of the branches.
        for earlier, again in _repeats(history, [*filter(None, [history.parent(lead)]), *line]):
            if not earlier.sources:
                continue
            place = located(lead, again.node)
            first, second = sorted(earlier.sources), sorted(again.sources - earlier.sources)
            join = f"add_edge({first + second}, {again.node!r})"
            both = listed([node for node in first if node in again.upstream and node != START])
            said = f"{place} ran twice in one turn, outside any cycle: after {listed(first)}, and"
            said += f" again after {listed(second)}, whose branch is longer"
            mend = f"Each edge sets a node off by itself. Add {again.node} with defer=True"
            mend += "." if START in first else f", or if both branches always run, use {join}."
            mend += both and f" If {both} returns a goto, remove its edge: both are followed."
            found = Finding("ran-twice", "warning", said, mend)
            yield subject.report(again.result, found, [again.node])


DIAGNOSIS = Diagnosis(("ran-twice",), "steps", _parallel_steps, _ran_twice)
