"""What went wrong in a thread, and the commonest causes over many."""

from collections import Counter
from collections.abc import Iterator, Sequence

from inspector.analysis.problems import MARKS, Problem, ProblemGroup
from inspector.history import short_ids
from inspector.history.tree import SHORT_ID
from inspector.history.wording import age, counted, step_number
from inspector.views.rows import BLANK, Row, Spans, note, spaced

SEVERITY_ROLES = {"error": "bad", "warning": "warn", "info": "accent"}


def problem_rows(problem: Problem, *, with_thread: bool = True) -> Iterator[Row]:
    """Yield a problem's kind and place, what happened, and how to mend it. Each has it as item."""
    step = "" if problem.step is None else f"step {problem.step}, "
    where = [(f"{step}at {problem.checkpoint[-SHORT_ID:]}", "dim")]
    return _finding(problem, spaced([(problem.thread * with_thread, "")], where), problem.message)


def group_rows(group: ProblemGroup) -> Iterator[Row]:
    """Yield one cause, how many threads met it, and how to mend it."""
    return _finding(group.newest[0], [(group.tally, "")], group.message)


def cause_rows(groups: Sequence[ProblemGroup]) -> Iterator[Row]:
    """Yield each cause, with a row for each of the threads that met it last."""
    for group in groups:
        yield from group_rows(group)
        names = short_ids([problem.thread for problem in group.newest])
        for problem in group.newest:
            where = f"  step {step_number(problem.step)}  {age(problem.time)}"
            spans = [(names[problem.thread], "key"), (where, "dim")]
            place = problem.thread, problem.checkpoint
            yield Row(spans, depth=2, value=problem.thread, place=place, item=problem)
        yield BLANK


def _finding(problem: Problem, where: Spans, message: str) -> Iterator[Row]:
    role = SEVERITY_ROLES[problem.severity]
    lead = [(f"{MARKS[problem.severity]} ", role)]
    spans = spaced([(problem.kind, f"bold {role}")], where)
    place = problem.thread, problem.checkpoint
    yield Row(spans, lead=lead, value=message, place=place, item=problem)
    yield note(message, "", depth=1, value=message, place=place, item=problem)
    if problem.mend:
        yield note(problem.mend, depth=1, value=problem.mend, place=place, item=problem)


def tally_text(severities: Counter[str]) -> str:
    """Return `2 errors, 1 note.`"""
    nouns = {"error": "error", "warning": "warning", "info": "note"}
    parts = [counted(severities[name], noun) for name, noun in nouns.items() if severities[name]]
    return f"{', '.join(parts) or 'No problems found'}."
