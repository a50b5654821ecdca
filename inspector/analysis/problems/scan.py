"""Runs every diagnosis over a thread, or over all of them."""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from importlib import import_module
from pkgutil import iter_modules

from inspector.analysis.problems import diagnoses
from inspector.analysis.problems.diagnosis import Diagnosis
from inspector.analysis.problems.model import SEVERITIES, Problem
from inspector.analysis.problems.stored import Page, end_pages, short_thread, step_pages
from inspector.analysis.problems.subject import Subject
from inspector.analysis.sweep import Cancelled, Progress, history_if_there, never, sweep, view_of
from inspector.history import History, Thread
from inspector.storage import Database
from inspector.storage.database import with_rows_at_hand

# How long a scan may wait, in all, to tell a run that has just stopped from one that goes on.
_LONGEST_WAIT = 3.0

_DIAGNOSES: list[Diagnosis] = [
    import_module(f"{diagnoses.__name__}.{module.name}").DIAGNOSIS
    for module in iter_modules(diagnoses.__path__)
]
_OF_ENDS = [diagnosis for diagnosis in _DIAGNOSES if diagnosis.looks_at == "ends"]
_OF_STEPS = [diagnosis for diagnosis in _DIAGNOSES if diagnosis.looks_at == "steps"]

KINDS = tuple(sorted({kind for diagnosis in _DIAGNOSES for kind in diagnosis.kinds}))

_Leads = dict[Diagnosis, list[str]]


def thread_problems(history: History, cancelled: Cancelled = never) -> Iterator[Problem]:
    """First why the run stands where it does, which is quick; then what its past shows."""
    return _examined(Subject(history, cancelled, time.monotonic() + _LONGEST_WAIT))


def database_problems(
    db: Database, cancelled: Cancelled = never
) -> Iterator[tuple[list[Problem], Progress]]:
    """The problems of a few threads at a time, newest first. A fork's past is its origin's."""
    work = partial(_page_problems, time.monotonic() + _LONGEST_WAIT)
    for problems, progress in sweep(db, work, cancelled):
        found = list(problems)
        if cancelled():
            return
        yield found, progress


def _page_problems(
    deadline: float, db: Database, page: list[str], cancelled: Cancelled
) -> Iterator[Problem]:
    view = view_of(db, page)
    for thread in page:
        yield from _own_problems(view, thread, cancelled, deadline)


def worst_problems(
    db: Database, threads: Iterable[Thread], cancelled: Cancelled = never
) -> Iterator[Problem]:
    """The worst error or warning of each of these threads that has one, to mark it in a list."""
    sizes = [(thread.id, thread.checkpoints) for thread in threads]
    for thread, view in with_rows_at_hand(db, sizes):
        found = _own_problems(view, thread, cancelled, deadline=0)
        if cancelled():
            return
        if found and (worst := min(found, key=_rank)).severity != "info":
            yield worst


def _own_problems(
    view: Database, thread: str, cancelled: Cancelled, deadline: float
) -> list[Problem]:
    stages = None
    if pages := short_thread(view, thread):
        stages = _leads(_OF_ENDS, pages[:1], cancelled), _leads(_OF_STEPS, pages[1:], cancelled)
        if not any(stages):
            return []
    if not (history := history_if_there(view, thread, inherit=False)):
        return []
    subject = Subject(history, cancelled, deadline)
    if stages:
        found = [problem for leads in stages for problem in _explained(subject, leads)]
    else:
        found = list(_examined(subject))
    # The checkpoint that a fork copied says how the fork stands. All else in it is the origin's.
    copied = history.copied() if found else ()
    return [
        problem
        for problem in found
        if problem.checkpoint not in copied
        or problem.severity == "error"
        or problem.kind == "waiting"
    ]


def _examined(subject: Subject) -> Iterator[Problem]:
    for among, read in ((_OF_ENDS, end_pages), (_OF_STEPS, step_pages)):
        pages = read(subject.history)
        yield from _explained(subject, _leads(among, pages, subject.cancelled))


def _leads(among: Sequence[Diagnosis], pages: Iterable[Page], cancelled: Cancelled) -> _Leads:
    leads: _Leads = {}
    for page in pages:
        if cancelled():
            return {}
        for diagnosis in among:
            if found := diagnosis.sign(page):
                leads.setdefault(diagnosis, []).extend(stored.record.id for stored in found)
    return leads


def _explained(subject: Subject, leads: _Leads) -> list[Problem]:
    by_id = subject.history.by_id
    found: list[Problem] = []
    for diagnosis in _DIAGNOSES:
        if diagnosis in leads and not subject.cancelled():
            found += diagnosis.explain(subject, [by_id[id] for id in sorted(leads[diagnosis])])
    return sorted(found, key=_rank)


def _rank(problem: Problem) -> int:
    return SEVERITIES.index(problem.severity)
