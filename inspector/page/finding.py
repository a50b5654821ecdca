"""What a run comes to: what was asked, what went wrong, where and why, and what mended it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from inspector.analysis.compare import ComparedRun, compare_ends, first_divergence
from inspector.analysis.costs import thread_costs
from inspector.analysis.problems import thread_problems
from inspector.analysis.side_by_side import headings, side_by_side
from inspector.analysis.why.explanation import Explanation
from inspector.analysis.why.kept import kept_explanations
from inspector.debugger import saved
from inspector.debugger.frames import deepest_stop
from inspector.debugger.position import Position
from inspector.errors import Refusal
from inspector.history import History, Turn, turns
from inspector.history.forks import forks_by_origin
from inspector.history.wording import ENDING_ROLES, counted, ending_text
from inspector.values import MISSING, preview
from inspector.views.cause import explanation_rows
from inspector.views.change import place
from inspector.views.comparison import divergence, end_rows
from inspector.views.costs import cost_rows
from inspector.views.problem import problem_rows
from inspector.views.rows import Row, more, note

DETAILS = "details"
"""The key of a fold that the page has and the short report leaves out."""

_LONGEST = 2000
_MOST_PROBLEMS = 20
_MOST_FORKS = 5


class Section(NamedTuple):
    title: str
    """Our own words, with no recorded text in them."""
    rows: Sequence[Row]


def finding(history: History, users_note: str, results: Sequence[Section]) -> Iterator[Section]:
    """Yield the sections that have something to say, in the order of reading."""
    all_turns, explanations = turns(history), list(kept_explanations(history))
    turn = _turn_at_issue(history, all_turns, explanations)
    parts: list[tuple[str, Iterable[Row]]] = [
        ("Notes", _notes(history, users_note)),
        ("What was asked", _asked(history, turn, len(all_turns))),
        ("How it ended", _ended(history, turn)),
        *(("Why it went wrong", explanation_rows(history, e)) for e in explanations),
        ("Problems", _problems(history)),
        *(("The fork beside its origin", _fork(*pair)) for pair in _forks(history)),
        *results,
        ("Time and cost", _costs(history)),
    ]
    return (Section(title, listed) for title, rows in parts if (listed := list(rows)))


def _notes(history: History, users_note: str) -> Iterator[Row]:
    if users_note.strip():
        yield note(users_note.strip(), "")
    for bookmark in saved.load(history.opened_in).bookmarks:
        if bookmark.thread == history.thread and (at := history.by_id.get(bookmark.checkpoint)):
            where = [(place(history, at), "dim")]
            yield note(bookmark.note, "", right=where, position=Position(history, at))


def _turn_at_issue(
    history: History, all_turns: Sequence[Turn], explanations: Sequence[Explanation]
) -> Turn:
    """Return the turn whose reply was explained, unless the last one did not end with a reply."""
    last = all_turns[-1]
    starts = (history.by_id.get(each.target.checkpoint) for each in explanations)
    if last.ending.name != "answered" or not (start := next(filter(None, starts), None)):
        return last
    number = history.turn_number(history.stack(start)[0])
    return next((turn for turn in all_turns if turn.number == number), last)


def _asked(history: History, turn: Turn, count: int) -> Iterator[Row]:
    of_all = f"turn {turn.number:,} of " if count > 1 else ""
    where = [(f"in {of_all}the thread {history.thread}", "dim")]
    given = "(the input is not stored)" if turn.input is MISSING else preview(turn.input, _LONGEST)
    yield note(turn.said or given, "", right=where, position=Position(history, turn.first))


def _ended(history: History, turn: Turn) -> Iterator[Row]:
    at = deepest_stop(history, turn.last)
    role, where = ENDING_ROLES[turn.ending.name], [(f"at {place(history, at)}", "dim")]
    yield note(
        ending_text(turn.ending, _LONGEST), role, right=where, position=Position(history, at)
    )
    if turn.ending.name == "answered":
        yield note(turn.reply.text.strip() if turn.reply else preview(turn.output, _LONGEST), "")
    failed = (task.id for task in history.tasks(at) if task.failed)
    for id in (*failed, at.id) if turn.ending.name == "failed" else ():
        if failure := history.notes.failure(id):
            yield note("\n".join(failure.lines()), depth=1)
            break


def _problems(history: History) -> Iterator[Row]:
    problems = list(thread_problems(history))
    for problem in problems[:_MOST_PROBLEMS]:
        first, *rest = problem_rows(problem, with_thread=False)
        at = history.by_id.get(problem.checkpoint)
        yield from (first._replace(position=Position(history, at) if at else None), *rest)
    if (left_out := len(problems) - _MOST_PROBLEMS) > 0:
        yield note(f"… and {counted(left_out, 'more problem')}")


def _costs(history: History) -> Iterator[Row]:
    in_all, *parts = cost_rows(thread_costs(history))
    yield from (in_all, more("by node, tool and channel", DETAILS, lambda: parts))


def _forks(history: History) -> Iterator[tuple[History, History]]:
    """Yield an origin and its fork: the thread itself if it is one, or else its newest forks."""
    db = history.opened_in
    with suppress(Refusal):  # An origin can be deleted, or be in another database.
        if history.origin:
            yield History(db, history.origin.thread), history
        else:
            for thread in forks_by_origin(db).get(history.thread, [])[:_MOST_FORKS]:
                # A deleted thread may have had the name that this one has now.
                if (fork := History(db, thread)).origin and fork.origin.thread == history.thread:
                    yield history, fork


def _fork(origin: History, fork: History) -> Iterator[Row]:
    assert fork.origin
    start = fork.by_id.get(fork.origin.checkpoint)
    at = f" at {place(fork, start)}" if start else ""
    yield note(f"{fork.thread} was forked from {origin.thread}{at}.", "")
    for edit in fork.edits(start) if start else ():
        old, new = preview(edit.old), preview(edit.new)
        # Two long values that begin alike would look the same here.
        sides = [(old, "bad"), (" → ", ""), (new, "good")] if old != new else []
        yield Row([(f"{edit.path}  ", "key"), *sides], lead=[("edited ", "keyword")], wraps=True)
    for label, history in (("the origin ", origin), ("the fork   ", fork)):
        ending = turns(history)[-1].ending
        yield note(ending_text(ending), ENDING_ROLES[ending.name], lead=[(label, "dim")])
    left, right = ComparedRun(origin), ComparedRun(fork)
    if not (ends := compare_ends(left, right)).problem:
        parted = first_divergence(left, right)
        yield note(divergence(parted.step if parted else None))
        yield from end_rows(side_by_side(left, right, ends), headings(left, right))
