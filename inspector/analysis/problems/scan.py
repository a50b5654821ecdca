"""Runs every diagnosis over a thread, or over all of them."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pkgutil import iter_modules

from inspector.analysis.problems import diagnoses
from inspector.analysis.problems.model import MOST_ALIKE, SEVERITIES, Problem
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Pages, last_checkpoints, short_threads, step_pages, stored_at
from inspector.analysis.sweep import Progress, history_if_there, pages_of, sweep, view_of
from inspector.cancel import NEVER, Cancel
from inspector.history import Checkpoint, History, Thread, turn_at
from inspector.storage import Database

# How long a scan may wait, in all, to tell a run that has just stopped from one that goes on.
_LONGEST_WAIT = 3.0

_DIAGNOSES: list[Diagnosis] = [
    import_module(f"{diagnoses.__name__}.{module.name}").DIAGNOSIS
    for module in iter_modules(diagnoses.__path__)
]

KINDS = tuple(sorted({kind for diagnosis in _DIAGNOSES for kind in diagnosis.kinds}))

_Leads = dict[Diagnosis, set[str]]


def thread_problems(history: History, cancel: Cancel = NEVER) -> Iterator[Problem]:
    """Yield first how the latest turn ended, which is quick, and then what the rest shows."""
    return _examined(Subject(history, cancel, time.monotonic() + _LONGEST_WAIT))


def database_problems(
    db: Database, cancel: Cancel = NEVER
) -> Iterator[tuple[list[Problem], Progress]]:
    """Yield the problems of a few threads at a time, newest first. A fork's past is left out."""
    work = partial(_page_problems, time.monotonic() + _LONGEST_WAIT)
    for problems, progress in sweep(db, work, cancel):
        found = list(problems)
        if cancel.is_set():
            return
        yield found, progress


def worst_problems(
    db: Database, threads: Iterable[Thread], cancel: Cancel = NEVER
) -> Iterator[Problem]:
    """Yield the worst error or warning of each of these threads, to mark it in a list."""
    for page in pages_of([(thread.id, thread.checkpoints) for thread in threads]):
        found = sorted(_page_problems(0, db, page, cancel), key=_rank)
        if cancel.is_set():
            return
        yield from {p.thread: p for p in reversed(found) if p.severity != "info"}.values()


def _page_problems(
    deadline: float, db: Database, page: list[str], cancel: Cancel
) -> Iterator[Problem]:
    view = view_of(db, page)
    rows, covered = short_threads(view, page)
    leads = _leads([rows], cancel)
    for thread in page:
        is_clean = thread in covered and thread not in leads
        if is_clean or not (history := history_if_there(view, thread, inherit=False)):
            continue
        found = list(_examined(Subject(history, cancel, deadline), leads.get(thread)))
        # The checkpoint that a fork copied says how the fork stands. The rest is the origin's.
        copied = history.copied() if found else ()
        for problem in found:
            is_status = problem.severity == "error" or problem.kind == "waiting"
            if is_status or problem.checkpoint not in copied:
                yield problem


def _examined(subject: Subject, known: _Leads | None = None) -> Iterator[Problem]:
    """Explain the leads at the latest turn's ends, and then the others. They may be `known`."""
    history = subject.history
    latest = {end.id: end for end in last_checkpoints(history) if subject.in_latest_turn(end)}
    told: set[tuple[str, str]] = set()
    stages = {True: _end_pages(history, latest.values()), False: step_pages(history)}
    for is_first, pages in stages.items():
        leads = known or _leads(pages, subject.cancel).get(history.thread, {})
        found: list[Problem] = []
        for diagnosis in filter(leads.__contains__, _DIAGNOSES):
            urgent = latest if diagnosis.looks_at == "ends" else ()
            ids = [id for id in sorted(leads[diagnosis]) if (id in urgent) == is_first]
            if ids and not subject.cancel.is_set():
                found += diagnosis.explain(subject, [history.by_id[id] for id in ids])
        yield from _each_once(found, told)


def _end_pages(history: History, ends: Iterable[Checkpoint]) -> Iterator[Pages]:
    before = history.parent(turn_at(history, history.head).first)
    for end in history.walk(ends, writes=True):
        stored = stored_at(history, end)
        stored.opening = history.record(before) if before and stored.head else None
        yield Pages((), [stored])


def _leads(pages: Iterable[Pages], cancel: Cancel) -> dict[str, _Leads]:
    """Return the checkpoints that the signs pick, by thread."""
    leads: dict[str, _Leads] = defaultdict(lambda: defaultdict(set))
    for steps, ends in pages:
        if cancel.is_set():
            return {}
        for diagnosis in _DIAGNOSES:
            for stored in diagnosis.sign(ends if diagnosis.looks_at == "ends" else steps):
                leads[stored.thread][diagnosis].add(stored.record.id)
    return leads


def _each_once(found: Sequence[Problem], told: set[tuple[str, str]]) -> Iterator[Problem]:
    """Yield the worst problem of each cause that is not yet `told`, with how often it came."""
    by_cause = defaultdict(list)
    for problem in sorted(found, key=_rank):
        is_question = problem.kind == "waiting"  # Each needs an answer of its own.
        by_cause[problem.kind, problem.message if is_question else problem.cause].append(problem)
    for cause, (problem, *others) in by_cause.items():
        if cause not in told:
            told.add(cause)
            times = len({each.checkpoint for each in (problem, *others)})
            count = f"at least {times:,}" if times >= MOST_ALIKE else times
            how_often = f" That happened {count} times." if times > 1 else ""
            yield replace(problem, message=problem.message + how_often)


def _rank(problem: Problem) -> int:
    return SEVERITIES.index(problem.severity)
